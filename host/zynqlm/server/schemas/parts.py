"""The schemas inside a schema."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_DATA = ("const", "enum", "default", "examples", "discriminator")
_MOST_STEPS = 2000  # in taking unions apart: they multiply, and may refer to themselves


class SchemaError(ValueError):
    """A schema can't be used. The message has the place, the cause and the remedy."""


def copy(schema: Any) -> Any:
    return json.loads(json.dumps(schema))


def parts(schema: Any, place: str = "#") -> Iterator[tuple[str, Schema]]:
    """Each with its place, such as `#/properties/price`. The caller may change a part before the
    walk enters it."""
    if isinstance(schema, list):
        for index, inner in enumerate(schema):
            yield from parts(inner, f"{place}/{index}")
    elif isinstance(schema, dict):
        yield place, schema
        for keyword, inner in list(schema.items()):
            if keyword in _BY_NAME and isinstance(inner, dict):
                for name, named in inner.items():
                    yield from parts(named, f"{place}/{keyword}/{name:.100}")
            elif keyword not in _DATA:
                yield from parts(inner, f"{place}/{keyword:.100}")


def resolved(part: Any, root: Schema) -> Any:
    """What a part's `$ref` points at in `root`, or else the part itself."""
    reference = part.get("$ref") if isinstance(part, dict) else None
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return part
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list):
            target = {str(index): inner for index, inner in enumerate(target)}
        target = target.get(name) if isinstance(target, dict) else None
    return part if target is None else target


def standalone(part: Schema, root: Schema) -> Schema:
    """A part of `root` as a schema of its own, with copies of what it refers to."""
    whole: Schema = copy(part)
    names: dict[str, str] = {}
    copies, waiting = {}, [whole]
    while waiting:
        for _, inner in parts(waiting.pop()):
            if (target := resolved(inner, root)) is not inner:
                name = names.setdefault(inner["$ref"], f"part{len(names)}")
                if name not in copies:
                    copies[name] = copy(target)
                    waiting.append(copies[name])
                inner["$ref"] = f"#/$defs/{name}"
    return whole | {"$defs": copies} if copies else whole


def choices(part: Any, root: Schema) -> list[Schema]:
    """`part` as a union of schemas that have no `$ref`, `allOf`, `anyOf` or `oneOf` at their top.

    Together they may admit more than `part` does: everything, if it is too tangled.
    """
    found: list[Schema] = []
    waiting: list[tuple[Schema, list[Any]]] = [({}, [part])]  # what is merged, and what is not yet
    for _ in range(_MOST_STEPS):
        if not waiting:
            return found
        merged, left = waiting.pop()
        if not left:
            found.append(merged)
        elif (first := left[0]) is not False:
            own = dict(first) if isinstance(first, dict) else {}
            more = [target] if (target := resolved(own, root)) is not own else []
            own.pop("$ref", None)
            more += _popped(own, "allOf") + left[1:]
            union = _popped(own, "anyOf") or _popped(own, "oneOf")
            if len(waiting) + len(union) + len(more) > _MOST_STEPS:
                break
            merged = _merged(merged, own)
            waiting += [(merged, [branch, *more]) for branch in reversed(union)] or [(merged, more)]
    return [{}]


def _popped(part: Schema, keyword: str) -> list[Any]:
    inner = part.pop(keyword, None)
    return inner if isinstance(inner, list) else []


def _merged(first: Schema, second: Schema) -> Schema:
    both = first | second
    match first.get("properties"), second.get("properties"):
        case dict(earlier), dict(later):
            shared = {key: {"allOf": [earlier[key], later[key]]} for key in earlier if key in later}
            both["properties"] = earlier | later | shared
    match first.get("required"), second.get("required"):
        case list(some), list(others):
            both["required"] = some + others
    return both
