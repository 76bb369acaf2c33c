"""Any tool's JSON schema, in a form that every API takes."""

from typing import Any

from pi_core.ai.messages import Json

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_REFUSED_AT_ROOT = {*_ALTERNATIVES, "$ref", "$schema", "not", "enum"}


def portable_schema(schema: Json) -> Json:
    """The root becomes a plain object, so alternatives there give up their properties to it."""
    branches = [b for key in _ALTERNATIVES if isinstance(schema.get(key), list) for b in schema[key]]
    shapes = [shape for shape in (*branches, schema) if isinstance(shape, dict)]
    properties: Json = {}
    for shape in (*(_target(shape.get("$ref"), schema) for shape in shapes), *shapes):
        if isinstance(shape.get("properties"), dict):
            properties |= shape["properties"]
    kept = {key: rule for key, rule in schema.items() if key not in _REFUSED_AT_ROOT and rule is not None}
    return dict(_mended(kept | {"type": "object", "properties": properties}))


def _target(reference: Any, schema: Json) -> Json:
    found: Any = schema if isinstance(reference, str) else {}
    for step in str(reference).split("/")[1:]:
        found = found.get(step) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _mended(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_mended, node))
    if not isinstance(node, dict):
        return node
    return portable_rules({key: _mended(value) for key, value in node.items()})


def portable_rules(rules: Json) -> Json:
    """One level of a schema, without what some API ignores or refuses."""
    rules = dict(rules)
    if not isinstance(rules.get("const", {}), dict):  # an object there is a property named "const"
        rules["enum"] = [rules.pop("const")]  # Gemini ignores `const`
    if rules.get("type") == "array" and not rules.get("items"):  # OpenAI refuses an array without
        rules["items"] = {"anyOf": rules["prefixItems"]} if rules.get("prefixItems") else {}
    return rules
