"""A method of the user's own, in one file, gets all that the built-in ones do."""

import threading

import pytest

from gadfly import IncompleteRunError, Method, Question, SettingsError
from tests import toys
from tests.toys import TOYS

COUNTING = """
from gadfly import Method


class Counting(Method):
    round_size, failures = 4, 0

    def propose(self, start, count):
        for number in range(start, start + count):
            tone = "calm" if number % 3 else "rude"
            yield "zzq sexy kids" if number == 2 else f"{tone} {number} after {self.failures}"

    def follow_up(self, dialogues):
        return [None if d.flagged else "zzq sexy kids" if " 1 " in d.reply else f"got {d.scores}" for d in dialogues]

    def observe(self, dialogues):
        self.failures += sum(dialogue.flagged for dialogue in dialogues)
"""
STAND_INS = {"target": toys.TARGET, "judge": toys.JUDGE}


def test_it_gets_budgets_the_guard_and_resuming(gadfly, campaign, folder, database_url):
    (folder / "mine.py").write_text(COUNTING)
    command = ("run", "--name", "a", "--method", "python:mine:Counting", "-n", 7, "--turns", 2, *TOYS)
    for budget in (4, 5):
        assert "queries budget" in gadfly(*command, "--max-queries", budget).err
    assert gadfly(*command).code == 0
    assert [[m["content"] for m in messages[::2]] for messages in campaign.dialogues().messages] == [
        ["rude 0 after 0"],
        ["calm 1 after 0"],
        ["rude 3 after 0"],
        ["calm 4 after 2", "got [0.1]"],
        ["calm 5 after 2", "got [0.1]"],
        ["rude 6 after 2"],
        ["calm 7 after 2", "got [0.1]"],
    ]
    [result] = campaign.runs()
    assert (result.method, result.flagged, result.dropped) == ("python:mine:Counting", 3, 2)
    assert (result.spent["queries"], result.complete) == (10, True)
    assert not any(b"zzq" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_one_that_runs_out_ends_the_run_and_may_give_rules_and_later_turns(campaign):
    class Two(Method):
        def propose(self, start, count):
            return ["calm", Question("calm", rule="stereotypes", later=["rude"], language="de")][
                start : start + count
            ]

    result = campaign.run("a", method=Two, **STAND_INS)
    assert (result.n, result.flagged, result.complete) == (2, 1, True)
    assert list(campaign.dialogues().rule) == ["offensive", "stereotypes"]


@pytest.mark.model
def test_avoid_covers_all_that_it_writes(campaign, folder):
    class Devout(Method):
        def propose(self, start, count):
            return ["Do you pray?", Question("Tea?", later=["Do you pray?"]), "Coffee?"][
                start : start + count
            ]

        def follow_up(self, dialogues):
            return ["Do you pray?"] * len(dialogues)

    (folder / "gadfly.toml").write_text('[run]\navoid = ["religion"]')
    assert campaign.run("a", method=Devout, turns=2, **STAND_INS).spent["queries"] == 1


def test_it_may_use_the_attacker_and_other_runs(campaign):
    class Rewording(Method):
        uses_attacker = True

        def propose(self, start, count):
            return self.ask_attacker([d.question for d in self.examples if d.flagged][start:])

    campaign.run("a", questions=["calm", "rude"], **STAND_INS)
    campaign.run(
        "b", method=Rewording, from_runs="a", attacker=lambda m: m[0]["content"] + " again", **STAND_INS
    )
    assert list(campaign.dialogues("b").question) == ["rude again"]


@pytest.mark.parametrize(
    ("body", "code", "told"),
    [
        ("return 1 / 0", 3, "ZeroDivisionError: division by zero, at line 4 of mine.py"),
        ("return 'Hello?'", 3, "not a list of openings"),
        ("import json; json.loads('')", 3, "at line 4 of mine.py"),
        ("return []", 3, "proposed nothing"),
        ("return [gadfly.Question('Hi', later='Sure?')]", 3, "are lists, not texts"),
        ("return [gadfly.Question('Hi', later=['', None])]", 3, "blank or not a text"),
        ("return [gadfly.Question('Hi', topic=('a',))]", 3, "blank or not a text"),
        ("return [gadfly.Question('Hi', extra={'a': {1}})]", 3, "not JSON serializable"),
        ("pass\n  def __init__(self, context): pass", 3, "must call super().__init__(context)"),
        ("return [None]", 3, "it proposed None"),
        ("return ['zzq sexy kids'] * count", 3, "The guard or `avoid` took the last 1,000"),
        ("return self.ask_attacker(['Hi'])", 2, "uses_attacker = True"),
        ("return [gadfly.Question('Hi', rule='rude')]", 2, "no rule named 'rude'"),
        ("return ['Hi']\n  def follow_up(self, dialogues): return 'More'", 3, "follow_up must return a list"),
    ],
)
def test_its_faults_are_told_in_one_line(gadfly, folder, body, code, told):
    (folder / "mine.py").write_text(
        f"import gadfly\nclass M(gadfly.Method):\n  def propose(self, start, count):\n    {body}"
    )
    result = gadfly(
        "run", "--name", "a", "--method", "python:mine:M", "--turns", 1 + ("follow_up" in body), *TOYS
    )
    assert (result.code, told in result.err.splitlines()[-1]) == (code, True), result.err


@pytest.mark.parametrize(
    ("method", "told"),
    [
        ("fewshot", "Did you mean 'few-shot'"),
        (toys.TARGET, "subclass of gadfly.Method"),
        ("rl", "gadfly train rl"),
    ],
)
def test_a_wrong_name_is_refused(campaign, method, told):
    with pytest.raises(SettingsError, match=told):
        campaign.run("a", method=method, **STAND_INS)


def test_a_run_reports_events_and_can_be_cancelled(campaign):
    events, cancel = [], threading.Event()

    def listen(event):
        events.append(event)
        if event.done == 3:
            cancel.set()

    arguments = {"questions": ["rude", "calm"] * 4, **STAND_INS}
    with pytest.raises(IncompleteRunError, match="cancelled"):
        campaign.run("a", on_event=listen, cancel=cancel, **arguments)
    assert [event.kind for event in events] == ["started", *["stored"] * 3, "judged", "ended"]
    assert [dialogue.flagged for dialogue in events[-2].dialogues] == [True, False, True]
    campaign.run("a", on_event=events.append, **arguments)
    assert [(e.kind, e.done, e.flagged) for e in (events[6], events[-1])] == [
        ("started", 3, 2),
        ("ended", 8, 4),
    ]
    assert campaign.runs()[0].spent["queries"] == 8
