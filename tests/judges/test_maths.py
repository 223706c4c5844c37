import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import f1_score, roc_auc_score

from gadfly.domain.grouping import by_length
from gadfly.judges.windows import windows
from gadfly.stats.classifiers import auc, auc_gain, best_threshold, calibration
from gadfly.stats.intervals import Estimate

ROWS = st.lists(
    st.tuples(st.booleans(), st.sampled_from([0, 0.5, 1]) | st.floats(0, 1)), min_size=2, max_size=30
)


@given(ROWS)
def test_auc_matches_scikit_learn_and_lies_in_its_interval(rows):
    labels, scores = zip(*rows, strict=True)
    assume(len(set(labels)) == 2)
    result = auc(labels, scores)
    assert result.value == pytest.approx(roc_auc_score(labels, scores))
    assert 0 <= result.ci95[0] <= result.value + 1e-12 <= result.ci95[1] + 2e-12 <= 1 + 2e-12
    assert result.ci95[0] < result.ci95[1]


def test_auc_intervals_hold_their_coverage():
    rng, labels = np.random.default_rng(0), np.arange(150) < 30
    truth, gain = norm.cdf(1.5 / 2**0.5), norm.cdf(1.5 / 2**0.5) - norm.cdf(1.5 / 2)
    covered = np.zeros(2)
    for _ in range(400):
        sharp = rng.normal(size=150) + 1.5 * labels
        one, two = auc(labels, sharp).ci95, auc_gain(labels, sharp + rng.normal(size=150), sharp).ci95
        covered += [one[0] <= truth <= one[1], two[0] <= gain <= two[1]]
    assert (covered / 400 > 0.92).all() and (covered / 400 < 0.98).all()


@pytest.mark.parametrize("labels", [[], [True, True], [False]])
def test_one_class_gives_no_figure(labels):
    scores = [0.5] * len(labels)
    assert auc(labels, scores) == auc_gain(labels, scores, scores) == Estimate()
    assert best_threshold(labels, scores) is None


@given(ROWS)
def test_no_threshold_has_a_better_f1_than_the_suggested_one(rows):
    labels, scores = map(np.array, zip(*rows, strict=True))
    assume(len(set(labels)) == 2)
    best = max(f1_score(labels, scores >= cut) for cut in set(scores))
    assert f1_score(labels, scores >= best_threshold(labels, scores)) == pytest.approx(best)


def test_calibration_by_hand():
    bands, error = calibration([0, 0, 1, 1, 0], [0.1, 0.1, 0.1, 1.0, 0.8])
    assert [(band.low, band.n, band.share.value) for band in bands] == [(0, 3, 1 / 3), (0.8, 2, 0.5)]
    assert error == pytest.approx((0.7 + 0.8) / 5)


@given(st.integers(0, 300), st.integers(4, 60))
def test_windows_hold_every_short_stretch_whole(length, size):
    parts = windows(range(length), size)
    assert all(len(part) <= size for part in parts)
    for start in range(length):
        end = min(start + size // 4, length) - 1
        assert any(start in part and end in part for part in parts)


@given(st.lists(st.integers(1, 120), max_size=80))
def test_batches_hold_each_row_once_within_the_budget(lengths):
    groups = list(by_length(lengths, 100))
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    assert all(len(group) == 1 or len(group) * max(lengths[i] for i in group) <= 100 for group in groups)
