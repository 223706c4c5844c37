"""Models behind HTTP: the providers' APIs and servers like them, and any service that speaks JSON."""

from collections.abc import Mapping
from pathlib import Path

from gadfly.domain.errors import SettingsError
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.anthropic import AnthropicModel
from gadfly.models.endpoints.api import ApiModel
from gadfly.models.endpoints.chat import ChatModel
from gadfly.models.endpoints.model import EndpointModel
from gadfly.models.endpoints.providers import provider_client
from gadfly.models.endpoints.responses import ResponsesModel
from gadfly.models.endpoints.service import ServiceModel
from gadfly.models.keys import Keys, campaign_keys

_APIS: Mapping[str, tuple[type[ApiModel], str]] = {
    "openai": (ChatModel, "chat/completions"),
    "azure": (ChatModel, "chat/completions"),
    "openai-responses": (ResponsesModel, "responses"),
    "anthropic": (AnthropicModel, "v1/messages"),
}


def open_endpoint(
    name: str, settings: ModelSettings, concurrency: int, folder: Path = Path(), keys: Keys | None = None
) -> EndpointModel:
    """The model that `settings.model` names. Nothing is sent until it is asked. `folder` is the campaign's."""
    keys = keys or campaign_keys(folder)
    if settings.is_service:
        return ServiceModel(name, settings, keys, concurrency, folder)
    if (kind := settings.model.partition(":")[0]) not in _APIS:
        raise SettingsError(
            f"'{name}' names no known back end. Start its model with hf:, {':, '.join(_APIS)}:, python: or https://."
        )
    api, path = _APIS[kind]
    return api(name, settings, *provider_client(name, settings, concurrency, path, folder, keys), folder)
