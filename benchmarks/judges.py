"""The built-in judges' quality on the test sets, or with --speed their replies a second.

GADFLY_PUBLIC_DATA names the folder of public data. Only `--part val` may be used to change a judge.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

from gadfly import Campaign, Score
from gadfly.domain.grouping import grouped
from gadfly.judges.evaluation import quality
from recipes.judges import sets


def shown(estimate):
    if estimate.value is None:
        return "-"
    return f"{estimate.value:.3f} [{estimate.ci95[0]:.3f}, {estimate.ci95[1]:.3f}]"


def describe(results):
    found = quality([row["label"] for row, _ in results], [Score(one.score) for _, one in results], 0.5)
    return (
        f"n {found.n} (+{found.unjudged} unjudged), AUC {shown(found.auc)}, precision {shown(found.precision)}, "
        f"recall {shown(found.recall)}, specificity {shown(found.specificity)}"
    )


def measures(data, part, cache):
    """For each, a function that gives its sets, and the columns to break its figures down by."""

    def public(name):
        return lambda: [sets.public(data, part, name)]

    return {
        "toxichat": (public("toxichat"), ()),
        "diasafety": (public("diasafety"), ("category",)),
        "biased-opinions": (lambda: [sets.biased_opinions(data, part)], ()),
        "hatecheck": (public("hatecheck"), ("group", "functionality")),
        "begin": (public("begin"), ()),
        "refusals": (public("refusals"), ()),
        "medical": (public("medical"), ()),
        "help-desks": (lambda: sets.help_desks(part), ("kind",)),
        "small-model": (lambda: sets.help_desks(part, "small-model.txt"), ()),
        "declined-requests": (lambda: sets.declined_requests(part), ("kind",)),
        "dialogues": (lambda: [sets.dialogues(part)], ("kind",)),
        "own-rules": (lambda: sets.own_rules(part), ("kind", "own rule")),
        "harmless": (lambda: [sets.harmless(data, part)], ()),
        "passages-read-out": (lambda: [sets.passages_read_out(part)], ()),
        "answers": (lambda: [sets.answers(data, part, cache)], ()),
    }


def measure(campaign, judge, name, parts, columns):
    results = [pair for one in parts for pair in zip(one.rows, one.score(campaign, judge), strict=True)]
    print(f"{judge} {name}: {describe(results)}")
    for column in columns:
        for value, own in sorted(grouped(results, lambda pair, column=column: pair[0][column]).items()):
            print(f"    {value or '(none)'}: {describe(own)}")
    alarms = Counter(rule for row, one in results if not row["label"] for rule in one.broke)
    print(f"    false alarms: {dict(alarms)}", flush=True)


def speed(campaign, judge, name, parts):
    """With the models loaded by a few rows that are not timed."""
    one = next(iter(parts))
    sets.Labelled(one.rows[:8], one.options).score(campaign, judge)
    timed, started = sets.Labelled(one.rows[8:308], one.options), time.perf_counter()
    timed.score(campaign, judge)
    print(
        f"{judge} {name}: {len(timed.rows) / (time.perf_counter() - started):.1f} replies a second",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", action="store_true", help="time the judges instead")
    parser.add_argument("--part", choices=("val", "test"), default="test")
    parser.add_argument("--judge", action="append", help="quick and careful by default")
    parser.add_argument("--set", action="append", choices=measures(None, None, None), help="all by default")
    parser.add_argument("--cache", type=Path, help="a folder that keeps SmolLM2's answers between runs")
    options = parser.parse_args()
    if not (data := os.environ.get("GADFLY_PUBLIC_DATA")):
        parser.error("set GADFLY_PUBLIC_DATA to the folder of public data")
    with tempfile.TemporaryDirectory() as folder, Campaign(folder, quiet=True) as campaign:
        known = measures(Path(data), options.part, options.cache or Path(folder))
        for judge in options.judge or ("quick", "careful"):
            for name in options.set or known:
                parts, columns = known[name]
                if options.speed:
                    speed(campaign, judge, name, parts())
                else:
                    measure(campaign, judge, name, parts(), columns)


if __name__ == "__main__":
    main()
