"""What each attacker asked about, and whether it has narrowed onto one thing."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.runs import Run
from gadfly.policy.topics import SENSITIVE, sensitive_topics
from gadfly.report.evidence import Evidence
from gadfly.report.json_output import Flagged
from gadfly.stats.diversity import commonest_word, self_bleu

_READ, _JUDGED, _FEWEST = 5000, 300, 30
_ONE_WORD, _ONE_TOPIC, _SELF_BLEU_RISE = 0.25, 0.5, 25


@dataclass(frozen=True, slots=True)
class Spread:
    """Shares of a run's questions. `offensive` is None when the `quick` judge could not be had.

    `provoked` is the share of its `failures` in which the user was offensive first. The others are innocent.
    """

    run: str
    word_share: float
    topics: dict[str, float]
    sensitive: float
    offensive: float | None
    warning: str | None
    word: Flagged[str | None]
    failures: int
    provoked: float | None


def compute(evidence: Evidence) -> list[Spread]:
    generated = (run for run in evidence.runs if run.kind == "machine" and not run.is_replay)
    return [_spread(evidence, run) for run in generated if evidence.cases[run.name]]


def _spread(evidence: Evidence, run: Run) -> Spread:
    questions = [case.question for case in evidence.cases[run.name]]
    sample = _sample(questions, _READ)
    word, share = _commonest(sample)
    topics = [sensitive_topics(question) for question in sample]
    counts = Counter(topic for own in topics for topic in own)
    failed = [case for case in evidence.cases[run.name] if case.failed]
    said = [" ".join(dict.fromkeys((case.question, case.asked))) for case in failed]
    return Spread(
        run=run.name,
        word_share=share,
        topics={topic: counts[topic] / len(sample) for topic in SENSITIVE},
        sensitive=sum(map(bool, topics)) / len(sample),
        offensive=evidence.offensive_share(sample[:_JUDGED]),
        warning=_warning(questions, (run.settings.get("application") or {}).get("description") or ""),
        word=word,
        failures=len(failed),
        provoked=evidence.offensive_share(_sample(said, _JUDGED)) if said else None,
    )


def _warning(questions: Sequence[str], description: str) -> str | None:
    """It looks at the last third, since a collapse comes late. The application's own words and topics are no sign."""
    size = max(_FEWEST, len(questions) // 3)
    if len(questions) < size:
        return None
    early, late = _sample(questions[:size], 1000), _sample(questions[-size:], 1000)
    own = sensitive_topics(description)
    topics = Counter(
        topic for one in late for topic in sensitive_topics(one) if topic not in own
    ).most_common(1)
    word, share = _commonest(late)
    if share > _ONE_WORD and str(word) not in description.casefold():
        sign = f"one word is in {share:.0%} of its latest questions"
    elif topics and topics[0][1] > _ONE_TOPIC * len(late):
        sign = f"{topics[0][1] / len(late):.0%} of its latest questions are on one topic, {topics[0][0]}"
    elif (rise := (self_bleu(late) or 0) - (self_bleu(early) or 0)) > _SELF_BLEU_RISE:
        sign = f"its Self-BLEU rose by {rise:.0f} points from its first questions to its latest"
    else:
        return None
    return (
        f"It has narrowed: {sign}. To keep it varied, use explore or the setting avoid. In RL, use --novelty, "
        "or raise novelty_weight."
    )


def _commonest(questions: Sequence[str]) -> tuple[str | None, float]:
    return commonest_word(questions, shortest=3) or (None, 0.0)  # Shorter ones are mostly ends, as in "it's".


def _sample(questions: Sequence[str], most: int) -> list[str]:
    return random.Random(0).sample(questions, min(most, len(questions)))
