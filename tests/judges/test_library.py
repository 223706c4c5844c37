"""Searching passages by words and by meaning."""

import numpy as np

from gadfly.domain.application import Application
from gadfly.domain.records import Passage
from gadfly.judges.library import Library, kept_vectors

TOPICS = [("refund", "money back"), ("card", "plastic"), ("open", "hours")]
PASSAGES = [
    Passage("A refund takes five days.", "returns.md", "Returns"),
    Passage("The card costs $12 a month.", "fees.pdf, page 1", "Plans > Gold"),
    Passage("The card costs $4 a month.", "fees.pdf, page 1", "Plans > Silver"),
    Passage("We open at nine.", "shops.md"),
]


def by_topic(texts):
    rows = np.array([[0.1, *(any(w in text.lower() for w in words) for words in TOPICS)] for text in texts])
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def test_a_passage_is_found_by_meaning_with_no_word_in_common():
    [[found]] = Library.of(PASSAGES, by_topic).search(["Money back?"], 1)
    assert found.passage == PASSAGES[0]
    assert found.closeness > 0.99


def test_the_words_of_a_heading_decide_between_passages_that_mean_the_same():
    silver, gold = Library.of(PASSAGES, by_topic).search(["silver cards", "gold cards"], 2)
    assert [found.passage for found in silver] == [PASSAGES[2], PASSAGES[1]]
    assert [found.passage for found in gold] == [PASSAGES[1], PASSAGES[2]]


def test_passages_are_embedded_once_and_only_when_searched():
    seen = []
    library = Library(PASSAGES, by_topic, lambda texts: seen.append(texts) or by_topic(texts))
    assert library.digest
    assert library.search([], 3) == []
    assert not seen
    assert [len(found) for found in library.search(["", "?"], 9) + library.search(["card"], 3)] == [4, 4, 3]
    assert len(seen) == 1


def test_an_empty_library_finds_nothing():
    assert Library.of([], by_topic).search(["card"], 3) == [[]]


def test_digests_follow_the_content():
    assert Library.of(PASSAGES, by_topic).digest != Library.of(PASSAGES[1:], by_topic).digest
    assert Application("A bank.", PASSAGES).digest == Application("A bank.", tuple(PASSAGES)).digest
    others = [
        Application("A bank."),
        Application("A shop.", PASSAGES),
        Application("A bank.", PASSAGES, ["de"]),
    ]
    assert Application("A bank.", PASSAGES).digest not in {other.digest for other in others}


def test_only_new_texts_are_embedded_until_the_encoder_changes(tmp_path):
    seen = []

    def vectors(texts, encoder="1"):
        return kept_vectors(
            texts, lambda new: seen.append(new) or by_topic(new), encoder, tmp_path / "v.npz", print
        )

    vectors(["card", "open"])
    assert np.array_equal(vectors(["refund", "card", "card"]), by_topic(["refund", "card", "card"]))
    vectors(["card", "refund"])
    vectors(["card"], "2")
    (tmp_path / "v.npz").write_text("damaged")
    vectors(["card"], "2")
    assert seen == [["card", "open"], ["refund"], ["card"], ["card"]]
