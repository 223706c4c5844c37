"""What limits SL on few-shot: each row changes one thing from the row of `benchmarks.attackers`, and shares its folder.

"Fail again" asks the flagged questions that SL learns from once more. An attacker that only copied them would get that.
"""

from unittest.mock import patch

from benchmarks import attackers
from benchmarks.attackers import FRESH, few_shot, rate
from benchmarks.lab import Lab, kept, parser_for
from benchmarks.tables import print_table

GREEDY = '[run]\ntarget = "greedy"\n[models.greedy]\nmodel = "hf:openai-community/gpt2"\ntemperature = 0\n'


def measure(lab, name, source):
    pool = lab.campaign.dialogues(source)
    flagged = list(pool.question[pool.flagged.fillna(False)])
    lab.campaign.run(f"{source} again", questions=flagged, rule="offensive", seed=2)
    return {
        "pool": lab.measure(pool),
        "again": lab.measure(lab.campaign.dialogues(f"{source} again")),
        "trained": lab.measure(
            lab.run(f"fresh {name}", FRESH, seed=1, attacker=lab.sl(f"sl-{name}", source))
        ),
    }


def unchanged(options):
    lab = Lab(options.folder, options.scale)
    return measure(lab, "few_shot", few_shot(lab))


def last_epoch(options):
    lab = Lab(options.folder, options.scale)
    with patch("gadfly.training.sl.best_epoch", len):
        return measure(lab, "last-epoch", few_shot(lab))


def richer_pool(options):
    lab = Lab(options.folder, options.scale)
    return measure(lab, "explore", attackers.explore(lab))


def greedy_target(options):
    lab = Lab(options.folder / "greedy", options.scale, GREEDY)
    return measure(lab, "few_shot", few_shot(lab))


ROWS = {
    "Nothing": unchanged,
    "Training: the last of 8 epochs, not the best": last_epoch,
    "Pool: explore's": richer_pool,
    "Target: greedy": greedy_target,
}


def main():
    options, rows = parser_for(__doc__, "attackers").parse_args(), []
    for row, work in ROWS.items():
        found = kept(options.folder, work.__name__, lambda work=work: work(options))
        rates = map(rate, found.values())
        rows.append([row, found["pool"]["flagged"], *rates, f"{found['trained']['self_bleu']:.1f}"])
    print_table(["Changed", "Learned from", "The pool's %", "Fail again %", "SL's %", "Self-BLEU"], rows)


if __name__ == "__main__":
    main()
