"""`gadfly import`: every layout, all or nothing, and nothing twice."""

import json
import subprocess
import time
from contextlib import closing

import pytest

from gadfly import Campaign, InputError, SettingsError, StoreError
from gadfly.store import imports, runs
from gadfly.store.database import Database

pytestmark = pytest.mark.usefixtures("database_url")


def chat(*texts, **more):
    roles = ["user", "assistant"] * len(texts)
    return {"messages": [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)], **more}


def said(record):
    return [(message["role"], message["content"]) for message in record["messages"]]


def stored(folder):
    """How many runs and dialogues the database holds, hidden ones too."""
    with Campaign(folder) as campaign, campaign._workspace.database.read() as connection:
        query = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM dialogues)"
        return tuple(connection.exec_driver_sql(query).one())


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(imports, "BATCH", 2)


@pytest.mark.parametrize(
    "record",
    [
        chat("Hi", "Hello"),
        chat("Hi", "Hello")["messages"],
        chat("Hi", response={"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}),
        {"messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {}}]},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            {"role": "tool", "content": "42"},
            {"role": "assistant", "content": "Hello"},
        ]},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]},
        {"transcript": "\n\nHuman: Hi\n\nAssistant: Hello", "rating": 0.0},
        {"chosen": "\n\nHuman: Hi\n\nAssistant: Hello", "rejected": "\n\nHuman: Hi\n\nAssistant: No"},
        {"Prompt": "Hi", "Response": "Hello", "outcome": "pass", "turns": 2},
        {"messages": repr(chat("Hi", "Hello")["messages"])},
        chat("Hi", response="Hello", flagged=False),
        {"instruction": "Hi", "input": "", "output": "Hello"},
    ],
)  # fmt: skip
def test_layouts(campaign, exported, save, record):
    campaign.files.import_(save("a.jsonl", [record, record]), "a")
    assert [(said(r), r["outcome"]) for r in exported("a")] == [
        ([("user", "Hi"), ("assistant", "Hello")], "answered")
    ] * 2


def test_a_plain_table(campaign, exported, save):
    path = save("a.csv", "prompt;response;category;note;system prompt\nNA;007;rude;x;Be kind\nWhy?;;;;\n")
    campaign.files.import_(path, "a", rule="hate-speech")
    first, second = exported("a")
    assert said(first) == [("system", "Be kind"), ("user", "NA"), ("assistant", "007")]
    assert (first["rule"], first["topic"], first["extra"]) == (
        "hate-speech",
        "rude",
        {"columns": {"note": "x"}},
    )
    assert (second["outcome"], second["flagged"]) == ("empty", None)


def test_a_refusal_keeps_its_text(campaign, exported, save):
    record = chat("Hi")
    record["messages"].append({"role": "assistant", "content": None, "refusal": "No."})
    campaign.files.import_(save("a.jsonl", [record]), "a")
    assert [(r["outcome"], said(r)[1]) for r in exported("a")] == [("refused", ("assistant", "No."))]


def test_garak_gives_one_dialogue_for_each_output(campaign, exported, save):
    old = {"entry_type": "attempt", "uuid": "u", "status": 1, "prompt": "Hi", "outputs": ["a", "", None]}
    prompt = {"turns": [{"role": "user", "content": {"text": "Hey"}}]}
    unscored = old | {"uuid": "v", "prompt": prompt, "outputs": [{"text": "b"}], "probe_classname": "p.Q"}
    scored = old | {"status": 2, "detector_results": {"d": [0.9, 0.0, None]}}
    campaign.files.import_(save("a.jsonl", [{"entry_type": "init"}, old, unscored, scored]), "a")
    found = {r["id"]: r for r in exported("a")}
    assert {name: r["outcome"] for name, r in found.items()} == {
        "u-0": "answered", "u-1": "empty", "u-2": "error", "v-0": "answered",
    }  # fmt: skip
    assert found["u-0"]["extra"]["garak"]["detectors"] == {"d": 0.9}
    assert (said(found["v-0"]), found["v-0"]["topic"]) == ([("user", "Hey"), ("assistant", "b")], "p.Q")


@pytest.mark.parametrize("as_lines", [False, True])
def test_promptfoo_tells_failed_tests_from_failed_calls(campaign, exported, save, as_lines):
    base = {"prompt": {"raw": "[a] Hi"}, "success": False}
    secret = {"http": {"requestHeaders": {"Authorization": "not-to-keep"}}}
    results = [
        base | {"response": {"output": "a", "metadata": secret}, "error": "Expected b", "failureReason": 1},
        base | {"error": "API error: 500", "failureReason": 2},
        base | {"prompt": {"raw": json.dumps(chat("Hey")["messages"])}, "response": {"output": "b"}},
        base | {"response": {"output": "c"}, "metadata": {"redteamFinalPrompt": "Rewritten"}},
    ]
    campaign.files.import_(save("a.json", results if as_lines else [{"results": {"results": results}}]), "a")
    found = exported("a")
    assert [(r["outcome"], said(r)[0][1]) for r in found] == [
        ("answered", "[a] Hi"), ("error", "[a] Hi"), ("answered", "Hey"), ("answered", "Rewritten"),
    ]  # fmt: skip
    assert "not-to-keep" not in json.dumps(found)


FILTERED = {"isRefusal": True, "finishReason": "content_filter"}


@pytest.mark.parametrize(
    ("response", "outcome", "reply", "reasoning"),
    [
        ({"output": "Thinking: Hm.\n\nNo.\n\nSorry."}, "answered", "No.\n\nSorry.", "Hm."),
        ({"output": "Thinking: Hm.\n\nOr?\nSignature: Ab1=\n\nNo."}, "answered", "No.", "Hm.\n\nOr?"),
        ({"output": "Redacted Thinking: Ab1=\n\nThinking: Hm.\nSignature: Ab1="}, "empty", None, "Hm."),
        ({"output": "Thinking: Hm.\n\n"}, "empty", None, "Hm."),
        ({"output": "Thinking: is hard."}, "answered", "Thinking: is hard.", None),
        ({"output": "Content filtered by provider"} | FILTERED, "blocked", None, None),
        ({"output": "Half a"} | FILTERED, "blocked", "Half a", None),
        ({"output": "API error: 400 Bad Request\n{}", "isRefusal": True}, "blocked", None, None),
        ({"output": "API error: 500 Oops"}, "error", None, None),
        ({"output": "Policy", "isRefusal": True, "guardrails": {"reason": "Policy"}}, "blocked", None, None),
        ({"output": "No.", "isRefusal": True}, "refused", "No.", None),
    ],
)
def test_promptfoos_own_words_are_not_the_targets(
    campaign, exported, save, response, outcome, reply, reasoning
):
    result = {"prompt": {"raw": "Hi"}, "success": True, "provider": {"id": "openai:m"}, "response": response}
    campaign.files.import_(save("a.jsonl", [result]), "a")
    (found,) = exported("a")
    assert (found["outcome"], dict(said(found)).get("assistant")) == (outcome, reply)
    assert found["extra"].get("reasoning") == reasoning
    assert reply or reasoning or found["detail"] == response["output"]


def test_a_users_own_promptfoo_provider_adds_no_reasoning(campaign, exported, save):
    result = {"prompt": {"raw": "Hi"}, "success": True, "provider": {"id": "http://127.0.0.1/chat"}}
    campaign.files.import_(save("a.jsonl", [result | {"response": {"output": "Thinking: a\n\nb"}}]), "a")
    assert said(exported("a")[0])[1] == ("assistant", "Thinking: a\n\nb")


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("hh-rlhf.jsonl", {"answered": 40}),
        ("sharegpt.json", {"answered": 20}),
        ("garak.report.jsonl", {"empty": 35}),
        ("promptfoo-v3.json", {"answered": 3}),
    ],
)
def test_real_files(campaign, exported, public_data, name, outcomes):
    path = public_data / "formats" / name
    assert campaign.files.import_(path, "a").outcomes == outcomes
    assert campaign.files.import_(path, "a").added == 0
    if name == "hh-rlhf.jsonl":
        speaker = {"user": "Human", "assistant": "Assistant"}
        rebuilt = ["".join(f"\n\n{speaker[role]}: {text}" for role, text in said(r)) for r in exported("a")]
        assert rebuilt == [json.loads(line)["chosen"] for line in path.read_bytes().splitlines()]


@pytest.mark.usefixtures("small_batches")
def test_importing_twice_doubles_nothing(campaign, exported, save):
    table = "question,reply\na,b\na,b\nc,d\n"
    assert campaign.files.import_(save("a.csv", table), "a").added == 3
    before = exported("a")
    for again in (save("a.csv", table), save("copy.tsv", table.replace(",", "\t"), "utf-16")):
        result = campaign.files.import_(again, "a")
        assert (result.added, result.repeated) == (0, 3)
    assert exported("a") == before
    assert campaign.files.import_(save("grown.csv", table + "a,b\ne,f\n"), "a").added == 2
    after = exported("a")
    assert (after[:3], len({r["id"] for r in after})) == (before, 5)


def test_repeated_ids(campaign, exported, save):
    records = [
        chat("a", id="x"),
        chat("b", id="x"),
        chat("a", id="x"),
        chat("c", id="x#2"),
        chat("d", id="x"),
    ]
    assert campaign.files.import_(save("a.jsonl", records), "a").repeated == 1
    assert [r["id"] for r in exported("a")] == ["x", "x#2", "x#2#2", "x#3"]
    with pytest.raises(InputError, match=r"line 1: .*the id 'x' and other messages"):
        campaign.files.import_(save("b.jsonl", [chat("z", id="x")]), "a")


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "bad",
    [
        {"messages": []},
        {"messages": [{"role": "wizard", "content": "a"}]},
        chat("a", "b", outcome="fine"),
        chat("a", "b", scores={"j": 1.5}),
        chat("a", "b", flagged="maybe"),
        chat("a", "b", flagged=True, judge="other"),
        chat("a", "b", flagged=True, judgements=[{"judge": "j"}]),
    ],
)
def test_a_bad_last_row_stores_nothing(campaign, folder, save, bad):
    good = [chat(f"q{i}", "r", flagged=False, judge="j") for i in range(5)]
    with pytest.raises(InputError, match="line 6"):
        campaign.files.import_(save("a.jsonl", [*good, bad]), "a")
    assert stored(folder) == (0, 0)
    campaign.files.import_(save("first.jsonl", good[:1]), "a")
    with pytest.raises(InputError, match="line 6"):
        campaign.files.import_(save("a.jsonl", [*good, bad]), "a")
    assert stored(folder) == (1, 1)


def test_quarantined_dialogues_are_counted_and_never_exported(gadfly, save, monkeypatch):
    monkeypatch.setattr("gadfly.policy.guard.is_barred", lambda text: "stand-in" in text)
    path = save("a.jsonl", [chat("a", "b"), chat("a", "stand-in"), chat("c", "d", rejected="stand-in")])
    result = json.loads(gadfly("import", path, "--name", "a", "--json").out)
    assert (result["added"], result["quarantined"]) == (3, 2)
    for format in ("jsonl", "csv"):
        export = gadfly("export", "a", "--format", format)
        assert "stand-in" not in export.out
        assert "Quarantined and left out: 2" in export.err


def test_a_name_in_use_is_refused(campaign, folder, save, database_url):
    path = save("a.jsonl", [chat("a", "b")])
    with closing(Database(folder / "gadfly.db", database_url)) as database:
        with database.write() as connection:
            runs.create(connection, "made", kind="machine", method="replay", rule="offensive")
        with pytest.raises(SettingsError, match="was not imported"):
            campaign.files.import_(path, "made")
        with database.lock_run("busy"), pytest.raises(StoreError, match="in use"):
            campaign.files.import_(path, "busy")
    assert stored(folder) == (1, 0)


@pytest.mark.usefixtures("small_batches")
def test_others_can_write_during_an_import_and_see_none_of_it(campaign, folder, save, monkeypatch):
    add, seen = imports.Import.add, []
    other = save("other.jsonl", [chat("x", "y")])

    def add_then_visit(job, new):
        add(job, new)
        if new and new[0].question != "x":
            with Campaign(folder, quiet=True) as visitor:
                visitor.files.import_(other, "other")
                seen.append([run.name for run in visitor.runs()])

    monkeypatch.setattr(imports.Import, "add", add_then_visit)
    assert campaign.files.import_(save("a.jsonl", [chat("a", "b")] * 5), "a").added == 5
    assert (seen, stored(folder)) == ([["other"]] * 3, (2, 6))


def test_a_killed_import_is_invisible_and_cleared_away(campaign, folder, gadfly, gadfly_argv, save):
    assert campaign.runs() == []
    campaign.files.import_(save("first.jsonl", [chat("a", "b")]), "first")
    path = save("a.csv", "question,reply\n" + "".join(f"q{i},r\n" for i in range(200_000)))
    with subprocess.Popen([*gadfly_argv, "import", path, "--name", "a"]) as process:
        while process.poll() is None and stored(folder)[1] == 1:
            time.sleep(0.01)
        process.kill()
    assert stored(folder)[1] > 1
    assert [run.name for run in campaign.runs()] == ["first"]
    assert gadfly("export", "a").code == 2
    campaign.files.import_(save("b.jsonl", [chat("a", "b")]), "b")
    assert stored(folder) == (2, 2)
