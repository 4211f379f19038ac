"""A function's schema, taken apart for the forms that write each argument on its own."""

import functools
from dataclasses import dataclass
from typing import Any

from zynqlm.server.schemas.parts import Schema, choices

_ALL_TYPES = frozenset({"string", "number", "boolean", "null", "array", "object"})
_TYPE_OF = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}


def listed(schema: Schema) -> list[Any] | None:
    """The only values that it admits, if it names them."""
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return values if isinstance(values, list) else None


def type_of(value: Any) -> str:
    return _TYPE_OF.get(type(value), "number")


def types(schema: Schema) -> frozenset[str]:
    """An integer counts as a number."""
    if (values := listed(schema)) is not None:
        return frozenset(map(type_of, values))
    named = schema.get("type", list(_ALL_TYPES))
    names = map(str, named if isinstance(named, list) else [named])
    return _ALL_TYPES & {name.replace("integer", "number") for name in names} or _ALL_TYPES


def _limits_strings(schema: Schema) -> bool:
    has_limit = bool(schema.keys() & {"pattern", "format", "maxLength"})
    return has_limit or schema.get("minLength", 0) not in (0, 1)


@dataclass(frozen=True)
class Signature:
    """One way to call a function. A schema that is a union has several."""

    named: dict[str, Any]  # each parameter's schema, in order
    required: frozenset[str]
    others: Any  # the schema of further arguments, or False

    @classmethod
    def of(cls, schema: Schema) -> "Signature":
        given, names = schema.get("properties"), schema.get("required")
        named = given if isinstance(given, dict) else {}
        required = dict.fromkeys(map(str, names if isinstance(names, list) else []))
        unnamed = schema.get("additionalProperties", True)
        named = named | {name: unnamed for name in required if name not in named}
        others = schema.get("additionalProperties", given is None)
        return cls(named, frozenset(required), others)


@dataclass(frozen=True)
class Parameter:
    choices: list[Schema]
    has_grammar: bool

    @functools.cached_property
    def types(self) -> frozenset[str]:
        return frozenset().union(*map(types, self.choices)) or _ALL_TYPES

    @property
    def is_text(self) -> bool:
        """Whether its strings stand without quotes. In a union with other types they would be
        ambiguous, and a grammar can hold them to a pattern, a format or a length only as JSON."""
        needs_json = self.has_grammar and any(map(_limits_strings, self.choices))
        return self.types - {"null"} == {"string"} and not needs_json

    def lists(self, value: Any) -> bool:
        return any(value in (listed(choice) or []) for choice in self.choices)


class Parameters:
    def __init__(self, schema: Schema, has_grammar: bool = False) -> None:
        self.schema, self._has_grammar = schema, has_grammar
        self._known: dict[str, Parameter] = {}

    @functools.cached_property
    def signatures(self) -> list[Signature]:
        return [Signature.of(choice) for choice in choices(self.schema, self.schema)]

    @functools.cached_property
    def names(self) -> list[str]:
        return list({name: None for each in self.signatures for name in each.named})

    def named(self, name: str) -> Parameter:
        """What any of the signatures admits under this name."""
        if name not in self._known:
            schemas = [each.named.get(name, each.others) for each in self.signatures]
            self._known[name] = Parameter(
                choices({"anyOf": schemas}, self.schema), self._has_grammar
            )
        return self._known[name]
