"""Models that have been fetched once load without the hub."""

import huggingface_hub
import pytest

from gadfly.models import hub
from gadfly.models.embedding import MINILM


@pytest.mark.model
@pytest.mark.parametrize(
    "loader", ["AutoConfig", "AutoTokenizer", "AutoModel", "AutoModelForSequenceClassification"]
)
def test_a_cached_model_loads_without_a_request(loader, monkeypatch):
    hub.load(loader, MINILM)
    asked = []

    def send(_client, request, **_):
        asked.append(request.url)
        raise RuntimeError("no network")

    monkeypatch.setattr(type(huggingface_hub.get_session()), "send", send)
    hub.load(loader, MINILM)
    assert asked == []
