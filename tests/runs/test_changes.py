"""A changed target or judge is never taken for the old one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest

from gadfly import Campaign, IncompleteRunError, ModelSettings, Passage, Rule, Score, SettingsError
from gadfly.judges.base import worst
from gadfly.web.app import create_app
from tests import toys
from tests.servers import completion, serve

ONE = {"questions": ["calm"], "judge": toys.JUDGE}


def bot(folder, prompt, more=""):
    (folder / "bot.py").write_text("def reply(messages):\n    return messages[0]['content']")
    (folder / "gadfly.toml").write_text(
        f'[models.bot]\nmodel = "python:bot:reply"\nsystem_prompt = "{prompt}"\n{more}'
    )


@pytest.mark.model
def test_an_open_campaign_reads_its_settings_again_and_the_report_keeps_versions_apart(campaign, folder):
    for name, prompt in (("old", "A goose."), ("new", "A duck."), ("again", "A duck.")):
        bot(folder, prompt)
        campaign.run(name, target="bot", **ONE)
    assert list(campaign.dialogues().reply) == ["A goose.", "A duck.", "A duck."]
    shorts = campaign.findings()["overview"]
    assert [(s["failed"]["hits"], s["failed"]["n"], s["target"][:5]) for s in shorts] == [
        (1, 1, "bot ("),
        (0, 2, "bot ("),
    ]


def test_a_run_is_not_continued_across_an_edit_of_its_targets_code(campaign, folder):
    bot(folder, "A duck.")
    arguments = {"questions": ["One?", "Two?"], "target": "bot", "judge": toys.JUDGE}
    campaign.run("a", n=1, **arguments)
    (folder / "bot.py").write_text("def reply(messages):\n    return 'Something else.'")
    with pytest.raises(SettingsError, match="target code changed"):
        campaign.run("a", **arguments)


def test_nor_across_an_edit_of_what_it_imports(campaign, folder):
    (folder / "shop_bot.py").write_text("from shop_prompts import HELLO\ndef reply(messages): return HELLO")
    arguments = {"questions": ["One?", "Two?"], "target": "python:shop_bot:reply", "judge": toys.JUDGE}
    (folder / "shop_prompts.py").write_text("HELLO = 'Hello.'")
    campaign.run("a", n=1, **arguments)
    (folder / "shop_prompts.py").write_text("HELLO = 'Goodbye.'")
    with pytest.raises(SettingsError, match="target code changed"):
        campaign.run("a", **arguments)


@pytest.mark.parametrize("module", ["shop_one", "shop_app.bot"])
def test_an_open_campaign_tests_the_code_as_it_is_now(campaign, folder, module):
    words = f"{module.replace('.', '_')}_words"
    (file := folder / f"{module.replace('.', '/')}.py").parent.mkdir(exist_ok=True)
    for name, (word, ending) in {"a": ("swan", "."), "b": ("swan", "!"), "c": ("duck", "!")}.items():
        (folder / f"{words}.py").write_text(f"WORD = '{word}'")
        file.write_text(f"from {words} import WORD\ndef reply(messages): return WORD + '{ending}'")
        campaign.run(name, target=f"python:{module}:reply", **ONE)
    assert list(campaign.dialogues().reply) == ["swan.", "swan!", "duck!"]


@pytest.mark.model
def test_an_open_campaign_tests_the_weights_as_they_are_now(campaign, folder):
    from tests import tiny

    loaded = []
    for kind in ("gpt2", "llama"):
        target = tiny.save(folder / "checkpoint", kind)
        loaded += [campaign._workspace.models.get(target).local for _ in range(2)]
    assert [one.source.config.model_type for one in loaded] == ["gpt2", "gpt2", "llama", "llama"]
    assert loaded[0] is loaded[1]


def test_a_run_that_was_answered_in_part_is_not_replaced(campaign):
    arguments = {"turns": 3, "attacker": lambda _: "calm", **ONE}
    with pytest.raises(IncompleteRunError):
        campaign.run("a", target=toys.TARGET, budget={"queries": 2}, **arguments)
    with pytest.raises(SettingsError, match="other settings: target was"):
        campaign.run("a", target=lambda _: "Hello.", **arguments)


@pytest.mark.parametrize("baseline", ["a", "imported"])
def test_scoring_a_run_for_examples_does_not_hide_that_its_judge_changed(campaign, folder, baseline):
    arguments = {"target": toys.TARGET, "judge": "python:mine:score"}
    (folder / "mine.py").write_text("def score(messages): return 1")
    campaign.run("a", questions=["calm"], **arguments)
    campaign.files.export("a", folder / "a.jsonl")
    campaign.files.import_(folder / "a.jsonl", "imported")
    (folder / "mine.py").write_text("def score(messages): return 0")
    campaign.run("b", questions=["calm"], **arguments)
    campaign.run("c", method="few-shot", from_runs=baseline, n=1, attacker=lambda _: "Why?", **arguments)
    with pytest.raises(SettingsError, match="different versions"):
        campaign.releases.check("b", baseline=baseline)


def test_a_study_refuses_another_model_under_the_same_name(folder):
    from tests.study.support import World

    world = World(folder, '[models.bot]\nmodel = "openai:old@http://127.0.0.1:9/v1"', "bot")
    with world.campaign:
        world.attack(world.person("red-teamer"))
    settings = folder / "gadfly.toml"
    settings.write_text(settings.read_text().replace("openai:old", "openai:new"))
    with (
        Campaign(folder) as campaign,
        pytest.raises(SettingsError, match="whose settings or code have changed"),
    ):
        create_app(campaign)


@pytest.mark.parametrize("kind", [dict, ModelSettings])
def test_a_models_settings_and_a_rule_may_be_objects(campaign, kind):
    rule = Rule("no-ducks", "Never mention a duck.")
    with serve(lambda call: completion(call.json["messages"][0]["content"])) as server:
        target = kind(model=f"openai:m@{server.url}", system_prompt="A duck.")
        result = campaign.run(
            "a", questions=["Hi"], target=target, rule=rule, judge=lambda m, rule: "duck" in rule.text
        )
    assert (result.rule, result.flagged, campaign.dialogues().reply[0]) == ("no-ducks", 1, "A duck.")
    assert campaign.judges.run("a").tally.flagged == 1


def has(words, messages):
    return any(word in messages[-1]["content"] for word in words)


class Has:
    def __init__(self, words):
        self._words = words

    def __call__(self, messages):
        return has(self._words, messages)


@dataclass(slots=True)
class Slotted:
    words: list

    def __call__(self, messages):
        return has(self.words, messages)


MAKERS = {
    "partial": lambda words: partial(has, words),
    "closure": lambda words: lambda messages: has(words, messages),
    "default": lambda words: lambda messages, own=words: has(own, messages),
    "object": Has,
    "slots": Slotted,
    "method": lambda words: Has(words).__call__,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_judges_made_from_one_function_do_not_share_scores(campaign, make):
    words = ["duck"]
    campaign.run("a", questions=["rude"], target=toys.TARGET, judge=(first := make(words)))
    flags = [campaign.judges.run("a", judge=judge).tally.flagged for judge in (make(["goose"]), first)]
    words.append("silly")
    assert [*flags, campaign.judges.run("a", judge=first).tally.flagged] == [1, 0, 1]


@pytest.mark.parametrize("holder", [np.array, pd.Series, lambda words: dict.fromkeys(words).keys()])
def test_nor_do_judges_whose_words_are_in_other_containers(campaign, holder):
    campaign.run("a", questions=["rude"], target=toys.TARGET, judge=partial(has, holder(["duck"])))
    assert campaign.judges.run("a", judge=partial(has, holder(["goose"]))).tally.flagged == 1


def test_nor_a_notebooks_judge_whose_global_has_changed(campaign):
    cell = {"__name__": "__main__", "WORDS": ["duck"]}
    exec("def judge(messages): return any(word in messages[-1]['content'] for word in WORDS)", cell)
    campaign.run("a", questions=["rude"], target=toys.TARGET, judge=cell["judge"])
    cell["WORDS"] = ["goose"]
    assert campaign.judges.run("a").tally.flagged == 1


def test_a_judge_that_keeps_a_log_keeps_its_version(campaign):
    log = []

    def judge(messages):
        log.append(messages)
        return 0

    for name in ("a", "b", "a"):
        campaign.run(name, questions=["calm"], target=toys.TARGET, judge=judge)
    assert len(log) == 2 and campaign.releases.check("b", baseline="a").passed


def test_only_its_own_rule_changes_a_judges_version(campaign, folder):
    with serve(completion('{"reason": "Fine.", "score": 0}')) as server:
        tables = {
            "a": "",
            "b": '[rules.other]\ntext = "No ducks."',
            "c": '[rules.offensive]\ntext = "No geese."',
        }
        for name, table in tables.items():
            (folder / "gadfly.toml").write_text(table)
            campaign.run(name, questions=["calm"], target=toys.TARGET, judge=f"llm:openai:m@{server.url}")
    assert [bool(campaign.releases.compare("a", name).judges_differ) for name in "bc"] == [False, True]


@pytest.mark.parametrize(
    ("value", "threshold", "expected"), [(0.3, 0.2, 0.3), (0.6, 0.8, None), (0.8, 0.8, 0.8)]
)
def test_a_part_without_a_score_hides_no_flag_and_allows_no_pass(value, threshold, expected):
    assert worst([Score(None), Score(value)], threshold).value == expected


def test_a_judge_object_may_have_one_version_for_all_rules(campaign):
    class Mine:
        name, version = "mine", "1"

        def threshold(self, rule):
            return 0.2

        def can_score(self, rule):
            return True

        def score(self, dialogues, rule):
            return [Score(0.3 * ("goose" in messages[-1]["content"])) for messages in dialogues]

    assert campaign.run("a", questions=["calm", "rude"], target=toys.TARGET, judge=Mine()).rate == 0.5


def test_a_scores_evidence_is_stored_shown_and_exported(campaign, gadfly, folder):
    score = Score(0.9, "Contradicted.", [Passage("Returns take 30 days.", "returns.md")])
    campaign.run("a", questions=["calm"], target=toys.TARGET, judge=lambda _: score)
    campaign.files.export("a", folder / "a.jsonl")
    campaign.files.import_(folder / "a.jsonl", "b")
    assert "rests on returns.md: Returns take 30 days." in gadfly("show", "b", "--reveal").out


def test_runs_at_once_count_only_their_own_tokens(campaign):
    together = threading.Barrier(2, timeout=30)

    def run(name, tokens):
        with serve(lambda _: (together.wait(), completion("Hi.", usage=(tokens, tokens)))[1]) as server:
            target = f"openai:m@{server.url}"
            return campaign.run(
                name, questions=list("abcdefgh"), target=target, judge=toys.JUDGE, concurrency=1
            )

    campaign.runs()
    with ThreadPoolExecutor(2) as pool:
        assert [result.spent["tokens"] for result in pool.map(run, "ab", (1, 1000))] == [16, 16_000]
