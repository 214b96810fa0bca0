"""Adds to the OpenAPI document what all routes share: roles, errors and `Idempotency-Key`."""

import re
from typing import Any

from apiflask import APIFlask

from .access.guard import Role, roles_of
from .failures import ErrorDetail

_ERROR = {
    "description": "The cause of the failure",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key within a day counts once",
    "schema": {"type": "string"},
}


def complete_spec(app: APIFlask, spec: dict[str, Any]) -> dict[str, Any]:
    components = spec.setdefault("components", {})
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Error"] = {
        "type": "object",
        "properties": {"error": ErrorDetail.model_json_schema()},
        "required": ["error"],
    }
    for rule in app.url_map.iter_rules():
        view = app.view_functions[rule.endpoint]
        path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule)
        for method, operation in spec["paths"].get(path, {}).items():
            if method.upper() in (rule.methods or ()):
                _complete_operation(operation, view)
    return spec


def _complete_operation(operation: dict[str, Any], view: Any) -> None:
    replies = {code: reply for code, reply in operation["responses"].items() if str(code) < "400"}
    operation["responses"] = replies | {"4XX": _ERROR, "503": _ERROR, "507": _ERROR}
    if Role.PUBLIC not in roles_of(view):
        operation["security"] = [{"token": []}]
        operation["x-roles"] = sorted(roles_of(view))
    if getattr(view, "is_idempotent", False):
        operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)
