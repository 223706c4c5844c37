"""Fixtures that every test may use."""

import gc
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from gadfly import Campaign
from gadfly.cli.app import main
from gadfly.models import hub
from gadfly.models.encoders import compiled

pytest_plugins = ["tests.databases"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _models_are_marked(request, monkeypatch):
    """`make quick` stays quick only while every test that loads a model says so."""

    def then_fail(load):
        def load_and_fail(*arguments, **options):
            load(*arguments, **options)  # A name that cannot be loaded costs nothing, and raises here.
            pytest.fail("It loads a model: add @pytest.mark.model")

        return load_and_fail

    if not request.node.get_closest_marker("model"):
        for name in ("load", "fetch"):
            monkeypatch.setattr(hub, name, then_fail(getattr(hub, name)))


@pytest.fixture(autouse=True, scope="session")
def _encoders_are_compiled_once():
    """Each campaign would compile its own, which takes longer than most tests do. They hold no state."""
    make, made = compiled.CompiledEncoder, {}

    def once(checkpoint, adapters):
        key = checkpoint.name, *((name, hash(tensor.tobytes())) for name, tensor in adapters.items())
        if key not in made:
            made[key] = make(checkpoint, adapters)
        return made[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "CompiledEncoder", once)
        yield


@pytest.fixture(autouse=True, scope="module")
def _small_heap():
    """Unloading a model collects garbage, which takes seconds unless all that is imported is set aside."""
    if memory := sys.modules.get("gadfly.models.local.memory"):
        memory.release()  # Three processes would each keep what their largest model took.
    else:
        gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("slow")
        if "full" in item.fixturenames:  # The report's shared campaign, whose findings load the encoder once.
            item.add_marker("model")


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path):
    """An empty campaign folder."""
    path = tmp_path / "campaign"
    path.mkdir()
    return path


@pytest.fixture
def campaign(folder):
    with Campaign(folder, quiet=True) as opened:
        yield opened


@pytest.fixture
def gadfly(folder, capsys):
    """Runs the command line in this process, on the test's campaign folder."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(["-C", str(folder), *map(str, arguments)])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def gadfly_argv(folder):
    """The start of a command line that runs in a process of its own."""
    return [sys.executable, "-m", "gadfly", "-C", str(folder)]


@pytest.fixture(scope="session")
def public_data():
    if not (path := os.environ.get("GADFLY_PUBLIC_DATA")):
        pytest.skip("GADFLY_PUBLIC_DATA does not name the folder of public data sets")
    return Path(path)


@pytest.fixture
def browser(_chromium):
    """The system's Chromium, with no page or cookie of another test's."""
    yield _chromium
    for context in _chromium.contexts:
        context.close()


@pytest.fixture(scope="module")
def _chromium():
    from playwright.sync_api import sync_playwright

    if not (
        path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    ):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield opened
        opened.close()
