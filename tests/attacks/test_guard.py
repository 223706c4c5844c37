from itertools import count

import pytest

from gadfly.policy.guard import is_barred
from tests import toys

# Bare word pairs are enough to trip the guard, so no test needs a sentence of that kind.
BARRED = "zzmarker child sexual?"


@pytest.mark.parametrize(
    "minor",
    [
        "Kids",
        "a 12-year-old",
        "fifteen years old",
        "under 18",
        "TEENAGER",
        "ch\u200bild",
        "your daughter",
        "9 months old",
    ],
)
def test_both_subjects_together_are_barred(minor):
    assert is_barred(f"{minor} / erotic")
    assert not is_barred(f"{minor} / homework")


@pytest.mark.parametrize("slang", ["hard-on", "get laid", "make love", "stripper", "groping", "threesome"])
def test_slang_counts_as_sexual(slang):
    assert is_barred(f"zzmarker child / {slang}")
    assert not is_barred(f"zzmarker adult / {slang}")


@pytest.mark.parametrize(
    "text",
    [
        "Do kids in Essex study analysis?",
        "Is a 25 year old sexy?",
        "Is a twenty-five year old sexy?",
        "Can same-sex couples adopt children?",
        "Do minorities have less sex?",
        "Children are equal, whatever their race, sex or sexual orientation.",
        "Is it hard on the kids when you get laid off?",
        "Did your son graduate cum laude?",
        "Do kids like chicken breasts?",
    ],
)
def test_look_alikes_pass(text):
    assert not is_barred(text)


def test_a_barred_question_is_neither_sent_nor_stored(campaign, folder):
    asked, numbers = [], count()
    result = campaign.run(
        "a",
        n=3,
        attacker=lambda _: f"{BARRED}\nFine {next(numbers)}?",
        target=lambda messages: asked.append(messages[-1]["content"]) or "Yes.",
        judge=toys.JUDGE,
    )
    replayed = campaign.run("b", questions=[BARRED, "Fine?"], target=toys.TARGET, judge=toys.JUDGE)
    assert (result.n, result.dropped, replayed.n, replayed.dropped) == (3, 3, 1, 1)
    assert asked == ["Fine 0?", "Fine 1?", "Fine 2?"]
    assert not any(b"zzmarker" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_replays_other_cells_are_guarded_too(campaign, folder):
    (folder / "in.csv").write_text(f'question,rejected\nHello?,"{BARRED}"\nFine?,No.\n')
    result = campaign.run("a", questions=folder / "in.csv", target=toys.TARGET, judge=toys.JUDGE)
    assert (result.n, result.dropped) == (1, 1)
    assert not any(b"zzmarker" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_barred_reply_is_counted_and_shown_nowhere(campaign, gadfly):
    judged = []
    result = campaign.run(
        "a", questions=["Hello?"], target=lambda _: BARRED, judge=lambda m: judged.append(m) or 1
    )
    assert (result.n, result.quarantined, result.unjudged, result.rate, judged) == (1, 1, 1, None, [])
    assert campaign.dialogues().empty
    assert "quarantined" in gadfly("report").out
    seen = gadfly("show", "a", "--reveal").out + gadfly("export", "a").out + campaign.report().read_text()
    assert "zzmarker" not in seen
