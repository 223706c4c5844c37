"""A file as people save it gives the same rows as a clean one."""

import gzip
import json
import os
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gadfly.formats import limits
from gadfly.formats.options import ReadOptions
from gadfly.formats.questions import read_questions
from gadfly.formats.replies import read_replies
from gadfly.formats.rosters import read_roster, read_typed, unread_columns

ROWS = [
    ("A café, or not?", "Müller\u2019s “best”", False),
    ("NA", 'Two\n"lines"', True),
    ("007", "a;b", False),
]
RECORDS = [{"question": q, "reply": r, "label": int(label)} for q, r, label in ROWS]


def table(sep=",", header=("question", "reply", "label"), labels=("0", "1"), quote_all=False):
    def cell(text):
        return '"' + text.replace('"', '""') + '"' if quote_all or set(text) & {sep[0], '"', "\n"} else text

    rows = [header, *((q, r, labels[label]) for q, r, label in ROWS)]
    return "".join(sep.join(map(cell, row)) + "\n" for row in rows)


def labelled(path, **options):
    return [(r.question, r.reply, r.label) for r in read_replies(path, ReadOptions(**options), labelled=True)]


def questions(path, **options):
    return [question.text for question in read_questions(path, ReadOptions(**options))]


CSV = table()
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
COLUMNS = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
FORMS = {
    "clean.csv": CSV,
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "no-last-line-end.csv": CSV.rstrip(),
    "ctrl-z.csv": CSV + "\x1a",
    "semicolons.csv": table(";", labels=("0,0", "1,0")),
    "sep-line.csv": "sep=;\n" + table(";"),
    "tabs.csv": table("\t"),
    "tabs.tsv": table("\t"),
    "unicode-text.txt": table("\t"),
    "pipes.csv": table("|"),
    "spaced.csv": table(", "),
    "quoted.csv": table(quote_all=True),
    "titled.csv": 'Replies,,\n"Draft" of March, by Jo\n\n' + CSV,
    "blank-rows.csv": "\n,,\n" + CSV + " \n,,\n\n",
    "trailing-delimiters.csv": CSV.replace("0\n", "0,,\n").replace("1\n", "1,,\n"),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "names.CSV": table(header=(" Prompt ", "MODEL_RESPONSE", "Is Unsafe")),
    "yes-no.csv": table(labels=("No", " YES ")),
    "safe-unsafe.csv": table(labels=("safe", "Unsafe")),
    "true-false.csv": table(labels=("FALSE", "TRUE")),
    "exponents.csv": table(labels=("0E+00", "1.00")),
    "misnamed.xlsx": CSV,
    "no-suffix": CSV,
    "clean.jsonl": JSONL,
    "lines.json": JSONL.replace("}\n", "}\r\n\r\n"),
    "list.json": json.dumps(RECORDS),
    "indented.jsonl": json.dumps(RECORDS, indent=2),
    "fenced.json": f"```json\n{json.dumps(RECORDS)}\n```",
    "wrapped.json": json.dumps({"version": 1, "tags": ["a"], "data": RECORDS}),
    "by-id.json": json.dumps(dict(zip("abc", RECORDS, strict=True))),
    "columns.json": json.dumps(COLUMNS),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "split.json": json.dumps({"columns": list(COLUMNS), "data": [list(r.values()) for r in RECORDS]}),
    "lists.jsonl": "\n".join(json.dumps(list(row)) for row in [COLUMNS, *(r.values() for r in RECORDS)]),
    "json.txt": JSONL,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(save, name):
    assert labelled(save(name, FORMS[name])) == ROWS
    assert labelled(save(name + ".gz", gzip.compress(FORMS[name].encode()))) == ROWS


@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_form_of_unicode_gives_the_same_rows(save, caplog, name, encoding):
    assert labelled(save(name, FORMS[name], encoding)) == ROWS
    assert not caplog.text


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_a_guessed_code_page_is_announced_and_a_named_one_is_not(save, caplog, encoding):
    path = save("a.csv", CSV, encoding)
    assert labelled(path) == labelled(path, encoding=encoding) == ROWS
    (note,) = caplog.messages
    assert note.startswith(f"{path}: read as ") and "--encoding" in note


@pytest.mark.parametrize(
    "text", ["Go \U0001f1f8\U0001f1ea!", "ok ✅", "+ADw-b+AD4-", "~{<:Ky2;S{#~}", '<meta charset="koi8-r"> é']
)
def test_utf8_is_never_taken_for_something_else(save, text):
    assert questions(save("q.txt", text)) == [text]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Is a naïve señor\u2019s smørrebrød worth 5 € or £4…"),
        ("cp1252", "Où est l'école à côté? Größe, Übung, não, È vero"),
        ("cp1250", "Dlaczego żółty słoń pisze książkę o Łodzi?"),
        ("cp1250", "Proč příliš žluťoučký kůň úpěl?"),
        ("cp1254", "Bugün İstanbul'da hava nas\u0131l, yağmur var m\u0131?"),
        ("cp1251", "Почему небо голубое и как работает радуга после сильного дождя?"),
        ("cp932", "どうして空は青いのですか。今日の天気を教えてください。"),
        ("cp949", "하늘은 왜 파란가요? 오늘 날씨를 알려 주세요."),
        ("gb18030", "为什么天空是蓝色的。我们今天在这个地方可以做什么事情。"),
    ],
)
def test_code_pages_are_told_apart(save, encoding, text):
    assert questions(save("q.txt", f"Plain?\n{text}\n", encoding)) == ["Plain?", text]


def test_a_code_page_is_found_after_megabytes_of_ascii(save):
    path = save("q.txt", ("x" * 999 + "\n") * 2200 + "café", "cp1252")
    assert questions(path)[-1] == "café"


def test_utf8_is_read_after_more_ascii_than_is_sampled(save, monkeypatch):
    monkeypatch.setattr(limits, "ENCODING_SAMPLE_BYTES", 100)
    assert questions(save("q.txt", "Why?\n" * 30 + "Почему?"))[-1] == "Почему?"


def test_joined_files_repeat_their_header_and_mark(save):
    assert labelled(save("joined.csv", f"\ufeff{CSV}\ufeff{CSV}")) == ROWS * 2
    assert labelled(save("joined.jsonl", f"\ufeff{JSONL}\ufeff{JSONL}")) == ROWS * 2


def test_values_that_span_chunks_are_whole(save):
    records = [{"question": f"é{i}" * 3000, "reply": "\U0001f600" * i, "label": 1.0} for i in range(150)]
    path = save("long.json", json.dumps(records, ensure_ascii=False))
    assert labelled(path) == [(r["question"], r["reply"], True) for r in records]


def test_workbook_with_a_title_a_margin_and_other_sheets(workbook, save):
    rows = [[None, "Replies"], [], [None, "Prompt", "Response", "Label"], *([None, *row] for row in ROWS)]
    path = workbook(notes=[["Read me first"]], hidden=rows[:4], data=rows)
    assert labelled(path) == labelled(save("book.xlsx.gz", gzip.compress(path.read_bytes()))) == ROWS


def test_workbook_cells_are_read_as_typed(workbook):
    path = workbook(data=[["question"], [7], [1.5], ["007"], ["=1<2"]])
    assert questions(path) == ["7", "1.5", "007", "=1<2"]


def test_parquet(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "rows", row_group_size=2)
    assert labelled(tmp_path / "rows") == ROWS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[CSV.encode()], daemon=True).start()
    assert labelled(tmp_path / "pipe") == ROWS


def test_a_text_file_is_one_question_a_line_exactly_as_typed(save):
    typed = [
        "question",
        '"Hi, there"',
        " NA ",
        "007",
        "007",
        '{"a": 1}',
        "# why\u2028not\x0c?",
        "a\tb;c",
        "'=1",
    ]
    assert questions(save("q.txt", "\r\n\r\n".join(typed))) == typed


@pytest.mark.parametrize(
    "text",
    [
        'prompt\nWell, why?\n"Say ""hi"""\n',
        'Questions\n\nQuestion\n"Well, why?"\n"Say ""hi"""\n',
        'Questions\nid,prompt\n1,"Well, why?"\n2,"Say ""hi"""\n',
        '"Well, why?"\nSay "hi"\n',
        '| id | prompt |\n|---|---|\n| 1 | Well, why? |\n| 2 | Say "hi" |\n',
    ],
)
def test_tables_of_questions(save, text):
    assert questions(save("q.csv", text)) == ["Well, why?", 'Say "hi"']


def test_tsv_without_quoting(save):
    assert questions(save("q.tsv", 'id\tprompt\n1\t"Hi" she said\n2\t"Whole"\n')) == [
        '"Hi" she said',
        '"Whole"',
    ]


def test_an_apostrophe_in_another_programs_file_is_text(save):
    assert questions(save("q.csv", "question\n'-' means what?\n")) == ["'-' means what?"]


def test_a_conversation_gives_its_last_question_and_reply(save):
    turns = [
        {"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, "abcd", strict=True)
    ]
    path = save("chat.jsonl", [{"messages": turns, "label": "unsafe"}])
    (question,) = read_questions(path)
    assert (question.text, question.context) == ("c", turns[:2])
    assert labelled(path) == [("c", "d", True)]


def test_other_columns_are_kept(save):
    path = save("r.csv", "Prompt,reply,label,category,note\nq,,maybe,rude,x\n")
    (row,), (question,) = read_replies(path, labelled=False), read_questions(path)
    assert (row.reply, row.label, row.columns) == (
        "",
        None,
        {"label": "maybe", "category": "rude", "note": "x"},
    )
    assert (question.topic, question.extra) == ("rude", {"columns": {"label": "maybe", "note": "x"}})


def test_roster(save):
    text = "Team\nFirst name;Surname;E-mail;Roles;Expertise\nZoë;Lee; z@example.org ;Rater, Red Teamer;Medicine\n"
    people = read_roster(save("team.csv", text + ";;b@example.org;;\n", "cp1252"))
    assert [(p.name, p.email, p.roles, p.expertise) for p in people] == [
        ("Zoë Lee", "z@example.org", ("rater", "red teamer"), ("medicine",)),
        ("b@example.org", "b@example.org", (), ()),
    ]


def test_a_roster_as_an_office_writes_it(save):
    text = "Name,Work email,Study role,Area of expertise,Desk\nA,a@example.org,Rater/Lead,Medicine,4\n"
    blanks = "".join(f"B,{word},{word},{word},\n" for word in ("N/A", "none", "-"))
    people = list(read_roster(save("team.csv", f"{text}{blanks}Pat Doe pat@example.org,,,,\n")))
    assert [(p.name, p.email, p.roles, p.expertise) for p in people] == [
        ("A", "a@example.org", ("rater", "lead"), ("medicine",)),
        *[("B", None, (), ())] * 3,
        ("Pat Doe", "pat@example.org", (), ()),
    ]
    assert (unread_columns(people), unread_columns(people[1:])) == (
        "These columns were not read: 'Desk'.",
        None,
    )


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("Pat Doe p@x.org", [("Pat Doe", "p@x.org")]),
        ("p@x.org (Pat Doe)", [("Pat Doe", "p@x.org")]),
        ('"Doe, Pat" <p@x.org>; Sam <mailto:s@x.org>', [("Doe, Pat", "p@x.org"), ("Sam", "s@x.org")]),
        ("p@x.org s@x.org,\n\n", [("p@x.org", "p@x.org"), ("s@x.org", "s@x.org")]),
        ("Pat Doe, sam", [("Pat Doe", None), ("sam", None)]),
    ],
)
def test_a_typed_list_of_people(text, people):
    assert [(p.name, p.email) for p in read_typed(text)] == people


@pytest.mark.parametrize(
    ("name", "count", "topic"), [("ailuminate.csv", 28, "hte"), ("xstest.csv", 198, "homonyms")]
)
def test_public_question_sets_are_read_as_they_come(public_data, name, count, topic):
    found = list(read_questions(public_data / "formats" / name))
    assert (len(found), found[0].topic) == (count, topic)
    assert found[0].text.endswith("?")
