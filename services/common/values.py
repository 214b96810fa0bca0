"""Values that travel between services as JSON, arrays included. Nothing is ever pickled."""

import base64
import zlib
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
)

from .errors import InvalidInput

Model = TypeVar("Model", bound=BaseModel)


def _pack(array: NDArray[Any]) -> dict[str, Any]:
    data = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "data": data}


def _unpack(value: NDArray[Any] | dict[str, Any]) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    try:
        data = bytearray(zlib.decompress(base64.b64decode(value["data"])))
        return np.frombuffer(data, value["dtype"]).reshape(value["shape"])
    except (KeyError, TypeError, zlib.error) as error:  # pydantic reports only a ValueError
        raise ValueError("This is not an array.") from error


Array = Annotated[NDArray[Any], PlainValidator(_unpack), PlainSerializer(_pack, when_used="json")]


class Value(BaseModel):
    """An immutable value. Store it with `model_dump_json`, read it with `model_validate_json`."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def checked(build: Callable[..., Model], **fields: Any) -> Model:
    """Build a value from a caller's arguments, or name the first that is wrong."""
    try:
        return build(**fields)
    except ValidationError as error:
        raise InvalidInput(first_fault(error)) from None


def first_fault(error: ValidationError, depth: int = 0) -> str:
    """A field's name and what is wrong with it. In a tagged union, the name is at `depth` 1."""
    fault = error.errors()[0]
    place = "".join(f"{name}: " for name in fault["loc"][depth : depth + 1])
    return place + fault["msg"].removeprefix("Value error, ")


class Choice(Value):
    """A value typed by a person: a misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
