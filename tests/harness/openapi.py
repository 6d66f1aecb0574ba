"""Checks an exchange against GitHub's own description of its API: the file in $GITHUB_OPENAPI, if that is set."""

import functools
import json
import os
import re
from pathlib import Path

TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": (int, float), "boolean": bool}


@functools.cache
def description():
    return json.loads(Path(os.environ["GITHUB_OPENAPI"]).read_text())


def resolve(item):
    while "$ref" in item:
        item = functools.reduce(dict.get, item["$ref"].split("/")[1:], description())
    return item


def check_value(value, schema, where, is_whole):
    """A reply need not be whole, but each field that it has must be one that GitHub describes."""
    schema = resolve(schema)
    if value is None:
        assert schema.get("nullable"), f"{where} may not be null"
        return
    if parts := schema.get("allOf"):
        fields = {key: item for part in map(resolve, parts) for key, item in part.get("properties", {}).items()}
        schema = {"type": "object", "properties": fields}
    if choices := schema.get("oneOf"):
        schema = next(item for item in map(resolve, choices) if isinstance(value, TYPES[item["type"]]))
    assert isinstance(value, TYPES[schema["type"]]), f"{where} is not of the type {schema['type']}"
    assert value in schema.get("enum", [value]), f"{where} may not be {value!r}"
    if isinstance(value, dict):
        assert not is_whole or set(schema.get("required", [])) <= set(value), f"{where} lacks a field"
        for key, item in value.items():
            assert key in schema["properties"], f"{where} has no field {key}"
            check_value(item, schema["properties"][key], f"{where}.{key}", is_whole)
    if isinstance(value, list):
        assert schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value)), where
        for item in value:
            check_value(item, schema["items"], where + "[]", is_whole)


def check(request, status, body):
    if "GITHUB_OPENAPI" not in os.environ:
        return
    method, where = request.method.lower(), f"{request.method} {request.path}"
    paths = [
        path
        for path, operations in description()["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"\{[^}]*\}", "[^/]+", path), request.path)
    ]
    assert paths, f"GitHub has no {where}"
    operation = description()["paths"][min(paths, key=lambda path: path.count("{"))][method]
    parameters = {item["name"]: item["schema"] for item in map(resolve, operation.get("parameters", []))}
    for name, text in request.query.items():
        check_value(int(text) if text.isdigit() else text, parameters[name], f"{where}?{name}", True)
    if request.body:
        check_value(request.json(), operation["requestBody"]["content"]["application/json"]["schema"], where, True)
    if status < 300:
        content = resolve(operation["responses"][str(status)]).get("content")
        assert (content is None) == (body is None), where
        if content:
            check_value(body, content["application/json"]["schema"], f"the reply to {where}", False)
