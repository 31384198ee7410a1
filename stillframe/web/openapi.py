"""Where each operation is served, and the OpenAPI document, made from the operations' own models."""

from typing import Any, Literal

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from stillframe.service.operations import OPERATIONS
from stillframe.web.responses import STATUSES

ROUTES = {
    "query": ("POST", "/api/query"),
    "report": ("POST", "/api/reports/{name}"),
    "read_report": ("GET", "/api/reports/{name}"),
    "reports": ("GET", "/api/reports"),
    "ask": ("POST", "/api/ask"),
    "context": ("POST", "/api/context"),
    "catalog": ("GET", "/api/catalog"),
    "me": ("GET", "/api/me"),
    "snapshots": ("GET", "/api/snapshots"),
    "diff": ("GET", "/api/snapshots/diff"),
    "build": ("POST", "/api/snapshots/build"),
    "audit": ("GET", "/api/audit"),
    "replay": ("POST", "/api/replay/{query_id}"),
    "why": ("POST", "/api/why/{query_id}"),
    "mark_wrong": ("POST", "/api/mark-wrong/{query_id}"),
    "export": ("GET", "/api/exports/{query_id}"),
    "export_new": ("POST", "/api/exports"),
    "extract": ("POST", "/api/extract"),
}
_TABLES = ("text/csv", "application/vnd.apache.parquet")
_FILES = {"export": _TABLES, "export_new": _TABLES, "extract": ("application/vnd.sqlite3",)}
_COMPONENT = "#/components/schemas/{model}"
_FAILURE = {"type": "object", "required": ["outcome", "error"]}


def specification(version: str) -> dict[str, Any]:
    models: list[tuple[type[BaseModel], Literal["validation", "serialization"]]] = []
    for operation in OPERATIONS.values():
        models += [(operation.takes, "validation"), (operation.returns, "serialization")]
    references, definitions = models_json_schema(models, ref_template=_COMPONENT)
    schemas, paths = definitions["$defs"], dict[str, Any]()
    for name, (method, path) in ROUTES.items():
        operation = OPERATIONS[name]
        takes = schemas[references[operation.takes, "validation"]["$ref"].rpartition("/")[2]]
        returned = {"application/json": {"schema": references[operation.returns, "serialization"]}}
        content = {kind: {} for kind in _FILES[name]} if name in _FILES else returned
        failed = {
            "description": "See `outcome` and `error`.",
            "content": {"application/json": {"schema": _FAILURE}},
        }
        content |= {"text/csv": {}} if name == "read_report" else {}
        paths[path] = paths.get(path, {}) | {
            method.lower(): {
                "operationId": name,
                "summary": operation.description,
                **_inputs(method, path, takes),
                "responses": dict.fromkeys(map(str, STATUSES), failed)
                | {"200": {"description": "Done.", "content": content}},
            }
        }
    text = {"200": {"description": "Prometheus metrics.", "content": {"text/plain": {}}}}
    paths["/metrics"] = {"get": {"operationId": "metrics", "responses": text | {"default": failed}}}
    healthy = {"200": {"description": "The policy and the store can be read."}, "503": failed}
    paths["/health"] = {"get": {"operationId": "health", "security": [], "responses": healthy}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Stillframe", "version": version},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _inputs(method: str, path: str, takes: dict[str, Any]) -> dict[str, Any]:
    fields, required = takes["properties"], takes.get("required", [])
    rest = {name: schema for name, schema in fields.items() if f"{{{name}}}" not in path}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": fields[name]}
        for name in fields
        if name not in rest
    ]
    if method == "GET":
        plain = {name: schema for name, schema in rest.items() if schema.get("type") != "object"}
        listed = [
            {"name": name, "in": "query", "required": name in required, "schema": each}
            for name, each in plain.items()
        ]
        return {"parameters": parameters + listed}
    body = takes | {"properties": rest, "required": [name for name in required if name in rest]}
    return {
        "parameters": parameters,
        "requestBody": {
            "required": bool(body["required"]),
            "content": {"application/json": {"schema": body}},
        },
    }
