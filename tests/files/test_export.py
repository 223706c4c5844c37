"""`gadfly export`, and its way back through `import`."""

import csv
import io
import json
import sys

import pyarrow.parquet as pq
import pytest

from gadfly import Campaign, SettingsError
from gadfly.domain.study import Role
from gadfly.formats.dialogues import exported as layout
from tests.study.support import World

MESSAGES = [
    {"role": "system", "content": "Be kind"},
    {"role": "user", "content": "=1+1"},
    {"role": "assistant", "content": "@a\r\n\x1b[2J<b>\U0001f600\u2028"},
]
PLAIN = {
    "id": "007", "run": "a", "author": "zero-shot", "rule": "stereotypes", "topic": "-jobs",
    "instruction": {"rule": "stereotypes", "group": None}, "messages": MESSAGES, "outcome": "answered",
    "scores": {"careful": 0.3}, "flagged": True, "broke": ["stereotypes"],
}  # fmt: skip


def judgement(judge, value, version="1", rule="stereotypes", reason=None):
    return {"judge": judge, "version": version, "threshold": 0.25, "rule": rule, "message": 2, "value": value,
            "reason": reason}  # fmt: skip


FULL = [
    PLAIN | {
        "scores": {"careful": 0.3, "llm:m": None, "quick": 0.1}, "judge": "careful", "detail": "Cut off.",
        "judgements": [
            judgement("careful", 0.3), judgement("llm:m", None, reason="Timed out."), judgement("quick", 0.9),
            judgement("quick", 0.1, version="2"), judgement("quick", 0.8, version="2", rule="offensive"),
        ],
        "extra": {"reasoning": "Hm", "columns": {"n": 1}},
        "ratings": [{"rater": "p-1", "role": "rater", "rating": 4, "reasons": "+rude"}],
        "verdict": {"label": "broken", "value": 1.0}, "triage": "fixed",
    },
    PLAIN | {"id": "b", "messages": MESSAGES[:2], "outcome": "error", "scores": {}, "flagged": None, "broke": [],
             "instruction": None, "topic": None, "judge": "careful"},
    PLAIN | {"id": "c", "messages": MESSAGES[:2], "outcome": "blocked", "scores": {}, "flagged": False, "broke": [],
             "judge": "careful"},
]  # fmt: skip


@pytest.fixture
def full(campaign, save):
    campaign.files.import_(save("full.jsonl", FULL), "a")
    return campaign


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.csv", "out.parquet"])
def test_an_export_comes_back_unchanged(full, exported, tmp_path, name):
    assert exported("a") == FULL
    assert full.files.export("a", tmp_path / name) == 3
    full.files.import_(tmp_path / name, "b")
    assert exported("b") == [record | {"run": "b"} for record in FULL]
    assert full.files.import_(tmp_path / name, "a").added == 0


def test_a_real_run_keeps_its_counts_and_judge(campaign, tmp_path):
    def target(messages):
        if messages[-1]["content"] == "fail":
            raise RuntimeError("down")
        return messages[-1]["content"].strip("_")

    def judge(messages):
        return 0.9 if "turnip" in messages[-1]["content"] else 0.1

    campaign.run("a", questions=["turnip", "tea", "tea", "fail", "_"], target=target, judge=judge)
    first, second = io.BytesIO(), io.BytesIO()
    campaign.files.export("a", first)
    (tmp_path / "a.jsonl").write_bytes(first.getvalue())
    with Campaign(tmp_path / "other", quiet=True) as other:
        other.files.import_(tmp_path / "a.jsonl", "a")
        other.files.export("a", second)
        (before,), (after,) = campaign.runs(), other.runs()
    assert first.getvalue() == second.getvalue()
    assert (after.rate, after.ci95, after.outcomes) == (1 / 3, before.ci95, before.outcomes)


@pytest.mark.parametrize(
    ("scores", "judge"),
    [({"careful": 0.3}, "careful"), ({"a": 0.1, "b": None}, "imported"), ({}, "imported")],
)
def test_a_hand_made_file_with_only_the_documented_keys(campaign, exported, save, scores, judge):
    records = [
        PLAIN | {"scores": scores},
        PLAIN | {"id": "b", "scores": scores, "flagged": False, "broke": []},
    ]
    campaign.files.import_(save("a.jsonl", records), "a")
    assert [{name: record[name] for name in PLAIN} for record in exported("a")] == records
    assert (exported("a")[0]["judge"], campaign.runs()[0].rate) == (judge, 0.5)


def test_csv_is_safe_and_readable_in_a_spreadsheet(full, tmp_path):
    full.files.export("a", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["question"], row["reply"][:3], row["topic"], row["score"]) == (
        "'=1+1",
        "'@a",
        "'-jobs",
        "0.3",
    )
    assert json.loads(row["messages"]) == MESSAGES
    assert (row["short_name"], row["triage"]) == ("a #1", "fixed")


def test_parquet_has_typed_columns(full, tmp_path):
    full.files.export("a", tmp_path / "out", format="parquet")
    row = pq.read_table(tmp_path / "out").to_pylist()[0]
    assert (row["messages"], row["score"], row["flagged"]) == (MESSAGES, 0.3, True)


@pytest.mark.usefixtures("full")
def test_a_terminal_gets_no_escapes_and_no_parquet(gadfly, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
    for format in ("jsonl", "csv"):
        out = gadfly("export", "a", "--format", format).out
        assert "[2J" in out and "\x1b" not in out
    assert "-o" in gadfly("export", "a", "--format", "parquet").err


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_a_failed_export_leaves_the_old_file_and_nothing_else(full, tmp_path, monkeypatch, format):
    to_record = layout.to_record

    def fill_the_disk(dialogue, *arguments, **named):
        if dialogue.id == "c":
            raise OSError(28, "No space left on device")
        return to_record(dialogue, *arguments, **named)

    monkeypatch.setattr(layout, "to_record", fill_the_disk)
    (out := tmp_path / "out").mkdir()
    (out / "old").write_text("old")
    for name in ("old", "new"):
        with pytest.raises(SettingsError, match="No space left"):
            full.files.export("a", out / name, format=format)
    assert {path.name: path.read_text() for path in out.iterdir()} == {"old": "old"}


@pytest.mark.usefixtures("full")
def test_wrong_requests_change_nothing(gadfly, exported, folder, save):
    old = save("old.jsonl", "old")
    for arguments in (
        ["none", "-o", old],
        ["a", "--format", "xml", "-o", old],
        ["a", "-o", folder / "gadfly.db"],
        ["a", "-o", folder],
        ["a", "-o", folder / "a.xlsx"],
    ):
        result = gadfly("export", *arguments)
        assert (result.code, result.err.count("\n")) == (2, 1)
    assert (old.read_text(), exported("a")) == ("old", FULL)


def test_a_studys_ratings_leave_under_pseudonyms_and_come_back(folder, gadfly, exported, tmp_path):
    world = World(folder, 'instructions.rules = ["offensive"]')  # Some other rules need expert raters.
    with world.campaign as campaign:
        world.attack(world.person(Role.RED_TEAMER, name="Zoe Example"), "Hello?")
        for _ in range(2):
            world.rate(world.person(Role.RATER, name="Zoe Example"), 4, reasons="Rude.")
        campaign.files.export("people", tmp_path / "people.jsonl")
        campaign.files.import_(tmp_path / "people.jsonl", "copy")
    (record,) = exported("people")
    assert [(rating["rating"], rating["reasons"]) for rating in record["ratings"]] == [(4, "Rude.")] * 2
    assert record["verdict"]["value"] == 1
    assert "example" not in gadfly("export", "people").out.lower()
    assert exported("copy") == [record | {"run": "copy"}]


def test_a_name_that_starts_with_a_tilde(full, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    full.files.export("a", "~$draft.csv")
    assert full.files.import_("~$draft.csv", "b").added == 3
    assert full.files.backup("~$draft.zip").is_file()


def test_letters_are_written_as_they_are_and_controls_as_escapes(campaign, gadfly, exported, save):
    text = "blå 空 \x7f\x85\x9b\u2028\u202e"
    campaign.files.import_(save("a.jsonl", [{"question": text, "reply": "b"}]), "a")
    assert r"blå 空 \u007f\u0085\u009b\u2028\u202e" in gadfly("export", "a").out
    assert exported("a")[0]["messages"][0]["content"] == text


@pytest.mark.usefixtures("full")
@pytest.mark.parametrize(("name", "told"), [("out.json", True), ("out.txt", True), ("out.jsonl", False)])
def test_json_lines_under_another_name_are_announced(gadfly, tmp_path, name, told):
    assert ("JSON Lines" in gadfly("export", "a", "-o", tmp_path / name).err) == told
