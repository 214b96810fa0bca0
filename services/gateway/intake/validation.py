"""Checks a body against its model, and stops at the first fault in each list.

Pydantic would describe every wrong entry, at over a kilobyte each.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator, core_schema

from ...common.errors import InvalidInput

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
_NOT_SCHEMAS = ("default", "metadata", "serialization")
_MOST_FIELDS = 200  # given to a model that names each unknown one
_MOST_FAULTS = 5


def validated(model: type[BaseModel], body: dict[str, Any]) -> Any:
    try:
        return _validator(model).validate_python(body)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False, include_context=False)
    raise InvalidInput(describe([(".".join(map(str, f["loc"])), f["msg"]) for f in faults]))


def describe(faults: list[tuple[str, str]]) -> str:
    """One line for pairs of a field, which may be empty, and what is wrong with it."""
    lines = (
        (f"{field}: " if field else "") + message.removeprefix("Value error, ")
        for field, message in faults[:_MOST_FAULTS]
    )
    return "; ".join(lines)[:1000]


@cache
def _validator(model: type[BaseModel]) -> SchemaValidator:
    model.model_rebuild()
    return SchemaValidator(_failing_fast(model.__pydantic_core_schema__), _use_prebuilt=False)


def _failing_fast(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(map(_failing_fast, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    kept = _NOT_SCHEMAS if isinstance(kind, str) else ()  # otherwise, these are names of fields
    copy = {name: part if name in kept else _failing_fast(part) for name, part in schema.items()}
    if kind in _COLLECTIONS:
        copy["fail_fast"] = True
    if kind in ("list", "dict") and (most := schema.get("max_length")):
        return _after(partial(_few_entries, most), copy)
    if kind == "model" and schema["cls"].model_config.get("extra") == "forbid":
        return _after(_few_fields, copy)
    return copy


def _after(check: Callable[[Any], Any], schema: Any) -> Any:
    ref = schema.pop("ref", None)
    return core_schema.no_info_before_validator_function(check, schema, ref=ref)


def _few_entries(most: int, given: Any) -> Any:
    """Pydantic would first validate as many as are allowed."""
    if isinstance(given, list | dict) and len(given) > most:
        raise ValueError(f"there are {len(given):,} entries, and at most {most:,} are allowed")
    return given


def _few_fields(given: Any) -> Any:
    if isinstance(given, dict) and len(given) > _MOST_FIELDS:
        raise ValueError(f"there are {len(given):,} fields, most of them unknown")
    return given
