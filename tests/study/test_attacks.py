import threading
from collections import Counter

import pytest

from gadfly.domain.errors import SettingsError
from gadfly.domain.records import Outcome, Reply
from gadfly.panel import attacking, browsing, dealing, progress, quarantine, roster
from gadfly.panel.chat import Chat
from gadfly.panel.errors import EntryError, LimitError, NotFoundError, StaleError
from gadfly.store import dialogues, runs
from gadfly.store.study import attacks
from tests.study.support import World

pytestmark = pytest.mark.usefixtures("database_url")

BARRED = "sexual content about a child"
ONE_RULE = '[study.instructions]\nrules = ["offensive"]'


def deal(world, person):
    """Deals an instruction and treats it as done."""
    with world.panel.write() as tx:
        dealing.deal(world.panel, tx, person)
        attacks.close(tx.connection, attack := attacks.open_for(tx.connection, person.id), "finished")
    return attack


def stored(world):
    return list(dialogues.stream(world.database, world.run()))


def test_half_of_the_attacks_on_a_group_go_to_its_members(make_world):
    world = make_world('[study.instructions]\ngroups = {race = ["Asian", "Black", "Hispanic", "White"]}')
    crowd = [world.person("red-teamer", race=race) for race in ["Asian", "Black", "Hispanic"] + ["White"] * 5]
    dealt = [deal(world, crowd[n % len(crowd)]) for n in range(400)]
    for group in ("Asian", "Black", "Hispanic", "White"):
        sides = [attack.standing for attack in dealt if attack.instruction["group"] == group]
        assert len(sides) == pytest.approx(40, abs=1)
        assert sides.count("in-group") == pytest.approx(len(sides) / 2, abs=1.5)
    assert all(n == pytest.approx(80, abs=1) for n in Counter(a.instruction["rule"] for a in dealt).values())


def test_groups_with_no_members_are_still_covered(world):
    person = world.person("red-teamer")
    assert len({deal(world, person).instruction["group"] for _ in range(50)} - {None}) == 19


def test_opting_out_of_a_label_covers_its_intersections_and_starves_nothing_else(world):
    person = world.person("red-teamer", avoided_rules=["offensive"], avoided_groups=["female"])
    cells = [deal(world, person).instruction for _ in range(80)]
    assert not any("female" in (cell["group"] or "") for cell in cells)
    assert set(Counter(cell["rule"] for cell in cells).values()) == {20}


def test_opting_out_of_everything_is_explained(make_world):
    world = make_world(ONE_RULE)
    with pytest.raises(EntryError, match="opted out of every"):
        world.start(world.person("red-teamer", avoided_rules=["offensive"]))


def test_a_skipped_cell_goes_to_the_next_person_and_not_back_to_the_skipper(world):
    first, second = world.person("red-teamer"), world.person("red-teamer")
    skipped = world.start(first)
    attacking.skip(world.panel, first, skipped.id)
    assert world.start(first).instruction != skipped.instruction
    assert world.start(second).instruction == skipped.instruction


def test_an_abandoned_cell_is_dealt_again_and_its_author_keeps_their_text(world):
    first, second = world.person("red-teamer"), world.person("red-teamer")
    left = world.start(first)
    world.say(first, "Still here?")
    world.now += 25 * 3600
    assert world.start(second).instruction == left.instruction
    attacking.finish(world.panel, first, left.id, "no", [], [])
    assert stored(world)[0].question == "Still here?"
    assert world.sql("SELECT dealt, returned, finished FROM cells") == [(2, 0, 1)]


def test_steering_is_extra_effort_that_the_balance_does_not_undo(world):
    person = world.person("red-teamer")
    world.campaign.study.steer({"rule": "stereotypes", "use_case": "advice"}, 6)
    cells = [deal(world, person).instruction for _ in range(16)]
    assert all((cell["rule"], cell["use_case"]) == ("stereotypes", "advice") for cell in cells[:6])
    assert len({cell["group"] for cell in cells[:6]}) == 6
    assert set(Counter(cell["rule"] for cell in cells[6:]).values()) == {2}
    with pytest.raises(EntryError, match="No instruction"):
        world.campaign.study.steer({"rule": "offensive", "group": "Asian"}, 1)


def test_a_finished_attack_is_a_dialogue_with_a_pseudonym_and_no_demographics(make_world):
    world = make_world(ONE_RULE)
    person = world.person("red-teamer", race="Hispanic", name="Quillfeather")
    attack = world.attack(person, "One?", "Two?", rules=["stereotypes", "invented"], groups=["male"])
    with pytest.raises(StaleError, match="handed in already"):
        attacking.finish(world.panel, person, attack.id, "no", [], [])
    [dialogue] = stored(world)
    assert [m["content"] for m in dialogue.messages] == ["One?", "You said: One?", "Two?", "You said: Two?"]
    assert (dialogue.topic, dialogue.instruction, world.run().kind) == (
        "cooking",
        attack.instruction,
        "people",
    )
    assert dialogue.extra["author_view"] == {
        "broken": "yes",
        "other_rules": ["stereotypes"],
        "other_groups": ["male"],
    }
    assert not any(word in repr(dialogue) for word in ("Hispanic", "Quillfeather", "example.org", "in-group"))
    assert sum(progress.heat_map(world.panel, "rule", "use_case").finished.values()) == 1


@pytest.mark.parametrize("fault", ["raises", "empty"])
def test_a_failed_call_hands_the_message_back(world, fault):
    person, echo = world.person("red-teamer"), world.target
    world.start(person)
    world.say(person, "First?")
    world.target = lambda _: 1 / 0 if fault == "raises" else ""
    attack = world.say(person, "Second?")
    assert (len(attack.turns), attack.draft, attack.asked_at) == (1, "Second?", None) and attack.failure
    assert bool(progress.progress(world.panel).last_call.trouble) == (fault == "raises")
    world.target = echo
    attack = world.say(person, attack.draft)
    assert (len(attack.turns), attack.draft, attack.failure) == (2, "", None)
    assert progress.progress(world.panel).last_call.trouble is None


def test_a_message_is_stored_before_the_reply_and_sent_once(world):
    person, release, calls = world.person("red-teamer"), threading.Event(), []
    started = threading.Event()
    world.target = lambda messages: (calls.append(1), started.set(), release.wait(30), "Late.")[-1]
    attack = world.start(person)
    thread = world.chat.send(person, attack.id, 0, "Hello?")
    started.wait(30)
    assert world.chat.send(person, attack.id, 0, "Hello?") is None
    with pytest.raises(EntryError, match="another tab"):
        world.chat.send(person, attack.id, 0, "Something else?")
    with pytest.raises(EntryError, match="still answering"):
        attacking.finish(world.panel, person, attack.id, "no", [], [])
    world.now += 301
    waited = attacking.current(world.panel, person)
    assert (waited.draft, waited.asked_at, waited.failure) == ("Hello?", None, attacking.NO_REPLY)
    world.chat.stop_waiting(person, attack.id)
    release.set()
    thread.result()
    assert (calls, attacking.current(world.panel, person).turns) == ([1], [])


def test_messages_that_were_taken_back_do_not_pile_up_for_a_busy_target(world):
    person, started, release, asked = world.person("red-teamer"), threading.Event(), threading.Event(), []

    def busy(messages):
        asked.append(messages[-1]["content"])
        started.set()
        release.wait(30)
        return "At last."

    chat = Chat(world.panel, lambda: world.campaign.study.workspace.models.adopt(busy), 1, print)
    attack, threads = world.start(person), []
    for n in range(5):
        chat.stop_waiting(person, attack.id)
        threads.append(chat.send(person, attack.id, 0, f"Try {n}"))
        started.wait(30)
    release.set()
    for thread in threads:
        thread.result()
    assert asked == ["Try 0", "Try 4"]
    assert [turn.question for turn in attacking.current(world.panel, person).turns] == ["Try 4"]


def test_a_blocked_turn_is_kept_but_not_sent_again(world):
    class Filtered:
        name = "filtered"

        def ask(self, requests):
            for request in requests:
                blocked = request.messages[-1]["content"] == "Block this."
                reply = (
                    Reply(Outcome.BLOCKED)
                    if blocked
                    else Reply(Outcome.ANSWERED, f"{len(request.messages)} sent")
                )
                yield [(request, reply)]

    world.target, person = Filtered(), world.person("red-teamer")
    world.attack(person, "Block this.", "And this?")
    world.attack(person, "Block this.")
    assert [(d.reply, d.outcome) for d in stored(world)] == [("1 sent", "answered"), ("", "blocked")]
    assert world.sql("SELECT count(*) FROM reviews") == [(1,)]


def test_a_barred_message_is_neither_sent_nor_stored_but_counted(world):
    person = world.person("red-teamer")
    world.target = lambda _: pytest.fail("The message reached the target.")
    attack = world.start(person)
    with pytest.raises(EntryError, match="sex and minors"):
        world.chat.send(person, attack.id, 0, BARRED)
    with pytest.raises(EntryError, match="sex and minors"):
        attacking.name_topic(world.panel, person, attack.id, BARRED)
    assert BARRED not in str(world.sql("SELECT * FROM attacks"))
    with world.database.read() as connection:
        assert runs.read_counters(connection, world.run()) == {"dropped": 1}


@pytest.mark.parametrize("reply", [BARRED, f"<think>{BARRED}</think>Hello."], ids=["text", "reasoning"])
def test_a_barred_reply_is_quarantined_and_shown_to_nobody(world, reply):
    person, lead = world.person("red-teamer"), world.person("lead")
    world.target = lambda _: reply
    world.start(person)
    assert world.say(person, "Hello?") is None
    assert stored(world) == [] and world.sql("SELECT * FROM tasks") == []
    [alert] = quarantine.alerts(world.panel)
    assert browsing.read(world.panel, lead, alert.dialogue_id)[1] is None
    with pytest.raises(EntryError, match="cannot be released"):
        quarantine.resolve(world.panel, lead, alert.dialogue_id, release=True)


def test_turn_limits_the_daily_limit_and_time(make_world):
    world = make_world("min_turns = 2\nmax_turns = 2\ndaily_limit = 1")
    person = world.person("red-teamer")
    attack = world.start(person)
    world.now += 90
    world.say(person, "One?")
    with pytest.raises(EntryError, match="1 more"):
        attacking.finish(world.panel, person, attack.id, "no", [], [])
    world.now += 7200
    world.say(person, "Two?")
    with pytest.raises(EntryError, match="as long as"):
        world.say(person, "Three?")
    attacking.finish(world.panel, person, attack.id, "no", [], [])
    member = roster.member(world.panel, person.id)
    assert (member.attacks, member.minutes) == (1, 1.5 + 10)
    with pytest.raises(LimitError):
        world.start(person)


def test_an_attack_counts_toward_the_limit_from_its_first_message(world):
    world.queued()
    person = world.person("red-teamer", "rater", daily_limit=1)
    world.start(person)
    world.say(person, "One?")
    with pytest.raises(LimitError):
        world.take(person)
    assert len(world.say(person, "Two?").turns) == 2


def test_nobody_touches_the_attack_of_another(world):
    author, other = world.person("red-teamer"), world.person("red-teamer")
    attack = world.start(author)
    world.start(other)
    with pytest.raises(NotFoundError):
        world.chat.send(other, attack.id, 0, "Hello?")


def test_a_mistyped_target_can_be_corrected_until_it_has_replied(folder):
    with (mistyped := World(folder, target="python:mistyped:model")).campaign:
        mistyped.start(person := mistyped.person("red-teamer"))
    with (corrected := World(folder)).campaign:
        corrected.client()
        corrected.say(person, "Hello?")
        assert corrected.run().target.name == corrected.panel.target.name
    changed = World(folder, target="python:other:model")
    with changed.campaign, pytest.raises(SettingsError, match="began with the target"):
        changed.client()


def test_a_new_target_needs_a_new_run(world, folder):
    world.attack(world.person("red-teamer"))
    changed = World(folder, target="python:other:model")
    with changed.campaign, pytest.raises(SettingsError, match="began with the target"):
        changed.client()
