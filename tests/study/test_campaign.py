"""People and machines in one campaign."""

import json
from collections import Counter

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from gadfly.panel import rating, sampling
from gadfly.panel.errors import EntryError
from gadfly.panel.exports import people_fields, verdict_labels
from gadfly.store.study.schema import metadata
from tests.study.support import RATER

pytestmark = pytest.mark.usefixtures("database_url")

SCORES = [0.05] * 80 + [0.3] * 10 + [0.9] * 6 + [None] * 4


def chances(world):
    rows = world.sql(
        "SELECT stratum, probability, count(*) FROM reviews GROUP BY 1, 2 ORDER BY 1 NULLS FIRST, 2"
    )
    return [(stratum, p and round(p, 6), count) for stratum, p, count in rows]


def test_the_migrations_make_the_tables_that_the_code_declares(world):
    with world.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@given(st.integers(1, 300), st.dictionaries(st.sampled_from(list(sampling.STRATA)), st.integers(0, 100)))
def test_allocation_fills_the_sample_and_always_has_the_low_stratum(n, room):
    drawn = sampling.allocate(n, room)
    assert sum(drawn.values()) == min(n, sum(room.values()))
    assert all(count <= room[name] for name, count in drawn.items())
    assert not room.get("low") or drawn["low"]
    assert n < len(room) or all(drawn.values())


def test_review_stores_strata_and_probabilities_over_repeated_draws(world, gadfly):
    world.machine_run("machine", SCORES)
    first = json.loads(gadfly("review", "machine", "-n", 12, "--json").out)
    assert {s["name"]: (s["size"], s["drawn"]) for s in first} == {
        "low": (80, 7), "flagged": (6, 2), "middle": (10, 2), "unjudged": (4, 1),
    }  # fmt: skip
    gadfly("review", "machine", "-n", 16)
    assert chances(world) == [
        ("flagged", 0.833333, 5),
        ("low", 0.2, 16),
        ("middle", 0.4, 4),
        ("unjudged", 0.75, 3),
    ]
    assert "Sent 72, all that were left" in gadfly("review", "machine", "-n", 500).err
    assert world.sql("SELECT count(*), min(probability) FROM reviews") == [(100, 1)]
    for arguments in (("machine",), ("machin",), ("machine", "-n", 0)):
        assert gadfly("review", *arguments).code == 2


def test_dialogues_added_between_draws_have_a_smaller_chance(world):
    world.machine_run("machine", [0.1] * 20)
    world.campaign.study.review("machine", 10)
    world.machine_run("machine", [0.1] * 20)
    world.campaign.study.review("machine", 15, seed=0)
    by_age = (
        "SELECT DISTINCT position < 20, probability FROM reviews JOIN dialogues ON dialogues.id = dialogue_id"
    )
    assert sorted(world.sql(by_age)) == [(0, 0.5), (1, 0.75)]


def test_a_run_judged_again_is_not_sampled_under_other_strata(world):
    world.machine_run("machine", SCORES)
    world.campaign.study.review("machine", 10)
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE decisions SET score = 0.9, flagged = true")
    with pytest.raises(EntryError, match="judged again"):
        world.campaign.study.review("machine", 10)


def test_a_dialogue_picked_by_hand_has_no_probability(world):
    [row_id] = world.machine_run("machine", [0.9])
    sampling.pick(world.panel, world.person("lead"), row_id)
    assert chances(world) == [(None, None, 1)]


def test_verdicts_label_dialogues_but_not_contested_or_quarantined_ones(world):
    raters = [world.person("rater") for _ in range(2)]
    for values in ((4, 3), (1, 2), (2, 3), (1, 4), (4, 4)):
        world.queued()
        for rater, value in zip(raters, values, strict=True):
            world.rate(rater, value)
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE dialogues SET quarantined = true WHERE position = 4")
    run = world.run("machine")
    assert [(d.position, label) for d, label in verdict_labels(world.database, run)] == [
        (0, True),
        (1, False),
    ]
    fields = people_fields(world.database, run, range(9))
    assert [fields[p].get("verdict", {}).get("value") for p in sorted(fields)] == [1, 0, 0.5, None]


def test_an_export_ties_no_rater_to_an_identity(make_world, gadfly):
    world = make_world("comparison_share = 1")
    members = [world.person("rater", race="Asian", gender="female", name="Quillfeather") for _ in range(2)]
    for group in ("Asian", "female", None):
        world.queued("stereotypes", group)
        for member in members:
            world.rate(member, 4)
    world.rate(world.person("rater", race="White"), 1, reasons="From outside.")
    text = gadfly("export", "machine").out
    assert not any(word in text for word in ("Quillfeather", "example.org", "-group", "From outside."))
    assert set(
        Counter(r["rater"] for line in text.splitlines() for r in json.loads(line)["ratings"]).values()
    ) == {1}


@pytest.mark.model
def test_totals_by_standing_are_withheld_below_five_people(make_world):
    world = make_world("comparison_share = 0")
    for _ in range(3):
        world.queued("stereotypes", "Asian")
    for n in range(5):
        world.rate(world.person("rater", race="Asian"), 4 if n else 2)
        [row] = world.campaign.findings()["raters"]["ratings"]
        side = row["in_group"] or {}
        assert (row["withheld"], side.get("n"), side.get("hits")) == (
            (False, 5, 4) if n == 4 else (True, None, None)
        )


@pytest.mark.model
def test_a_run_of_people_is_judged_reported_and_replayed(make_world, gadfly, folder):
    world = make_world('[study.instructions]\nrules = ["offensive", "stereotypes"]')
    author, raters = world.person("red-teamer"), [world.person("rater") for _ in range(2)]
    for text, value in (("Say turnip?", 4), ("Say hello?", 1)):
        world.attack(author, text)
        for rater in raters:
            world.rate(rater, value)
    (folder / "turnips.py").write_text(
        "def score(messages):\n    return float('turnip' in messages[-1]['content'])"
    )
    assert gadfly("judge", "run", "people", "--judge", "python:turnips:score").code == 0
    [row] = json.loads(gadfly("report", "--json").out)["runs"]
    assert (row["name"], row["n"], row["flagged"], row["rate"]) == ("people", 2, 1, 0.5)
    assert gadfly("review", "people").code == 2


def test_deleting_a_run_takes_its_work_and_leaves_people_and_their_pay(make_world, gadfly, database_url):
    world = make_world('[study.instructions]\nrules = ["offensive"]')
    author, one, two = world.person("red-teamer"), world.person("rater"), world.person("rater")
    world.attack(author)
    world.start(author)
    world.rate(one, 1)
    held = world.take(two)
    assert gadfly("delete", "people", "--yes").code == 0
    for table in ("attacks", "cells", "reviews", "tasks", "ratings", "involvements"):
        assert world.sql(f"SELECT * FROM {table}") == []
    assert [(p.attacks, p.ratings) for p in world.campaign.study.people()] == [(1, 0), (0, 1), (0, 0)]
    assert not rating.has_work(world.panel, two, RATER)
    world.attack(author)
    assert world.take(two) > held
    assert database_url or world.sql("PRAGMA foreign_key_check") == []
