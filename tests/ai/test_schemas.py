import pytest

from pi_core.ai.schemas import plain_schema, portable_schema

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "properties"),
    [
        ({}, {}),
        ({"$schema": "x", "type": ["object", "null"], "properties": None, "required": None, "anyOf": 5}, {}),
        ({"oneOf": [{"properties": {"a": TEXT}}, True, {"$ref": "#/nowhere/at/all"}]}, {"a": TEXT}),
        ({"properties": {"const": TEXT, "a": {"const": None}}}, {"const": TEXT, "a": {"enum": [None]}}),
        ({"properties": {"a": {"type": "array"}}}, {"a": {"type": "array", "items": {}}}),
    ],
)
def test_any_schema_becomes_a_plain_object(schema, properties):
    assert portable_schema(schema) == {"type": "object", "properties": properties}


def test_a_root_reference_is_followed_and_definitions_stay():
    definitions = {"$defs": {"Query": {"properties": {"a": TEXT}}}}
    mended = portable_schema(definitions | {"$ref": "#/$defs/Query"})
    assert mended == definitions | {"type": "object", "properties": {"a": TEXT}}


@pytest.mark.parametrize(
    ("old", "current"),
    [
        (
            {"type": "array", "items": [TEXT, {"const": 1}], "additionalItems": False},
            {
                "type": "array",
                "prefixItems": [TEXT, {"enum": [1]}],
                "maxItems": 2,
                "items": {"anyOf": [TEXT, {"enum": [1]}]},
            },
        ),
        ({"minimum": 0, "exclusiveMinimum": True, "required": True}, {"exclusiveMinimum": 0}),
    ],
)
def test_older_drafts_are_rewritten_since_their_name_is_dropped(old, current):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": old}}
    assert portable_schema(schema)["properties"]["a"] == current


def test_literal_values_are_not_taken_for_schemas():
    data = {"type": "array", "const": 1}
    properties = {"a": {"default": data, "examples": [data], "enum": [data]}}
    assert portable_schema({"properties": properties})["properties"] == properties


def test_a_plain_schema_has_no_references_unions_or_bounds():
    node = {
        "properties": {"next": {"$ref": "#/$defs/Node"}, "n": {"type": ["integer", "null"], "minimum": 1}}
    }
    either = {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/Node"}], "description": "d"}
    schema = {"$defs": {"Node": node}, "properties": {"a": either}, "required": ["a", "gone"]}
    inner = {"next": {"type": "object"}, "n": {"type": "integer"}}
    assert plain_schema(schema) == {
        "type": "object",
        "properties": {"a": {"type": "object", "description": "d", "properties": inner}},
        "required": ["a"],
    }
