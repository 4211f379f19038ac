"""Calls that look like XML. Strings have no quotes there, so only the schema tells 7 from "7"."""

import abc
import contextlib
import json
from typing import Any
from xml.sax import saxutils

from zynqlm.server.calls.form import Functions, quoted
from zynqlm.server.calls.keyword_form import KeywordForm, Rules
from zynqlm.server.calls.parameters import Parameter, Parameters, listed, type_of, types
from zynqlm.server.calls.scanner import Malformed, Scanner, json_object
from zynqlm.server.schemas.parts import Schema, choices
from zynqlm_tools.template.calls import TAGS

_NULLS = ("null", "None")
_UNKNOWN = Parameters({})


def _typed(text: str, parameter: Parameter) -> str | None:
    """An argument as JSON, unless it is to be taken as a string just as it is."""
    if parameter.is_text:
        is_null = "null" in parameter.types and text in _NULLS and not parameter.lists(text)
        return "null" if is_null else None
    scanner = Scanner(text)
    with contextlib.suppress(Malformed, ValueError):
        value = scanner.literal()
        scanner.need(r"\s*\Z")
        if "string" not in parameter.types or type_of(json.loads(value)) in parameter.types:
            return value
    return None


def _without(*texts: str) -> str:
    """A terminal for any text that has none of these in it."""
    return f"~(/(?s:.*)/ ({' | '.join(map(quoted, texts))}) /(?s:.*)/)"


class _XmlForm(KeywordForm):
    @abc.abstractmethod
    def _free_text(self, any_text: str) -> str:
        """A terminal for how those strings are written that the terminal `any_text` admits."""

    def _spelled(self, text: str) -> str:
        return text

    def _begin_argument(
        self, scanner: Scanner, functions: Functions, name: str, key: str
    ) -> Parameter:
        parameter = functions.get(name, _UNKNOWN).named(key)
        scanner.argument = None if parameter.is_text else (name, key, scanner.at)
        return parameter

    def _value(self, rules: Rules, parameters: Parameters, key: str, schema: Any) -> str:
        if not parameters.named(key).is_text:
            return super()._value(rules, parameters, key, schema)
        texts = [text for each in choices(schema, parameters.schema) for text in self._texts(each)]
        # One terminal with its closing, as the lexer never takes back the start of that.
        return rules.add(f"({' | '.join(texts)}) {quoted(self.after_value)}", "TEXT")

    def _texts(self, schema: Schema) -> list[str]:
        texts = [*map(quoted, _NULLS)] if "null" in types(schema) else []
        if (values := listed(schema)) is not None:
            return texts + [quoted(self._spelled(each)) for each in values if each is not None]
        if "string" in types(schema):
            texts.append(self._free_text("/(?s:.)+/" if schema.get("minLength") else "/(?s:.)*/"))
        return texts


class QwenXmlForm(_XmlForm):
    """<tool_call> <function=add> <parameter=a> 2 </parameter> </function> </tool_call>, with a
    line break for each space."""

    opening, closing = TAGS
    around_name = "\n<function=", ">\n"
    around_key = "<parameter=", ">\n"
    after_value = "\n</parameter>\n"

    # The model sometimes forgets a </parameter>.
    _VALUE = (
        r"\n?(.*?)(?:\n?</parameter>(?=\s*(?:<parameter=|</function>))"
        r"|\n(?=<parameter=|</function>\s*</tool_call>))"
    )

    def _calls(self, scanner: Scanner, functions: Functions) -> list[tuple[str, str]]:
        scanner.need(r"\s*<function=")
        name, arguments = scanner.name(functions, ">"), []
        while scanner.take(r"\s*<parameter="):
            key = scanner.name(functions.get(name, _UNKNOWN).names, ">")
            parameter = self._begin_argument(scanner, functions, name, key)
            text = scanner.need(self._VALUE)[1]
            arguments.append((key, _typed(text, parameter) or quoted(text)))
        scanner.need(r"\s*</function>")
        return [(name, json_object(arguments))]

    def _free_text(self, any_text: str) -> str:
        return f"({any_text} & {_without('</parameter>', '<parameter=', self.closing)})"

    def _tail(self, call: str, several: bool) -> str:
        rest = f'{call} "</function>\\n" {quoted(self.closing)}'
        return f'{rest} ("\\n" {quoted(self.opening)} {rest})*' if several else rest


class MiniCpmForm(_XmlForm):
    """<function name="add"><param name="a">2</param></function>. A string with "<", "&" or a line
    break in it is wrapped in <![CDATA[...]]>."""

    opening, closing = "<function name=", "</function>"
    around_name = '"', '">'
    around_key = '<param name="', '">'
    after_value = "</param>"

    @property
    def marks(self) -> tuple[str, ...]:
        return "<function", "</function>", "<param", "</param>"

    def _calls(self, scanner: Scanner, functions: Functions) -> list[tuple[str, str]]:
        name, arguments = scanner.name(functions, scanner.need("[\"']")[0] + ">"), []
        while quote := scanner.take(r"""\s*<param\s+name=(["'])"""):
            key = scanner.name(functions.get(name, _UNKNOWN).names, f"{quote[1]}>")
            parameter = self._begin_argument(scanner, functions, name, key)
            if scanner.take(r"\s*<!\[CDATA\["):
                text = string = scanner.need(r"(.*?)\]\]>\s*</param>")[1]
            else:
                text = scanner.need(r"(.*?)</param>(?=\s*(?:<param\s|</function>))")[1]
                string = saxutils.unescape(text, {"&quot;": '"', "&apos;": "'"})
            arguments.append((key, _typed(text, parameter) or quoted(string)))
        scanner.need(r"\s*(?=</function>)")  # nothing else shows that no argument is missing
        return [(name, json_object(arguments))]

    def _spelled(self, text: str) -> str:
        return f"<![CDATA[{text}]]>" if {*text} & {*"<&\n"} else text

    def _free_text(self, any_text: str) -> str:
        return f'({any_text} & /[^<&]*/) | "<![CDATA[" ({any_text} & {_without("]]>")}) "]]>"'

    def _tail(self, call: str, several: bool) -> str:
        rest = f"{call} {quoted(self.closing)}"
        return f'{rest} ("\\n"? {quoted(self.opening)} {rest})*' if several else rest
