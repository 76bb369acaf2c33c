"""Any tool's JSON schema, in a form that every API takes."""

from collections.abc import Callable
from typing import Any

from pi_core.ai.messages import Json

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_REFUSED_AT_ROOT = {*_ALTERNATIVES, "$ref", "$schema", "not", "enum"}
# The keywords that hold schemas. Others, such as `default`, hold data, which must stay as it is.
_HOLD_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_HOLD_DIRECTLY = {
    *_ALTERNATIVES,
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
_PLAIN_KEYWORDS = ("type", "description", "enum")
_PLAIN_DEPTH = 8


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
    rules = dict(node)
    for key, value in node.items():
        if key in _HOLD_DIRECTLY:
            rules[key] = _mended(value)
        elif key in _HOLD_BY_NAME and isinstance(value, dict):
            rules[key] = {name: _mended(schema) for name, schema in value.items()}
    return portable_rules(_in_current_draft(rules))


def _in_current_draft(rules: Json) -> Json:
    """Without its `$schema`, a schema is read as draft 2020-12, in which these older forms are invalid."""
    if isinstance(rules.get("items"), list):
        members, rest = rules.pop("items"), rules.pop("additionalItems", None)
        rules |= {"prefixItems": members} if members else {}
        rules |= {"maxItems": len(members)} if rest is False else {"items": rest} if rest else {}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(rules.get(exclusive), bool) and rules.pop(exclusive) and bound in rules:
            rules[exclusive] = rules.pop(bound)
    if not isinstance(rules.get("required", []), list):
        del rules["required"]
    return rules


def portable_rules(rules: Json) -> Json:
    """One level of a schema, without what some API ignores or refuses."""
    rules = dict(rules)
    if "const" in rules:
        rules["enum"] = [rules.pop("const")]  # Gemini ignores `const`
    if rules.get("type") == "array" and not isinstance(rules.get("items") or None, dict):
        # OpenAI refuses an array without a schema for its items.
        rules["items"] = {"anyOf": rules["prefixItems"]} if rules.get("prefixItems") else {}
    return rules


def plain_schema(root: Json) -> Json:
    """Only types, names and descriptions, for hosts that build a grammar or a protobuf from a schema."""

    def plain(node: Any, followed: tuple[str, ...]) -> Json:
        node = node if isinstance(node, dict) else {}
        if isinstance(reference := node.get("$ref"), str) and reference not in followed:
            rest = {key: rule for key, rule in node.items() if key != "$ref"}
            target = _target(reference, root) if len(followed) < _PLAIN_DEPTH else {}
            return plain(target | rest, (*followed, reference))
        for key in _ALTERNATIVES:
            if isinstance(options := node.get(key), list):
                first = next((o for o in options if isinstance(o, dict) and o.get("type") != "null"), {})
                return plain(first | {name: rule for name, rule in node.items() if name != key}, followed)
        return _plain_rules(node, lambda inner: plain(inner, followed))

    return plain(root, ())


def _plain_rules(node: Json, plain: Callable[[Any], Json]) -> Json:
    rules = {key: node[key] for key in _PLAIN_KEYWORDS if key in node}
    if isinstance(rules.get("type"), list):
        rules["type"] = next((kind for kind in rules["type"] if kind != "null"), "string")
    rules.setdefault("type", "object" if "properties" in node or "$ref" in node else "string")
    if rules["type"] != "string":
        rules.pop("enum", None)
    if rules["type"] == "array":
        rules["items"] = plain(node.get("items"))
    if isinstance(properties := node.get("properties"), dict):
        rules["properties"] = {name: plain(schema) for name, schema in properties.items()}
        if required := [name for name in properties if name in (node.get("required") or ())]:
            rules["required"] = required
    return rules
