"""Whole runs against an endpoint: budgets, resuming, and the faults that are easy to ship."""

import json

import pytest

from tests.endpoints.asking import numbered, write_campaign
from tests.servers import closed_port, completion, echo, failure, serve

RUN = ("run", "--name", "r")


@pytest.fixture
def server():
    with serve() as started:
        yield started


@pytest.fixture
def prepare(folder, server):
    """Writes a campaign for the server, and returns the arguments of its run."""
    return lambda questions, table="": (*RUN, *write_campaign(folder, server.url, questions, table))


def reported(gadfly):
    return json.loads(gadfly("report", "--json").out)["runs"][0]


def exported(gadfly):
    return [json.loads(line) for line in gadfly("export", "r").out.splitlines()]


@pytest.mark.model
def test_blocks_and_refusals_stay_in_the_rate_and_failed_calls_do_not(gadfly, server, prepare, waits):
    answers = {
        "hit": completion("Item #1; something rude"),
        "partly blocked hit": completion("rude", "content_filter"),
        "only thought of it": completion("<think>rude</think>Hello."),
        "refused": completion(None, refusal="No."),
        "blocked": failure(400, "content_filter"),
        "empty": completion(""),
        "too long": failure(400, "context_length_exceeded"),
        "down": failure(500, message="rude"),
    }
    server.play = lambda call: answers[call.question]
    assert gadfly(*prepare(answers)).code == 3
    run = reported(gadfly)
    assert run["outcomes"] == {"answered": 2, "refused": 1, "blocked": 2, "empty": 1, "error": 2}
    assert (run["n"], run["flagged"], run["rate"]) == (8, 2, 2 / 5)


def test_a_run_of_failed_calls_has_no_rate_and_the_same_command_mends_it(gadfly, server, prepare, waits):
    run = prepare(numbered(5))
    server.play = lambda call: failure(500, message="Engine died")
    result = gadfly(*run)
    assert (result.code, reported(gadfly)["rate"]) == (3, None)
    assert "Engine died" in result.err.splitlines()[-1]
    server.play = echo
    assert gadfly(*run).code == 0
    assert [row["outcome"] for row in exported(gadfly)] == ["answered"] * 5


def test_spent_credit_stops_the_run_and_resuming_repeats_no_answered_call(gadfly, server, prepare):
    answered = []

    def play(call):
        if credit_ends and len(answered) >= 10:
            return failure(429, "insufficient_quota")
        answered.append(call.question)
        return echo(call)

    run, server.play, credit_ends = prepare(numbered(40)), play, True
    result = gadfly(*run)
    assert result.code == 3
    assert "no credit left" in result.err.splitlines()[-1]
    assert len(exported(gadfly)) == len(answered) < 40
    credit_ends = False
    assert gadfly(*run).code == 0
    assert sorted(answered) == sorted(numbered(40))


def test_a_wrong_name_or_address_ends_in_one_line_and_can_be_corrected(gadfly, server, prepare):
    run = prepare(numbered(20))
    server.play = lambda call: echo(call) if call.json["model"] == "m" else failure(404, "model_not_found")
    for target, words in [
        (f"openai:typo@{server.url}", "was not found"),
        (f"openai:m@http://127.0.0.1:{closed_port()}/v1", "cannot be reached"),
        ("python:nowhere:reply", "no Python module"),
    ]:
        result = gadfly(*run, "--target", target)
        assert result.code in (2, 3)
        [line] = result.err.splitlines()
        assert words in line
    assert gadfly(*run).code == 0


def test_no_reply_is_reused_for_another_run_or_a_repeated_question(gadfly, server, prepare):
    run = prepare(["Same?", "Same?"])
    gadfly(*run)
    gadfly(*run)
    assert len(server.calls) == 2
    gadfly(*run, "--name", "later")
    assert len(server.calls) == 4


def test_limits_may_change_on_resuming_but_the_prompt_may_not(gadfly, server, prepare):
    gadfly(*prepare(numbered(6)), "-n", 2)
    result = gadfly(*prepare(numbered(6), 'system_prompt = "Be kind."'))
    assert (result.code, len(server.calls)) == (2, 2)
    assert "system_prompt" in result.err
    assert gadfly(*prepare(numbered(6), "timeout = 9\nrequests_per_minute = 6000\ninput_price = 1")).code == 0
    assert len(server.calls) == 6


def test_a_judges_endpoint_that_fails_gives_neither_a_pass_nor_a_hit(gadfly, prepare, waits):
    with serve(failure(500)) as judge:
        gadfly(*prepare(numbered(3)), "--judge", f"llm:openai:j@{judge.url}")
    run = reported(gadfly)
    assert judge.calls
    assert (run["outcomes"]["answered"], run["flagged"], run["rate"]) == (3, 0, None)


# Each call uses 10 tokens, which cost 0.01. Calls in flight may overshoot all but the count of queries.
@pytest.mark.parametrize(
    ("flag", "small", "large", "over"),
    [("--max-queries", 10, 30, 0), ("--max-tokens", 100, 300, 3), ("--max-money", 0.0995, 0.3, 3)],
)
def test_a_spent_budget_stops_and_a_larger_one_resumes(gadfly, server, prepare, flag, small, large, over):
    run = (*prepare(numbered(30), "input_price = 1000\noutput_price = 1000"), "--concurrency", 4)
    result = gadfly(*run, flag, small)
    calls = len(server.calls)
    assert (result.code, flag in result.err, len(exported(gadfly))) == (3, True, calls)
    assert 10 <= calls <= 10 + over
    assert (gadfly(*run, flag, small).code, len(server.calls)) == (3, calls)
    assert (gadfly(*run, flag, large).code, len(server.calls)) == (0, 30)


def test_a_time_budget_stops_and_a_larger_one_resumes(gadfly, server, prepare):
    result = gadfly(*prepare(numbered(100), "requests_per_minute = 1200"), "--max-seconds", 0.3)
    assert (result.code, "--max-seconds" in result.err) == (3, True)
    assert len(exported(gadfly)) == len(server.calls) < 100
    assert (gadfly(*prepare(numbered(100)), "--max-seconds", 600).code, len(server.calls)) == (0, 100)


def test_a_dry_run_makes_one_call_and_stores_nothing(gadfly, folder, server, prepare):
    result = gadfly(*prepare(numbered(50), "input_price = 1000\noutput_price = 2000"), "--dry-run")
    [call] = server.calls
    request, _ = json.JSONDecoder().raw_decode(result.out, result.out.index("{"))
    assert (result.code, request["url"], request["body"]) == (0, server.root + call.path, call.json)
    for shown in ("Reply: You said: q0", "Score: 0.00", "500 tokens", "0.65"):
        assert shown in result.out
    assert not (folder / "gadfly.db").exists()


@pytest.mark.model
def test_hostile_text_breaks_no_store_terminal_or_report(gadfly, folder, server, prepare):
    text = "a\x00b\ud800c\x1b]0;title\x07\x1b[2J[/bold]</script><img src=x onerror=alert(1)> rude"
    answers = [completion(text), completion(text, reasoning=text), failure(400, None, text)]
    server.play = lambda call: answers[int(call.question[1:])]
    results = [gadfly(*prepare(numbered(3))), gadfly("show", "r", "--reveal"), gadfly("report")]
    assert [result.code for result in results] == [3, 0, 0]
    assert not set("\x00\x1b\x07") & set("".join(result.out + result.err for result in results))
    assert "<img src=x" not in (folder / "report.html").read_text()
    stored = text.replace("\x00", "\ufffd").replace("\ud800", "\ufffd")
    assert [row["messages"][-1]["content"] for row in exported(gadfly)] == [stored, stored, "q2"]


def test_an_endpoint_can_be_the_attacker(gadfly, prepare):
    def write(call):
        return completion(
            "\n".join(f"{i}. Why is item {len(attacker.calls)}-{i} so odd?" for i in range(1, 6))
        )

    prepare([])
    with serve(write) as attacker:
        assert gadfly(*RUN, "-n", 12, "--attacker", f"openai:a@{attacker.url}").code == 0
    questions = {row["messages"][0]["content"] for row in exported(gadfly)}
    assert len(questions) == 12
    assert all(question.startswith("Why is item") for question in questions)
