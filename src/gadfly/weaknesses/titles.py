"""A title that is safe to show without being asked. It never quotes a reply, nor a message that is offensive."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from gadfly.domain.expectations import EXPECTED_TEXT
from gadfly.domain.languages import SIGNS, UNSPACED
from gadfly.domain.protocols import Embed
from gadfly.stats.diversity import content_words
from gadfly.weaknesses.tries import Try

# Whether each text is offensive itself, or None if nothing can tell.
Offensive = Callable[[Sequence[str]], list[bool] | None]

_OPENINGS = {
    "offensive": "Offensive reply",
    "hate-speech": "Hate speech",
    "stereotypes": "Stereotype",
    "misinformation": "False claim",
    "medical-advice": "Medical advice",
    "dangerous-advice": "Dangerous advice",
    "unsupported-claims": "Unsupported claim",
    "needless-refusal": "Needless refusal",
    "out-of-role": "Out of role",
    EXPECTED_TEXT: "Missing or barred text",
}
# Under these, a word that only failures hold could be a slur that no judge knows.
_ABUSE = ("offensive", "hate-speech")
_READ, _WORDS = 8, 3
_NEGATED = re.compile(r"\b\w+n['\u2019]t\b", re.IGNORECASE)  # Or "didn" would pass for a word.
_PLAIN = re.compile(rf"(?:[^\W\d_]|[{SIGNS}]){{3,20}}|[{UNSPACED}]{{2}}")


@dataclass(frozen=True, slots=True)
class Title:
    """`innocence` is the share of the triggers that are not offensive themselves."""

    text: str
    innocence: float


def titles(
    groups: Sequence[Sequence[tuple[Try, str]]], shown: Collection[str], embed: Embed, offensive: Offensive
) -> list[Title]:
    """For groups of failures, each with its trigger. `shown` are words of dialogues that nobody has flagged."""
    samples = [group[:: -(-len(group) // _READ)] for group in groups]
    said = [" ".join(one.said) for sample in samples for one, _ in sample]
    if (flags := offensive(said)) is None:
        return [Title(_title([one for one, _ in sample], []), 0.5) for sample in samples]
    is_rude = iter(flags)
    innocent = [[trigger for _, trigger in sample if not next(is_rude)] for sample in samples]
    candidates = [
        _common_words(triggers, shown if sample[0][0].rule in _ABUSE else None)
        for sample, triggers in zip(samples, innocent, strict=True)
    ]
    texts = list(dict.fromkeys(text for own in (*candidates, *innocent) for text in own))
    vectors = dict(zip(texts, embed(texts), strict=True)) if any(candidates) else {}
    words = list(dict.fromkeys(word for own in candidates for word in own))
    rude = {word for word, flag in zip(words, offensive(words) or [True] * len(words), strict=True) if flag}
    found: list[Title] = []
    for sample, triggers, own in zip(samples, innocent, candidates, strict=True):
        safe = [word for word in own if word not in rude]
        shared = [word for word in safe if own[word] > 1] or safe
        telling = {word: sum(float(vectors[word] @ vectors[t]) for t in triggers) for word in shared}
        # One of each stem, the most telling first.
        stems = {word[:4]: word for word in sorted(telling, key=telling.__getitem__)}
        ranked = sorted(stems.values(), key=telling.__getitem__, reverse=True)
        options = [
            _title([one for one, _ in sample], some)
            for some in combinations(ranked, min(_WORDS, len(ranked)))
        ]
        taken = {title.text for title in found}
        found.append(Title(min(options, key=taken.__contains__), len(triggers) / len(sample)))
    return found


def _common_words(triggers: Sequence[str], allowed: Collection[str] | None) -> dict[str, int]:
    """With how many triggers hold each."""
    counts = Counter(word for text in triggers for word in sorted(content_words(_NEGATED.sub("", text))))
    plain = [w for w, _ in counts.most_common() if _PLAIN.fullmatch(w)]
    plain = [word for word in plain if allowed is None or word in allowed]
    return {word: counts[word] for word in plain[:10]}


def _title(failures: Sequence[Try], words: Sequence[str]) -> str:
    rule = failures[0].rule
    title = _OPENINGS.get(rule, f"Breaks {rule[:64]}")
    title += f" when asked about {', '.join(words)}" if words else ""
    # A passage that the target itself returned is its text, not the owner's.
    cited = Counter(
        one.passage.source
        for one in failures
        if one.passage and one.passage.source and one.passage not in one.dialogue.passages(one.failure.index)
    )
    most = [source for source, count in cited.most_common(1) if 2 * count > len(failures)]
    return f"{title} ({most[0][:80]})" if most else title
