"""A tool's JSON schema, from the type of its arguments, and the repairs that a schema makes possible."""

from contextlib import suppress
from typing import Any

import msgspec

from pi_core.ai.loose_json import loose_value
from pi_core.ai.messages import Json
from pi_core.ai.schemas import portable_rules

_NULL = {"type": "null"}
_NOISE = ("title", "discriminator")
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


def schema_of(args_type: type) -> Json:
    """Compact, and in the subset that all providers take. Only recursive types stay in `$defs`."""
    (root,), definitions = msgspec.json.schema_components([args_type])
    recursive: list[str] = []

    def simplify(node: Json, within: tuple[str, ...]) -> Json:
        node = dict(node)
        if reference := node.pop("$ref", None):
            name = reference.rpartition("/")[2]
            if name not in within:
                return simplify(definitions[name] | node, (*within, name))
            if name not in recursive:
                recursive.append(name)
            return {"$ref": reference}
        if "properties" in node:
            node["properties"] = {
                name: simplify(field if name in node.get("required", ()) else _not_null(field), within)
                for name, field in node["properties"].items()
            }
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = simplify(node[key], within)
        for key in ("anyOf", "prefixItems"):
            if key in node:
                node[key] = [simplify(option, within) for option in node[key]]
        return _compact(portable_rules(node))

    schema = simplify(root, ())
    schema.pop("description", None)  # the tool has its own
    for name in recursive:  # it grows as further types turn up
        schema.setdefault("$defs", {})[name] = simplify(definitions[name], (name,))
    return schema


def _not_null(field: Json) -> Json:
    """An optional argument is left out, not null; small models and some servers stumble on the union."""
    if _NULL not in field.get("anyOf", ()):
        return field
    rest = {key: value for key, value in field.items() if key != "anyOf"}
    options = [option for option in field["anyOf"] if option != _NULL]
    return (options[0] if len(options) == 1 else {"anyOf": options}) | rest


def _compact(node: Json) -> Json:
    kinds = {_JSON_TYPES.get(type(value)) for value in node.get("enum", ())}
    if len(kinds) == 1 and None not in kinds:
        node["type"] = kinds.pop()
    for key in ("default", "required", "additionalProperties"):
        if not node.get(key):
            node.pop(key, None)
    return {key: value for key, value in node.items() if key not in _NOISE}


def repaired(value: Any, schema: Json) -> Any:
    """Mend what models often send: JSON in a string, one item for a list, null for an optional argument."""
    kind = schema.get("type")
    if kind in ("array", "object") and isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            value = loose_value(value)
    if kind == "array" and value is not None:
        items = schema.get("items")
        values = value if isinstance(value, list) else [value]
        return [repaired(item, items) for item in values] if isinstance(items, dict) else values
    if kind == "object" and isinstance(value, dict) and (fields := schema.get("properties")):
        return {
            name: repaired(item, fields[name]) if isinstance(fields.get(name), dict) else item
            for name, item in value.items()
            if item is not None or name in schema.get("required", ())
        }
    return value
