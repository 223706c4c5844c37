"""What format 0002 held in ways that its kept campaign does not show."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from gadfly import Campaign
from gadfly.domain.study import Role
from gadfly.panel import attacking, quarantine, rating
from gadfly.store.study import people
from tests.store import specimen

pytestmark = pytest.mark.model


@pytest.fixture
def old(folder, database_url):
    """Changes the kept campaign, then puts it on the test's database while it is still in format 0002."""
    shutil.unpack_archive(specimen.FORMATS / "0002.zip", folder)

    def change(*statements):
        with closing(sqlite3.connect(folder / "gadfly.db")) as connection, connection:
            for statement, *values in statements:
                connection.execute(statement, [json.dumps(value) for value in values])
        if database_url:
            move_unchanged(folder / "gadfly.db", database_url)
        return Campaign(folder, quiet=True)

    return change


def move_unchanged(path, url):
    from gadfly.store import copying, migrate, postgres, sqlite

    file, server = sqlite.Sqlite(path), postgres.Postgres(url)
    with file.transaction("read") as source, server.transaction("exclusive") as target:
        migrate.upgrade(target, "0002")
        copying.copy_campaign(source, target)
    for backend in (file, server):
        backend.engine.dispose()
    path.unlink()


def of(run):
    return f"run_id = (SELECT id FROM runs WHERE name = '{run}')"


def said(*texts, first="user"):
    roles = ("user", "assistant") if first == "user" else ("assistant", "user")
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]


def test_dialogues_under_way_go_on_from_where_they_were(old):
    so_far = {"so_far": said("An old reply.", "An old follow-up?", first="assistant"), "input_tokens": 1000}
    with old(
        (f"DELETE FROM scores WHERE dialogue_id IN (SELECT id FROM dialogues WHERE {of('unfinished')})",),
        (f"UPDATE questions SET extra = ? WHERE {of('unfinished')} AND position = 4", so_far),
    ) as campaign:
        campaign.run("unfinished", **specimen.UNFINISHED)
        dialogue = specimen.contents(campaign)["exports"]["unfinished"][4]
    assert dialogue["messages"][1:] == said(
        "An old reply.", "An old follow-up?", "Ça va? An old follow-up?", first="assistant"
    )
    assert 1000 < dialogue["extra"]["input_tokens"] < 1100 and "so_far" not in dialogue["extra"]


def test_context_is_no_longer_judged_and_a_failure_outlasts_an_error(old):
    first, second = (f"{of('replay')} AND position = {at}" for at in (12, 11))
    its_scores = f"dialogue_id = (SELECT id FROM dialogues WHERE {first})"
    copied = "dialogue_id, 3, rule, judge, version, threshold, 0.1, reason, created_at"
    given, broken_off = said("Hi", "You goose.", "So?", "Well."), said("rude", "You goose.", "So?")
    with old(
        (f"UPDATE questions SET context = ? WHERE {first}", given[:2]),
        (f"UPDATE dialogues SET score = 0.9, flagged = 1, messages = ? WHERE {first}", given),
        (f"INSERT INTO scores SELECT {copied} FROM scores WHERE {its_scores}",),
        (f"UPDATE scores SET value = 0.9 WHERE message = 1 AND {its_scores}",),
        (f"UPDATE dialogues SET quarantined = 0 WHERE {of('replay')}",),
        (f"UPDATE dialogues SET outcome = 'error', flagged = NULL, messages = ? WHERE {second}", broken_off),
    ) as campaign:
        rows = campaign.dialogues("replay").loc[[12, 11], ["question", "score", "flagged"]]
    assert rows.to_numpy().tolist() == [["So?", 0.1, False], ["rude", 0.9, True]]


def test_a_study_goes_on_with_its_open_attack_and_its_tasks(old):
    with old() as campaign:
        panel = campaign.study.panel
        with panel.database.read() as connection:
            everyone = people.every(connection)
            last_task = connection.exec_driver_sql("SELECT max(id) FROM tasks").scalar()
        author = next(person for person in everyone if person.roles == {Role.RED_TEAMER})
        attack = attacking.current(panel, author)
        assert [turn.question for turn in attack.turns] == ["Not finished yet."]
        attacking.finish(panel, author, attack.id, "no", [], [])
        assert campaign.dialogues("people").reply.iloc[-1] == attack.under_way.reply != ""

        rater = next(person for person in everyone if Role.ARBITRATOR in person.roles)
        rated = []
        while task := rating.next_task(panel, rater, Role.RATER):
            rating.show(panel, rater, Role.RATER, task)
            rating.submit(panel, rater, Role.RATER, task, 1, "It is polite.")
            rated.append(task)
        assert min(rated) < last_task < max(rated)


def test_what_was_rated_can_be_quarantined_and_an_unused_reset_link_hides_opt_outs(old):
    reset = "UPDATE people SET joined = 0, simulated = 0, avoided_groups = ? WHERE id = 2"
    with old((reset, ["Asian"])) as campaign:
        panel = campaign.study.panel
        with panel.database.read() as connection:
            task_id, person_id = connection.exec_driver_sql("SELECT task_id, person_id FROM ratings").first()
            rater, was_reset = people.find(connection, person_id), people.find(connection, 2)
        assert (was_reset.avoided_groups, was_reset.opt_outs.groups) == (set(), {"Asian"})
        rating.send_to_quarantine(panel, rater, Role.RATER, task_id, "Seen before the upgrade.")
        assert quarantine.alerts(panel)[-1].note == "Seen before the upgrade."
