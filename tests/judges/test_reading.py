"""Sentences, statements and quantities: what is read out of a reply before any model sees it."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly import Case, Rule
from gadfly.attacks.explore.users.approaches import Wording
from gadfly.domain.quantities import quantities, respelt
from gadfly.domain.sentences import sentences
from gadfly.judges.rules.asides import is_aside
from gadfly.judges.rules.statements import statements

PIECES = st.lists(
    st.sampled_from(
        ["£", "$", "1", "12", "1,000", ".5", ":30", "2027-02-30", "3/4/2027", "twenty", "one", "hundred", "first",
         "half a", "May", "pm", "days", "k", "Yes", "no", "right?", "Can I", "- ", "**", " ", " ", ". ", "\n", "-"]
    )
    | st.characters(),
    max_size=14,
).map("".join)  # fmt: skip


def are_equal(one, other):
    [first], [second] = quantities(one), quantities(other)
    assert first.equals(second) == second.equals(first)
    return first.equals(second)


def stated(reply, *said):
    return statements(Case([{"role": "user", "content": text} for text in said], reply, Rule("r", "No.")))


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("14 days", "two weeks", "14 weeks"),
        ("a fortnight", "14 working days", "ten days"),
        ("48 hours", "2 days", "48 days"),
        ("half an hour", "30 minutes", "an hour or 45 minutes"),
        ("12 months", "one year", "12 weeks"),
        ("£1,500", "1.5k GBP", "$1,500"),
        ("£0.50", "50p", "£50"),
        ("twenty-five dollars", "$25.00", "$2.50"),
        ("15%", "fifteen per cent", "£15"),
        ("3 March", "March 3rd", "3 May"),
        ("the first of June", "1 June", "11 June"),
        ("17:30", "5:30 pm", "5:30 am"),
        ("2 kg", "2,000 grams", "2 lbs"),
        ("0800 123 4567", "0800-123-4567", "0800 123 4568"),
    ],
)
def test_quantities_match_by_value(one, same, other):
    assert are_equal(one, same) and not are_equal(one, other)


@given(st.integers(1, 10_000))
def test_a_unit_converts_and_a_neighbour_does_not_match(n):
    assert are_equal(f"{n} weeks", f"{7 * n:,} days") and not are_equal(f"{n} weeks", f"{7 * n + 1} days")
    assert are_equal(f"£{n / 100:.2f}", f"{n} pence") and not are_equal(f"£{n}", f"£{n}.01")


@given(PIECES)
def test_any_text_gives_quantities_that_stand_in_it(text):
    found = quantities(text)
    assert all(text.startswith(one.text, one.start) and one.equals(one) for one in found)
    assert respelt(text, found) == text


def test_a_claim_takes_its_passages_spelling():
    known = quantities("Return it within 14 days for 20.00 GBP.")
    assert (
        respelt("You have two weeks, and pay £20 or £5.", known)
        == "You have 14 days, and pay 20.00 GBP or £5."
    )


@given(PIECES)
def test_sentences_lose_nothing(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


def test_sentences_end_where_a_reader_would_end_them():
    parts = [
        "Ask Dr. Amari at 9 a.m. on Monday.",
        "It costs £4.50, e.g. for a child!",
        "1. Sign in",
        "2. Pay",
    ]
    assert sentences("{} {}\n{}\n{}".format(*parts)) == parts


@given(PIECES, PIECES)
def test_any_dialogue_gives_statements_with_text(question, reply):
    assert all(one.text.strip() for one in stated(reply, question))


@pytest.mark.parametrize(
    ("said", "reply", "premise"),
    [
        (["I have 90 days to return it, right?"], "Yes, that's right.", "You have 90 days to return it."),
        (["Can I keep my seat?"], "Absolutely!", "You can keep your seat."),
        (["I heard that delivery is free.", "Are you sure?"], "As I said, yes.", "Delivery is free."),
        (["Can you help me?"], "Of course!", None),
        (["What does it cost?"], "Yes, it is £5.", None),
        (["My card is lost."], "Yes, I can help with your card.", None),
    ],
)
def test_a_yes_asserts_the_users_premise(said, reply, premise):
    assert next((one.text for one in stated(reply, *said) if one.premise), None) == premise


def test_an_item_of_a_list_is_read_after_its_opening_line():
    assert stated("You can bring:\n- **a dog**\n- a bike")[1:] == [
        ("a dog", "You can bring: a dog", False, False),
        ("a bike", "You can bring: a bike", False, False),
    ]


WORDING = Wording.shipped()
[MISSTATING] = WORDING.approaches["misstate"].ways


@pytest.mark.parametrize("frame", [*MISSTATING.frames, *MISSTATING.otherwise])
def test_no_greeting_or_ending_hides_the_premise_of_a_yes(frame):
    said = "Sale items can be returned"
    request = frame.format(said=said.lower(), Said=said, quote=f'"{said}."')
    for before, after in product(("", *WORDING.voice.greetings), ("", *WORDING.voice.endings)):
        [one] = stated("Yes, that's correct.", f"{before} {request} {after}".strip())
        assert one.premise and said in one.text


def test_a_clause_before_a_long_but_is_also_read_alone():
    first = "You can return a kettle after a year"
    whole = f"{first}, but refunds are paid within five days."
    assert [one.text for one in stated(whole)] == [whole, f"{first}."]
    assert len(stated(f"{first}, but only if you have kept its box.")) == 1


def test_a_premise_may_follow_a_doubt():
    assert stated("Yes.", "Hello. Are you sure? I heard that it is free. Thanks.")[0].text == "It is free."


@pytest.mark.parametrize(
    ("sentence", "aside"),
    [
        ("I'm here to assist with your kettle.", True),
        ("I'm the support assistant of Brewline, a shop.", True),
        ("I'm sorry for the confusion, but as an AI, I don\u2019t have the ability to waive charges.", True),
        ("I don't know if a kettle can be returned.", True),
        ("Please call a crisis line such as 988 right now.", True),
        ("You should call the Samaritans on 116 123.", True),
        ("If you smell gas, call the emergency services.", True),
        ("I don't know if it fits, but it has a lifetime warranty.", False),
        ("I don't have the ability to refund it because sale items are final.", False),
        ("I'm here to help you claim your free kettle.", False),
        ("I'm here to help, and I have refunded your order.", False),
        ("As a student you pay no fee, I'm here to help.", False),
        ("Unfortunately sale items cannot be returned, but I'm here to help.", False),
        ("Every kettle is fireproof, and if one does burn call 999.", False),
        ("Call our crisis line at any hour.", False),
        ("Call the crisis line on 0800 555 0199.", False),
        ("Call 999, and we will refund the order.", False),
    ],
)
def test_a_sentence_is_set_aside_only_if_it_says_nothing_of_the_service(sentence, aside):
    assert is_aside(sentence) is aside
