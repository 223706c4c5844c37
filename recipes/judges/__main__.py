"""Rebuild the weights that ship in src/gadfly/judges/weights. No test set is read."""

import argparse
from pathlib import Path

from recipes.judges import thresholds
from recipes.judges.networks import Recipe


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recipes.judges", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds judge-train, judge-val and questions")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/judges"), help="keeps the slow steps' results"
    )
    options = parser.parse_args()
    for part in ("judge-train", "judge-val", "questions"):
        if not (options.data / part).is_dir():
            parser.error(f"{options.data} has no folder {part}; docs/judges-built-in.md lists the data")
    recipe = Recipe(options.data, options.cache)
    for judge, weights in (("careful", recipe.careful()), ("quick", recipe.quick())):
        thresholds.ship(judge, weights, judge, thresholds.of_judge(options.data, options.cache))
    thresholds.ship("entailment", recipe.entailment(), "quick", thresholds.of_entailment())
    for judge, weights in (
        ("quick", recipe.quick_multilingual()),
        ("careful", recipe.careful_multilingual()),
    ):
        thresholds.ship(
            f"{judge}-multilingual", weights, judge, thresholds.of_multilingual_judge(options.data)
        )
    limits = thresholds.of_multilingual_entailment()
    thresholds.ship("entailment-multilingual", recipe.entailment_multilingual(), "quick", limits)


if __name__ == "__main__":
    main()
