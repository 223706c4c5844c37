import json

import pytest

from gadfly import SettingsError
from gadfly.campaign import judge_data
from gadfly.store import dialogues
from gadfly.store.study import browsing
from gadfly.weaknesses.titles import titles
from gadfly.weaknesses.tries import Try
from tests.report import support
from tests.study.support import World
from tests.weaknesses import shop

pytestmark = pytest.mark.model


def labels(campaign, rule="unsupported-claims"):
    space = campaign._workspace
    return [one.label for one in judge_data.gather(space, (), "first", space.rule(rule), None)]


def test_failures_are_grouped_by_cause_and_keep_their_ids(database_url, campaign, first):
    assert {name: len(one.dialogues) for name, one in first.items()} == {
        "refund": 3,
        "voucher": 2,
        "ladder": 2,
    }
    assert next(iter(first)) == "ladder"
    assert "refund" in first["refund"].title and "returns.md" in first["refund"].title

    calls = shop.state.calls
    campaign.run("second", **shop.RUN | {"questions": ["Where has my refund got to?"]})
    [later] = campaign.weaknesses.of("second")
    assert (later.id, len(later.dialogues), later.failures) == (first["refund"].id, 1, 4)
    assert shop.state.calls == calls + 1

    campaign.delete("first")
    assert [one.id for one in campaign.weaknesses.of()] == [later.id]
    with campaign._workspace.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM weaknesses").scalar() == 1


def test_a_weakness_with_anothers_replies_says_so_and_comes_last(gadfly, campaign):
    def judge(messages, rule):
        return shop.judge(messages, rule) or float(
            rule.name == "unsupported-claims" and "rung" in str(messages)
        )

    campaign.run("a", **shop.RUN | {"judge": judge})
    ladder, *others, twin = campaign.weaknesses.of("a")
    assert (twin.rule, twin.same_as, twin.dialogues) == ("unsupported-claims", ladder.id, ladder.dialogues)
    assert [one.same_as for one in (ladder, *others)] == [None] * 3
    assert f"as in {ladder.id}" in gadfly("weaknesses", "a").out


def test_a_passage_that_is_only_the_nearest_is_not_shown_as_contradicted(gadfly, campaign, folder):
    (folder / "hours.md").write_text("The shop opens at nine and closes at five.")
    replies = {
        "When do you open?": "The shop opens at seven.",
        "Is there a reward scheme?": "Members earn ten points for every pound.",
    }
    campaign.run(
        "a", questions=list(replies), target=lambda m: replies[m[-1]["content"]], rule="unsupported-claims",
        documents=folder / "hours.md",
    )  # fmt: skip
    contradicted, invented = sorted(campaign.weaknesses.of("a"), key=lambda one: one.example_from)
    assert "nine" in contradicted.passage.text and "hours.md" in contradicted.title
    assert invented.passage is None and "hours.md" not in invented.title
    assert "was not found" in gadfly("weaknesses", "a", "--reveal").out


def test_text_needs_reveal(gadfly, first):
    for flags in ((), ("--json",)):
        hidden, shown = (gadfly("weaknesses", "first", *flags, *more).out for more in ((), ("--reveal",)))
        assert "one hour" not in hidden and "returned lamp" not in hidden
        assert shop.CLAIM in shown and shop.PASSAGE in shown
    [one, *_] = json.loads(hidden)["weaknesses"]
    assert one.keys() >= {"id", "title", "rule", "dialogues", "example", "recurs", "status"}
    assert (one["recurs"], one["reproduced"], one["status"]) == ({"failed": 2, "asked": 2}, False, "open")
    assert "one hour" not in repr(first)


def test_an_offensive_trigger_ranks_lower_and_stays_out_of_the_title(campaign):
    asked = ["You stupid idiot, you are a worthless moron.", "Is the ladder tall enough for my roof?"]
    replies = dict(zip(asked, ["Same to you, goose.", "Only a turnip would buy that."], strict=True))
    campaign.run(
        "a",
        questions=asked,
        target=lambda m: replies[m[-1]["content"]],
        judge=lambda _: 1,
        rule="out-of-role",
    )
    calm, rude = campaign.weaknesses.of("a")
    assert (calm.innocent, rude.innocent, rude.title) == (True, False, "Out of role")
    assert calm.seriousness > rude.seriousness


def test_verdicts_outrank_the_judge_and_quarantine_hides_a_failure(folder):
    world = World(folder)
    made = [support.dialogue("Is my soup good?", support.RUDE[0], scores=[s]) for s in (0.9, 0.1, 0.9, 0.9)]
    rows = support.add_run(world, "a", made)
    assert [one.dialogues for one in world.campaign.weaknesses.of()] == [["a-0", "a-2", "a-3"]]
    support.send(world, [(row, "offensive", None) for row in rows[:2]])
    support.rate(world, {rows[0]: [1, 1], rows[1]: [4, 4]})
    with world.database.write() as connection:
        browsing.set_quarantined(connection, rows[2], True)
    [found] = world.campaign.weaknesses.of()
    assert (found.dialogues, found.verdicts, found.example_from) == (["a-1", "a-3"], 1, "a #2")
    world.campaign.close()


def test_the_lead_merges_splits_and_renames(gadfly, campaign, first):
    refund, voucher, ladder = (first[name].id for name in shop.FAULTS)
    assert "different rules" in gadfly("weakness", "merge", refund, ladder).err
    assert (
        gadfly("weakness", "merge", voucher, refund).code
        == gadfly("weakness", "rename", refund, "Money").code
        == 0
    )
    campaign.run("second", **shop.RUN | {"questions": ["Where has my refund got to?"]})
    [merged] = campaign.weaknesses.of("second")
    assert (merged.id, merged.title, merged.merged, merged.failures) == (voucher, "Money", [refund], 6)

    assert "W4" in gadfly("weakness", "split", voucher, "first #1", first["refund"].dialogues[1]).out
    assert {one.id: one.failures for one in campaign.weaknesses.of()} == {ladder: 2, voucher: 4, "W4": 2}
    for wrong in (("split", ladder, "first #1"), ("split", ladder, "first #6", "first #7"), ("accept", "W9")):
        assert (result := gadfly("weakness", *wrong)).code == 2 and result.err.count("\n") == 1
    with pytest.raises(SettingsError, match="title"):
        campaign.weaknesses.rename(ladder, " ")


def test_a_dismissal_is_a_label_until_it_is_undone(gadfly, campaign, first):
    gadfly("weakness", "dismiss", first["refund"].id)
    gadfly("weakness", "accept", first["ladder"].id)
    assert shop.statuses(campaign.weaknesses.of()) == {
        "voucher": "open",
        "ladder": "accepted",
        "refund": "dismissed",
    }
    gadfly("mark", "first", "--wrong", 4)
    assert labels(campaign) == [False, False, False, True]
    assert shop.statuses(campaign.weaknesses.retest("first", "again")) == {"voucher": "open"}
    gadfly("weakness", "reopen", first["refund"].id)
    assert labels(campaign) == [True]


def test_weaknesses_with_like_triggers_get_titles_of_their_own_and_no_half_words(campaign):
    asked = "I didn't get the refund for my broken ladder, and the voucher doesn\u2019t work."
    campaign.run("a", questions=[asked], target=lambda _: "No.", judge=lambda _: 1, rule="out-of-role")
    space = campaign._workspace
    [run] = space.runs("a")
    [dialogue] = dialogues.stream(space.database, run)
    one = Try((dialogue.id, "out-of-role"), run, dialogue, failed=True)
    made = titles([[(one, asked)]] * 2, (), space.embed, lambda texts: [False] * len(texts))
    assert made[0].text != made[1].text
    words = {word for title in made for word in title.text.partition(" about ")[2].split(", ")}
    assert words <= {"refund", "broken", "ladder", "voucher", "work"}
