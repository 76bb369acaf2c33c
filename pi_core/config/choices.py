"""The values that a setting takes, if it takes only a few."""

import re

from msgspec import ValidationError, inspect

_STEP = r"\.(\w+)|\[[^]]*]"  # a field, or an item of a list or an object


def choices_of(kind: inspect.Type) -> list[object]:
    """Empty if the type allows more than a few values."""
    each = [_own_choices(member) for member in members_of(kind)]
    return [choice for choices in each for choice in choices] if all(each) else []


def members_of(kind: inspect.Type) -> list[inspect.Type]:
    """The type itself, or the members of a union other than `None`."""
    members = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    return [member for member in members if not isinstance(member, inspect.NoneType)]


def choices_for(error: ValidationError, shape: type) -> list[object]:
    """Those of the place in `shape` that the error names, such as `$.permissions.mode`."""
    place = re.search(r" - at `\$([^`]+)`$", str(error))
    if place is None:
        return []
    kinds = [inspect.type_info(shape)]
    for name in re.findall(_STEP, place[1]):
        kinds = [inner for kind in kinds for member in members_of(kind) for inner in _inside(member, name)]
    return choices_of(kinds[0]) if len(kinds) == 1 else []


def _own_choices(kind: inspect.Type) -> list[object]:
    if isinstance(kind, inspect.LiteralType):
        return list(kind.values)
    return [True, False] if isinstance(kind, inspect.BoolType) else []


def _inside(kind: inspect.Type, name: str) -> list[inspect.Type]:
    match kind:
        case inspect.StructType():
            return [field.type for field in kind.fields if field.encode_name == name]
        case inspect.DictType():
            return [kind.value_type]
        case inspect.CollectionType():
            return [kind.item_type]
    return []
