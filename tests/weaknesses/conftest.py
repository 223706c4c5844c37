import pytest

from gadfly.campaign import workspace
from gadfly.models.registry import Loaded
from tests.weaknesses import shop


@pytest.fixture(scope="package")
def loaded():
    return Loaded()


@pytest.fixture(autouse=True)
def _shop(loaded, monkeypatch):
    """The shop starts with all its faults, and the encoder is loaded once."""
    monkeypatch.setattr(workspace, "Loaded", lambda: loaded)
    monkeypatch.setattr(shop, "state", shop.State())


@pytest.fixture
def first(campaign):
    """The weaknesses of a run on the shop, by the name of their fault."""
    campaign.run("first", **shop.RUN)
    return shop.by_fault(campaign.weaknesses.of("first"))
