"""Calls that are JSON: {"name": "add", "arguments": {"a": 2}}."""

import json
import re
from typing import Any, NoReturn

import pydantic_core

from zynqlm.server import grammars
from zynqlm.server.calls.form import Block, Form, Functions, quoted


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


_DECODER = json.JSONDecoder(parse_constant=_not_json)
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_END = re.compile(r"\s*\}")


def _members(text: str) -> tuple[dict[str, tuple[Any, str]], str] | None:
    """The object that `text` begins with, each value with its own spelling, and what follows.
    The spelling is kept because a number may not survive being read and written again."""
    members, at = {}, 0
    try:
        _DECODER.raw_decode(text.lstrip())
        while key := _KEY.match(text, at):
            value, at = _DECODER.raw_decode(text, key.end())
            members[json.loads(key[1])] = value, text[key.end() : at]
            if end := _END.match(text, at):
                return members, text[end.end() :]
    except (ValueError, RecursionError):
        pass
    return None


def _object(text: str) -> Block | None:
    """An object that is no call gives a block without one."""
    if not (found := _members(text)):
        return None
    members, rest = found
    name, _ = members.get("name", (None, ""))
    arguments, spelled = members.get("arguments") or members.get("parameters") or ({}, "{}")
    is_other_json = len(members) > 1 and not members.keys() & {"arguments", "parameters"}
    if isinstance(name, str) and isinstance(arguments, dict) and not is_other_json:
        return Block([(name, spelled)], rest)
    return Block([], rest)


def read_json(text: str) -> Block | None:
    """One call, or an array of them."""
    rest = text.lstrip()
    if not rest.startswith("["):
        return _object(rest)
    calls = []
    while (block := _object(rest[1:])) and block.calls:
        calls += block.calls
        rest = block.rest.lstrip()
        if not rest.startswith(","):
            return Block(calls, rest[1:]) if rest.startswith("]") else None
    return block


def begun_json(text: str) -> Any:
    """The finished parts of the value that `text` begins with, or None."""
    try:
        return pydantic_core.from_json(text, allow_partial=True)
    except ValueError:  # not JSON, or not yet
        return None


class JsonForm(Form):
    """Each call has an opening and a closing of its own. `key` is that of its arguments."""

    def __init__(self, opening: str, key: str, closing: str) -> None:
        self.opening, self._key, self.closing = opening, key, closing

    def read(self, text: str, functions: Functions) -> Block | None:
        return read_json(text)

    def begun(self, text: str, functions: Functions) -> tuple[str, Any] | None:
        match begun_json(text):
            case [*_, {"name": str(name)} as call] | ({"name": str(name)} as call):
                return (name, call[self._key]) if self._key in call else None
        return None

    def rules(self, functions: Functions, several: bool) -> list[str]:
        rules, calls = [], []
        for index, (name, parameters) in enumerate(functions.items()):
            head = f'{{"name": {quoted(name)}, "{self._key}": '
            calls.append(f'{quoted(head)} arguments_{index} "}}"')
            rules.append(f"arguments_{index}: {grammars.json_rule('tools', parameters.schema)}")
        return [*rules, f"call: {' | '.join(calls)}", *self._around_calls(several)]

    def _around_calls(self, several: bool) -> list[str]:
        if not self.opening:
            return ["tail: call"]
        more = f'("\\n" {quoted(self.opening)} rest)*' if several else ""
        return [f'rest: "\\n"? call "\\n"? {quoted(self.closing)}', f"tail: rest {more}"]


class JsonArrayForm(JsonForm):
    """All calls share one opening, as an array."""

    def _around_calls(self, several: bool) -> list[str]:
        more = '("," " "? call)*' if several else ""
        return [f'tail: "[" call {more} "]" {quoted(self.closing)}']
