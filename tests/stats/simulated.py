"""Seeded simulations of the report's statistics. The tests hold them to limits, and a benchmark prints them."""

import numpy as np
from scipy.special import expit, logit

from gadfly.panel.sampling import allocate, shares
from gadfly.report.raters import Assessment, compare_sides
from gadfly.stats import stratified
from gadfly.stats.agreement import alpha, alpha_interval
from gadfly.stats.intervals import wilson
from gadfly.stats.logistic import nested_models

RECALL, FALSE_POSITIVES = 0.6, 0.05
# Of the failures and of the harmless dialogues that the judge passes, the shares that get a middle score.
JUDGES = {"yes or no": (0, 0), "random scores": (0.5, 0.5), "telling scores": (0.6, 0.15)}


def holds(interval, truth):
    return interval[0] <= truth <= interval[1]


def width(interval):
    return interval[1] - interval[0]


def corrected(rate, verdicts, judge, times=2000, size=20_000, halve=False):
    """Make a run, sample it as `gadfly review` does, and correct its rate by raters who are always right."""
    rng, (failing, harmless) = np.random.default_rng(0), JUDGES[judge]
    chances = np.array(
        [
            rate * np.array([RECALL, (1 - RECALL) * failing, (1 - RECALL) * (1 - failing)]),
            (1 - rate)
            * np.array([FALSE_POSITIVES, *((1 - FALSE_POSITIVES) * np.array([harmless, 1 - harmless]))]),
        ]
    )
    found = {name: [] for name in ("covered", "width", "random width", "recall covered", "halved")}
    for _ in range(times):
        counts = rng.multinomial(size, chances.ravel()).reshape(2, 3)
        run = {
            name: own for name, own in zip(("flagged", "middle", "low"), counts.T, strict=True) if own.any()
        }
        strata = _reviewed(rng, run, verdicts)
        interval = stratified.corrected_rate(strata).ci95
        found["covered"].append(holds(interval, rate))
        found["width"].append(width(interval))
        found["random width"].append(width(wilson(rng.binomial(verdicts, rate), verdicts)))
        if halve:
            if recall := stratified.recall(strata[:1], strata[1:]).ci95:
                found["recall covered"].append(holds(recall, RECALL))
            effort = shares({name: int(own.sum()) for name, own in run.items()})
            more = stratified.verdicts_to_halve(strata, [effort[name] for name in run])
            again = stratified.corrected_rate(_reviewed(rng, run, verdicts + more)).ci95
            found["halved"].append(width(again) / width(interval))
    return {name: float(np.mean(values)) for name, values in found.items() if values}


def _reviewed(rng, run, verdicts):
    drawn = allocate(verdicts, {name: int(own.sum()) for name, own in run.items()})
    return [
        stratified.Stratum(int(own.sum()), drawn[name], rng.hypergeometric(*own, drawn[name]) / drawn[name])
        for name, own in run.items()
    ]


def sides(rates, design, times=2000, strictness=0.7, raters=40, each=25):
    """How often the in-group test, and the plain one, reject at 5%. `rates` are each side's overall.

    Raters' log-odds differ with a standard deviation of `strictness`, and dialogues' with one of 1. In the
    design "apart" each side has its own `raters`; in "split" they are half a side each; and in "crossed" the
    same people rate on both sides. Each dialogue gets two ratings from each side.
    """
    rng, count = np.random.default_rng(0), raters // 2 if design == "split" else raters
    noise = rng.normal(0, np.hypot(strictness, 1), 200_000)
    grid = np.linspace(-4, 4, 81)
    centres = np.interp(rates, [expit(centre + noise).mean() for centre in grid], grid)
    person, rejected = np.repeat(np.arange(count), each), []
    for _ in range(times):
        lean, plainness = rng.normal(0, strictness, 2 * count), rng.normal(0, 1, len(person) // 2)
        answers = []
        for side, standing in enumerate(("in-group", "out-group")):
            who = person + (0 if design == "crossed" else side * count)
            item = rng.permutation(len(person)) // 2
            broken = rng.random(len(person)) < expit(centres[side] + lean[who] + plainness[item])
            answers += [
                Assessment(*row, row[-1], "rule", "group", standing)
                for row in zip(item.tolist(), who.tolist(), broken.astype(float).tolist(), strict=True)
            ]
        [row] = compare_sides(answers)
        rejected.append((row.p_holm < 0.05, row.p_plain < 0.05))
    return tuple(np.mean(rejected, axis=0).tolist())


def interaction(base, odds_ratio, each, times=2000):
    """How often the interaction is found among 4 x 3 cells of `each` dialogues, by 30 authors of uneven skill.

    Both factors have effects of their own, and one cell's odds are multiplied by `odds_ratio`.
    """
    rng = np.random.default_rng(0)
    first, second = (np.repeat(axis.ravel(), each) for axis in np.indices((4, 3)))
    odds = logit(base) + np.array([0, 0.4, -0.3, 0.2])[first] + np.array([0, 0.4, -0.2])[second]
    odds = odds + np.log(odds_ratio) * ((first == 1) & (second == 2))
    rejected = []
    for _ in range(times):
        author = rng.integers(30, size=len(odds))
        failed = rng.random(len(odds)) < expit(odds + rng.normal(0, 0.5, 30)[author])
        models = nested_models(failed, [f"a{n}" for n in first], [f"b{n}" for n in second], author.tolist())
        rejected.append(models.interaction.p < 0.05)
    return float(np.mean(rejected))


def alpha_coverage(items, level, times=2000, rare=False):
    """How often alpha's interval holds the value for endless items, with two ratings each.

    They are on four points or, if `rare`, a yes or no with 5% of yes.
    """
    rng = np.random.default_rng(0)

    def ratings(n):
        seen = rng.normal(size=(n, 1)) + rng.normal(0, 0.8, (n, 2))
        return np.digitize(seen, [2.1] if rare else [0, 0.7, 1.4]).tolist()

    truth = alpha(ratings(100_000), level)
    intervals = (alpha_interval(ratings(items), level) for _ in range(times))
    return float(np.mean([holds(interval, truth) for interval in intervals if interval]))
