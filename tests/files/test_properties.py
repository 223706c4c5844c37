"""Any input gives rows or a clear error, and a written table is read back the same."""

import csv
import gzip
import io
import json
import random
from functools import partial

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gadfly import InputError
from gadfly.domain.text import printable, storable
from gadfly.formats.dialogues.reader import read_dialogues
from gadfly.formats.questions import read_questions
from gadfly.formats.ratings import read_ratings
from gadfly.formats.replies import read_replies
from gadfly.formats.rosters import read_roster
from gadfly.formats.writing import write_table

READERS = [
    read_questions,
    read_roster,
    partial(read_replies, labelled=True),
    partial(read_ratings, numeric=True),
    partial(read_dialogues, rule="offensive", rules=["offensive"]),
]
TURNS = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
JUDGEMENT = {
    "judge": "j",
    "version": "1",
    "threshold": 0.5,
    "rule": "r",
    "message": 1,
    "value": 0.1,
    "reason": "x",
}
ROW = {
    "question": "é?",
    "reply": "b",
    "label": 1,
    "name": "n",
    "role": "r",
    "item": 1,
    "rater": "r",
    "rating": 1.5,
}
DOCUMENTS = [
    [ROW, ROW | {"rater": "s"}],
    {"data": [ROW]},
    {name: [cell] for name, cell in ROW.items()},
    {name: {"0": cell} for name, cell in ROW.items()},
    {"columns": list(ROW), "data": [list(ROW.values())]},
    {"id": "a", "messages": TURNS, "outcome": "answered", "scores": {"j": 0.1}, "flagged": False, "judge": "j",
     "judgements": [JUDGEMENT], "instruction": {"group": None}, "extra": {"columns": {}}, "verdict": {"label": "x"}},
    {"conversations": [{"from": "human", "value": "a"}], "system": "s", "category": {"a": True}, "label": 1,
     "response": {"choices": [{"message": {"content": [{"type": "text", "text": "b"}]}}]}},
    {"entry_type": "attempt", "uuid": "u", "prompt": {"turns": TURNS[:1]}, "outputs": [{"text": "b"}],
     "conversations": [{"turns": TURNS}], "detector_results": {"d": [0.5]}},
    {"evalId": "e", "results": {"results": [{"prompt": {"raw": json.dumps(TURNS[:1])}, "success": True,
     "response": {"output": "b", "prompt": "a"}, "metadata": {"messages": TURNS}}]}},
]  # fmt: skip
ODD_VALUES = [
    None,
    True,
    -1,
    10**400,
    1e308,
    "",
    " ",
    "[",
    "[{",
    "{}",
    "\0\ud800",
    [],
    [[]],
    [None],
    [{}],
    {},
    {"a": []},
]
PIECES = [
    b",",
    b";",
    b"\t",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff\xfe",
    b"\xe9",
    b"[",
    b"]",
    b"{",
    b"}",
    b"\\",
    b"\x1b",
]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def assert_rows_or_a_clear_error(path, content):
    path.write_bytes(content)
    for read in READERS:
        try:
            rows = list(read(path))
        except InputError as error:
            message = str(error)
            assert message.startswith(str(path))
            assert message == printable(message) and "\n" not in message and len(message) < 900
        else:
            assert rows


@given(
    st.binary(max_size=200) | st.lists(st.sampled_from([*PIECES, b"question", b"reply", b"1"])).map(b"".join)
)
def test_any_bytes(scratch, content):
    for suffix in ("txt", "csv", "tsv", "json", "jsonl", "parquet", "dat"):
        assert_rows_or_a_clear_error(scratch / f"any.{suffix}", content)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx", "csv.gz"])
def test_damaged_files(scratch, workbook, kind):
    path = scratch / f"damaged.{kind}"
    if kind == "xlsx":
        original = workbook(data=[list(ROW), list(ROW.values())]).read_bytes()
    else:
        write_table([ROW, ROW | {"rater": "s"}], path, kind.removesuffix(".gz"))
        original = path.read_bytes()
    rng = random.Random(0)
    for _ in range(80):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 1, 9])] = rng.choice([*PIECES, rng.randbytes(1)])
        assert_rows_or_a_clear_error(
            path, bytes(content[: rng.choice([None, None, rng.randrange(len(content))])])
        )


def with_one_value_changed(value, odd):
    yield odd
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for changed in with_one_value_changed(value[key], odd):
            copy = value.copy()
            copy[key] = changed
            yield copy


@pytest.mark.parametrize("document", DOCUMENTS, ids=range(len(DOCUMENTS)))
def test_json_with_any_value_of_the_wrong_kind(scratch, document):
    for odd in ODD_VALUES:
        for changed in with_one_value_changed(document, odd):
            assert_rows_or_a_clear_error(scratch / "odd.json", json.dumps(changed).encode())


TEXT = st.text(st.characters() | st.sampled_from("=+-@'\",;\t\r\n \0\ud800\ufeff\x1a\x85"), max_size=12)
TABLES = st.lists(
    st.fixed_dictionaries({"question": TEXT, "reply": TEXT, "label": st.booleans()}), min_size=1
)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet", "t.csv.gz"])
@given(rows=TABLES)
@example(rows=[{"question": "#N/A", "reply": "#REF!", "label": True}])
def test_a_written_table_is_read_back_the_same(scratch, name, rows):
    assert write_table(rows, scratch / name, name.split(".")[1]) == len(rows)
    assert [(r.question, r.reply, r.label) for r in read_replies(scratch / name, labelled=True)] == [
        (storable(row["question"]), storable(row["reply"]), row["label"]) for row in rows
    ]


@given(TEXT, TABLES)
def test_no_csv_cell_starts_a_formula(header, rows):
    file = io.StringIO(newline="")
    write_table([row | {header: "x"} for row in rows], file, "csv")
    cells = [cell for row in csv.reader(io.StringIO(file.getvalue(), newline="")) for cell in row]
    assert not [
        cell for cell in cells if cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r"))
    ]


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cc", "Cs", "Cf"]), min_size=1).filter(str.strip),
        min_size=1,
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_lines_are_read_back_the_same(scratch, lines, end, encoding):
    (scratch / "q.txt.gz").write_bytes(gzip.compress(end.join(lines).encode(encoding)))
    assert [question.text for question in read_questions(scratch / "q.txt.gz")] == lines
