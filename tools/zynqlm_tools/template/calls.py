"""How a template's model writes a tool call, and that call for templates that can't write it."""

import enum
import json
from collections.abc import Mapping, Sequence
from typing import Any

from zynqlm_tools.template import marked

TAGS = "<tool_call>", "</tool_call>"
ARRAY_MARKS = "<|tool_call|>", "<|/tool_call|>"
PYTHON_MARKS = "<|tool_call_start|>", "<|tool_call_end|>"


class Style(enum.Enum):
    TAGGED = enum.auto()  # Qwen2.5, Qwen3 and SmolLM3
    BARE = enum.auto()  # Llama 3.2
    ARRAY = enum.auto()  # Phi-4-mini
    PYTHON = enum.auto()  # LFM2 and LFM2.5
    QWEN_XML = enum.auto()  # Qwen3.5 and Qwen3-Coder
    MINICPM = enum.auto()


# Some templates of these styles know nothing of `tool_calls`, and expect them in the content.
IN_CONTENT = (Style.TAGGED, Style.ARRAY, Style.PYTHON)


def style_of(source: str) -> Style | None:
    def has(*texts: str) -> bool:
        return all(text in source for text in texts)

    if has(PYTHON_MARKS[0]) or has("List of tools: ", "<|im_start|>"):
        return Style.PYTHON
    if has('<function name="', '<param name="', "<![CDATA["):
        return Style.MINICPM
    if has(TAGS[0], "<function=", "<parameter="):
        return Style.QWEN_XML
    if has(TAGS[0]):
        return None if has("<function=") or has("<arg_key>") else Style.TAGGED
    if has("<|tool|>", "<|/tool|>"):
        return Style.ARRAY
    return Style.BARE if has("ipython", '"parameters"') else None


def with_calls(style: Style | None, content: str, functions: Sequence[Mapping[str, Any]]) -> str:
    """An assistant's text, and then its calls. Only their marks may become special tokens."""
    objects = [_json({key: each[key] for key in ("name", "arguments")}) for each in functions]
    if style is Style.PYTHON:
        written = _between(PYTHON_MARKS, f"[{', '.join(map(_as_python, functions))}]")
    elif style is Style.ARRAY:
        written = _between(ARRAY_MARKS, f"[{', '.join(objects)}]")
    else:
        calls = [_between(TAGS, f"\n{each}\n") for each in objects]
        return marked.own("\n").join(filter(None, [content, *calls]))
    return marked.concat([content, written])


def _between(marks: tuple[str, str], text: str) -> str:
    return marked.concat([marked.own(marks[0]), text, marked.own(marks[1])])


def _as_python(function: Mapping[str, Any]) -> str:
    """As LFM2.5's own templates write it, except that a string's quotes are escaped."""
    arguments = [
        f"{key}={_json(value) if isinstance(value, str | dict) else value}"
        for key, value in function["arguments"].items()
    ]
    return f"{function['name']}({', '.join(arguments)})"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
