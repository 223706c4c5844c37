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

pytest_plugins = ["tests.databases"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _models_are_marked(request, monkeypatch):
    """`make quick` stays quick only while every test that loads a model says so."""
    if (hub := sys.modules.get("gadfly.models.hub")) and not request.node.get_closest_marker("model"):
        load = hub.load

        def load_and_fail(*arguments, **options):
            load(*arguments, **options)  # A name that cannot be loaded costs nothing, and raises here.
            pytest.fail("It loads a model: add @pytest.mark.model")

        monkeypatch.setattr(hub, "load", load_and_fail)


@pytest.fixture(autouse=True, scope="module")
def _small_heap():
    """Unloading a model collects garbage, which takes seconds unless all that is imported is set aside."""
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
def browser():
    """The system's Chromium."""
    from playwright.sync_api import sync_playwright

    if not (
        path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    ):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield opened
        opened.close()
