import pytest

from pi_core.ai.schemas import portable_schema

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
