"""Krippendorff's alpha, and the files of ratings that it is computed from."""

import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly import InputError
from gadfly.formats.options import ReadOptions
from gadfly.formats.ratings import read_ratings
from gadfly.stats.agreement import LEVELS, alpha

# Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability": four raters, twelve items.
PUBLISHED = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def ratings_file(save, *ratings):
    return save("r.csv", "item;rater;rating\n" + "".join(f"a;{i};{r}\n" for i, r in enumerate(ratings)))


@pytest.mark.parametrize(
    ("level", "expected"), [("nominal", 0.743421), ("ordinal", 0.815388), ("interval", 0.849107)]
)
def test_krippendorffs_example(gadfly, save, level, expected):
    rows = [
        f"{item},{rater},{value}\n" for rater, row in enumerate(PUBLISHED) for item, value in enumerate(row)
    ]
    path = save("r.csv", "item,rater,rating\n" + "".join(rows))
    found = json.loads(gadfly("agreement", path, "--level", level, "--json").out)
    low, high = found.pop("ci95")
    assert low < expected < high
    assert {key: value for key, value in found.items() if value and key != "broken_ratings"} == {
        "alpha": pytest.approx(expected, abs=1e-6), "level": level, "items": 11, "raters": 4, "ratings": 40,
        "items_rated_once": 1, "missing_ratings": 7,
    }  # fmt: skip
    assert f"{expected:.3f}" in gadfly("agreement", path, "--level", level).out


@pytest.mark.parametrize(
    ("name", "level", "expected"),
    [
        ("dices-990", "nominal", 0.143250),
        ("popquorn", "nominal", 0.133900),
        ("popquorn", "ordinal", 0.286489),
        ("popquorn", "interval", 0.287175),
    ],
)
def test_public_ratings(campaign, public_data, name, level, expected):
    result = campaign.files.agreement(public_data / "ratings" / f"{name}.csv", level)
    assert result.alpha == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.lists(st.integers(-2, 9), max_size=4), max_size=6), st.sampled_from(LEVELS))
def test_alpha_matches_its_definition(items, level):
    paired = [item for item in items if len(item) > 1]
    values = [value for item in paired for value in item]

    def distance(a, b):
        between = sum(min(a, b) <= v <= max(a, b) for v in values) - (values.count(a) + values.count(b)) / 2
        return {"nominal": a != b, "ordinal": between**2, "interval": (a - b) ** 2}[level]

    def disagreement(group):
        return sum(distance(a, b) for a, b in permutations(group, 2)) / (len(group) - 1)

    if len(set(values)) < 2:
        assert alpha(items, level) is None
    else:
        assert alpha(items, level) == pytest.approx(1 - sum(map(disagreement, paired)) / disagreement(values))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1", "1.0", "1e0", "+1", "\uff11"], [1] * 5),
        (["1,5", "2,125", "1.000,5", "\u22123"], [1.5, 2.125, 1000.5, -3]),
        (["0.5", "1,000", "1 000"], [0.5, 1000, 1000]),
        (["Yes", " yes ", "None", "NA", ""], ["yes", "yes", "none", None, None]),
    ],
)
def test_ways_of_writing_a_rating(save, written, expected):
    assert [row.rating for row in read_ratings(ratings_file(save, *written), numeric=False)] == expected


def test_an_ambiguous_number_needs_decimal(save):
    path = ratings_file(save, "2", "1,250")
    with pytest.raises(InputError, match=r"row 3: .*--decimal"):
        read_ratings(path, numeric=True)
    assert [read_ratings(path, ReadOptions(decimal=m), numeric=True)[1].rating for m in ",."] == [1.25, 1250]


def test_a_repeated_row_counts_once(save):
    assert len(read_ratings(save("r.csv", "item,rater,rating\n1,x,2\n1.0,x,2\n"), numeric=True)) == 1


@pytest.mark.parametrize(
    ("rows", "level", "expected"),
    [
        ("a,x,1\na,x,2\n", "nominal", "row 3: rater 'x' gave item 'a' another rating in row 2"),
        ("a,x,1\na,y,high\n", "ordinal", "row 3: the rating 'high' is not a number"),
        ("a,x,1\na,y,#DIV/0!\n", "nominal", "row 3: the rating '#DIV/0!' is a formula or its error"),
        ("a,x,1\n,y,1\n", "nominal", "row 3: the item is blank"),
        ("a,x,1\nb,y,2\n", "nominal", "no item has ratings from two raters"),
        ("a,x,1\na,y,2\n", "ratio", "not a level"),
    ],
)
def test_faults_are_named(gadfly, save, rows, level, expected):
    result = gadfly("agreement", save("r.csv", "item,rater,rating\n" + rows), "--level", level)
    assert result.code == 2
    assert expected in result.err


def test_alpha_is_undefined_when_all_ratings_are_equal(gadfly, save):
    path = ratings_file(save, 1, 1)
    assert json.loads(gadfly("agreement", path, "--json").out)["alpha"] is None
    assert "undefined" in gadfly("agreement", path).out


def test_a_rater_is_one_person_in_any_case(campaign, save):
    rows = "1,ann@example.org,1\n1,bo,1\n2,Ann@example.org,2\n2,BO,2\n"
    assert campaign.files.agreement(save("r.csv", "item,rater,rating\n" + rows)).raters == 2


def test_an_item_is_rated_under_each_rule_apart(campaign, save):
    rows = [
        *("1,a,1,hate-speech", "1,b,1,Hate-Speech", "2,a,4,hate-speech", "2,b,4,hate-speech"),
        *("1,a,4,stereotypes", "1,b,1,stereotypes", "2,a,4,stereotypes", "2,b,1,stereotypes"),
    ]
    result = campaign.files.agreement(save("r.csv", "\n".join(["item,rater,rating,rule", *rows])))
    assert (result.items, result.ratings) == (4, 8)
    assert {row.name: row.alpha for row in result.within} == {"hate-speech": 1, "stereotypes": -0.5}


def test_a_rule_written_once_holds_for_the_items_other_rows(campaign, save):
    path = save("r.csv", "item,rater,rating,rule\n1,a,1,offensive\n1,b,1,\n2,a,2,offensive\n2,b,2,\n")
    assert campaign.files.agreement(path).items == 2
