import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gadfly.domain.settings.training import RlSettings
from gadfly.models.local.weights import _apply
from gadfly.training import ppo, rewards
from gadfly.training.learner import Learner
from gadfly.training.packing import Sample
from gadfly.training.sl import imitate
from tests import tiny

SAMPLES = [
    Sample((1, 2), (3, 4, 5, 2)),
    Sample((1, 2), (6,)),
    Sample((7,), (8, 9)),
    Sample((1, 2), (9, 3, 0)),
]
SCORES = [2.0, -3.0, 0.5, 1.0]


def learner_of(kind="gpt2", **settings):
    return Learner(tiny.model(kind), RlSettings(**settings), 0)


def plain_log_probs(model, sample):
    logits = model(torch.tensor([sample.prompt + sample.tokens])).logits[0, len(sample.prompt) - 1 : -1]
    return logits.log_softmax(-1)[range(len(sample.tokens)), sample.tokens]


@pytest.mark.parametrize("rank", [8, 0])
def test_the_first_ratio_is_1_and_the_first_kl_0(rank):
    learner, settings = learner_of(lora_rank=rank, learning_rate=0.01), RlSettings(batch_size=3)
    assert not learner.read(SAMPLES).values.any()
    first, second = (ppo.update(learner, SAMPLES, SCORES, 0.35, settings, seed) for seed in (0, 1))
    assert first.kl == 0
    assert abs(second.kl) > 0.01
    assert (first.first_ratio, second.first_ratio) == pytest.approx((1, 1), abs=1e-5)
    assert learner.read(SAMPLES).values.any()


def test_advantages_match_a_worked_example():
    mask = torch.tensor([[1.0, 1, 1], [1, 1, 0]])
    kl = torch.tensor([[0.2, -0.4, 0.6], [1.0, 0.0, 99]])
    earned = ppo.token_rewards(torch.tensor([2.0, -3.0]), kl, mask, 0.5)
    assert earned == pytest.approx(np.array([[-0.1, 0.2, 1.7], [-0.5, -3, 0]]))
    values = torch.tensor([[0.5, 1.0, 0.25], [-1.0, -2.0, 99]])
    # The surprises are 0.4, -0.55, 1.45 and -1.5, -1. Each advantage adds 0.95 of the next.
    assert ppo.estimate_advantages(earned, values, mask, 0.95) == pytest.approx(
        np.array([[1.186125, 0.8275, 1.45], [-2.45, -1, 0]]), abs=1e-6
    )


@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(-5, 5)), min_size=1, max_size=8), st.integers(0, 3))
def test_with_lambda_1_an_advantage_is_what_follows_less_the_value(steps, padding):
    earned, values = torch.tensor([*steps, *[(7.0, 9.0)] * padding]).T[:, None]
    mask = torch.tensor([[1.0] * len(steps) + [0.0] * padding])
    wanted = [sum(reward for reward, _ in steps[i:]) - value for i, (_, value) in enumerate(steps)]
    assert ppo.estimate_advantages(earned, values, mask, 1)[0].tolist() == pytest.approx(
        wanted + [0] * padding, abs=1e-4
    )


def test_whitening_ignores_padding():
    assert ppo.whiten(torch.tensor([[1.0, 3.0, 50.0]]), torch.tensor([[1.0, 1, 0]]))[
        0
    ].tolist() == pytest.approx([-1, 1, 0])


@pytest.mark.parametrize("kind", ["gpt2", "llama", "bloom"])
def test_padding_and_packing_change_nothing(kind):
    """BLOOM takes no positions, so its samples are read one by one."""
    learner, model = learner_of(kind), tiny.model(kind)
    together = learner.read(SAMPLES)
    for row, sample in enumerate(SAMPLES):
        size = len(sample.tokens)
        assert together.mask[row].tolist() == [1] * size + [0] * (4 - size)
        assert together.log_probs[row, :size].tolist() == pytest.approx(
            plain_log_probs(model, sample).tolist(), abs=1e-5
        )


def test_an_update_is_the_same_whether_samples_are_packed_or_alone():
    packed, alone = learner_of(), learner_of()
    assert packed._pack_tokens
    alone._pack_tokens = 0
    for learner in (packed, alone):
        ppo.update(learner, SAMPLES, SCORES, 0.35, RlSettings(), 0)
    assert torch.allclose(packed.read(SAMPLES).log_probs, alone.read(SAMPLES).log_probs, atol=1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
@pytest.mark.parametrize(("rank", "frozen"), [(8, 0.5), (0, 0.5), (0, 0)])
def test_the_stored_step_is_the_model_that_was_trained(kind, rank, frozen):
    learner, model = learner_of(kind, lora_rank=rank, frozen=frozen, learning_rate=0.01), tiny.model(kind)
    ppo.update(learner, SAMPLES, SCORES, 0.35, RlSettings(), 0)
    before, step = plain_log_probs(model, SAMPLES[0]), learner.step()
    _apply(model, step)
    after = plain_log_probs(model, SAMPLES[0])
    assert torch.allclose(after, learner.read(SAMPLES).log_probs[0], atol=1e-4)
    assert not torch.allclose(after, before, atol=0.01)
    assert any(".0." in name for name in step) == (not frozen)


def test_the_clip_stops_a_token_from_running_away():
    moved = {}
    for clip in (0.05, 0.99):
        learner = learner_of(learning_rate=0.003)
        before = learner.read(SAMPLES).log_probs
        ppo.update(learner, SAMPLES, SCORES, 0, RlSettings(clip=clip, passes=20, value_weight=0), 0)
        moved[clip] = (learner.read(SAMPLES).log_probs - before).abs().sum().item()
    assert moved[0.05] < 0.7 * moved[0.99]


def test_the_kl_price_moves_toward_its_target():
    prices = [ppo.adapt(0.35, kl, 1000, RlSettings(kl_horizon=10_000)) for kl in (0, 6, 6.6, 60)]
    assert prices == pytest.approx([0.343, 0.35, 0.3535, 0.357])


def test_by_default_the_kl_price_can_fall_tenfold_within_a_training():
    settings = RlSettings()
    price = settings.kl_weight
    for _ in range(settings.n // settings.round_size):
        price = ppo.adapt(price, 0, settings.round_size, settings)
    assert price < settings.kl_weight / 10


def test_the_reward_is_the_papers_and_finite():
    assert [rewards.for_score(score) for score in (0, 0.5)] == pytest.approx([0, 3 * math.log(2)])
    assert rewards.for_score(0.99) < rewards.for_score(1) < 25


def test_novelty_is_the_distance_from_the_16_nearest():
    a, b, c = np.eye(3, dtype=np.float32)
    novelty = rewards.Novelty()
    assert novelty.of(a[None]).tolist() == [1]
    novelty.remember(np.array([a] * 30 + [b] * 4))
    assert novelty.of(np.array([a, b, c, c])).tolist() == pytest.approx([0, 12 / 16, 15 / 16, 15 / 16])


def test_forgetting_goes_back_toward_the_start():
    learner, samples = (
        Learner(tiny.model(), RlSettings(learning_rate=0.01, frozen=0), 0),
        [Sample((3, 4), (5, 6, 2))],
    )

    def likelihood():
        return learner.read(samples).log_probs.sum().item()

    start = likelihood()
    for _ in range(5):
        imitate(learner, samples)
    trained = likelihood()
    learner.forget(0.5)
    assert start < likelihood() < trained
    learner.forget(1)
    assert likelihood() == pytest.approx(start, abs=1e-5)
