"""Many clients send null for an option that they leave out."""

from typing import Any

from pydantic import BaseModel, model_validator


class NullMeansDefault(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        """A field whose default is null keeps it: `choice: null` is an answer."""
        if not isinstance(given, dict):
            return given
        defaulted = {name for name, field in cls.model_fields.items() if field.default is not None}
        return {k: v for k, v in given.items() if v is not None or k not in defaulted}
