"""LFM2's calls, which are a list in Python: [add(a=2, b=3), greet(name="Ada")]."""

from zynqlm.server.calls.form import Block, Functions, quoted
from zynqlm.server.calls.json_forms import read_json
from zynqlm.server.calls.keyword_form import KeywordForm
from zynqlm.server.calls.scanner import Scanner, json_object
from zynqlm_tools.template.calls import PYTHON_MARKS


class PythonForm(KeywordForm):
    opening, closing = PYTHON_MARKS
    around_name = "", "("
    around_key = "", "="
    between_arguments = ", "

    def read(self, text: str, functions: Functions) -> Block | None:
        """The model writes JSON instead if the system prompt asks for it."""
        return super().read(text, functions) or read_json(text)

    def _calls(self, scanner: Scanner, functions: Functions) -> list[tuple[str, str]]:
        scanner.need(r"\s*\[")
        return [self._call(scanner, functions) for _ in scanner.items("]")]

    def _call(self, scanner: Scanner, functions: Functions) -> tuple[str, str]:
        name, arguments = scanner.name(functions, "("), []
        for _ in scanner.items(")"):
            key = scanner.name(functions[name].names if name in functions else [], "=")
            scanner.argument = name, key, scanner.at
            arguments.append((key, scanner.literal()))
        return name, json_object(arguments)

    def _tail(self, call: str, several: bool) -> str:
        more = f'(", " {call} ")")*' if several else ""
        return f'"[" {call} ")" {more} "]" {quoted(self.closing)}'
