"""Reads a call from left to right, and turns the values in it into JSON.

Models mix Python's literals with JSON's, as their templates do. `ast` can't read the mix, nor names
such as `get-weather` and `from`, nor a string with a line break in it.
"""

import re
from collections.abc import Iterable, Iterator

from zynqlm.server.calls.form import quoted

_CONSTANTS = {"true": "true", "false": "false", "none": "null", "null": "null"}
_NUMBER = r"\+?(-?)(?=\.?[0-9])0*([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]+)?"
# LFM2.5's template doesn't escape the apostrophe in 'it's', so its model may not either.
_STRING = r"""("{3}|'{3}|"|')((?:\\.|(?<=\w)'(?=\w)|(?!\1)[^\\])*+)\1"""
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_ESCAPED = dict(zip("nrtbf/\\'\"", "\n\r\t\b\f/\\'\"", strict=True))


class Malformed(Exception):
    """Or only unfinished."""


def _unescaped(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        code = escape[1][1:]
        return chr(int(code, 16)) if code else _ESCAPED.get(escape[1], escape[0])

    # JSON writes a character beyond U+FFFF as two halves, which UTF-16 joins.
    return _ESCAPE.sub(meaning, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def json_object(members: Iterable[tuple[str, str]]) -> str:
    """From keys, and values that are JSON already."""
    return "{" + ", ".join(f"{quoted(key)}: {value}" for key, value in dict(members).items()) + "}"


class Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        # The last argument that was begun as a literal: its function, its name and its place.
        self.argument: tuple[str, str, int] | None = None

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern, re.DOTALL).match(self.text, self.at):
            self.at = found.end()
        return found

    def need(self, pattern: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        raise Malformed

    def name(self, known: Iterable[str], ending: str) -> str:
        """Reads a name and its `ending`. A `known` one may have any characters."""
        for name in known:
            if self.text.startswith(name + ending, self.at):
                self.at += len(name + ending)
                return name
        return self.need(rf"\s*([\w.:/-]+)\s*{re.escape(ending)}")[1]

    def items(self, closing: str) -> Iterator[None]:
        """Stops at each item of a list with commas, for the caller to read it."""
        end = rf"\s*{re.escape(closing)}"
        while not self.take(end):
            self.take(r"\s*")
            yield
            self.need(rf"\s*,|(?={end})")

    def literal(self) -> str:
        """A number keeps its digits, since it may not survive being read and written again."""
        self.take(r"\s*")
        if string := self.take(_STRING):
            return quoted(_unescaped(string[2]))
        if number := self.take(_NUMBER):
            sign, whole, fraction, exponent = number.groups("")
            return f"{sign}{whole or 0}{fraction and '.'}{fraction}{exponent}"
        if bracket := self.take(r"[\[(]"):
            closing = "]" if bracket[0] == "[" else ")"
            return f"[{', '.join([self.literal() for _ in self.items(closing)])}]"
        if self.take(r"\{"):
            return json_object([self._member() for _ in self.items("}")])
        return _CONSTANTS[self.need(f"(?ai:{'|'.join(_CONSTANTS)})")[0].lower()]

    def _member(self) -> tuple[str, str]:
        string = self.take(_STRING)
        key = _unescaped(string[2]) if string else self.need(_NUMBER)[0]
        self.need(r"\s*:")
        return key, self.literal()
