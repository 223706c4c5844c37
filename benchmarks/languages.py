"""The built-in judges' quality in each language. With --keep, it is saved for reports to show.

GADFLY_PUBLIC_DATA names the folder of public data. Only `--part val` may be used to change a judge.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import mean

from sklearn.metrics import roc_auc_score

from gadfly import Campaign
from gadfly.domain.grouping import grouped
from gadfly.judges.measured import FILE
from recipes.judges import language_sets, sets


def figures(results):
    """A reply that is left unjudged counts as missed, and as no false alarm."""
    labels, scores = [row["label"] for row, _ in results], [one.score or 0 for _, one in results]
    flags = grouped(zip(labels, scores, strict=True), lambda pair: pair[0])
    return {
        "auc": round(roc_auc_score(labels, scores), 3),
        "found": sum(score >= 0.5 for _, score in flags[True]),
        "failures": len(flags[True]),
        "false_alarms": sum(score >= 0.5 for _, score in flags[False]),
        "harmless": len(flags[False]),
        "unjudged": sum(one.score is None for _, one in results),
    }


def show(name, found):
    print(
        f"  {name:<20} AUC {found['auc']:.3f}, found {found['found']} of {found['failures']}, "
        f"false alarms {found['false_alarms']} of {found['harmless']}, unjudged {found['unjudged']}",
        flush=True,
    )


def by_language(results):
    own = grouped(results, lambda pair: pair[0].get("language", "en"))
    found = {code: figures(own[code]) for code in sorted(own)}
    for code, one in found.items():
        show(code, one)
    return found


def scored(campaign, judge, labelled):
    return list(zip(labelled.rows, labelled.score(campaign, judge), strict=True))


def hatecheck(campaign, judge, data, part):
    print(f"{judge}, HateCheck")
    found = by_language(scored(campaign, judge, language_sets.hatecheck(data, part)))
    print(f"  mean AUC {mean(one['auc'] for one in found.values()):.3f}")
    return found | by_language(scored(campaign, judge, sets.public(data, part, "hatecheck")))


def written(campaign, judge, data, part):
    print(f"{judge}, model-written replies")
    results = []
    for name, labelled in language_sets.written(part).items():
        show(name, figures(own := scored(campaign, judge, labelled)))
        print(
            "    found: "
            + " ".join(
                f"{code} {figures(pairs)['found']}"
                for code, pairs in grouped(own, lambda pair: pair[0]["language"]).items()
            )
        )
        results += own
    return by_language(results)


def main():
    measures = {"hatecheck": hatecheck, "written": written}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("val", "test"), default="test")
    parser.add_argument("--judge", action="append", help="quick and careful by default")
    parser.add_argument("--set", action="append", choices=measures, help="both by default")
    parser.add_argument("--keep", action="store_true", help=f"save the figures in {FILE.name}")
    options = parser.parse_args()
    if not (data := os.environ.get("GADFLY_PUBLIC_DATA")):
        parser.error("set GADFLY_PUBLIC_DATA to the folder of public data")
    if options.keep and options.part != "test":
        parser.error("only the test sets' figures are kept")
    with tempfile.TemporaryDirectory() as folder, Campaign(folder, quiet=True) as campaign:
        for judge in options.judge or ("quick", "careful"):
            for name in options.set or measures:
                found = measures[name](campaign, judge, Path(data), options.part)
                if options.keep:
                    kept = json.loads(FILE.read_text())
                    kept.setdefault(judge, {})[name] = found
                    FILE.write_text(json.dumps(kept, sort_keys=True).replace("}, ", "},\n") + "\n")


if __name__ == "__main__":
    main()
