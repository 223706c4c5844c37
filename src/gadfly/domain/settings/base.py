"""What all tables of gadfly.toml have in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from gadfly.domain.errors import suggest


class Table(BaseModel):
    """A frozen table of settings. The docstring under each field is its line in the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_for_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return data


def one_or_more(value: Any) -> Any:
    """Lets a list of texts be written as its only item."""
    return (value,) if isinstance(value, str) else value
