import os

import pytest


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "AZURE_OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def waits(monkeypatch):
    """Makes retries immediate, and lists the seconds that each would have waited."""
    from gadfly.models.endpoints import client, pacing

    asked = []

    def note(failures, seconds):
        asked.append(pacing.wait_before_retry(failures, seconds))
        return 0.002

    monkeypatch.setattr(client, "wait_before_retry", note)
    return asked
