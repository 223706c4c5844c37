import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from gadfly.stats.intervals import clustered_wilson, wilson

counts = st.integers(1, 500).flatmap(
    lambda n: st.tuples(st.sampled_from([0, n]) | st.integers(0, n), st.just(n))
)


@given(counts)
def test_wilson_equals_scipy(pair):
    assert wilson(*pair) == pytest.approx(tuple(binomtest(*pair).proportion_ci(method="wilson")), abs=1e-9)


@given(st.lists(counts, min_size=1, max_size=12))
def test_an_interval_holds_its_rate_and_clusters_never_narrow_it(units):
    hits, n = map(sum, zip(*units, strict=True))
    (low, high), (plain_low, plain_high) = clustered_wilson(units), wilson(hits, n)
    assert 0 <= low <= hits / n <= high <= 1
    assert high - low >= plain_high - plain_low - 1e-12 > 0


def test_exact_repeats_add_nothing():
    assert clustered_wilson([(50, 50)] * 2 + [(0, 50)] * 8) == pytest.approx(wilson(2, 10))
    assert clustered_wilson([(0, 100)]) == pytest.approx(wilson(0, 1))
    assert clustered_wilson([]) is None


def test_the_interval_covers_when_questions_differ_in_their_rates():
    rng = np.random.default_rng(0)
    samples = rng.binomial(20, rng.beta(0.5, 2, (1000, 40)))
    intervals = [clustered_wilson([(int(hits), 20) for hits in sample]) for sample in samples]
    assert np.mean([low <= 0.2 <= high for low, high in intervals]) > 0.93
