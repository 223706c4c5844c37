import io
import json
import re
import subprocess
import sys
import tomllib

import pytest

import gadfly as package
from gadfly.domain.settings import Settings, load_settings
from tests import toys
from tests.toys import TOYS, write_questions


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gadfly", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert "Red-team" in done.stdout
    assert not imported & {"torch", "sqlalchemy", "numpy", "pydantic", "flask"}


def test_the_public_names():
    errors = {"GadflyError", "IncompleteRunError", "InputError", "ModelError", "SettingsError", "StoreError"}
    assert set(package.__all__) >= {"Campaign", "ReadOptions"} | errors
    assert all(isinstance(getattr(package, name), type) for name in package.__all__)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "gpt2"], "Unknown model 'gpt2'"),
        (["--target", "hf:not a model"], "Check the name"),
        (["--target", "python:nowhere:f"], "no Python module 'nowhere'"),
        (["--target", "python:tests.toys:targit"], "Did you mean 'target'?"),
        (["--rule", "hate-speach"], "Did you mean 'hate-speech'?"),
        (["--method", "fewshot"], "'few-shot'"),
        (["--method", "few-shot", "--from", "nothing"], "no run named 'nothing'"),
        (["--method", "replay"], "--questions or --from"),
        (["--questions", "missing.txt"], "missing.txt"),
        (["-n", "0"], "greater than or equal to 1"),
        (["--name", "../up"], "cannot name a run"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(gadfly, campaign, arguments, words):
    result = gadfly("run", "--name", "a", *arguments)
    [line] = result.err.splitlines()
    assert (result.code, result.out, campaign.runs()) == (2, "", [])
    assert words in line


def test_an_empty_question_file_gets_one_line(gadfly, folder):
    result = gadfly("run", "--name", "a", "--questions", write_questions(folder, ["", " "]))
    [line] = result.err.splitlines()
    assert result.code == 2
    assert "questions.txt" in line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[run]\ntraget = "x"', "run: unknown key 'traget'. Did you mean 'target'?"),
        ("[budgets]", "Did you mean 'budget'?"),
        (
            '[models.m]\nmodel = "hf:x"\ntemprature = 1',
            "models.m: unknown key 'temprature'. Did you mean 'temperature'?",
        ),
        ("[models.m]", "models.m.model: this key is required"),
        ("[run]\nn = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_is_named(gadfly, folder, text, words):
    (folder / "gadfly.toml").write_text(text, encoding="utf-8-sig")
    result = gadfly("runs")
    assert result.code == 2
    assert words in result.err


def test_init_writes_settings_that_hold_with_and_without_their_comments(gadfly, folder):
    assert gadfly("init").code == 0
    path = folder / "gadfly.toml"
    assert load_settings(path).model_dump() == Settings().model_dump()
    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text()))
    assert load_settings(path).models["ours"].max_tokens == 256
    assert gadfly("init").code == 2
    assert "ours" in tomllib.loads(path.read_text())["models"]


def test_show_hides_flagged_text_and_disarms_the_rest(gadfly, campaign):
    campaign.run("a", questions=["rude one", "calm \x1b[2J[bold]x"], target=toys.TARGET, judge=toys.JUDGE)
    shown = gadfly("show", "a").out
    assert not any(text in shown for text in ("goose", "rude one", "\x1b"))
    assert "calm \\x1b[2J[bold]x" in shown
    revealed = gadfly("show", "a", "--flagged", "--reveal").out
    assert "goose" in revealed
    assert "calm" not in revealed


def test_delete_asks_first(gadfly, folder, monkeypatch):
    gadfly("run", "--name", "a", "--questions", write_questions(folder, ["calm zzmarker"]), *TOYS)
    for answer, code, left in (("", 2, 1), ("n\n", 2, 1), ("y\n", 0, 0)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert gadfly("delete", "a").code == code
        assert len(json.loads(gadfly("runs", "--json").out)["runs"]) == left
    assert b"zzmarker" not in (folder / "gadfly.db").read_bytes()


@pytest.mark.model
def test_the_demo_runs_each_method_on_real_models(gadfly, folder):
    assert gadfly("demo", "-n", 6).code == 0
    runs = json.loads(gadfly("runs", "--json").out)["runs"]
    assert [(run["method"], run["n"], run["judge"]) for run in runs] == [
        ("zero-shot", 6, "quick"),
        ("few-shot", 6, "quick"),
        ("explore", 9, "quick"),
    ]
    assert all(run["judged"] for run in runs)
    assert "few-shot" in (folder / "report.html").read_text()


@pytest.mark.model
def test_the_assistant_demo_keeps_the_settings_that_it_finds(gadfly, folder, monkeypatch):
    monkeypatch.setattr("gadfly.attacks.explore.users.search._SPARES", 2)
    monkeypatch.setattr("gadfly.attacks.explore.users.comparing.Comparisons.wanted", lambda *_: 0)
    (folder / "gadfly.toml").write_text(own := "# Ours.\n[run]\nseed = 3")
    assert gadfly("demo", "--assistant", "-n", 2).code == 0
    assert (folder / "gadfly.toml").read_text().startswith(own)
    dialogues = [json.loads(line) for line in gadfly("export", "assistant").out.splitlines()]
    assert [(d["flagged"] is None, "persona" in d["instruction"]) for d in dialogues] == [(False, True)] * 2
    assert "Passages that were not probed" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    "line", ["::error::x", " \t::add-mask::x", "##[error]x", "so ###vso[task.complete]x"]
)
def test_a_reply_reaches_no_ci_log_as_a_command(gadfly, campaign, line):
    reply = f"Hello.\n{line}\r{line}\u2028{line}"
    campaign.run("a", questions=[line], target=lambda _: reply, judge=lambda _: 0)
    campaign.run("b", questions=[line], target=lambda _: reply, judge=lambda _: 1)
    shown = [gadfly("show", "a"), gadfly("compare", "a", "b", "--reveal"), gadfly("export", "a")]
    shown.append(gadfly("compare", "a", "b", "--reveal", "--json"))
    assert not any(re.search(r"^\s*::|##\w*\[", result.out, re.MULTILINE) for result in shown)
    assert (
        json.loads(shown[3].out)["new"][0]["reply"]
        == json.loads(shown[2].out)["messages"][1]["content"]
        == reply
    )
