from typing import Annotated, Literal

from msgspec import Meta, Struct

from pi_core.agent.schema import schema_of


class Point(Struct, tag="point"):
    title: str


class Shape(Struct):
    """Not for the model."""

    corner: Point
    kind: Literal["a", "b"]
    parent: int | None
    pair: tuple[int, str]
    anything: list
    size: Annotated[int, Meta(description="Pixels")] | None = None


class Node(Struct):
    children: "list[Node]"
    next: "Node | None" = None


class Tree(Struct):
    root: Node


def test_nested_types_are_inlined_in_the_portable_subset():
    schema = schema_of(Shape)
    assert set(schema) == {"type", "properties", "required"}
    fields = schema["properties"]
    assert fields["corner"]["properties"] == {
        "type": {"type": "string", "enum": ["point"]},
        "title": {"type": "string"},
    }
    assert fields["kind"] == {"type": "string", "enum": ["a", "b"]}
    assert fields["size"] == {"type": "integer", "description": "Pixels"}
    assert {"type": "null"} in fields["parent"]["anyOf"]
    assert fields["pair"]["items"] == {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert fields["anything"] == {"type": "array", "items": {}}


def test_recursive_types_keep_a_definition_under_an_object_root():
    reference = {"$ref": "#/$defs/Node"}
    fields = {"children": {"type": "array", "items": reference}, "next": reference}
    node = {"type": "object", "properties": fields, "required": ["children"]}
    assert schema_of(Node) == node | {"$defs": {"Node": node}}
    assert schema_of(Tree)["properties"] == {"root": node} and schema_of(Tree)["$defs"] == {"Node": node}


def test_a_tool_without_arguments_still_has_an_object():
    class Nothing(Struct):
        pass

    assert schema_of(Nothing) == {"type": "object", "properties": {}}
