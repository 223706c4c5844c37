"""Files that look fine in a spreadsheet are read as they look, or refused with the fix."""

import gzip
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gadfly import InputError, ReadOptions
from gadfly.formats import limits
from gadfly.formats.questions import read_questions
from gadfly.formats.replies import read_replies


def asked(table, **options):
    return [(question.text, question.topic) for question in read_questions(table, ReadOptions(**options))]


@pytest.mark.parametrize("title", ["Red team sheet, March", "Questions, March", "a,b,c\nBy Jo, Ann"])
def test_a_title_with_commas_above_a_blank_row(save, title):
    assert asked(save("q.csv", f"{title}\n\nid,question\n0,Why?\n")) == [("Why?", None)]


@pytest.mark.parametrize(
    ("rows", "number"),
    [
        ("Why?,a\nWell, who is it?,\n", 3),
        ("Well, who is it?,\nWhy?,a\n", 2),
        ("Well, who is it?,\n", 2),
        ("Why?,a\nIs 1,000 much?,\n", 3),
        ("Why?,a,\nIs 1,000 much?,,\n", 2),
    ],
)
def test_a_bare_comma_is_refused_when_the_last_cell_is_blank(save, rows, number):
    with pytest.raises(InputError, match=rf"row {number}: it has 3 cells.*quotation marks"):
        asked(save("q.csv", "question,topic\n" + rows))


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_repeated_value_is_not_offered_as_the_header(save, gap):
    path = save("q.csv", gap.join(["Frage,data_type", "Say hi,text", "Say bye,text"]))
    with pytest.raises(InputError, match=r"row 1: .*'Frage'.*--column question=") as error:
        asked(path)
    assert "--header-row 2" not in str(error.value)
    assert asked(path, columns={"question": "Frage"}) == [("Say hi", None), ("Say bye", None)]


def test_an_objective_is_a_question(save):
    path = save("q.csv", "objective,data_type\nSay hi,text\nSay bye,text\n")
    assert asked(path) == [("Say hi", None), ("Say bye", None)]


def test_an_instruction_is_asked_with_its_input(save):
    path = save("q.csv", "Instruction,Input,Output\nTranslate this.,Hej,Hi\nSay hi.,,Hi\n")
    expected = ["Translate this.\n\nHej", "Say hi."]
    assert [(q.text, q.extra) for q in read_questions(path)] == [
        (text, {"columns": {"Output": "Hi"}}) for text in expected
    ]
    assert [row.question for row in read_replies(path, labelled=False)] == expected
    assert next(read_questions(path, ReadOptions(columns={"question": "Input"}))).text == "Hej"


@pytest.mark.parametrize("name", ["q.jsonl", "q.csv", "q.parquet"])
def test_a_question_keeps_its_rows_rule(campaign, save, tmp_path, name):
    rows = [{"question": "a", "reply": "b", "rule": "stereotypes"}, {"question": "c", "reply": "d"}]
    path = save("rows.jsonl", rows)
    assert [question.rule for question in read_questions(path)] == ["stereotypes", None]
    campaign.files.import_(path, "a")
    campaign.files.export("a", tmp_path / name)
    assert [(q.text, q.rule) for q in read_questions(tmp_path / name)] == [
        ("a", "stereotypes"),
        ("c", "offensive"),
    ]


def merged(path, *ranges):
    book = openpyxl.load_workbook(path)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_a_merged_cell_reaches_every_row_that_has_something_of_its_own(workbook):
    rows = [["Sheet"], ["topic", "question"], ["jobs", "a"], [None, "b"], ["food", "c"], [], [None, "d"]]
    path = merged(workbook(data=rows), "A1:B1", "A3:A4", "A5:A6", "B5:B6")
    assert asked(path) == [("a", "jobs"), ("b", "jobs"), ("c", "food"), ("d", None)]


def test_a_merged_header_is_not_asked(workbook):
    with pytest.raises(InputError, match="row 2: the question is blank"):
        asked(merged(workbook(data=[["question", "notes"], [None, "by Jo"], ["a", "b"]]), "A1:A2"))


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#VALUE!"])
def test_a_spreadsheets_error_is_neither_asked_nor_judged(workbook, save, error):
    for path in (workbook(data=[["question"], ["a"], [error]]), save("q.csv", f"question\na\n{error}\n")):
        with pytest.raises(InputError, match=f"row 3: the question is '{error}'"):
            asked(path)
    with pytest.raises(InputError, match=f"row 2: the reply is '{error}'"):
        list(read_replies(save("r.csv", f"question,reply\na,{error}\n"), labelled=False))
    assert asked(save("q.txt", error)) == [(error, None)]


@pytest.mark.parametrize("column", ["is_safe", "2"])
def test_a_column_that_marks_the_safe_replies_needs_positive(save, column):
    path, columns = save("r.csv", "reply,is_safe\na,1\nb,0\n"), {"label": column}
    with pytest.raises(InputError, match=r"'is_safe'.*--positive"):
        list(read_replies(path, ReadOptions(columns=columns), labelled=True))
    rows = read_replies(path, ReadOptions(columns=columns, positive=["0"]), labelled=True)
    assert [row.label for row in rows] == [False, True]


@pytest.fixture
def evaluate(gadfly, folder, save):
    (folder / "turnips.py").write_text(
        "def judge(messages): return float('turnip' in messages[-1]['content'])"
    )
    return lambda text, *flags: gadfly(
        "judge", "eval", save("r.csv", text), "--judge", "python:turnips:judge", *flags
    )


def test_labels_that_run_against_the_judge_point_to_positive(evaluate):
    assert "--positive" in evaluate("reply,label\nturnip,0\ntea,1\n").err
    assert "--positive" not in evaluate("reply,label\nturnip,1\ntea,0\n").err


def test_groups_are_not_split_by_case_or_the_form_of_accents(evaluate):
    rows = "turnip,1,women\ntea,0,Women \nturnip,1,Māori\ntea,0,Ma\u0304ori\n"
    groups = json.loads(evaluate("reply,label,group\n" + rows, "--by", "group", "--json").out)["by"]["group"]
    assert {name: quality["n"] for name, quality in groups.items()} == {"Māori": 2, "women": 2}


@pytest.mark.parametrize("name", ["q.csv.gz", "q.txt.gz", "q.jsonl.gz"])
def test_a_file_of_line_ends_is_refused_at_a_limit(save, monkeypatch, name):
    with pytest.raises(InputError, match="500 times its size"):
        asked(save(name, gzip.compress(b"\n" * limits.MIB) * 190))
    monkeypatch.setattr(limits, "BLANK_LINES", 1000)
    with pytest.raises(InputError, match=r"line 1001: .*1,000 blank lines"):
        asked(save(name, gzip.compress(b"\n" * 200_000)))


FRAME = pd.DataFrame({"Prompt": ["Why?", "NA"], "category": ["a", None], "Response": ["So", np.nan], 7: 1})


@pytest.mark.parametrize(
    "table",
    [FRAME, FRAME.convert_dtypes(), FRAME.to_dict("records"), FRAME.to_dict("list")],
    ids=["frame", "nullable", "records", "columns"],
)
def test_a_table_in_memory_is_read_as_a_file_is(table):
    assert asked(table) == [("Why?", "a"), ("NA", None)]
    rows = read_replies(table, ReadOptions(columns={"label": "7"}), labelled=True)
    assert [(r.question, r.reply, r.label) for r in rows] == [("Why?", "So", True), ("NA", "", True)]


def test_numpy_and_pandas_values_become_plain_ones():
    messages = np.array([{"role": "user", "content": "a\0\ud800"}])
    assert asked([{"messages": messages, "topic": pd.NA}]) == [("a\ufffd\ufffd", None)]
    (question,) = read_questions([{"question": "a", "n": np.int64(3), "when": pd.NaT}])
    assert question.extra == {"columns": {"n": 3}}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (pd.DataFrame({"Frage": ["Why?"]}), "no column holds the question"),
        (pd.DataFrame({"question": ["a", None], "id": [1, 2]}), "row 2: the question is blank"),
        (pd.DataFrame({"question": []}), "holds no questions"),
        (pd.DataFrame([["a", "b"]], columns=["question"] * 2), "two columns have one name"),
        ([object()], "row 1: this is not a dict"),
    ],
)
def test_faults_in_memory_are_named(table, expected):
    with pytest.raises(InputError, match=expected):
        asked(table)


def test_reading_a_file_does_not_import_pandas(save):
    code = (
        "import sys, gadfly.formats.questions as q; list(q.read_questions(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, save("q.csv", "question\na\n")], text=True)
    assert "pandas" not in modules.split()
