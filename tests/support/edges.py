"""Requests with one value at or past a limit that an OpenAPI document states."""

import math
from typing import Any, NamedTuple

_HUGE_NUMBERS = {"integer": [2**31, 2**63, 10**400, -(2**63)], "number": [1e308, -1e308, 1e-320]}
_LONG = 20_000  # of a list or a text that has no limit


class Edge(NamedTuple):
    name: str
    value: Any
    is_past: bool = False


class Edges:
    def __init__(self, document):
        self._schemas = document["components"]["schemas"]

    def of(self, schema, sample=None):
        """Each is `sample` with one part replaced. Objects are entered only where it has them."""
        if "$ref" in schema:
            schema = self._schemas[schema["$ref"].rpartition("/")[2]]
        for branch in schema.get("anyOf", ()):
            yield from self.of(branch, sample)
        match schema.get("type"), "enum" in schema:
            case "integer" | "number", False:
                yield from _numbers(schema)
            case "string", False:
                yield from _sized(schema, "Length", lambda size: "\U0001f9ea" * size)
                yield Edge("a control character", "\0\r\n")
            case "array", _ if sample and isinstance(sample, list):
                yield from _sized(schema, "Items", lambda size: _entries(sample[0], size))
                parts = schema.get("prefixItems") or [schema.get("items", {})]
                for index, part in enumerate(parts):
                    for edge in self.of(part, sample[index]):
                        whole = [*sample[:index], edge.value, *sample[index + 1 :]]
                        yield Edge(f"{index}.{edge.name}", whole, edge.is_past)
            case "object", _ if isinstance(sample, dict):
                yield from self._fields(schema, sample)

    def _fields(self, schema, sample):
        fields = schema.get("properties", {})
        if sample and isinstance(values := schema.get("additionalProperties"), dict):
            key, value = next(iter(sample.items()))
            fields = {key: values}
            yield from _sized(
                schema, "Properties", lambda n: dict.fromkeys(_entries(key, n), value)
            )
        for name, field in fields.items():
            for edge in self.of(field, sample.get(name)):
                yield Edge(f"{name}.{edge.name}", sample | {name: edge.value}, edge.is_past)


def _entries(first, size):
    is_text = isinstance(first, str)
    return [f"{first}{n or ''}" if is_text else first for n in range(size)]


def _numbers(schema):
    def step(number, way):
        is_whole = schema["type"] == "integer"
        return int(number) + way if is_whole else math.nextafter(number, way * math.inf)

    for side, way in (("inimum", -1), ("aximum", 1)):
        if (limit := schema.get(f"m{side}")) is not None:
            yield Edge(f"at {limit}", step(step(limit, way), -way))
            yield Edge(f"past {limit}", step(limit, way), True)
        if (limit := schema.get(f"exclusiveM{side}")) is not None:
            yield Edge(f"within {limit}", step(limit, -way))
            yield Edge(f"at {limit}", step(step(limit, -way), way), True)
    if not {"maximum", "exclusiveMaximum"} & schema.keys():
        yield from (Edge(f"{str(n)[:8]}...", n) for n in _HUGE_NUMBERS[schema["type"]])


def _sized(schema, what, make):
    if least := schema.get(f"min{what}"):
        yield Edge(f"size {least - 1}", make(least - 1), True)
    most = schema.get(f"max{what}")
    yield Edge(f"size {most or _LONG}", make(most or _LONG))
    if most:
        yield Edge(f"size {most + 1}", make(most + 1), True)
