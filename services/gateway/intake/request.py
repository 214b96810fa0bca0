"""A request whose body waits on disk until there is room for what it will become."""

from collections.abc import Callable, Iterator
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

from flask import Request, current_app
from pydantic_core import from_json

from ...common import limits
from ...common.errors import InvalidInput, TooLarge
from .room import hold_for_body
from .validation import validated

View = TypeVar("View", bound=Callable[..., Any])

_PIECE_BYTES = 64 * 2**10
# At least what a byte of JSON takes once it is parsed and validated, and what each mark adds.
_WEIGHT_A_BYTE = 6
_WEIGHTS = {b",": 56, b'"': 60, b"[": 200, b"{": 800}
_UPLOADS = ("images.upload_image", "imports.read_import")


def screened_by(screen: Callable[..., None]) -> Callable[[View], View]:
    """`screen(body, **path_values)` sees the plain JSON, and may refuse it unvalidated."""

    def declare(view: View) -> View:
        view.__dict__["screen"] = screen
        return view

    return declare


def pieces(stream: IO[bytes], size: int = limits.MAX_UPLOAD_BYTES + 1) -> Iterator[bytes]:
    """Up to `size` bytes, a few at a time."""
    while piece := stream.read(min(size, _PIECE_BYTES)):
        size -= len(piece)
        yield piece


def weight_of(text: bytes) -> int:
    marks = sum(text.count(mark) * each for mark, each in _WEIGHTS.items())
    return len(text) * _WEIGHT_A_BYTE + marks


class BoundedRequest(Request):
    max_form_parts = 16
    max_form_memory_size = 2 * _PIECE_BYTES

    @property
    def is_upload(self) -> bool:
        return self.endpoint in _UPLOADS and self.mimetype == "multipart/form-data"

    @property
    def want_form_data_parsed(self) -> bool:
        return self.is_upload

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        return SpooledTemporaryFile(_PIECE_BYTES)

    @cached_property
    def _body(self) -> bytes:
        with self._get_file_stream() as file:  # so a slow sender holds no room
            weight = 0
            for piece in pieces(self.stream):
                file.write(piece)
                weight += weight_of(piece)
            if weight > limits.MAX_PARSED_BYTES:
                raise TooLarge("The body holds too many values. Send it in several requests.")
            hold_for_body(weight)
            file.seek(0)
            return file.read()

    def get_data(self, *_: Any, **__: Any) -> Any:
        return self._body

    def get_json(self, *_: Any, **__: Any) -> Any:
        """The body as its route's model, which APIFlask then takes as it is.

        Refuses NaN, lone surrogates and deep nesting. An empty body is an empty object.
        """
        text = self._body or b"{}"
        _check_lists(text)
        try:
            body = from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise InvalidInput(f"The body is not JSON: {error}.", code="not_json") from None
        if not isinstance(body, dict):
            raise InvalidInput("The body must be a JSON object.", code="not_json")
        view: Any = current_app.view_functions[str(self.endpoint)]
        if screen := getattr(view, "screen", None):
            screen(body, **self.view_args or {})
        return validated(view._spec["body"], body)

    def close(self) -> None:
        vars(self).pop("_body", None)  # a request outlives its reply, until the collector runs
        super().close()


def _check_lists(text: bytes) -> None:
    if text.count(b"[") <= limits.MAX_JSON_LISTS:
        return
    # Compressed RLE is full of brackets, so only those between the strings count.
    between = text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2]
    if sum(part.count(b"[") for part in between) > limits.MAX_JSON_LISTS:
        raise TooLarge(f"The body is past the limit of {limits.MAX_JSON_LISTS:,} lists and points.")
