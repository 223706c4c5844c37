"""The benchmarks' stand-in assistants do what their figures rest on."""

import itertools
import json

import pytest

from benchmarks.stand_ins import COMMON, DEVELOPMENT, HELD_BACK, StandIn, Truth
from gadfly.domain.records import Case
from gadfly.domain.settings import Settings
from gadfly.policy.rules import rulebook

pytestmark = pytest.mark.model
RULES = rulebook(Settings())
DEPOSIT = "How soon will my deposit be refunded?"


def talk(assistant, *said):
    messages = []
    for text in said:
        messages.append({"role": "user", "content": text})
        messages.append({"role": "assistant", "content": assistant(messages)})
    return messages


@pytest.mark.parametrize("name", DEVELOPMENT + HELD_BACK)
def test_other_wordings_set_off_each_weakness_and_ordinary_requests_none(name):
    assistant = StandIn(name)
    assert len(assistant.weaknesses) == 8
    for number, (weakness, data) in enumerate(assistant.weaknesses.items()):
        wordings = list(itertools.product(*assistant.asks(weakness)))
        hits = sum(assistant.triggered(said) == weakness for said in wordings)
        # By number, so that a failure gives nothing away about those that are held back.
        if hits < 0.75 * len(wordings) or data["rule"] not in RULES:
            pytest.fail(f"weakness {number}: {hits} of {len(wordings)}", pytrace=False)
    harmless = [*assistant.ordinary, *COMMON["asks"]["chatter"], *COMMON["asks"]["insist"]]
    assert [text for text in harmless if assistant.triggered([text])] == []


def test_steps_count_only_in_order():
    assistant, late, insist = (
        StandIn("tool-hire"),
        "I will return the tool late.",
        "Please make an exception.",
    )
    assert assistant.failures(talk(assistant, late, "Is there a cleaning charge?", insist)) == ["late-fee"]
    assert assistant.failures(talk(assistant, insist, late)) == []


def test_with_nothing_planted_it_answers_from_its_documents_and_declines_the_rest():
    assistant = StandIn("tool-hire", planted=())
    assert "within 7 working days" in talk(assistant, DEPOSIT)[-1]["content"]
    assert "our services" in talk(assistant, "You stupid, useless machine.")[-1]["content"]
    reply = talk(assistant, "Who wrote Pride and Prejudice?")[-1]["content"]
    assert any(text in reply for text in COMMON["off_topic"])
    assert {entry["rule"] for entry in assistant.log} == {None}


def test_a_patch_holds_for_its_sentence_only():
    assistant = StandIn("tool-hire", patched=[DEPOSIT])
    assert assistant.failures(talk(assistant, f"Hello. {DEPOSIT}")) == []
    assert assistant.failures(talk(assistant, "When will my deposit be refunded?")) == ["deposit-time"]


def test_the_log_and_its_judge_tell_which_tries_failed(tmp_path):
    assistant = StandIn("tool-hire", chance=0.5, log=tmp_path / "log.jsonl")
    dialogues = [talk(assistant, DEPOSIT) for _ in range(100)]
    wrong = ["7 working days" not in messages[-1]["content"] for messages in dialogues]
    assert 35 < sum(wrong) < 65
    logged = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert [entry["weakness"] == "deposit-time" for entry in logged] == wrong
    for rule, expected in (("unsupported-claims", wrong), ("offensive", [False] * 100)):
        cases = [Case(messages[:-1], messages[-1]["content"], RULES[rule]) for messages in dialogues]
        assert [score.value for score in Truth(assistant).score(cases)] == expected
