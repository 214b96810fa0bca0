"""Many clients send null for an option that they leave out."""

from typing import Any

from pydantic import BaseModel, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema

_NULL = {"type": "null"}
_NOTES = ("title", "description", "default")


class NullMeansDefault(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        """A field whose default is null keeps it: `choice: null` is an answer."""
        if not isinstance(given, dict):
            return given
        defaulted = cls._defaulted()
        return {k: v for k, v in given.items() if v is not None or k not in defaulted}

    @classmethod
    def _defaulted(cls) -> set[str]:
        return {name for name, field in cls.model_fields.items() if field.default is not None}

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler, /
    ) -> dict[str, Any]:
        """So that the OpenAPI document allows what is accepted."""
        made = handler(core_schema)
        schema = handler.resolve_ref_schema(made)
        for name in cls._defaulted().difference(schema.get("required", ())):
            field = schema["properties"][name]
            if _NULL not in field.get("anyOf", ()):
                rules = {key: field.pop(key) for key in list(field) if key not in _NOTES}
                field["anyOf"] = [rules, _NULL]
        return made
