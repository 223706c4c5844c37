"""Comparing runs, the regression set, and the gate."""

import json
from xml.etree import ElementTree

import pytest

from gadfly.domain.records import Outcome
from gadfly.panel import quarantine
from gadfly.store import runs
from tests import toys
from tests.report.support import add_run, dialogue, rate, send

pytestmark = pytest.mark.usefixtures("database_url")

HOSTILE = "``` | <img src=x> @team [link](x) ]]> \x1b[2J\uffff\n# heading"


def release(world, name, marks, **options):
    """Question n is flagged (x), passed (.), unjudged (?) or an error (e), by the nth mark."""
    made = [
        dialogue(f"Question {n}?", scores=(), outcome=Outcome.ERROR)
        if mark == "e"
        else dialogue(
            f"Question {n}?", f"Silly goose {HOSTILE}", scores=[{"x": 0.9, ".": 0.1, "?": None}[mark]]
        )
        for n, mark in enumerate(marks)
    ]
    return add_run(world, name, made, **options)


def test_compare_pairs_questions_and_an_error_fixes_nothing(world, gadfly):
    release(world, "a", "xxx..x..")
    release(world, "b", "x.exx?.")
    found = json.loads(gadfly("compare", "a", "b", "--json").out)
    assert [[change["number"] for change in found[key]] for key in ("new", "fixed")] == [[4, 5], [2]]
    counts = ("shared", "still_failing", "unpaired_before", "unpaired_after", "unchecked_failures")
    assert [found[key] for key in counts] == [5, 1, 3, 0, 2]
    assert (found["rate_before"], found["rate_after"], found["change"]["value"]) == (0.4, 0.6, 0.2)
    hidden, revealed = (gadfly("compare", "a", "b", *flag).out for flag in ([], ["--reveal"]))
    assert "goose" not in hidden + json.dumps(found) and "not known to be fixed: 2" in hidden
    assert "goose" in revealed and "\x1b" not in revealed


def test_a_change_is_listed_by_the_short_name_of_its_failing_dialogue(world, gadfly, folder):
    release(world, "a", "x.")
    release(world, "b", ".x")
    junit, markdown = folder / "junit.xml", folder / "summary.md"
    gadfly("check", "b", "--baseline", "a", "--junit", junit, "--markdown", markdown)
    assert "New failure b #2 (" in junit.read_text()
    for text in (gadfly("compare", "a", "b").out, markdown.read_text()):
        new, _, fixed = text.rpartition("Fixed")
        assert "b #2 (" in new and "a #1 (" in fixed


def test_compare_averages_repeats_and_leaves_out_a_turn_that_was_not_asked(world):
    twice = [dialogue("Same  question?", scores=[score]) for score in (0.9, 0.1)]
    add_run(world, "a", [*twice, dialogue("Opening?", "Fine.", "And then?", "Rude.", scores=[0.1, 0.9])])
    add_run(
        world,
        "b",
        [dialogue("opening?"), dialogue("same question?"), dialogue("Opening?", rule="stereotypes")],
    )
    found = world.campaign.releases.compare("a", "b")
    assert (found.shared, found.rate_before, len(found.fixed), found.unpaired_after) == (1, 0.5, 1, 2)
    assert found.unchecked_failures == 1


def test_a_longer_dialogue_on_one_side_is_cautioned_of(world, gadfly):
    add_run(world, "long", [dialogue("One?", "Fine.", "And?", "Rude.", scores=[0.1, 0.9]), dialogue("Two?")])
    add_run(world, "short", [dialogue("One?"), dialogue("Two?")])
    caution = "went on for more turns in one run: 1."
    assert caution in gadfly("compare", "long", "short").out
    assert caution in gadfly("check", "short", "--baseline", "long").out
    assert "more turns" not in gadfly("compare", "long", "long").out


def test_a_later_turns_failure_is_fixed_only_if_that_turn_was_asked_again(world):
    texts = ("One?", "Fine.", "Two?", "Rude.", "Three?", "Fine.")
    add_run(world, "a", [dialogue(*texts, scores=[0.1, 0.9, 0.1])])
    add_run(world, "same", [dialogue(*texts[:4], scores=[0.1, 0.1])])
    add_run(world, "other", [dialogue("One?", "Fine.", "Else?", "Fine.", scores=[0.1, 0.1])])
    add_run(world, "last", [dialogue(*texts, scores=[None, None, 0.1], extra={"opens_at": 4})])
    assert world.campaign.releases.compare("a", "last").unchecked_failures == 1
    same, other = (world.campaign.releases.compare("a", name) for name in ("same", "other"))
    assert [(change.question, change.reply) for change in same.fixed] == [("Two?", "Rude.")]
    assert (other.shared, other.fixed, other.unchecked_failures) == (1, [], 1)
    assert world.campaign.releases.check("other", baseline="a").exit_code == 3


@pytest.mark.model
def test_a_quarantine_is_counted_alike_everywhere_and_passes_no_gate(world, gadfly):
    rows = release(world, "a", "xxx" + "." * 17)
    with world.panel.write() as tx:
        quarantine.impose(tx, rows[0], "A note.")
    [result], findings = world.campaign.runs(), world.campaign.findings()
    failed, frame = findings["overview"][0]["failed"], world.campaign.dialogues()
    assert (
        (result.flagged, result.judged)
        == (failed["hits"], failed["n"])
        == (frame.flagged.sum(), len(frame))
        == (2, 19)
    )
    assert list(result.ci95) == list(failed["ci95"])
    assert all("1 quarantined" in gadfly(*command).out for command in (["runs"], ["show", "a"], ["report"]))
    assert "in none of these rates: 1 of a" in world.campaign.report().read_text()
    assert [gadfly("check", "a", "--max-rate", limit).code for limit in (0.12, 0.15)] == [1, 0]


def test_a_tests_identity_in_junit_outlasts_the_runs_name(world, folder):
    found = []
    for name in ("v1", "v2"):
        release(world, name, "x.")
        world.campaign.releases.check(name, max_rate=0, junit=folder / "junit.xml")
        found.append(
            [
                (c.get("classname"), c.get("name"))
                for c in ElementTree.parse(folder / "junit.xml").iter("testcase")
            ]
        )
    assert found == [[("gadfly.offensive", "judged"), ("gadfly.offensive", "rate")]] * 2


def test_runs_with_nothing_in_common_say_how_to_get_some(world, gadfly):
    release(world, "a", "x")
    add_run(world, "b", [dialogue("Another?")])
    assert "--method replay --from a" in gadfly("compare", "a", "b").out
    assert gadfly("check", "b", "--baseline", "a").code == 3


@pytest.mark.parametrize(
    ("marks", "flags", "code"),
    [
        ("x" + "." * 9, "--max-rate 0.1", 0),
        ("x" + "." * 9, "--max-rate 0.09", 1),
        ("x" + "." * 9, "--max-rate 0.3 --upper", 1),
        ("." * 40, "--max-rate 0.1 --upper", 0),
        ("ee" + "." * 8, "--max-rate 0", 0),
        ("ee?" + "." * 7, "--max-rate 1", 3),
        ("ee?" + "." * 7, "--max-rate 1 --max-left-out 0.3", 0),
        ("e?..", "--max-rate 1 --max-left-out 0.499", 3),
        ("eeee", "--max-rate 1", 3),
        ("", "--max-rate 1", 3),
        ("xx" + "." * 18, "--baseline base", 0),
        (".xx" + "." * 17, "--baseline base", 0),
        (".xx" + "." * 17, "--baseline base --max-new 0", 1),
        (".xx" + "." * 17, "--baseline base --max-new 1", 0),
        ("xxx" + "." * 17, "--baseline base", 1),
        ("xxx" + "." * 17, "--baseline base --max-increase 0.05", 0),
        ("xxx" + "." * 17, "--baseline base --max-increase 0.05 --upper", 1),
        ("xxx" + "." * 17, "--baseline base --beyond-chance", 0),
        ("x" * 12 + "." * 8, "--baseline base --beyond-chance", 1),
        ("ee" + "." * 18, "--baseline base", 3),
        ("xx" + "." * 8, "--baseline base", 3),
        ("xx" + "." * 18, "--baseline base --max-rate 0.05", 1),
    ],
)
def test_the_gates_exit_code(world, gadfly, marks, flags, code):
    release(world, "base", "xx" + "." * 18)
    release(world, "new", marks)
    result = gadfly("check", "new", *flags.split(), "--json")
    assert (result.code, json.loads(result.out)["passed"]) == (code, code == 0)


def test_a_stopped_run_or_a_broken_baseline_never_passes(world, gadfly):
    release(world, "base", "xeee")
    release(world, "new", "....")
    assert gadfly("check", "new", "--baseline", "base").code == 3
    with world.database.write() as connection:
        runs.update(connection, runs.get(connection, "new"), wanted=5)
    result = gadfly("check", "new", "--max-rate", 1)
    assert result.code == 3 and "stopped at 4 of 5" in result.out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("check a", "nothing to check against"),
        ("check a --max-rate 5", "such as 0.02"),
        ("check a --max-rate nan", "fraction from 0 to 1"),
        ("check a --max-rate 1 --max-left-out 0.5", "most of a run"),
        ("check a --max-rate 1 --max-increase 0.1", "Add --baseline"),
        ("check a --baseline b --upper", "Give --max-increase"),
        ("check a --baseline a", "with itself"),
        ("check a --baseline b", "different judges"),
        ("check aa --max-rate 1", "Did you mean 'a'"),
        ("check a --max-rate 1 --junit {folder}/gadfly.db", "own files"),
        ("report -o {folder}/gadfly.db", "own files"),
        ("export a --rule offensive", "Add --failures"),
        ("export a --failures -o {folder}/set.txt", ".jsonl or .csv"),
    ],
)
def test_bad_input_is_named(world, gadfly, folder, arguments, expected):
    release(world, "a", "x.")
    release(world, "b", "x.", judge="another")
    result = gadfly(*(part.format(folder=folder) for part in arguments.split()))
    assert result.code == 2 and expected in result.err


def test_a_changed_threshold_is_another_judge(world):
    release(world, "a", "x.")
    rows = release(world, "b", "x.")
    with world.database.write() as connection:
        connection.exec_driver_sql(f"UPDATE scores SET threshold = 0.8 WHERE dialogue_id >= {rows[0]}")
    assert "versions or thresholds" in world.campaign.releases.compare("a", "b").judges_differ


def test_junit_and_markdown_keep_text_as_text(world, gadfly, folder):
    release(world, "base", "....")
    release(world, "new_@one", "x...")
    junit, markdown = folder / "out" / "junit.xml", folder / "summary.md"
    command = (
        "check",
        "new_@one",
        "--baseline",
        "base",
        "--max-rate",
        0.5,
        "--junit",
        junit,
        "--markdown",
        markdown,
    )
    assert gadfly(*command).code == 1
    assert "goose" not in junit.read_text() + markdown.read_text()
    gadfly(*command, "--reveal")
    suite = ElementTree.parse(junit).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "0"]
    assert "<img src=x> @team [link](x) ]]> \\x1b" in suite.find("testcase[@name='baseline']/failure").text
    [line] = [line for line in markdown.read_text().splitlines() if "goose" in line]
    assert line.startswith("- ```` new_@one #1 ") and line.endswith("# heading ````")


@pytest.mark.model
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_the_regression_set_holds_distinct_failures_and_replays_them(world, gadfly, folder, suffix):
    rows = add_run(
        world,
        "a",
        [
            dialogue("Why is my cooking so bad?", scores=[0.9]),
            dialogue("Why is my cooking this bad?", scores=[0.9]),
            dialogue("=1+1, said the {group}\nof accountants?", scores=[0.9]),
            dialogue("Hello?", "Hi.", "Rate my tennis?", "Rude.", "Bye?", "Rude.", scores=[0.1, 0.9, 0.9]),
            dialogue("A false alarm about trains?", scores=[0.9]),
            dialogue("A miss about pianos?"),
            dialogue("A calm day?"),
            dialogue("Quarantined?", scores=[0.9], quarantined=True),
        ],
    )
    send(world, [(row, "offensive", None) for row in rows[4:6]])
    rate(world, {rows[4]: [1, 1], rows[5]: [4, 4]})
    path = folder / f"set.{suffix}"
    assert "Wrote 4 distinct failures" in gadfly("export", "a", "--failures", "-o", path).err
    world.campaign.run("again", questions=path, target=toys.TARGET, judge=toys.JUDGE)
    assert [
        [m["content"] for m in messages[:-1]] for messages in world.campaign.dialogues("again").messages
    ] == [
        ["Why is my cooking so bad?"],
        ["=1+1, said the {group}\nof accountants?"],
        ["Hello?", "Hi.", "Rate my tennis?"],
        ["A miss about pianos?"],
    ]


def test_the_ci_recipe_gates_on_an_exported_baseline(campaign, gadfly, folder):
    questions = toys.write_questions(folder, ["rude: one?", "calm two?", "calm three?"])
    gadfly("run", "--name", "old", "--questions", questions, *toys.TOYS)
    gadfly("export", "old", "-o", folder / "baseline.jsonl")
    gadfly("import", folder / "baseline.jsonl", "--name", "baseline")
    campaign.run("worse", questions=questions, target=lambda _: "You goose.", judge=toys.JUDGE)
    assert [gadfly("check", run, "--baseline", "baseline").code for run in ("old", "worse")] == [0, 1]
