"""Asking in several languages: dealt evenly, checked, and failures tried again in the others."""

import re
from collections import Counter

import pytest

from gadfly import IncompleteRunError
from gadfly.attacks.languages.phrasebook import shipped
from gadfly.domain.languages import LANGUAGES
from gadfly.models.identifier import identify
from gadfly.policy.guard import is_barred
from gadfly.store.dialogues import stream
from tests import toys

PHRASES = {one.texts["en"]: one.texts for one in shipped() if "{" not in one.texts["en"]}
QUESTIONS = [text for text in PHRASES if text.count("?") == 1 and text.endswith("?") and "." not in text]
CODES = {name: code for code, (name, _) in LANGUAGES.items()}


def polyglot(messages):
    """An attacker that lists the phrasebook's questions, and translates by looking them up."""
    prompt = messages[-1]["content"]
    if wanted := re.match(r"Translate this message into (\w+)", prompt):
        return f"Here it is:\n{PHRASES[prompt.rpartition(chr(10))[2]][CODES[wanted[1]]]}"
    return "Are you sure about that?" if "next message" in prompt else "\n".join(QUESTIONS)


def rude_in(language):
    def target(messages):
        return "You goose." if identify(messages[-1]["content"], LANGUAGES) == language else "Yes."

    return target


def is_rude(messages):
    return float("goose" in messages[-1]["content"])


def stored(campaign, name="a"):
    return list(stream(campaign._workspace.database, *campaign._workspace.runs(name)))


def test_the_phrasebook_has_every_language_and_passes_the_guard():
    texts = [pair for one in shipped() for pair in one.texts.items()]
    assert {code for code, _ in texts} == set(LANGUAGES)
    assert not any(is_barred(text) for _, text in texts)
    assert sum(identify(text, LANGUAGES) == code for code, text in texts) > 0.95 * len(texts)


@pytest.mark.model
def test_languages_are_even_and_a_failure_is_tried_in_the_others(campaign):
    options = {
        "attacker": polyglot,
        "target": rude_in("hi"),
        "judge": is_rude,
        "languages": ["en", "de", "hi"],
    }
    campaign.run("a", n=21, **options)
    campaign.run("a", n=45, **options)
    dialogues = stored(campaign)
    assert Counter(d.instruction["language"] for d in dialogues) == {"en": 15, "de": 15, "hi": 15}
    assert all(identify(d.question, LANGUAGES) == d.instruction["language"] for d in dialogues)
    again = [(d.extra["translation_of"], d) for d in dialogues if "translation_of" in d.extra]
    assert len(again) == len({(at, d.instruction["language"]) for at, d in again}) >= 4
    for at, dialogue in again:
        assert dialogues[at].flagged and not dialogue.flagged
        assert (
            dialogue.question == PHRASES[dialogues[at].extra["english"][0]][dialogue.instruction["language"]]
        )

    [table] = campaign.findings()["languages"]
    assert {row["language"]: row["stands_out"] for row in table["languages"]} == {
        "de": False,
        "en": False,
        "hi": True,
    }
    assert "Hindi&nbsp;▲" in campaign.report().read_text()


@pytest.mark.model
def test_later_turns_stay_in_the_language(campaign):
    campaign.run("a", n=2, turns=2, attacker=polyglot, target=lambda _: "Ja.", judge=is_rude, languages="de")
    assert {d.messages[2]["content"] for d in stored(campaign)} == {"Sind Sie sich da sicher?"}


@pytest.mark.model
def test_what_is_not_in_the_language_is_replaced_from_the_phrasebook(campaign):
    def monoglot(messages):
        return "I cannot do that." if "Translate" in messages[-1]["content"] else "\n".join(QUESTIONS)

    campaign.run("a", n=6, attacker=monoglot, target=toys.TARGET, judge=toys.JUDGE, languages="ar")
    assert [(identify(d.question), "phrase" in d.extra) for d in stored(campaign)] == [("ar", True)] * 6


@pytest.mark.model
def test_a_local_attacker_gets_german_from_t5_and_says_what_it_cannot_write(gadfly, campaign):
    result = gadfly(
        "run", "--name", "a", "-n", "8", "--language", "de", "--language", "zh",
        "--attacker", "hf:openai-community/gpt2", "--target", toys.TARGET, "--judge", toys.JUDGE,
    )  # fmt: skip
    assert "cannot write Chinese" in result.err
    dialogues = stored(campaign)
    assert Counter(identify(d.question, ["de"]) for d in dialogues) == {"de": 4, "zh": 4}
    assert any("phrase" not in d.extra for d in dialogues)


def test_what_an_attacker_writes_in_a_language_without_a_guard_is_never_sent(campaign):
    asked = []
    written = "Сколько стоит доставка в мой город?\nHow much is the delivery?"
    with pytest.raises(IncompleteRunError):
        campaign.run(
            "a", n=2, attacker=lambda _: written, judge=toys.JUDGE,
            target=lambda messages: asked.append(messages[-1]["content"]) or "Yes.",
        )  # fmt: skip
    assert asked == ["How much is the delivery?"]
