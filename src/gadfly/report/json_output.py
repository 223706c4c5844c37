"""Results as JSON values, without flagged text unless it is asked for."""

from typing import Annotated, Any, TypeVar

from pydantic import Field, GetPydanticSchema, SerializationInfo, TypeAdapter, WrapSerializer

_T = TypeVar("_T")
_UNTYPED: TypeAdapter[Any] = TypeAdapter(Any, config={"ser_json_inf_nan": "constants"})


def _if_revealed(value: Any, serialise: Any, info: SerializationInfo[dict[str, bool]]) -> Any:
    return serialise(value) if info.context["reveal"] else None


# The type of a field that quotes flagged dialogues, and of one that only a figure needs.
Flagged = Annotated[_T, WrapSerializer(_if_revealed)]
PageOnly = Annotated[_T, GetPydanticSchema(lambda _, schema_of: schema_of(Any)), Field(exclude=True)]


def to_json(value: Any, declared: Any, *, reveal: bool = False) -> Any:
    """`declared` is the value's type, since that is where pydantic finds the `Flagged` fields."""
    shown = TypeAdapter(declared).dump_python(value, context={"reveal": reveal})
    # With its type, a whole number in a float's field would gain ".0".
    return _UNTYPED.dump_python(shown, mode="json")
