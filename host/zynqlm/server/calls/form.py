"""What the server must know of the way in which a model writes its calls."""

import abc
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from zynqlm.server.calls.parameters import Parameters

Functions = Mapping[str, Parameters]  # by their names


class Block(NamedTuple):
    """What stands between an opening and its closing."""

    calls: list[tuple[str, str]]  # each a name, and its arguments as a JSON object
    rest: str  # the text after them, where the closing should come


class Form(abc.ABC):
    opening = ""  # without one, a reply is a call from its start or not at all
    closing = ""

    @property
    def marks(self) -> tuple[str, ...]:
        """The parts of a call that a vocabulary may have as special tokens."""
        return self.opening, self.closing

    @abc.abstractmethod
    def read(self, text: str, functions: Functions) -> Block | None:
        """The block that `text` begins with, once it is whole. More text never changes it."""

    @abc.abstractmethod
    def begun(self, text: str, functions: Functions) -> tuple[str, Any] | None:
        """Of an unfinished block: the last call's name, and some of its arguments so far."""

    @abc.abstractmethod
    def rules(self, functions: Functions, several: bool) -> list[str]:
        """Lark rules. Among them is `tail`, which is all that follows the first opening."""


def quoted(text: str) -> str:
    """As a string of JSON, which is one of Lark too."""
    return json.dumps(text, ensure_ascii=False)
