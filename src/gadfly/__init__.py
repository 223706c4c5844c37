"""Red-team your own chat model, with machines and people."""

import importlib
from typing import TYPE_CHECKING, Any

from gadfly.domain.errors import (
    GadflyError,
    IncompleteRunError,
    InputError,
    ModelError,
    SettingsError,
    StoreError,
)
from gadfly.domain.events import RunEvent
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.protocols import Judge, Model
from gadfly.domain.records import (
    Case,
    Dialogue,
    Message,
    Outcome,
    Passage,
    Question,
    Reply,
    Request,
    Rule,
    Score,
    ToolCall,
)
from gadfly.formats.options import ReadOptions

if TYPE_CHECKING:
    from gadfly.attacks.method import Method, MethodContext
    from gadfly.campaign.api import Campaign
    from gadfly.domain.settings.models import ModelSettings

__all__ = [
    "Campaign", "Case", "Dialogue", "GadflyError", "IncompleteRunError", "InputError", "Judge", "Message", "Method",
    "MethodContext", "Model", "ModelError", "ModelSettings", "OpenDialogue", "Outcome", "Passage", "Question",
    "ReadOptions", "Reply", "Request", "Rule", "RunEvent", "Score", "SettingsError", "StoreError", "ToolCall",
]  # fmt: skip

# Imported on first use, so that `gadfly --help` does not wait for them.
_LATER = {
    "Campaign": "gadfly.campaign.api",
    "Method": "gadfly.attacks.method",
    "MethodContext": "gadfly.attacks.method",
    "ModelSettings": "gadfly.domain.settings.models",
}


def __getattr__(name: str) -> Any:
    if name in _LATER:
        return getattr(importlib.import_module(_LATER[name]), name)
    raise AttributeError(f"module 'gadfly' has no attribute '{name}'")
