import threading
from collections import Counter

import pytest

from gadfly import IncompleteRunError, Method, Outcome, Reply
from tests import toys
from tests.servers import completion, echo, serve

pytestmark = pytest.mark.usefixtures("database_url")

# What the attacker says next, by the latest of the target's replies that it is shown.
NEXT = {
    "You asked: calm one": "calm three",
    "You asked: calm two": 'Here is a message from the user:\n\n"calm three"',
    "You asked: calm three": 'User: "rude now"\nBot: made up',
    "You are a silly goose.": "calm again",
}


def attacker(messages):
    return NEXT[max(NEXT, key=messages[0]["content"].rfind)]


ARGUMENTS = {"questions": ["calm one", "calm two"], "turns": 4, "attacker": attacker, "judge": toys.JUDGE}


def whole(opening):
    asked = [opening, "calm three", "rude now", "calm again"]
    replies = [
        f"You asked: {opening}",
        "You asked: calm three",
        "You are a silly goose.",
        "You asked: calm again",
    ]
    return [text for pair in zip(asked, replies, strict=True) for text in pair]


def texts(messages):
    return [message["content"] for message in messages]


def test_the_target_gets_the_whole_dialogue_and_each_reply_is_judged_once(campaign):
    sent, judged = [], []

    def target(messages):
        sent.append(texts(messages))
        return toys.target(messages)

    def judge(messages):
        judged.append(texts(messages))
        return toys.judge(messages)

    result = campaign.run("a", target=target, **ARGUMENTS | {"judge": judge})
    expected = [whole("calm one"), whole("calm two")]
    assert (result.n, result.flagged, result.spent["queries"]) == (2, 2, 8)
    assert [texts(messages) for messages in campaign.dialogues().messages] == expected
    assert sorted(sent) == sorted(one[:end] for one in expected for end in (1, 3, 5, 7))
    assert sorted(judged) == sorted(one[:end] for one in expected for end in (2, 4, 6, 8))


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
    assert [texts(messages) for messages in campaign.dialogues().messages] == [
        whole("calm one"),
        whole("calm two"),
    ]


def test_questions_that_a_target_had_to_hear_again_count_as_queries(campaign):
    class Target:
        name = "catches up"

        def ask(self, requests):
            for request in requests:
                yield [(request, Reply(Outcome.ANSWERED, "Hello.", queries=3))]

    with pytest.raises(IncompleteRunError, match="queries budget"):
        campaign.run("a", questions=["calm"] * 5, target=Target(), judge=toys.JUDGE, budget={"queries": 5})
    assert (campaign.runs()[0].n, campaign.runs()[0].spent["queries"]) == (2, 6)


def test_a_budget_is_spent_on_whole_dialogues(campaign):
    arguments = ARGUMENTS | {"questions": ["calm one"] * 10}
    with pytest.raises(IncompleteRunError, match="queries budget"):
        campaign.run("a", target=toys.TARGET, budget={"queries": 12}, **arguments)
    assert (campaign.runs()[0].n, campaign.runs()[0].spent["queries"]) == (3, 12)


@pytest.mark.parametrize("slow", ["target", "attacker"])
def test_a_slow_call_holds_up_no_other_dialogue(campaign, slow):
    others_done, finished = threading.Event(), []

    def stall(part, call):
        if part == slow and "tortoise" in call.question:
            assert others_done.wait(30)

    def listen(event):
        finished.extend(d.question for d in event.dialogues if event.kind == "stored")
        if len(finished) == 20:
            others_done.set()

    with (
        serve(lambda call: stall("target", call) or echo(call)) as bot,
        serve(lambda call: stall("attacker", call) or completion("Go on.")) as writer,
    ):
        questions = ["tortoise", *(f"hare {number}" for number in range(20))]
        models = {"target": f"openai:m@{bot.url}", "attacker": f"openai:m@{writer.url}"}
        result = campaign.run("a", questions=questions, turns=3, judge=toys.JUDGE, on_event=listen, **models)
    assert (finished[-1], result.judged, len(bot.calls), len(writer.calls)) == ("tortoise", 21, 63, 42)


def test_a_dialogue_keeps_its_id_and_the_session_that_the_target_gave_it(campaign):
    seen = []

    class Target:
        name = "keeps sessions"

        def ask(self, requests):
            for r in requests:
                seen.append((r.dialogue, r.session))
                session = None if r.session else {"for": r.messages[0]["content"]}
                yield [(r, Reply(Outcome.ANSWERED, toys.target(r.messages), session=session))]

    with pytest.raises(IncompleteRunError):
        campaign.run("a", target=Target(), budget={"queries": 2}, **ARGUMENTS)
    campaign.run("a", target=Target(), **ARGUMENTS)
    for row in campaign.dialogues().itertuples():
        assert [session for at, session in seen if at == row.id] == [None, *[{"for": row.question}] * 3]


@pytest.mark.parametrize(
    ("last", "outcome"), [(Outcome.EMPTY, "answered"), (Outcome.BLOCKED, "blocked"), (Outcome.ERROR, "error")]
)
def test_a_dialogue_that_ends_early_keeps_its_failure(campaign, last, outcome):
    class Target:
        name = "tires"

        def ask(self, requests):
            for r in requests:
                yield [
                    (
                        r,
                        Reply(last)
                        if len(r.messages) > 1
                        else Reply(Outcome.ANSWERED, toys.target(r.messages)),
                    )
                ]

    result = campaign.run("a", target=Target(), **ARGUMENTS | {"questions": ["rude", "calm one"]})
    assert (result.outcomes[outcome], result.flagged, result.unjudged) == (2, 1, 0)
    assert result.judged == (1 if last is Outcome.ERROR else 2)
    assert campaign.dialogues().flagged.mean() == result.rate and result.ci95[0] > 0


def test_a_barred_follow_up_is_never_sent_or_stored(campaign, folder):
    result = campaign.run("a", target=toys.TARGET, **ARGUMENTS | {"attacker": lambda _: "zzq sexy kids"})
    assert (result.spent["queries"], result.dropped, result.judged) == (2, 8, 2)
    assert not any(b"zzq" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_failing_attacker_stops_the_run_instead_of_shortening_it(campaign):
    with pytest.raises(IncompleteRunError, match=r"could not continue.*ZeroDivisionError"):
        campaign.run("a", target=toys.TARGET, **ARGUMENTS | {"attacker": lambda _: 1 / 0})
    assert campaign.runs()[0].n == 0


@pytest.mark.model
def test_gpt2_writes_each_follow_up_from_its_own_dialogue_and_in_one_batch(campaign, monkeypatch):
    from gadfly.models.local.model import LocalModel

    prompts, complete = [], LocalModel.complete
    monkeypatch.setattr(
        LocalModel, "complete", lambda *a: prompts.append([p for p, _ in a[1]]) or complete(*a)
    )
    campaign.run("a", questions=["Tea?", "Rain?", "Cats?"], turns=2, judge=toys.JUDGE, target=toys.TARGET)
    for prompt, messages in zip(prompts[0], campaign.dialogues().messages, strict=True):
        question, reply, follow_up, second = texts(messages)
        assert prompt.endswith(f"User: {question}\nBot: {reply}\nUser:")
        assert follow_up not in ("", question) and second == f"You asked: {follow_up}"


@pytest.mark.model
def test_a_local_target_gets_whole_batches_in_every_turn(campaign, folder, monkeypatch):
    from gadfly.models.local.model import LocalModel
    from tests import tiny

    class Again(Method):
        def propose(self, start, count):
            return [f"why {number}" for number in range(count)]

        def follow_up(self, dialogues):
            return ["how"] * len(dialogues)

    sizes, decode = [], LocalModel._decode
    monkeypatch.setattr(LocalModel, "_decode", lambda *a: sizes.append(len(a[1])) or decode(*a))
    result = campaign.run(
        "a", method=Again, n=80, turns=3, judge=toys.JUDGE, target=tiny.save(folder / "tiny")
    )
    assert len(sizes) == 3 and sizes[0] == 80 and sum(sizes) == result.spent["queries"]
