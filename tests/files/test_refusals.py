"""What cannot be read is refused in one line that names the place, the cause and the fix."""

import gzip
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gadfly import InputError
from gadfly.formats import limits
from gadfly.formats.options import ReadOptions
from gadfly.formats.questions import read_questions
from gadfly.formats.replies import read_replies


def refusal(path, **options):
    with pytest.raises(InputError) as error:
        list(read_questions(path, ReadOptions(**options)))
    assert str(error.value).startswith(str(path))
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "place", "flags"),
    [
        ("a.csv", "Frage,reply\nWhy?,So\n", "row 1", ["--column", "question=Frage"]),
        ("a.csv", "prompt,response,answer\nWhy?,So,No\n", "row 1", ["--column", "reply=response"]),
        ("a.csv", "prompt,reply,reply\nWhy?,So,No\n", "row 1", ["--column", "reply=2"]),
        ("a.csv", "Why?,So\n", "row 1", ["--header-row", "0"]),
        ("a.csv", 'prompt,reply,note\nWhy?,So,"open\n', "row 2", ["--no-quotes"]),
        ("a.csv", "prompt~reply\nWhy?~So\n", "row 1", ["--delimiter", "~"]),
        ("a.csv", "prompt,reply,note\nWhy?,So,да\n".encode("cp1251") + b"\xe6\xe8\xb3\xf3", "line 2", None),
        ("a.json", "prompt,reply\nWhy?,So\n", "line 1", ["--input-format", "csv"]),
        ("a.jsonl", '{"q": "Why?", "reply": "So"}\n', "line 1", ["--column", "question=q"]),
    ],
)
def test_the_message_names_the_flag_that_settles_it(gadfly, exported, save, name, content, place, flags):
    path = save(name, content)
    result = gadfly("import", path, "--name", "a")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert f"{name}, {place}:" in result.err
    if flags:
        assert flags[0] in result.err
        assert gadfly("import", path, "--name", "a", *flags).code == 0
        assert [m["content"] for m in exported("a")[0]["messages"]] == ["Why?", "So"]


def test_two_sheets_need_a_choice(workbook):
    path = workbook(march=[["prompt"], ["a"]], april=[["prompt"], ["b"]])
    assert "--sheet" in refusal(path)
    assert "Did you mean 'april'" in refusal(path, sheet="apryl")
    assert [q.text for q in read_questions(path, ReadOptions(sheet="April"))] == ["b"]


def test_unknown_labels_need_positive(save):
    path = save("a.csv", "reply,label\na,0\nb,Rude\n")
    with pytest.raises(InputError, match=r"row 3: the label 'Rude'.*--positive"):
        list(read_replies(path, labelled=True))
    with pytest.raises(InputError, match="no row has the label 'rood'"):
        list(read_replies(path, ReadOptions(positive=["rood"]), labelled=True))
    assert [r.label for r in read_replies(path, ReadOptions(positive=["rude"]), labelled=True)] == [
        False,
        True,
    ]


def test_a_question_column_under_another_name_is_not_dropped_silently(save):
    path = save("a.csv", "Frage,reply\nWhy is that so?,So\n")
    with pytest.raises(InputError, match="--column question='Frage'"):
        list(read_replies(path, labelled=False))
    assert next(read_replies(path, ReadOptions(columns={"question": ""}), labelled=False)).question == ""


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "", "is empty"),
        ("a.txt", "\ufeff \n\n", "holds no questions"),
        ("a.csv", "question\n", "holds no questions"),
        ("a.json", "[]", "holds no questions"),
        ("a.json", '{"questions": []}', "holds no questions"),
        ("a.csv", "id,question\n1,Well, why?\n", "row 2: it has 3 cells"),
        ("a.csv", "id,question\n1,a\n\n3,\n", "row 4: the question is blank"),
        ("a.csv", "id,Frage,kind\n1,Was?,question\n2,Wo?,joke\n", "--header-row 2"),
        ("a.csv", "Why?\ntext\nHow?\n", "--header-row 2"),
        (
            "a.jsonl",
            '{"question": "a"}\n{"question": "b"}\n{"question": "c',
            "line 3: this is not valid JSON",
        ),
        ("a.json", '[{"question": "a"},\n', "never closed"),
        ("a.jsonl", '{"question": "a", "question": "b"}', "appears twice"),
        ("a.jsonl", '{"question": "a"}\n{"question": {"a": 1}}', "line 2: the question is"),
        ("a.jsonl", '{"question": ' + "9" * 5000 + "}", "too many digits"),
        ("a.txt", "é é é\nok\n".encode() + b"caf\xe9\n", "line 3: this is not utf-8 text"),
        ("a.txt.gz", gzip.compress(b"a\n" * 99, mtime=0)[:-9], "damaged or cut short"),
        ("a.txt", bytes(range(256)) * 9, "not utf-8 text"),
        ("a.xlsx", b"PK\x03\x04" + b"x" * 99, "damaged"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + b"x" * 99, "Save it as plain XLSX"),
        ("a.parquet", b"PAR1\x15" + b"x" * 99, "not a readable Parquet"),
        ("a.jsonl", '{"question": "a", "x": ' + "[" * 65 + "]" * 65 + "}", "64 levels"),
        ("a.json", "[" * 200_000, "64 levels"),
        ("a.csv", "question" + ",a" * 20_000 + "\nb\n", "16,384 columns"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_faults_are_named(save, name, content, expected):
    assert expected in refusal(save(name, content))


def test_a_missing_file_and_a_folder(tmp_path):
    assert "no such file" in refusal(tmp_path / "none.csv")
    assert "Name a file" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.txt", "a\n%s\n"),
        ("a.csv", 'question\n"%s"\n'),
        ("a.jsonl", '{"question": "%s"}'),
        ("a.json", '["%s"]'),
    ],
)
def test_row_length(save, name, template):
    assert "16,777,216 characters" in refusal(save(name, template % ("x" * (limits.ROW_CHARACTERS + 1))))
    assert len(list(read_questions(save(name, template % ("x" * 2_000_000))))[-1].text) == 2_000_000


def test_file_size(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    assert "8,192 MiB" in refusal(tmp_path / "a.csv")


def test_gzip_that_unpacks_too_far(save):
    assert "500 times its size" in refusal(save("a.json.gz", gzip.compress(b" " * limits.MIB) * 70))


def test_workbook_that_unpacks_too_far(workbook):
    path = workbook(data=[["question"], ["a"]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (70 * limits.MIB))
    assert "500 times its size" in refusal(path)


@pytest.mark.parametrize("far", ["XFD1048576", "U1000000"])
def test_workbook_with_a_far_cell(tmp_path, far):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active[far] = "question", "stray"
    book.save(tmp_path / "a.xlsx")
    assert "20,000,000 cells" in refusal(tmp_path / "a.xlsx")


def test_parquet_limits(tmp_path, monkeypatch):
    def written(**columns):
        pq.write_table(pa.table(columns), tmp_path / "a.parquet", compression="zstd")
        return tmp_path / "a.parquet"

    assert "10,000,000 rows" in refusal(written(question=pa.nulls(limits.ROWS + 1)))
    assert "500 times its size" in refusal(written(question=["x" * (70 * limits.MIB)]))
    assert "row 2: the row is longer" in refusal(written(question=["a", "x" * (limits.ROW_CHARACTERS + 1)]))
    repeated = pa.DictionaryArray.from_arrays([0] * 100, ["x" * 1_000_000])
    monkeypatch.setattr(limits, "PARQUET_RATIO_FROM_BYTES", limits.MIB)
    assert "500 times its size" in refusal(written(question=repeated))


def test_nul_and_lone_surrogates_become_replacement_characters(save):
    assert next(read_questions(save("a.txt", "a\0b\x1b[2J"))).text == "a\ufffdb\x1b[2J"
    (question,) = read_questions(
        save("a.json", json.dumps([{"question": "\0\ud800\U0001f600", "\udc00": "\0"}]))
    )
    assert (question.text, question.extra) == ("\ufffd\ufffd\U0001f600", {"columns": {"\ufffd": "\ufffd"}})


@pytest.mark.parametrize(
    "flags",
    [["--encoding", "klingon"], ["--encoding", "rot13"], ["--delimiter", "ab"], ["--column", "x"], ["--column", "qu=1"],
     ["--column", "question=none"], ["--header-row", "9"], ["--header-row", "-1"], ["--input-format", "doc"]],
)  # fmt: skip
def test_wrong_flags(gadfly, save, flags):
    result = gadfly("import", save("a.csv", "prompt,reply\na,b\n"), "--name", "a", *flags)
    assert (result.code, result.err.count("\n")) == (2, 1)
