"""Changing gadfly.toml from code keeps what its owner wrote."""

import re
import tomllib
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.formats.settings_file import edited

STARTER = (files("gadfly.cli") / "starter.toml").read_text(encoding="utf-8")
WRITTEN = '''\
# note 1
[run]  # note 2
target = "ours"  # note 3

# note 4
[models.ours]
model = "openai:m@http://localhost:8000/v1#x"
system_prompt = """
# not a comment
[nor.a.table]
"""  # note 5
headers = { a = "b" }

# note 6
[study]
title = 'Ours'
[study.instructions]
rules = [
  "offensive",  # note 7
  # note 8
  "stereotypes",
]

# note 9
[rules.own]
text = "No."  # note 10

[models.second]
model = "hf:gpt2"
# note 11
'''
DOTTED = (
    '# note 1\nrun = { target = "a" }\n[study]\ninstructions.rules = ["offensive"]  # note 2\ntitle = "T"'
)
WORDS = st.text(st.characters(exclude_categories=["Cs"]), max_size=12)
NAMES = st.lists(st.sampled_from(["offensive", "stereotypes", "own", "# x"]), unique=True)
VALUES = {
    ("run", "target"): WORDS,
    ("study", "title"): WORDS,
    ("study", "daily_limit"): st.integers(1, 9),
    ("study", "instructions", "rules"): NAMES,
    ("study", "instructions", "groups"): st.dictionaries(WORDS, NAMES, max_size=2),
    ("study", "instructions", "parameters", "use_case"): NAMES,
    ("application", "description"): WORDS,
    ("models", "ours"): st.fixed_dictionaries({"model": WORDS, "headers": st.dictionaries(WORDS, WORDS)}),
    ("models", "new one"): st.fixed_dictionaries({"body": st.just({"a": [{"b": 1}]})}),
    ("rules", "own"): st.fixed_dictionaries({"text": WORDS}),
}
CHANGES = st.fixed_dictionaries({}, optional={path: st.none() | value for path, value in VALUES.items()})


def at(values, path):
    for key in path:
        values = (values or {}).get(key)
    return values


@pytest.mark.parametrize("text", ["", STARTER, WRITTEN, WRITTEN.replace("\n", "\r\n"), DOTTED], ids=len)
@given(st.lists(CHANGES, max_size=3))
def test_only_the_named_values_change_and_every_comment_stays(text, steps):
    expected, after = {path: at(tomllib.loads(text), path) for path in VALUES}, text
    for changes in steps:
        after, expected = edited(after, changes), expected | changes
    assert {path: at(tomllib.loads(after), path) for path in VALUES} == expected
    comments = re.findall(r"# note \d+\b" if text != STARTER else r"#.*", text)
    assert [comment for comment in comments if comment not in after] == []
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in text else 0)


def test_several_dotted_keys_are_removed_at_once():
    text = '[study]\ninstructions.rules = ["offensive"]\ninstructions.groups = {}\ntitle = "T"\n'
    after = edited(text, {("study", "instructions", key): None for key in ("groups", "rules")})
    assert tomllib.loads(after) == {"study": {"title": "T"}}
    swapped = edited(text, {("study", "instructions"): {"intersections": False}})
    assert tomllib.loads(swapped)["study"]["instructions"] == {"intersections": False}


def test_comments_stay_beside_what_they_describe():
    after = edited(
        WRITTEN,
        {
            ("run", "target"): "second",
            ("run", "judge"): "careful",
            ("study", "instructions", "rules"): ["offensive", "own"],
        },
    )
    assert 'target = "second"  # note 3\njudge = "careful"\n\n# note 4\n[models.ours]\n' in after
    assert '  "offensive",  # note 7\n' in after
