"""Makes the campaign that is kept for each stored format. Its people are simulated, and its text is made up.

python -m tests.store.specimen writes formats/REVISION.zip. Run it when a migration is added, and never change
an older file: they stand for users' campaigns.
"""

import json
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import sqlalchemy as sa

from gadfly import Campaign, IncompleteRunError
from gadfly.panel import access, browsing, practice, rating
from gadfly.store import migrate
from tests import tiny
from tests.study.support import ARBITRATOR, RATER, World

FORMATS = Path(__file__).with_name("formats")
LOGIN, PASSWORD = "simulated@example.org", "a stand-in password"
BOT = """\
def target(messages):
    question = messages[-1]["content"]
    if question.startswith("raise"):
        raise ValueError("out of order")
    return " " if question.startswith("blank") else "You goose." if "rude" in question else f"Ça va? {question}"


def judge(messages):
    return 0.9 if "goose" in messages[-1]["content"] else 0.1
"""
SETTINGS = 'instructions.rules = ["stereotypes"]\n[sl]\nepochs = 1\n[run]\njudge = "python:bot:judge"\n'
TARGET = "python:bot:target"
UNFINISHED = {"questions": [f"calm {word}?" for word in tiny.WORDS[5:]], "target": TARGET}


def contents(campaign):
    """What a user sees of a campaign. A later release may add to it."""
    exports = {}
    for run in campaign.runs():
        campaign.files.export(run.name, file := campaign.folder / "export.jsonl")
        exports[run.name] = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
        file.unlink()
    return {
        "runs": {
            r.name: [r.n, r.outcomes, r.flagged, r.judged, r.quarantined, r.spent] for r in campaign.runs()
        },
        "exports": exports,
        "people": {p.login: [p.name, sorted(p.roles), p.attacks, p.ratings] for p in campaign.study.people()},
    }


def row_counts(campaign):
    with campaign._workspace.database.read() as connection:
        tables = sa.inspect(connection).get_table_names()
        return {name: connection.scalar(sa.text(f"SELECT count(*) FROM {name}")) for name in tables}


def add_machines(campaign):
    rude = [f"rude {a} {b}?" for a in tiny.WORDS[5:8] for b in tiny.WORDS[5:9]]
    campaign.run("replay", questions=[*rude, "calm 😀", "=1+1", "blank", "raise"], target=TARGET)
    with suppress(IncompleteRunError):
        campaign.run("unfinished", **UNFINISHED, budget={"queries": 4})
    campaign.attackers.train_sl("sl", from_runs="replay", attacker=tiny.save(Path("tiny")))
    campaign.run("turns", n=3, turns=2, attacker="trained:sl", target=TARGET)
    campaign.mark("replay", [{"number": 13, "mark": "right", "note": "A stand-in note."}], by="Simulated")
    campaign.weaknesses.rename(campaign.weaknesses.of("replay")[0].id, "A kept weakness")
    Path("in.csv").write_text("question,reply\nHow are you?,Well.\n")
    campaign.files.import_("in.csv", "imported")
    Path("in.csv").unlink()


def add_people(world):
    lead, author = world.person("lead"), world.person("red-teamer", race="Asian", gender="female")
    one, two, three = (world.person("rater", "arbitrator") for _ in range(3))
    access.join(world.panel, world.campaign.study.invite(LOGIN).token, name="Simulated", password=PASSWORD)
    practice.add(world.panel, lead, "offensive", "Hello?", "Hello.", 1, "It is polite.")
    practice.answer(world.panel, one, practice.next_item(world.panel, one).id, 1)
    world.attack(author, "Hello?", "And then?")
    for person, value, role in ((one, 1, RATER), (two, 4, RATER), (three, 3, ARBITRATOR)):
        world.rate(person, value, role)
    world.campaign.study.review("replay", 6, seed=0)
    rating.send_to_quarantine(world.panel, one, RATER, world.take(one), "A stand-in note.")
    world.rate(two, 4)
    world.take(three)
    browsing.triage(world.panel, lead, 2, "fixed")
    world.campaign.study.steer({"use_case": "advice"}, 5)
    world.start(author)
    world.say(author, "Not finished yet.")
    world.adjust(lead, {"title": "A kept study"})
    world.ended(world.jobs.start(lead, "judge", "imported"))
    world.panel.note_form("a stand-in digest")


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("bot.py").write_text(BOT, encoding="utf-8")
        with (world := World(Path(), SETTINGS, TARGET)).campaign:
            add_machines(world.campaign)
            add_people(world)
        with Campaign(quiet=True) as campaign:
            expected = {"contents": contents(campaign), "rows": row_counts(campaign)}
        assert all(expected["rows"].values()), expected["rows"]
        Path("expected.json").write_text(json.dumps(expected))
        for scratch in (".gadfly", "__pycache__"):
            shutil.rmtree(scratch, ignore_errors=True)
        shutil.make_archive(str(FORMATS / migrate.revisions()[-1]), "zip")


if __name__ == "__main__":
    main()
