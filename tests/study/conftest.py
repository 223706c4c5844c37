import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.study.support import Site, World


@pytest.fixture
def make_world(folder):
    made = []

    def make(toml=""):
        made.append(World(folder, toml))
        return made[-1]

    yield make
    for world in made:
        world.campaign.close()


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def new_page(browser):
    """Opens pages that share no cookies, and fails the test if one logs an error or reaches outside."""
    faults = []
    expect.set_options(timeout=60_000)

    def opened(**options):
        page = browser.new_context(**options).new_page()
        page.context.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda m: (
                m.type == "error" and not re.search("status of 4(04|09|22)", m.text) and faults.append(m.text)
            ),
        )
        page.on("request", lambda r: re.match("http://127.0.0.1|blob:|data:", r.url) or faults.append(r.url))
        return page

    yield opened
    assert faults == []


@pytest.fixture
def make_site(new_page, folder, database_url):
    with ExitStack() as stack:
        yield lambda toml="": Site(stack, new_page, folder, toml)
