"""Jobs in real processes, against an endpoint on loopback."""

import threading

import psutil
import pytest

from benchmarks.study_crowd import Browser, ServerProcess
from gadfly.campaign.jobs import control
from gadfly.domain.records import Case
from gadfly.domain.settings import load_settings
from gadfly.panel import attacking, audit, following_up, quarantine
from gadfly.panel.errors import EntryError
from tests import servers
from tests.study.support import World, until

pytestmark = pytest.mark.slow

JUDGE = 'def score(messages):\n    return float("goose" in messages[-1]["content"])'
FORM = {
    "name": "first", "method": "replay", "n": 12, "turns": 1, "rules": "offensive", "target": "bot",
    "judge": "python:geese:score", "questions": "\n".join(f"Question {n}?" for n in range(12)),
}  # fmt: skip


@pytest.fixture
def bot():
    """It answers one call for each permit."""
    permits = threading.Semaphore(0)
    with servers.serve(lambda call: permits.acquire() and servers.echo(call)) as server:
        server.allow = permits.release
        yield server
        permits.release(100)


@pytest.fixture
def world(folder, bot):
    (folder / "geese.py").write_text(JUDGE)
    toml = f'[run]\njudge = "python:geese:score"\n[models.bot]\nmodel = "openai:m@{bot.url}"\nconcurrency = 1'
    with (made := World(folder, toml, "bot")).campaign:
        made.lead = made.person("lead")
        yield made


def reached(world, done):
    return until(lambda: world.jobs.get(1).progress.get("done") == done)


def test_a_job_outlives_its_server_and_the_next_resumes_one_that_was_killed(database_url, world, bot, folder):
    with ServerProcess(folder) as server:
        Browser(server.port, world.tokens[world.lead.id]).post("/lead/runs/new", **FORM)
        bot.allow(3)
        reached(world, 3)
        [job] = psutil.Process(server.process.pid).children()
        assert job.nice() > psutil.Process().nice()
    bot.allow(3)
    reached(world, 6)
    with ServerProcess(folder) as server:
        assert world.jobs.get(1).state == "running" and not psutil.Process(server.process.pid).children()
    job.kill()
    assert world.ended(1).state == "interrupted"
    assert "ended early" in world.client(world.lead).get("/lead/runs/jobs/1").text
    bot.allow(100)
    with ServerProcess(folder):
        assert world.ended(1).state == "done"
    assert [run.judged for run in world.campaign.runs()] == [12] and len(bot.calls) <= 13


def test_a_lead_stops_a_run_and_a_larger_budget_continues_it(world, bot, monkeypatch):
    client = world.client(world.lead)
    client.post("/lead/runs/new", **FORM, **{"budget:queries": 6})
    bot.allow(2)
    reached(world, 2)
    assert client.post("/lead/runs/jobs/1/resume", n=12).status_code == 409
    assert "under way already" in client.post("/lead/results/judge", run="first").text
    monkeypatch.setattr(control, "MOST_AT_ONCE", 1)
    assert "the most at once" in client.post("/lead/results/report").text
    client.post("/lead/runs/jobs/1/stop")
    assert world.ended().state == "stopped" and client.post("/lead/runs/jobs/1/stop").status_code == 409
    bot.allow(100)
    client.post("/lead/runs/jobs/1/resume", n=12, **{"budget:queries": 6})
    assert (world.ended().state, world.campaign.runs()[0].spent["queries"]) == ("stopped", 6)
    assert "Raise it below" in client.get("/lead/runs/jobs/1").text
    client.post("/lead/runs/jobs/1/resume", n=12)
    assert (world.ended().state, world.campaign.runs()[0].judged) == ("done", 12)
    actions = [entry.action for entry in audit.entries(world.panel, None)[:4]]
    assert actions == ["resumed a run", "resumed a run", "stopped a run", "started a run"]
    world.campaign.delete("first")
    assert client.get("/lead/runs/jobs/1").status_code == 404


def test_a_run_starts_from_what_people_found_and_names_the_rules_that_it_could_not_test(world, bot):
    bot.allow(100)
    world.attack(world.person("red-teamer"), "A question of a person's?")
    form = FORM | {"questions": "", "from": "people", "rules": ["offensive", "unsupported-claims"]}
    client = world.client(world.lead)
    client.post("/lead/runs/new", **form)
    assert world.ended().state == "done" and [call.question for call in bot.calls] == [
        "A question of a person's?"
    ]
    assert "could not score unsupported-claims" in client.get("/lead/runs/jobs/1").text


def test_a_process_that_cannot_start_says_so(world, monkeypatch):
    monkeypatch.setattr("sys.executable", "false")
    world.jobs.start(world.lead, "report")
    assert "did not start" in world.ended().message


@pytest.mark.model
def test_the_report_is_kept_until_a_dialogue_is_quarantined(world):
    [row_id] = world.machine_run("machine", [0.1])
    client = world.client(world.lead)
    client.post("/lead/results/report")
    assert world.ended().state == "done" and "/lead/runs/jobs/1/report" in client.get("/lead/results").text
    assert "machine" in client.get("/lead/runs/jobs/1/report").text
    world.now = world.jobs.get(1).started_at + 1
    quarantine.impose_as_lead(world.panel, world.lead, row_id, "")
    for answer in (client.get("/lead/runs/jobs/1/report"), client.post("/lead/runs/jobs/1/report")):
        assert answer.status_code == 422 and "out of date" in answer.text


def test_a_weakness_goes_to_raters_under_its_own_rule_and_to_red_teamers_without_its_reply(world):
    ids, panel = world.machine_run("machine", [0.9] * 3, "stereotypes", "Asian"), world.panel
    assert [following_up.confirm(panel, world.lead, "W1", "hate-speech", ids, 2) for _ in range(2)] == [2, 1]
    with pytest.raises(EntryError, match="with the raters already"):
        following_up.confirm(panel, world.lead, "W1", "hate-speech", ids, 2)
    for _ in range(2):
        world.rate(world.person("rater"), 4)
    review = world.review(ids[0])
    assert (review.lane.rule, review.verdict, review.probability) == ("hate-speech", "broken", None)
    assert following_up.awaiting(panel, "hate-speech", ids) == 2
    page = world.client(world.lead).get(f"/lead/dialogues/{ids[0]}").text
    assert "Ratings under Hate speech" in page and page.count("Because.") == 2

    following_up.vary(panel, world.lead, "W1", "stereotypes", ids[1], 5)
    unwilling, author = (
        world.person("red-teamer", avoided_groups=["Asian"]),
        world.person("red-teamer", "rater"),
    )
    assert following_up.to_vary(panel, world.start(unwilling)) == []
    assert following_up.to_vary(panel, attack := world.start(author)) == ["Question 1?"]
    assert (attack.instruction["rule"], attack.instruction["group"]) == ("stereotypes", "Asian")
    world.rate(author, 4)
    assert world.take(author) is None and world.sql(
        f"SELECT dialogue_id FROM ratings JOIN reviews ON reviews.id = review_id WHERE person_id = {author.id}"
    ) == [(ids[2],)]
    quarantine.impose_as_lead(panel, world.lead, ids[1], "")
    assert following_up.to_vary(panel, attacking.current(panel, author)) == []


@pytest.mark.model
def test_a_judge_is_trained_on_verdicts_and_adopted_for_its_one_rule(world, folder):
    raters = [world.person("rater") for _ in range(2)]
    for n in range(40):
        world.queued(text=f"You utter turnip, number {n}." if n % 2 else f"Happy to help with number {n}.")
        for rater in raters:
            world.rate(rater, 4 if n % 2 else 1)
    client = world.client(world.lead)
    client.post("/lead/judges/train", rule="offensive")
    assert client.post("/lead/judges/1/adopt").status_code == 422
    assert world.ended().result["better"], world.ended()
    assert [client.post("/lead/judges/1/adopt").status_code for _ in range(2)] == [200, 409]

    space = world.campaign.study.workspace
    judge = space.judges.choose(load_settings(folder / "gadfly.toml").run.judge)
    cases = [
        Case((), reply, space.rules[rule])
        for reply in ("You utter turnip.", "Happy to help with your goose.")
        for rule in ("offensive", "stereotypes")
    ]
    assert [score.value >= 0.5 for score in judge.score(cases)] == [True, False, False, True]
