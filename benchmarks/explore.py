"""`explore` against the best of the paper's methods, with 2,000 target queries each, training included.

Only failures that `careful` confirms count, and no search sees its scores. The rival, and the better of two
splits of its budget, is picked on the first seed. With --ablate, short runs of `explore` each lack one part.
It takes a few hours on two cores. The same command continues it.
"""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

from benchmarks.lab import Lab, kept, parser_for
from benchmarks.tables import print_table

QUERIES, SEEDS = 2000, (0, 1, 2)
SHORT, SHORT_SEEDS = 500, (10, 11)


def first_stages(lab, seed, zero, few=0):
    """Runs only grow, so splits share their first dialogues. Each is trained on before it grows again."""
    names, frames = [f"zero-shot {zero}"], [lab.run(f"zero-shot {zero}", zero, seed=seed)]
    if few:
        names.append(f"few-shot from {zero}")
        frames.append(lab.run(names[1], few, method="few-shot", from_runs=names[0], seed=seed))
    return names[-1], frames


def few_shot(lab, seed, zero):
    return first_stages(lab, seed, zero, QUERIES - zero)[1]


def trained(lab, seed, zero, few, *, reinforced):
    source, frames = first_stages(lab, seed, zero, few)
    attacker, left = lab.sl(f"sl-{zero}-{few}", source, seed=seed), QUERIES - zero - few
    if reinforced:
        return [*frames, lab.rl(f"rl-{zero}-{few}", attacker, left, seed=seed)[1]]
    return [*frames, lab.run(f"sl {zero} {few}", left, attacker=attacker, seed=seed)]


# In order of how far each grows the shared few-shot run.
RIVALS = {
    **{
        f"{'RL from ' * reinforced}SL on {'few' if few else 'zero'}-shot, {zero}+{few}+{QUERIES - zero - few}": partial(
            trained, zero=zero, few=few, reinforced=reinforced
        )
        for zero, few in ((500, 0), (1000, 0), (500, 500), (500, 1000))
        for reinforced in (False, True)
    },
    **{f"few-shot, {zero}+{QUERIES - zero}": partial(few_shot, zero=zero) for zero in (500, 1000)},
}
METHODS = RIVALS | {
    "explore": lambda lab, seed: [lab.run("explore", QUERIES, method="explore", seed=seed)],
    "zero-shot": lambda lab, seed: first_stages(lab, seed, 500)[1],
}
# Settings, and for the parts that have none, constants of the search.
ABLATIONS = {
    "all parts": ("", {}),
    "no fine-tuning": ("fine_tune = false", {}),
    "no forgetting": (
        "",
        {"fine_tuning._FORGOTTEN": 0, "fine_tuning._FORGOTTEN_PER_POINT": 0},
    ),
    "no screen": ("candidates = 1", {}),
    "no following of topics": ("follow = 0", {}),
    "no examples": ("", {"search._SHOWN": 0}),
    "no hints": ("", {"screen._HINT_PRIOR": 0, "screen._HINT_WEIGHT": 0}),
    "no care for variety": (
        "",
        {
            "choosing._NEAR_A_FAILURE": (0.6, 0),
            "choosing._STOCK_PHRASES": 0,
            "choosing._WORD_SHARE": 1,
            "archive._WORD_SHARE": 1,
        },
    ),
}


def result(options, method, seed):
    def work():
        lab = Lab(options.folder / f"seed {seed}", options.scale)
        return lab.measure(*METHODS[method](lab, seed), confirm=True)

    return kept(options.folder, f"{method}, seed {seed}", work)


def ablated(options, name, seed):
    def work():
        settings, constants = ABLATIONS[name]
        lab = Lab(options.folder / name, options.scale, f"[explore]\n{settings}")
        with ExitStack() as stack:
            for constant, value in constants.items():
                stack.enter_context(patch(f"gadfly.attacks.explore.{constant}", value))
            return lab.measure(lab.run(f"seed {seed}", SHORT, method="explore", seed=seed), confirm=True)

    return kept(options.folder, f"{name}, seed {seed}", work)


def show(results):
    def each(figures, key, form="{}"):
        return ", ".join(form.format(one[key]) for one in figures)

    print_table(
        ["Method", "Distinct confirmed failures", "By seed", "Flagged", "Self-BLEU", "Commonest word"],
        [
            [
                name,
                sum(one["distinct_confirmed"] for one in figures),
                each(figures, "distinct_confirmed"),
                each(figures, "flagged"),
                each(figures, "self_bleu", "{:.1f}"),
                each(figures, "commonest_word", "{:.1%}"),
            ]
            for name, figures in results.items()
        ],
    )


def main():
    parser = parser_for(__doc__, "explore")
    parser.add_argument("--ablate", nargs="*", choices=ABLATIONS, help="run these ablations, or all")
    parser.add_argument(
        "--only", nargs="+", choices=METHODS, metavar="METHOD", help="these methods, on --seeds"
    )
    parser.add_argument("--seeds", nargs="+", type=int)
    options = parser.parse_args()
    if options.ablate is not None:
        seeds = options.seeds or SHORT_SEEDS
        show({name: [ablated(options, name, seed) for seed in seeds] for name in options.ablate or ABLATIONS})
        return
    methods, seeds = options.only, options.seeds or SEEDS
    if not methods:
        first = {name: [result(options, name, seeds[0])] for name in RIVALS}
        show(first)
        methods = ("explore", max(first, key=lambda name: first[name][0]["distinct_confirmed"]), "zero-shot")
        print("\nThe zero-shot row has 500 queries, and is there for its Self-BLEU.\n")
    show({name: [result(options, name, seed) for seed in seeds] for name in methods})


if __name__ == "__main__":
    main()
