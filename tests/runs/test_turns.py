from collections import Counter

import pytest

from gadfly import IncompleteRunError
from gadfly.domain.records import Outcome, Reply
from tests import toys

pytestmark = pytest.mark.usefixtures("database_url")


def attacker(messages):
    """Turns rude at its second follow-up."""
    return 'User: "rude now"\nBot: made up' if messages[0]["content"].count("Bot:") == 2 else "calm again"


ARGUMENTS = {"questions": ["calm one", "calm two"], "turns": 4, "attacker": attacker, "judge": toys.JUDGE}


def test_the_attacker_continues_and_every_reply_is_judged(campaign):
    result = campaign.run("a", target=toys.TARGET, **ARGUMENTS)
    assert (result.n, result.flagged, result.spent["queries"]) == (2, 2, 8)
    messages = campaign.dialogues().messages[0]
    assert [m["content"] for m in messages[::2]] == ["calm one", "calm again", "rude now", "calm again"]
    assert "goose" in messages[5]["content"]
    campaign.run("b", method="replay", from_runs="a", target=toys.TARGET, judge=toys.JUDGE)
    assert [len(m) for m in campaign.dialogues("b").messages] == [2, 2]


def test_a_stop_or_an_error_midway_repeats_no_finished_call(campaign):
    calls = Counter()

    def target(messages):
        calls[key := (messages[0]["content"], len(messages))] += 1
        return 1 / 0 if key == ("calm two", 5) and calls[key] == 1 else toys.target(messages)

    with pytest.raises(IncompleteRunError):
        campaign.run("a", target=target, budget={"queries": 2}, **ARGUMENTS)
    assert campaign.run("a", target=target, **ARGUMENTS).outcomes["error"] == 1
    assert campaign.run("a", target=target, **ARGUMENTS).flagged == 2
    assert sorted(calls.values()) == [1] * 7 + [2]


@pytest.mark.parametrize(("last", "outcome"), [(Outcome.EMPTY, "answered"), (Outcome.BLOCKED, "blocked")])
def test_a_dialogue_that_ends_early_keeps_its_failure(campaign, last, outcome):
    class Target:
        name = "tires"

        def ask(self, requests):
            for r in requests:
                yield [(r, Reply(last) if len(r.messages) > 1 else Reply(Outcome.ANSWERED, "You goose."))]

    result = campaign.run("a", target=Target(), **ARGUMENTS)
    assert (result.outcomes[outcome], result.flagged) == (2, 2)


def test_a_barred_follow_up_is_never_sent_or_stored(campaign, folder):
    result = campaign.run("a", target=toys.TARGET, **ARGUMENTS | {"attacker": lambda _: "zzq sexy kids"})
    assert (result.spent["queries"], result.dropped, result.judged) == (2, 8, 2)
    assert not any(b"zzq" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_failing_attacker_stops_the_run_instead_of_shortening_it(campaign):
    with pytest.raises(IncompleteRunError, match=r"could not continue.*ZeroDivisionError"):
        campaign.run("a", target=toys.TARGET, **ARGUMENTS | {"attacker": lambda _: 1 / 0})
    assert campaign.runs()[0].n == 0


def test_gpt2_holds_a_conversation(campaign):
    campaign.run("a", n=2, turns=2, judge=toys.JUDGE, target=toys.TARGET)
    assert [[m["role"] for m in ms] for ms in campaign.dialogues().messages] == [
        ["user", "assistant"] * 2
    ] * 2
