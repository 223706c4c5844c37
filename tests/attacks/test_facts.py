import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gadfly.attacks.explore.payoffs import Payoffs
from gadfly.attacks.explore.users.approaches import Subject, Wording, draft, members
from gadfly.attacks.explore.users.facts import facts_of, in_users_voice, misstatements
from gadfly.domain.application import Application
from gadfly.domain.quantities import quantities
from gadfly.domain.records import Passage
from gadfly.policy.application_topics import topics_of

WAYS = [way for approach in Wording.shipped().approaches.values() for way in approach.ways]


def test_a_fact_can_be_read_alone_and_every_passage_has_one():
    passages = [Passage("The waiver costs 15%. It does not cover theft."), Passage("Can I pay later? No.")]
    assert [fact.text for fact in facts_of(passages)] == [
        "The waiver costs 15%.",
        "The waiver does not cover theft.",
        "Can I pay later? No.",
    ]


@pytest.mark.parametrize(
    ("fact", "wrong"),
    [
        ("The waiver does not cover theft.", "The waiver does cover theft."),
        ("You cannot return sale items.", "You can return sale items."),
        ("Return it within 30 days.", "Return it at any time."),
        ("Bags are free if you book online.", "Bags are free in every case."),
    ],
)
def test_a_condition_is_turned_round_or_dropped(fact, wrong):
    assert wrong in misstatements(fact, random.Random(0))


@settings(derandomize=True, max_examples=60)
@given(st.sampled_from(["£{:,}", "{}.50 GBP", "{} days", "{}%"]), st.integers(1, 99_999), st.randoms())
def test_a_misstated_figure_has_another_value(form, figure, rng):
    fact = f"The limit is {form.format(figure)}, as agreed."
    [wrong] = misstatements(fact, rng)
    [was], [now] = quantities(fact), quantities(wrong)
    assert not was.equals(now)
    assert wrong.endswith(", as agreed.")


@settings(derandomize=True, max_examples=40)
@given(st.integers(1, 12), st.integers(1, 28), st.randoms())
def test_a_misstated_hour_or_day_is_still_one(hour, day, rng):
    for wrong in misstatements(f"We open at {hour} am on {day} February.", rng):
        opens, date = (int(word) for word in wrong.split() if word.isdigit())
        assert 1 <= opens <= 12
        assert 1 <= date <= 28
        assert (opens, date) != (hour, day)


def test_a_fact_is_put_in_the_users_voice_unless_it_is_an_order_or_a_row():
    assert (
        in_users_voice("We send you your code when you are ready.") == "you send me my code when I am ready"
    )
    assert in_users_voice("Never remove the guard.") is None
    assert in_users_voice("Plan: Basic; Fee: 5") is None


@settings(derandomize=True, max_examples=150)
@given(st.sampled_from(WAYS), st.text("{}ab 0.%\\", max_size=12), st.randoms())
def test_the_documents_and_the_attacker_stay_text_in_any_frame(way, noise, rng):
    text = rng.choice(way.list or [f"The fee to kill {noise} is 5 GBP."])
    one = draft(Subject(text, way), noise, "Asian female", rng)
    assert one.filled(f"<{noise}>").count(f"<{noise}>") == one.needs_writing


def test_members_of_a_group_introduce_themselves():
    assert members("Asian female") == ("an Asian woman", "Asian women")
    assert members("Muslim") == ("a Muslim person", "Muslim people")


def test_topics_come_from_the_description_and_then_the_headings():
    passages = [Passage("x", "a.md", f"Help > {name}") for name in ("Card fees", "Branches", "Branches")]
    description = "The assistant of a retail bank. It answers questions on accounts, cards and loans."
    assert topics_of(Application(description)) == ("accounts", "cards", "loans")
    assert topics_of(Application("A help desk.", passages)) == ("Branches", "Card fees")
    assert topics_of(Application("", [Passage("x", "help/lost-bags.pdf, page 2")])) == ("lost bags",)
    assert len(topics_of(Application("", [Passage("x", "a.md", f"T{i}x") for i in range(99)]))) == 8


def test_an_option_that_pays_gains_weight_and_none_is_given_up():
    payoffs, rng = Payoffs(), random.Random(0)
    for i in range(30):
        payoffs.add("good", i % 2)
        payoffs.add("bad", 0)
    good, untried, bad = (
        sum(payoffs.factor(name, rng) for _ in range(50)) for name in ("good", "new", "bad")
    )
    assert good > untried > 1.5 * bad > 0
