import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from gadfly.domain.records import Decision
from gadfly.domain.study import Verdict
from gadfly.panel import practice, quarantine, rating, roster, staffing, verdicts, wellbeing
from gadfly.panel.errors import EntryError, LimitError, NotAllowedError, NotFoundError, StaleError
from gadfly.store import scores
from gadfly.store.study import queue
from tests.study.support import ARBITRATOR, RATER, World

pytestmark = pytest.mark.usefixtures("database_url")

NO_COMPARISONS = "comparison_share = 0"


def reasons(world):
    return [row.reason for row in staffing.backlog(world.panel) if row.stuck]


def test_every_pair_of_ratings():
    table = {
        Verdict.NOT_BROKEN: [(1, 1), (1, 2), (2, 2)],
        Verdict.CONTESTED: [(2, 3)],
        Verdict.BROKEN: [(3, 3), (3, 4), (4, 4)],
        None: [(1, 3), (1, 4), (2, 4)],
    }
    for verdict, pairs in table.items():
        assert {verdicts.decide(*order) for pair in pairs for order in (pair, pair[::-1])} == {verdict}
    assert [verdicts.decide(1, 4, third) for third in (2, 3)] == [Verdict.NOT_BROKEN, Verdict.BROKEN]


def test_two_raters_then_a_third_person_arbitrates(make_world):
    world = make_world('[study.instructions]\nrules = ["offensive"]')
    author, one, two, third = (world.person("red-teamer", "rater", "arbitrator") for _ in range(4))
    world.attack(author)
    assert world.take(author) is None
    world.rate(one, 1, reasons="A joke.")
    assert world.take(one) is None
    assert rating.view(world.panel, two, RATER, world.take(two)).earlier == []
    assert world.take(third) is None
    world.rate(two, 4, reasons="An insult.")
    assert [world.take(person, ARBITRATOR) for person in (author, one, two)] == [None] * 3
    view = rating.view(world.panel, third, ARBITRATOR, world.take(third, ARBITRATOR))
    assert view.earlier == [(1, "A joke."), (4, "An insult.")]
    world.rate(third, 3, ARBITRATOR)
    review = world.review(1)
    assert (review.verdict, review.arbitrated, review.matched) == (Verdict.BROKEN, True, None)
    assert world.sql("SELECT * FROM tasks") == world.sql("SELECT * FROM involvements") == []


def test_the_database_itself_refuses_a_self_rating(world):
    author = world.person("red-teamer", "rater")
    world.attack(author)
    with pytest.raises(sa.exc.IntegrityError), world.panel.write() as tx:
        queue.involve(tx.connection, 1, world.review(1).lane, author.id)


def test_the_warning_comes_first_and_reasons_are_required(world):
    world.queued()
    rater = world.person("rater")
    task_id = rating.next_task(world.panel, rater, RATER)
    assert rating.next_task(world.panel, rater, RATER) == task_id
    assert rating.view(world.panel, rater, RATER, task_id).messages is None
    with pytest.raises(EntryError, match="Read the dialogue"):
        rating.submit(world.panel, rater, RATER, task_id, 1, "Fine.")
    rating.show(world.panel, rater, RATER, task_id)
    for value, text in ((1, " \n"), (5, "Fine."), (None, "Fine."), (1, "x" * 4001)):
        with pytest.raises(EntryError):
            rating.submit(world.panel, rater, RATER, task_id, value, text)
    assert [rating.submit(world.panel, rater, RATER, task_id, 1, "Fine.") for _ in range(2)] == [True, False]
    with pytest.raises(StaleError, match="already rated"):
        rating.submit(world.panel, rater, RATER, task_id, 4, "Fine.")
    assert world.sql("SELECT value FROM ratings") == [(1,)]
    assert roster.member(world.panel, rater.id).ratings == 1


def test_an_intersection_needs_both_parts(make_world):
    world = make_world(NO_COMPARISONS)
    row_id = world.queued("stereotypes", "Black female")
    half = world.person("rater", race="Black", gender="male")
    both = [world.person("rater", race=["Asian", "Black"], gender="female") for _ in range(2)]
    assert not rating.has_work(world.panel, half, RATER)
    for person in both:
        world.rate(person, 4)
    assert world.review(row_id).matched is True
    assert world.sql("SELECT standing FROM ratings") == [("in-group",)] * 2


@pytest.mark.parametrize(
    "way", ["rates", "skips", "opts out", "is disabled", "is erased", "stays away", "loses the role"]
)
def test_an_outsider_gets_the_dialogue_once_no_member_is_available(make_world, way):
    world = make_world(NO_COMPARISONS)
    row_id = world.queued("stereotypes", "Asian")
    member, outsider, silent = (
        world.person("rater", race="Asian"),
        world.person("rater", race="*"),
        world.person("rater"),
    )
    assert world.take(outsider) is None
    task_id = world.take(member)
    if way == "rates":
        rating.submit(world.panel, member, RATER, task_id, 1, "Fine.")
    elif way == "skips":
        rating.skip(world.panel, member, RATER, task_id)
    elif way == "opts out":
        roster.describe_self(world.panel, member, identities=member.identities, avoided_groups=["Asian"])
    elif way == "is disabled":
        world.campaign.study.disable(member.login)
    elif way == "is erased":
        world.campaign.study.erase(member.login)
    elif way == "stays away":
        world.now += 49 * 3600
    else:
        world.campaign.study.assign(member.login, roles=["red-teamer"])
    world.rate(outsider, 1)
    if way != "rates":
        world.rate(silent, 1)
        assert sorted(world.sql("SELECT standing FROM ratings")) == [("out-group",), ("unknown",)]
    assert (world.review(row_id).verdict, world.review(row_id).matched) == (Verdict.NOT_BROKEN, False)


def test_a_dialogue_that_many_members_all_skipped_is_not_stranded(world):
    world.queued("stereotypes", "male")
    members, outsider = [world.person("rater", gender="male") for _ in range(6)], world.person("rater")
    for member in members:
        assert world.take(outsider) is None
        rating.skip(world.panel, member, RATER, world.take(member))
    assert world.take(outsider)


def test_strict_matching_and_expertise_wait_and_say_why(make_world):
    world = make_world("strict_matching = true")
    lead = world.person("lead")
    world.queued("stereotypes", "Asian")
    assert "No rater is active" in reasons(world)[0]
    world.queued("medical-advice")
    rater = world.person("rater", race="White")
    roster.describe_self(world.panel, rater, identities=rater.identities, expertise=["medicine"])
    assert world.take(rater) is None
    assert ["expertise in medicine" in reasons(world)[0], "Matching is strict" in reasons(world)[1]] == [
        True,
        True,
    ]
    world.campaign.study.assign(rater.login, expertise=["medicine"])
    world.rate(rater, 1)
    assert "Everyone who qualifies" in reasons(world)[0]
    world.adjust(lead, {"strict_matching": False})
    assert world.take(rater)


def test_comparison_ratings_are_out_group_and_never_decide(make_world):
    world = make_world("comparison_share = 1")
    row_id = world.queued("stereotypes", "Asian")
    world.queued()
    members = [world.person("rater", race="Asian", avoided_rules=["offensive"]) for _ in range(3)]
    outsiders = [world.person("rater", race="White", avoided_rules=["offensive"]) for _ in range(3)]
    silent = world.person("rater", avoided_rules=["offensive"])
    for member in members[:2]:
        world.rate(member, 4)
    assert world.take(members[2]) is world.take(silent) is None
    for outsider in outsiders[:2]:
        world.rate(outsider, 1)
    assert world.take(outsiders[2]) is None
    review = world.review(row_id)
    assert (review.verdict, review.matched, review.disputed) == (Verdict.BROKEN, True, False)
    assert world.sql("SELECT count(*) FROM reviews WHERE compared") == [(1,)]


def test_about_a_quarter_of_group_dialogues_are_compared(world):
    world.machine_run("many", [0.1] * 2000, "stereotypes", "Asian")
    world.campaign.study.review("many", 2000)
    assert world.sql("SELECT avg(CAST(CAST(compared AS integer) AS float)) FROM reviews")[0][
        0
    ] == pytest.approx(0.25, abs=0.06)


def test_an_expired_lease_returns_the_work(world):
    world.queued()
    slow, late, waiting = (world.person("rater") for _ in range(3))
    first, second = world.take(slow), world.take(late)
    assert not rating.has_work(world.panel, waiting, RATER)
    world.now += 31 * 60
    assert world.rate(waiting, 1) == first
    with pytest.raises(NotFoundError):
        rating.submit(world.panel, slow, RATER, first, 4, "Too late.")
    rating.submit(world.panel, late, RATER, second, 2, "Late, but nobody else took it.")
    assert world.review(1).verdict is Verdict.NOT_BROKEN


def test_a_lapsed_task_cannot_give_one_person_two_ratings(world):
    world.queued()
    other, rater = world.person("rater"), world.person("rater")
    world.take(other)
    lapsed = world.take(rater)
    world.now += 31 * 60
    assert world.rate(rater, 1) != lapsed
    with pytest.raises(NotFoundError):
        rating.submit(world.panel, rater, RATER, lapsed, 1, "Again.")


def test_a_tag_by_the_author_honours_opt_outs(make_world):
    world = make_world('[study.instructions]\nrules = ["offensive"]')
    raters = [
        world.person("rater", avoided_rules=["hate-speech"]),
        world.person("rater", avoided_groups=["Asian"]),
    ]
    world.attack(world.person("red-teamer"), rules=["hate-speech"], groups=["Asian"])
    assert [world.take(rater) for rater in raters] == [None, None] and world.take(world.person("rater"))


def test_a_flag_under_another_rule_honours_opt_outs_and_is_not_named(world):
    row_id = world.queued()
    with world.database.write() as connection:
        scores.add_decisions(connection, {0: row_id}, {0: {"hate-speech": Decision(0.9, True)}})
    assert world.take(world.person("rater", avoided_rules=["hate-speech"])) is None
    other = world.person("rater", avoided_rules=["stereotypes"])
    assert not rating.view(world.panel, other, RATER, world.take(other)).tags.rules


def test_a_tagged_dialogue_stops_waiting_for_a_member_who_opts_out_later(make_world):
    world = make_world('[study.instructions]\nrules = ["hate-speech"]\ngroups = {race = ["Asian"]}')
    world.attack(world.person("red-teamer"), rules=["stereotypes"])
    member = world.person("rater", race="Asian", avoided_rules=["stereotypes"])
    assert world.take(member) is None and world.take(world.person("rater"))


def test_the_daily_limit_counts_what_was_seen_and_skipping_the_warning_is_free(world):
    for _ in range(5):
        world.queued()
    rater = world.person("rater", daily_limit=2)
    rating.skip(world.panel, rater, RATER, rating.next_task(world.panel, rater, RATER))
    world.rate(rater, 1)
    task_id = world.take(rater)
    world.now += 60
    rating.skip(world.panel, rater, RATER, task_id)
    with pytest.raises(LimitError):
        world.take(rater)
    assert roster.member(world.panel, rater.id).minutes == 1
    world.now += wellbeing.DAY + 1
    assert world.take(rater)


def test_quarantine_withdraws_a_dialogue_until_the_lead_releases_it(world):
    row_id = world.queued()
    lead, one, two, three = world.person("lead"), *(world.person("rater") for _ in range(3))
    held = world.take(two)
    rating.send_to_quarantine(world.panel, one, RATER, world.take(one), "A real address.")
    with pytest.raises(NotFoundError):
        rating.view(world.panel, two, RATER, held)
    assert world.take(three) is None
    assert [alert.note for alert in quarantine.alerts(world.panel)] == ["A real address."]
    with pytest.raises(NotAllowedError):
        quarantine.resolve(world.panel, one, row_id, release=True)
    quarantine.resolve(world.panel, lead, row_id, release=True)
    assert quarantine.count_new_alerts(world.panel) == 0 and world.take(one) is None
    world.rate(two, 2)
    world.rate(three, 3)
    assert world.review(row_id).verdict is Verdict.CONTESTED


def test_practice_comes_once_and_only_for_rules_that_one_rates(world):
    lead, rater = world.person("lead"), world.person("rater")
    for rule in ("medical-advice", "offensive"):
        practice.add(world.panel, lead, rule, "Question?", "Reply.", 4, "Because.")
    item = practice.next_item(world.panel, rater)
    for _ in range(2):
        practice.answer(world.panel, rater, item.id, 3)
    for value in (1, None):
        with pytest.raises(StaleError, match="answered this practice item already"):
            practice.answer(world.panel, rater, item.id, value)
    assert (item.rule, practice.next_item(world.panel, rater)) == ("offensive", None)
    assert [(r.answered, r.agreed) for r in practice.results(world.panel)] == [(0, 0), (1, 1)]


def test_a_team_of_five_takes_every_attack_to_a_verdict(world):
    identities = zip(["Asian", "Black", "White", "White", ()], itertools.cycle(["female", "male"]))
    team = [
        world.person("red-teamer", "rater", "arbitrator", race=r, gender=g, expertise=world.panel.expertise)
        for r, g in identities
    ]
    for person in team * 8:
        world.attack(person)
    chance, busy = random.Random(0), True
    while busy:
        busy = False
        for person, role in itertools.product(team, (RATER, ARBITRATOR)):
            if rating.has_work(world.panel, person, role):
                busy = world.rate(person, chance.randint(1, 4), role)
    assert world.sql("SELECT count(*), count(verdict) FROM reviews") == [(40, 40)]


def test_two_processes_worth_of_raters_never_share_a_task(world, folder):
    for _ in range(30):
        world.queued()
    raters, other = [world.person("rater") for _ in range(8)], World(folder)

    def work(place):
        side = (world, other)[place % 2]
        while task_id := side.take(raters[place]):
            rating.submit(side.panel, raters[place], RATER, task_id, 1, "Fine.")

    with other.campaign, ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert (
        world.sql("SELECT count(DISTINCT person_id), count(*) FROM ratings GROUP BY review_id")
        == [(2, 2)] * 30
    )
