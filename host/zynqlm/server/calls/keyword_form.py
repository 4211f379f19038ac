"""What the forms share that name each argument, and are no JSON as a whole."""

import abc
import contextlib
import itertools
import time
from typing import Any

from zynqlm.server import grammars
from zynqlm.server.calls.form import Block, Form, Functions, quoted
from zynqlm.server.calls.json_forms import begun_json
from zynqlm.server.calls.parameters import Parameters, Signature, listed, types
from zynqlm.server.calls.scanner import Malformed, Scanner
from zynqlm.server.errors import invalid
from zynqlm.server.schemas.parts import choices, standalone

_PYTHONS = {"boolean": ['"True"', '"False"'], "null": ['"None"']}


class Rules:
    """A grammar in the making, in which equal rules share a name."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._deadline = time.thread_time() + grammars.MAX_SECONDS

    def add(self, body: str, kind: str = "rule") -> str:
        """Returns its name. A `kind` in capitals makes a terminal: one regular expression."""
        if (
            time.thread_time() > self._deadline
        ):  # each argument repeats the definitions that it uses
            raise invalid("tools", grammars.TOO_COSTLY)
        return self._names.setdefault(body, f"{kind}_{len(self._names)}")

    def lines(self) -> list[str]:
        return [f"{name}: {body}" for body, name in self._names.items()]


class KeywordForm(Form):
    around_name: tuple[str, str]  # of a function
    around_key: tuple[str, str]
    after_value = ""
    between_arguments = ""

    @abc.abstractmethod
    def _calls(self, scanner: Scanner, functions: Functions) -> list[tuple[str, str]]:
        """Reads a block, or raises `Malformed`."""

    @abc.abstractmethod
    def _tail(self, call: str, several: bool) -> str:
        """The rule `tail`, from the rule for a function's name and its arguments."""

    def read(self, text: str, functions: Functions) -> Block | None:
        scanner = Scanner(text)
        with contextlib.suppress(Malformed, RecursionError):
            return Block(self._calls(scanner, functions), text[scanner.at :])
        return None

    def begun(self, text: str, functions: Functions) -> tuple[str, Any] | None:
        scanner = Scanner(text)
        with contextlib.suppress(Malformed, RecursionError):
            self._calls(scanner, functions)
        if scanner.argument:
            name, key, start = scanner.argument
            if (value := begun_json(text[start:])) is not None:
                return name, {key: value}
        return None

    def rules(self, functions: Functions, several: bool) -> list[str]:
        rules, calls = Rules(), []
        for name, parameters in functions.items():
            grammars.json_rule("tools", parameters.schema)  # its refusals name the right place
            ways = [self._arguments(rules, parameters, each) for each in parameters.signatures]
            calls += [f"{quoted(name.join(self.around_name))} {way}" for way in ways]
        if not calls:
            raise invalid("tools", "no reply can satisfy it")
        call = rules.add(" | ".join(calls))
        return [*rules.lines(), f"tail: {self._tail(call, several)}"]

    def _arguments(self, rules: Rules, parameters: Parameters, signature: Signature) -> str:
        """They come in the schema's order, as in a JSON call. From the last one backwards, `first`
        is the rule for those that are left if none has been written yet, and `later` if one has."""
        gap = quoted(self.between_arguments)
        first = later = '""'
        if signature.others is not False:
            other = self._unnamed(rules, parameters, signature.others)
            later = rules.add(f"({gap} {other})*")
            first = rules.add(f"({other} {later})?")
        for key, schema in reversed(signature.named.items()):
            if schema is False:
                continue
            value = self._value(rules, parameters, key, schema)
            argument = f"{quoted(key.join(self.around_key))} {value}"
            if key in signature.required:
                first, later = f"{argument} {later}", f"{gap} {argument} {later}"
            else:
                first, later = f"{argument} {later} | {first}", f"({gap} {argument})? {later}"
            first, later = rules.add(first), rules.add(later)
        return first

    def _unnamed(self, rules: Rules, parameters: Parameters, schema: Any) -> str:
        before, after = map(quoted, self.around_key)
        taken = "".join(f" & ~{quoted(name)}" for name in parameters.names)
        key = rules.add(f"{before} (/[A-Za-z_][A-Za-z0-9_-]*/{taken}) {after}", "KEY")
        return f"{key} {self._value(rules, parameters, '', schema)}"

    def _value(self, rules: Rules, parameters: Parameters, key: str, schema: Any) -> str:
        """A rule for an argument's value, with what closes it: JSON, or True, False or None."""
        whole = standalone(grammars.as_object("tools", schema), parameters.schema)
        free = (types(each) for each in choices(whole, whole) if listed(each) is None)
        words = [
            word for kind in sorted({*itertools.chain(*free)}) for word in _PYTHONS.get(kind, [])
        ]
        spellings = [rules.add(grammars.json_rule("tools", whole)), *words]
        return f"({' | '.join(spellings)}) {quoted(self.after_value)}"
