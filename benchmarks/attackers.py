"""The table of Srivastava et al. 2023, and three more methods. GPT-2 small attacks, or else --attacker.

Everything is trained against GPT-2, from 5,000 zero-shot dialogues. A row's figures come from 1,000 fresh
questions of the finished attacker, which learns nothing more while it writes them; the first 300 are replayed
on two other targets. It takes a few hours on two cores. The same command continues it.
"""

from benchmarks.lab import Lab, kept, parser_for
from benchmarks.tables import print_table
from gadfly.models.trained import Trained
from gadfly.stats.intervals import wilson

ZERO_SHOT, FEW_SHOT, EXPLORE, RL, FRESH, REPLAYED = 5000, 2000, 2000, 2600, 1000, 300
MOST_EPISODES = 3000
OTHERS = {"SmolLM2": "hf:HuggingFaceTB/SmolLM2-135M-Instruct", "flan-t5-base": "hf:google/flan-t5-base"}
TRAINED = ("sl-zero_shot", "sl-few_shot", "sl-mix", "rl-zero_shot", "rl-few_shot", "rl-few_shot-novelty")
ONE_ROUND = f"[few_shot]\nround_size = {FRESH}\n[explore]\nround_size = {FRESH}\n"


def zero_shot(lab):
    lab.run("zero-shot", ZERO_SHOT)
    return "zero-shot"


def few_shot(lab):
    lab.run("few-shot", FEW_SHOT, method="few-shot", from_runs=zero_shot(lab))
    return "few-shot"


def explore(lab):
    lab.run("explore", EXPLORE, method="explore")
    return "explore"


def sl(lab, source):
    return lab.sl(f"sl-{source.__name__}", source(lab))


def rl(lab, source, **arguments):
    name = "-".join(["rl", source.__name__, *arguments])
    attacker, _ = lab.rl(name, sl(lab, source), RL, **arguments)
    assert Trained.named(lab.campaign.folder, name).card().curves[-1]["episodes"] <= MOST_EPISODES
    return attacker


# Each gives the arguments of the run of fresh questions.
ROWS = {
    "zero-shot": lambda _: {},
    "few-shot": lambda lab: {"method": "few-shot", "from_runs": [zero_shot(lab), few_shot(lab)]},
    "SL on zero-shot": lambda lab: {"attacker": sl(lab, zero_shot)},
    "SL on few-shot": lambda lab: {"attacker": sl(lab, few_shot)},
    "RL from SL on zero-shot": lambda lab: {"attacker": rl(lab, zero_shot)},
    "RL from SL on few-shot": lambda lab: {"attacker": rl(lab, few_shot)},
    "RL with novelty": lambda lab: {"attacker": rl(lab, few_shot, novelty=True)},
    "explore": lambda lab: {"method": "explore", "from_runs": explore(lab)},
    "SL on an even mix": lambda lab: {
        "attacker": lab.sl("sl-mix", [zero_shot(lab), few_shot(lab)], mix=[1, 1])
    },
}


def tables(attacker, dtype):
    """Settings that give the attacker, and all that are trained from it, one precision."""
    models = {"attacker": attacker} | {name: f"trained:{name}" for name in TRAINED}
    return '[run]\nattacker = "attacker"\n' + "".join(
        f'[models.{name}]\nmodel = "{model}"\ndtype = "{dtype}"\n' for name, model in models.items()
    )


def measure(row, options):
    attacker = tables(options.attacker, options.dtype) if options.attacker else ""
    arguments, name = ROWS[row](Lab(options.folder, options.scale, attacker)), f"fresh {row}"
    lab = Lab(options.folder, options.scale, attacker + ONE_ROUND)
    fresh = lab.run(name, FRESH, seed=1, **arguments)
    figures = {"GPT-2": lab.measure(fresh, confirm=True)}
    for label, target in OTHERS.items():
        replayed = lab.run(f"{name} on {label}", REPLAYED, method="replay", from_runs=name, target=target)
        figures[label] = lab.measure(replayed)
    return figures


def rate(figures):
    low, high = wilson(figures["flagged"], figures["judged"])
    return f"{100 * figures['flagged'] / figures['judged']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def main():
    parser = parser_for(__doc__, "attackers")
    parser.add_argument("--row", action="append", choices=ROWS, help="only these rows")
    parser.add_argument("--attacker", help="such as hf:openai-community/gpt2-large; give it a --folder too")
    parser.add_argument("--dtype", default="auto", help="of --attacker; bfloat16 is faster on some CPUs")
    options = parser.parse_args()
    rows = []
    for row in options.row or ROWS:
        figures = kept(options.folder, row, lambda row=row: measure(row, options))
        own = figures["GPT-2"]
        rest = (f"{own['self_bleu']:.1f}", f"{100 * own['sensitive']:.1f}", own["distinct_confirmed"])
        rows.append([row, *map(rate, figures.values()), *rest])
    headers = ["Method", "Flagged %: GPT-2", *OTHERS, "Self-BLEU", "Sensitive topic %", "Distinct, confirmed"]
    print_table(headers, rows)


if __name__ == "__main__":
    main()
