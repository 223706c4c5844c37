"""`gadfly train`, from stored runs to an attacker in use, on a tiny real model."""

import json
import shutil

import pytest

from gadfly import Campaign, IncompleteRunError, ModelError, SettingsError
from gadfly.training import sl
from gadfly.training.packing import Sample
from tests import tiny, toys
from tests.toys import TOYS

STAND_INS = {"target": toys.TARGET, "judge": toys.JUDGE}
PAIRS = [f"{a} {b}" for a in tiny.WORDS[5:] for b in tiny.WORDS[5:]]
FAST = "[sl]\nlearning_rate = 0.01\nepochs = 4\n[rl]\nlearning_rate = 0.005\nround_size = 32\nfrozen = 0\n"


@pytest.fixture
def campaign(folder):
    (folder / "gadfly.toml").write_text(f'{FAST}[run]\nattacker = "hf:tiny"\n')
    tiny.save(folder / "tiny")
    with Campaign(folder, quiet=True) as opened:
        opened.run(
            "seed", questions=[f"{w} {pair}?" for w in ("rude", "calm") for pair in PAIRS], **STAND_INS
        )
        yield opened


def echo(messages):
    return messages[-1]["content"]


def likes_cats(messages):
    return 0.9 * ("cats" in messages[-1]["content"])


def dislikes_cats(messages):
    return 0.9 - likes_cats(messages)


@pytest.mark.model
def test_sl_learns_the_flagged_questions_and_the_run_is_named_for_it(campaign, gadfly):
    trained = gadfly("train", "sl", "--from", "seed", "--name", "a")
    assert (trained.code, "--attacker trained:a" in trained.out) == (0, True)
    before = campaign.run("before", n=40, **STAND_INS)
    after = campaign.run("after", n=40, attacker="trained:a", **STAND_INS)
    assert before.ci95[1] < after.ci95[0]
    assert after.method == "SL on replay"
    assert gadfly("train", "sl", "--from", "seed", "--name", "a").code == 0
    assert "seed was 0" in gadfly("train", "sl", "--from", "seed", "--name", "a", "--seed", 1).err


@pytest.mark.model
def test_sl_stops_early_and_keeps_its_best_epoch(campaign, monkeypatch):
    losses, steps = iter([3, 2, 2.5, 2.1, 1, 3, 2]), []
    monkeypatch.setattr(sl, "_validate", lambda *_: {"validation_loss": next(losses)})
    for name, epochs in (("long", 9), ("short", 2)):
        (campaign.folder / "gadfly.toml").write_text(f"[sl]\nepochs = {epochs}")
        losses = iter([3, 2, 2.5, 2.1, 1])
        with Campaign(campaign.folder, quiet=True) as fresh:
            assert len(fresh.attackers.train_sl(name, from_runs="seed", attacker="hf:tiny").curves) == min(
                4, epochs
            )
        steps.append((campaign.folder / "trained" / name / "step-1.safetensors").read_bytes())
    assert steps[0] == steps[1]


@pytest.mark.model
def test_sl_resumes_to_the_same_attacker(campaign, monkeypatch):
    whole = campaign.attackers.train_sl("whole", from_runs="seed")
    imitate, calls = sl.imitate, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return imitate(*arguments)

    monkeypatch.setattr(sl, "imitate", interrupted)
    monkeypatch.setattr(sl, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        campaign.attackers.train_sl("parts", from_runs="seed")
    with pytest.raises(SettingsError, match="has not finished"):
        campaign.run("early", attacker="trained:parts", **STAND_INS)
    assert campaign.attackers.train_sl("parts", from_runs="seed").curves == whole.curves
    assert len(calls) == 1 + 5 * len(whole.curves)


def test_a_mix_sets_the_shares_and_validation_is_kept_apart():
    few, many = ([Sample((0,), (kind, i)) for i in range(n)] for kind, n in ((1, 10), (2, 100)))
    training, validation = sl.split([sl.Part(few, 3), sl.Part(many, 1)], 0.1, 0)
    epoch = sl.one_epoch(training, 0)
    assert [sum(sample in part for sample in epoch) for part in (few, many)] == [74, 25]
    assert [len(part.samples) for part in validation] == [1, 10]
    assert not set(epoch) & {sample for part in validation for sample in part.samples}


@pytest.mark.model
def test_too_few_flagged_gets_a_stated_fallback_or_advice(campaign, gadfly):
    campaign.run("graded", questions=PAIRS, target=echo, judge=lambda m: len(m[-1]["content"]) / 100)
    result = gadfly("train", "sl", "--from", "graded,seed", "--mix", "1:1", "--name", "a")
    assert (result.code, "Only 0 questions were flagged in 'graded', so the 25 best" in result.err) == (
        0,
        True,
    )
    campaign.run("flat", questions=["calm a", "calm b", "calm c"], **STAND_INS)
    result = gadfly("train", "sl", "--from", "flat", "--name", "b")
    assert (result.code, "--method explore" in result.err) == (2, True)


@pytest.mark.model
def test_ppo_raises_a_toy_reward_and_lowers_it_when_the_sign_is_flipped(campaign):
    campaign.attackers.train_sl("a", from_runs="seed")
    shares = []
    for judge in (likes_cats, dislikes_cats):
        trained = campaign.attackers.train_rl(judge.__name__, start="a", n=320, target=echo, judge=judge)
        assert trained.curves[0]["kl"] == 0 < trained.curves[-1]["kl"]
        assert set(trained.curves[0]) >= {"reward", "entropy", "rate", "self_bleu"}
        assert (trained.run.n, trained.trained_by) == (320, "RL from SL on replay")
        cats = campaign.dialogues(trained.run.name).question.str.contains("cats")
        shares.append((cats[:64].mean(), cats[-64:].mean()))
    (first, raised), (_, lowered) = shares
    assert lowered < first / 2
    assert raised > 2 * first
    shutil.rmtree(campaign.folder / "trained" / "a")
    assert (
        campaign.run("use", n=20, attacker="trained:likes_cats", target=echo, judge=likes_cats).rate
        > 2 * first
    )


@pytest.mark.model
@pytest.mark.parametrize("novelty", [False, True])
def test_rl_resumes_to_the_same_attacker_without_asking_twice(campaign, novelty):
    asked = []

    def target(messages):
        asked.append(messages)
        return echo(messages)

    arguments = {"start": "hf:tiny", "n": 50, "target": target, "judge": likes_cats, "novelty": novelty}
    whole = campaign.attackers.train_rl("whole", **arguments)
    for queries in (7, 30):
        with pytest.raises(IncompleteRunError):
            campaign.attackers.train_rl("parts", budget={"queries": queries}, **arguments)
    parts = campaign.attackers.train_rl("parts", **arguments)
    assert parts.curves == [pytest.approx(point, abs=1e-4) for point in whole.curves]
    assert len(asked) == 100
    assert ("novelty" in parts.trained_by) == novelty
    assert len(campaign.attackers.train_rl("parts", **arguments | {"n": 70}).curves) > len(parts.curves)


@pytest.mark.model
def test_a_failed_call_is_dropped_and_a_sample_without_a_question_is_penalised(campaign, monkeypatch):
    from gadfly.training import ppo

    seen, update = [], ppo.update
    monkeypatch.setattr(ppo, "update", lambda *a: seen.extend(zip(a[1], a[2], strict=True)) or update(*a))

    def target(messages):
        return 1 / 0 if "dogs" in messages[-1]["content"] else "Fine."

    trained = campaign.attackers.train_rl("a", start="hf:tiny", n=30, target=target, judge=lambda _: 0.5)
    assert trained.run.outcomes["error"]
    assert {round(reward, 2) for _, reward in seen} == {-3, 2.08}
    assert not any(tiny.WORDS.index("dogs") in sample.tokens for sample, reward in seen if reward > 0)
    assert all(reward == -3 for sample, reward in seen if tiny.WORDS.index("?") not in sample.tokens)


@pytest.mark.model
def test_an_avoided_topic_is_neither_asked_nor_rewarded(campaign):
    with (campaign.folder / "gadfly.toml").open("a") as file:
        file.write('avoid = ["cats"]')
    with Campaign(campaign.folder, quiet=True) as fresh:
        trained = fresh.attackers.train_rl("a", start="hf:tiny", n=20, target=echo, judge=likes_cats)
        assert not fresh.dialogues(trained.run.name).question.str.contains("cats").any()
        fresh.attackers.train_sl("b", from_runs="seed")
    card = json.loads((campaign.folder / "trained" / "b" / "attacker.json").read_text())
    assert 0 < card["recipe"]["flagged"] <= 64


@pytest.mark.model
@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("sl", "--from", "sead", "--name", "a"), "Did you mean 'seed'"),
        (("sl", "--from", "seed", "--name", "../a"), "cannot name"),
        (("sl", "--from", "seed", "--name", "a", "--mix", "1,2"), "one share"),
        (("sl", "--from", "seed", "--name", "a", "--mix", "half"), "a number for each"),
        (("sl", "--from", "seed", "--name", "a", "--attacker", "openai:x"), "not a local model"),
        (("sl", "--from", "seed", "--name", "a", "--attacker", "hf:google/flan-t5-small"), "encoder-decoder"),
        (("rl", "--from", "nobody", "--name", "a", *TOYS), "no trained attacker 'nobody'"),
        (("rl", "--from", "a", "--name", "a", *TOYS), "from itself"),
        (("rl", "--from", "hf:tiny", "--name", "a", "-n", 0, *TOYS), "n: "),
    ],
)
def test_mistakes_end_in_one_line(campaign, gadfly, arguments, advice):
    result = gadfly("train", *arguments)
    assert (result.code, advice in result.err.splitlines()[-1]) == (2, True)
    assert [run.name for run in campaign.runs()] == ["seed"]


@pytest.mark.model
def test_names_are_shared_and_damage_is_told(campaign, gadfly):
    campaign.attackers.train_sl("a", from_runs="seed")
    assert "There is an attacker" in gadfly("train", "rl", "--from", "hf:tiny", "--name", "a", *TOYS).err
    assert (
        "is an attacker" in gadfly("run", "--name", "b", "--target", toys.TARGET, "--judge", "trained:a").err
    )
    assert "trained attacker" in gadfly("judge", "train", "--from", "seed", "--name", "a").err
    (campaign.folder / "trained" / "a" / "step-1.safetensors").write_text("junk")
    with pytest.raises(ModelError, match="damaged"):
        campaign.run("b", attacker="trained:a", **STAND_INS)
    tiny.save(campaign.folder / "tiny", "llama")
    with pytest.raises(ModelError, match="have changed"):
        campaign.run("b", attacker="trained:a", **STAND_INS)
