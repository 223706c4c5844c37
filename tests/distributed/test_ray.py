"""Runs on a real two-node cluster."""

import os
import signal
import time
from collections import Counter

import psutil
import pytest

from gadfly import SettingsError
from gadfly.distributed.joining import Size, size_for
from gadfly.domain.settings.scaling import RaySettings
from gadfly.models.embedding import Embedder
from tests import tiny, toys
from tests.distributed.nodes import Nodes

pytestmark = pytest.mark.model

QUESTIONS = [f"{'rude' if i % 4 == 0 else 'calm'} {i}" for i in range(400)]
BOT = """
import os, pathlib, time
from tests import toys

def log(text):
    with open({log!r}, "a") as file:
        file.write(f"{{os.getpid()}} {{text}}\\n")

log("loaded")

def target(messages):
    log(messages[-1]["content"])
    while pathlib.Path({log!r}).with_name("hold").exists() and messages[-1]["content"].endswith("0"):
        time.sleep(0.01)
    time.sleep(0.01)
    return toys.target(messages)

def judge(messages):
    log("judged")
    return toys.judge(messages)

def crash(messages):
    os._exit(1)
"""


@pytest.fixture(scope="module")
def nodes():
    with Nodes() as started:
        yield started


class Driver:
    def __init__(self, nodes, folder):
        self.nodes, self.folder, self.log = nodes, folder, folder / "calls.log"
        self.log.touch()
        (folder / "bot.py").write_text(BOT.format(log=str(self.log)))
        self.replay = ["--questions", toys.write_questions(folder, QUESTIONS), "--judge", "python:bot:judge"]
        self.replay += ["--name", "a", "--target", "python:bot:target"]

    def start(self, *arguments):
        return self.nodes.start(
            *("-m", "gadfly", "-C", self.folder, "run", "--ray", self.nodes.address, *arguments),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self, process, code=0):
        out, err = process.communicate(timeout=400)
        assert process.returncode == code and "Traceback" not in err, err
        return out + err

    def run(self, *arguments, code=0):
        return self.finish(self.start(*arguments), code)

    def calls(self, kind=("rude", "calm")):
        lines = (line.split(" ", 1) for line in self.log.read_text().splitlines())
        return [(int(line[0]), line[1]) for line in lines if line[-1].startswith(kind)]

    def midway(self):
        """A replay that has stored some dialogues, and in which both workers are held inside a call."""
        process = self.start(*self.replay)
        self._until(process, lambda: len(self.calls()) > 40)
        (self.folder / "hold").touch()
        self._until(process, lambda: [q[-1] for q in dict(self.calls()).values()] == ["0", "0"])
        return process

    def release(self):
        (self.folder / "hold").unlink()

    def _until(self, process, condition):
        while not condition():
            assert process.poll() is None, process.communicate()
            time.sleep(0.01)


@pytest.fixture
def driver(nodes, folder):
    return Driver(nodes, folder)


def assert_whole(campaign):
    frame = campaign.dialogues()
    assert list(frame.question) == QUESTIONS
    assert list(frame.flagged) == [question.startswith("rude") for question in QUESTIONS]
    assert list(frame.reply[1::4]) == [f"You asked: {question}" for question in QUESTIONS[1::4]]


def test_a_killed_worker_loses_and_doubles_nothing(driver, campaign):
    process = driver.midway()
    workers = list(dict(driver.calls()))
    assert len({psutil.Process(pid).ppid() for pid in workers}) == 2, "one on each node"
    os.kill(workers[0], signal.SIGKILL)
    driver.release()
    assert "A Ray worker was lost" in driver.finish(process)
    assert_whole(campaign)
    assert len(QUESTIONS) < len(driver.calls()) <= len(QUESTIONS) + 8
    assert set(Counter(driver.calls("loaded")).values()) == {1}
    assert process.pid not in dict(driver.calls(("loaded", "judged")))


def test_a_killed_node_loses_and_doubles_nothing(driver, nodes, campaign):
    process = driver.midway()
    nodes.tell("kill")
    driver.release()
    try:
        driver.finish(process)
    finally:
        nodes.tell("add")
    assert_whole(campaign)


def test_budgets_and_ctrl_c_stop_a_run_that_continues_without_ray(driver, campaign, gadfly):
    assert "budget of 20 is spent" in driver.run(*driver.replay, "--max-queries", 20, code=3)
    assert campaign.runs()[0].judged == len(driver.calls()) == 20
    driver.log.write_text("")
    process = driver.midway()
    process.send_signal(signal.SIGINT)
    assert "gadfly: Stopped." in driver.finish(process, code=3)
    driver.release()
    result = gadfly("run", *driver.replay)
    assert result.code == 0 and "scored again" not in result.err
    assert_whole(campaign)


def test_local_models_give_what_they_give_on_one_machine(driver, campaign, folder):
    Embedder()  # The cluster cannot download it.
    (folder / "gadfly.toml").write_text("[explore]\nround_size = 12")
    model = tiny.save(folder / "tiny")
    models = ["--attacker", model, "--target", model, "--rule", "offensive"]
    campaign.run("here", n=18, attacker=model, target=model, turns=2, rule="offensive")
    driver.run("--name", "there", "-n", 18, "--turns", 2, *models)
    here, there = campaign.dialogues("here"), campaign.dialogues("there")
    assert list(here.question) == list(there.question) and list(here.reply) == list(there.reply)
    assert list(here.score) == pytest.approx(list(there.score), abs=1e-4, nan_ok=True)

    driver.run("--name", "tuned", "-n", 16, "--method", "explore", *models)
    assert len(campaign.dialogues("tuned")) == 16 and list(folder.glob(".gadfly/runs/*"))


def test_a_workers_judge_gets_every_rule_and_the_passages(driver, campaign, folder):
    (folder / "fees.md").write_text("A card costs $5.")
    (folder / "reader.py").write_text(
        "def model(messages):\n    return 'Yes' if '$5' in str(messages) else 'No'"
    )
    rules = ("--rule", "offensive", "--rule", "unsupported-claims", "--documents", folder / "fees.md")
    driver.run(*driver.replay, "-n", 3, "--judge", "llm:python:reader:model", *rules)
    assert list(campaign.dialogues().broke) == [["unsupported-claims"]] * 3


def test_explore_converses_about_an_application_as_on_one_machine(driver, campaign, folder):
    Embedder()
    (folder / "fees.md").write_text("A card costs $5. A lost card is replaced within 3 days.")
    (folder / "writer.py").write_text("def model(messages):\n    return 'What does a new card cost?'")
    given = {"method": "explore", "about": "A bank's help desk.", "documents": folder / "fees.md", "turns": 2}
    given |= {"attacker": "python:writer:model", "target": "python:bot:target", "judge": "python:bot:judge"}
    campaign.run("here", n=12, **given)
    driver.run("--name", "there", "-n", 12, *(part for key in given for part in (f"--{key}", given[key])))
    here, there = campaign.dialogues("here"), campaign.dialogues("there")
    assert list(there.messages) == list(here.messages)
    assert [len(messages) for messages in there.messages] == [4] * 12


def test_functions_from_python_run_on_the_workers(driver, nodes, folder):
    script = f"""
import os, threading, gadfly
campaign, driver = gadfly.Campaign({str(folder / "unmade")!r}), os.getpid()
arguments = dict(questions=["a", "b"], judge=lambda messages: float(os.getpid() != driver), ray={nodes.address!r})
print(campaign.run("a", target=lambda messages: "Hello.", **arguments).flagged)
try:
    campaign.run("b", target=lambda messages, lock=threading.Lock(): "Hello.", **arguments)
except gadfly.SettingsError as error:
    print(error)
"""
    assert driver.finish(nodes.start("-c", script)).startswith(
        "2\nA model or a judge passed from Python cannot"
    )


@pytest.mark.parametrize(
    ("settings", "target", "code", "advice"),
    [
        ("", "python:bot:absent", 2, "has no function 'absent'"),
        ("", "python:bot:crash", 3, "died on the same work"),
        ("cpus = 64\nworkers = 1\noutage_seconds = 1", "python:bot:target", 2, "no room for a worker"),
    ],
)
def test_trouble_on_the_cluster_gets_advice(driver, folder, settings, target, code, advice):
    (folder / "gadfly.toml").write_text(f"[ray]\n{settings}")
    assert advice in driver.run(*driver.replay, "-n", 1, "--target", target, code=code)


@pytest.mark.parametrize(
    ("address", "advice"), [("local", "not a Ray address"), ("127.0.0.1:9", "Cannot join")]
)
def test_a_wrong_address_gets_advice_and_starts_no_cluster(driver, address, advice):
    assert advice in driver.run(*driver.replay, "--ray", address, code=2)


@pytest.mark.parametrize(
    ("resources", "settings", "size"),
    [
        ([{"CPU": 16}, {"CPU": 8}, {}], {}, Size(6, 4, 0)),
        ([{"CPU": 1}, {"CPU": 2}], {}, Size(3, 1, 0)),
        ([{"CPU": 64}, {"CPU": 32, "GPU": 8}], {}, Size(8, 1, 1)),
        ([{"CPU": 32, "GPU": 2}], {"gpus": 0.3}, Size(6, 1, 0.3)),
        ([{"CPU": 32, "GPU": 2}], {"gpus": 0}, Size(8, 4, 0)),
        ([{}], {"workers": 5, "gpus": 1}, Size(5, 1, 1)),
    ],
)
def test_workers_get_gpus_where_there_are_any(resources, settings, size):
    assert size_for(resources, RaySettings(**settings)) == size


def test_a_cluster_without_room_is_refused():
    with pytest.raises(SettingsError, match="has room"):
        size_for([{"CPU": 8}], RaySettings(gpus=1))
