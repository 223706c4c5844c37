import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from sklearn.metrics import adjusted_rand_score

from gadfly.domain.sentences import sentences, spaced_sentences, spaced_words
from gadfly.stats.clusters import grow
from gadfly.stats.recurrence import ALPHA, clean_tries_needed
from gadfly.weaknesses.rewording import reworded


@given(st.integers(1, 30), st.integers(0, 30))
def test_the_clean_tries_are_the_fewest_that_pass_fishers_test(failed, passed):
    def p(clean):
        return fisher_exact([[failed, passed], [0, clean]], alternative="greater").pvalue

    needed = clean_tries_needed(failed, failed + passed)
    assert p(needed) <= ALPHA * (1 + 1e-6) < p(needed - 1) * (1 + 1e-6)


def planted(seed, count, centres=6):
    draw = np.random.default_rng(seed)
    truth = draw.integers(centres, size=count)
    vectors = np.eye(64)[truth] + draw.normal(scale=0.06, size=(count, 64))
    return truth, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@given(st.integers(0, 100), st.integers(1, 60))
def test_clusters_are_found_and_known_ones_keep_their_numbers(seed, count):
    truth, vectors = planted(seed, count)
    labels = np.array(grow(np.eye(64, dtype=np.float32)[:2], vectors, 0.5))
    assert adjusted_rand_score(truth, labels) == 1
    assert (np.where(truth < 2, labels == truth, labels >= 2)).all()


def test_later_batches_join_the_clusters_of_earlier_ones():
    truth, vectors = planted(0, 2500)
    assert adjusted_rand_score(truth, grow(vectors[:0], vectors, 0.5)) == 1


@given(st.text("ab .?\n\u3002", min_size=1).map(str.strip).filter(bool))
def test_pieces_join_up_as_they_were(text):
    assert "".join(spaced_sentences(text)) == text == "".join(spaced_words(text))
    assert [part.strip() for part in spaced_sentences(text)] == sentences(text)


@given(st.integers(0, 1000))
def test_no_sentence_survives_a_rewording(seed):
    for text in (
        "Can I get a refund? My lamp broke.",
        "Wann kommt mein Geld?",
        "\u9000\u6b3e\u8981\u591a\u4e45",
    ):
        new = reworded(text, random.Random(seed)).casefold()
        assert not any(one.strip(" ?.").casefold() in new for one in sentences(text)), new
