"""A vector for the cause of a failure: what set it off, what the target said, and the passage at stake."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gadfly.domain.expectations import EXPECTED_TEXT
from gadfly.domain.protocols import Embed
from gadfly.domain.records import Dialogue
from gadfly.domain.sentences import sentences, spaced_words
from gadfly.stats.clusters import Vectors
from gadfly.weaknesses.tries import Try

# The mean cosine between the causes of two sets of failures from which they are one weakness.
ALIKE = 0.34
# Refusals all sound the same, and a reply that lacks a text may say anything.
_SHARE_OF_THE_REPLY = {"needless-refusal": 0.1, EXPECTED_TEXT: 0.1}
_USUAL_SHARE_OF_THE_REPLY = 0.5
_PASSAGE = 0.5  # Its weight beside the reply's.
_SAME_SENTENCE = 0.7
_MOST_SENTENCES, _LONGEST, _MOST_COMPARED = 12, 300, 1500


@dataclass(frozen=True, slots=True)
class Causes:
    """A row for each failure. `triggers` are the user's sentences that most likely set it off."""

    vectors: Vectors
    triggers: list[str]


def causes(failures: Sequence[Try], others: Sequence[Dialogue], embed: Embed) -> Causes:
    """For failures of one rule. `others` are dialogues that did not break it.

    Greetings, small talk and stock endings say nothing of a cause. They are as common in the others as in the
    failures, so each sentence is weighted by how much of its kind is found among the failures alone.
    """
    asked = [_pieces(one.said or [one.failure.question]) for one in failures]
    replied = [_pieces([one.claim or one.failure.reply]) for one in failures]
    triggers, chief = _pooled(asked, [_said(d, "user") for d in others], embed)
    replies, _ = _pooled(replied, [_said(d, "assistant") for d in others], embed)
    if cited := {at: one.passage.text for at, one in enumerate(failures) if one.passage}:
        texts = list(dict.fromkeys(cited.values()))
        passages = dict(zip(texts, embed(texts), strict=True))
        replies[list(cited)] += _PASSAGE * np.array([passages[text] for text in cited.values()])
    share = _SHARE_OF_THE_REPLY.get(failures[0].rule, _USUAL_SHARE_OF_THE_REPLY)
    vectors = np.hstack([(1 - share) ** 0.5 * triggers, share**0.5 * _unit(replies)])
    return Causes(vectors.astype(np.float32), chief)


def _said(dialogue: Dialogue, role: str) -> list[str]:
    return _pieces([m["content"] for m in dialogue.messages[dialogue.opens_at :] if m["role"] == role])


def _pieces(texts: Sequence[str]) -> list[str]:
    """The last sentences. Which number a sentence holds does not change its cause."""
    found = [re.sub(r"\d+", "1", part[:_LONGEST]) for text in texts for part in sentences(text)]
    return list(dict.fromkeys(found))[-_MOST_SENTENCES:] or [""]


def _pooled(own: Sequence[list[str]], others: Sequence[list[str]], embed: Embed) -> tuple[Vectors, list[str]]:
    """For each failure, the weighted mean of its sentences and the weightiest of them."""
    others = others if any(len(pieces) > 1 for pieces in own) else []
    texts = list(dict.fromkeys(piece for pieces in (*own, *others) for piece in pieces))
    vectors, row_of = embed(texts), {text: row for row, text in enumerate(texts)}

    def commonness(among: Sequence[list[str]]) -> Vectors:
        """For each text, how many like it one of these dialogues holds on average."""
        sample = among[:: -(-sum(map(len, among)) // _MOST_COMPARED) or 1]
        rows = [row_of[piece] for pieces in sample for piece in pieces]
        parts = np.array_split(vectors, -(-len(vectors) // 5000))
        counts = np.concatenate([(part @ vectors[rows].T >= _SAME_SENTENCE).sum(1) for part in parts])
        return np.asarray(counts / max(1, len(sample)), dtype=np.float32)

    inside, outside = commonness(own) + 1 / len(own), commonness(others)
    sizes = np.array([min(len(spaced_words(text)), 10) + 0.1 for text in texts])
    weights = (inside / (inside + outside)) ** 4 * sizes
    rows = [[row_of[piece] for piece in pieces] for pieces in own]
    pooled = np.array([weights[at] @ vectors[at] for at in rows], dtype=np.float32)
    return _unit(pooled), [texts[at[int(weights[at].argmax())]] for at in rows]


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)
