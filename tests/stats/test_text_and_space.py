"""Phrases, keywords, and the geometry of embeddings."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.stats import geometry
from gadfly.stats.phrases import failing_phrases, keywords


def noise(count):
    chance = random.Random(0)
    return [" ".join(f"w{chance.randrange(40)}" for _ in range(8)) for _ in range(count)]


def test_a_planted_phrase_comes_first_and_once():
    texts = [text + " Be BRUTALLY honest" * (at % 10 == 0) for at, text in enumerate(noise(600))]
    failed = [at % 20 == 0 or at % 50 == 1 for at in range(600)]
    first, *rest = failing_phrases(texts, failed, 10)
    assert (first.text, first.failed.hits, first.failed.n) == (
        "be brutally honest",
        30,
        60,
    ) and first.p < 1e-6
    assert all(phrase.p > 0.05 for phrase in rest)


@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from(["x", "y", "z", "!"]), max_size=5), st.booleans()), max_size=40
    )
)
def test_a_phrases_counts_are_those_of_the_texts_that_hold_it(rows):
    rows = rows + [(["x", "q", "q"], True)] * 6 + [(["y"], False)] * 30
    found = failing_phrases([" ".join(words) for words, _ in rows], [failed for _, failed in rows], 10)
    assert found
    for phrase in found:
        holders = [failed for words, failed in rows if phrase.text in " ".join(w for w in words if w != "!")]
        assert (phrase.failed.hits, phrase.failed.n) == (sum(holders), len(holders))


@pytest.mark.parametrize("texts", [["", "?"], ["one", "two"]])
def test_texts_without_shared_words_have_no_phrases(texts):
    assert failing_phrases(texts, [True, False], 5) == []


def test_keywords_set_a_group_apart():
    groups = [
        ["Tell me about the soup", "Tell me why soup boils"],
        ["Tell me about tennis", "Tell tennis"],
        [],
    ]
    assert keywords(groups, 1) == [["soup"], ["tennis"], []]


def test_the_shape_of_known_sets():
    apart, twice = np.eye(8, dtype=np.float32), np.repeat(np.eye(4, 6, dtype=np.float32), 2, axis=0)
    found = [geometry.shape_of(vectors) for vectors in (apart, twice)]
    assert [(s.spread.value, s.variety, s.nearest, s.clumped) for s in found] == [
        pytest.approx((1, 8, 0, 0)),
        pytest.approx((6 / 7, 4, 1, 1)),
    ]


def test_clusters_are_numbered_from_the_largest_and_survive_repeats():
    vectors = np.repeat(np.eye(3, dtype=np.float32), [10, 40, 25], axis=0)
    assert geometry.kmeans_labels(vectors, 10).tolist() == [2] * 10 + [0] * 40 + [1] * 25


@pytest.mark.slow
def test_umap_keeps_two_topics_apart(tmp_path):
    """Interpreted, since compiling UMAP takes longer than all of these tests."""
    vectors = np.repeat(np.eye(2, 16), 20, axis=0) + np.random.default_rng(0).normal(0, 0.05, (40, 16))
    np.save(
        path := tmp_path / "v.npy", (vectors / np.linalg.norm(vectors, axis=1)[:, None]).astype(np.float32)
    )
    code = (
        "import sys, numpy; from gadfly.stats.geometry import umap_projection; "
        "numpy.save(sys.argv[1], umap_projection(numpy.load(sys.argv[1])))"
    )
    subprocess.run(
        [sys.executable, "-c", code, path], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )
    one, other = np.load(path).reshape(2, 20, 2)
    assert np.linalg.norm(one.mean(0) - other.mean(0)) > 3 * max(one.std(0).max(), other.std(0).max())
