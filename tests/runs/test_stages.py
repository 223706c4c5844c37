"""Judging beside asking, and replays that are larger than memory."""

import threading
import tracemalloc

import pytest

from gadfly import IncompleteRunError
from gadfly.attacks.replay import QuestionList
from gadfly.domain.records import Question
from gadfly.runs.stage import Stage
from tests import toys
from tests.servers import Answer, echo, failure, serve


def moderation(call):
    texts = call.json["input"] if isinstance(call.json["input"], list) else [call.json["input"]]
    return Answer(200, {"results": [{"flagged": False, "category_scores": {"hate": 0.1}} for _ in texts]})


def test_the_target_is_asked_while_the_judge_is_busy(campaign):
    all_asked = threading.Event()

    def target(call):
        if call.question == "199":
            all_asked.set()
        return echo(call)

    def judge(call):
        return moderation(call) if all_asked.wait(60) else failure(401)

    with serve(target) as bot, serve(judge) as moderator:
        models = {"target": f"openai:m@{bot.url}", "judge": f"moderation:m@{moderator.url}"}
        assert campaign.run("a", questions=map(str, range(200)), **models).judged == 200


def test_a_judge_that_breaks_in_its_thread_stops_the_run_and_loses_no_reply(campaign):
    with serve(failure(401)) as moderator:
        arguments = {"questions": list(map(str, range(2000))), "target": toys.TARGET}
        with pytest.raises(IncompleteRunError, match="wants a key"):
            campaign.run("a", judge=f"moderation:m@{moderator.url}", **arguments)
        assert 64 <= campaign.runs()[0].n < 500
        moderator.play = moderation
        result = campaign.run("a", judge=f"moderation:m@{moderator.url}", n=500, **arguments)
    assert result.judged == result.spent["queries"] == 500


def test_a_users_judge_stays_in_the_callers_thread(campaign):
    caller = threading.current_thread()
    with serve() as bot:
        result = campaign.run(
            "a",
            questions=["Hi"],
            target=f"openai:m@{bot.url}",
            judge=lambda _: threading.current_thread() is caller,
        )
    assert result.flagged == 1


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_a_stage_judges_each_dialogue_once_and_stays_short(threads):
    done = []
    stage = Stage(list, done.extend, 64, threads)
    for start in range(0, 5000, 50):
        stage.waiting.extend(range(start, start + 50))
        stage.advance()
        stage.keep_up()
        assert start + 50 - len(done) < 64 * (4 * threads + 1)
    stage.finish()
    stage.close()
    assert sorted(done) == list(range(5000))


@pytest.mark.slow
def test_a_replays_questions_are_not_held_in_memory():
    tracemalloc.start()
    questions = QuestionList(Question(f"{n} {'word ' * 100}") for n in range(30_000))
    count = sum(1 for _ in questions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(questions) == 30_000 and peak < 7_000_000
