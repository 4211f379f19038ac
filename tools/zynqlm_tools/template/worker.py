"""What renders a template, in the process that `isolation` starts for it."""

import datetime
import functools
import json
from typing import Any

import jinja2
from jinja2.exceptions import SecurityError

from zynqlm_tools.template import calls, marked
from zynqlm_tools.template.prompt import MAX_CHARACTERS
from zynqlm_tools.template.sandbox import Program, RaisedByTemplate

_ROLES = ("system", "developer", "user", "assistant", "tool")

_compiled = functools.lru_cache(maxsize=8)(Program)


def _answer(
    source: str, users: dict[str, Any] | None, own: dict[str, str], now: str
) -> dict[str, Any]:
    program = _compiled(source)
    if users is None:
        return {"inputs": program.inputs}
    variables = {name: marked.own(text) for name, text in own.items()} | marked.all_users(users)
    for message in variables["messages"]:
        if message.get("role") in _ROLES:  # some templates build a special token from the role
            message["role"] = marked.own(message["role"])
        if "tool_calls" in message and "tool_calls" not in source:
            _move_calls_to_content(message, calls.style_of(source))
    text = program.run(variables, datetime.datetime.fromisoformat(now))
    if len(text) > MAX_CHARACTERS:
        raise SecurityError(f"it makes more than {MAX_CHARACTERS:,} characters")
    return {"text": text, "runs": list(marked.user_runs(text))}


def _move_calls_to_content(message: dict[str, Any], style: calls.Style | None) -> None:
    functions = [call["function"] for call in message.pop("tool_calls")]
    if isinstance(content := message["content"], str):
        message["content"] = calls.with_calls(style, content, functions)
    else:
        content.append({"type": "text", "text": calls.with_calls(style, "", functions)})


def _failure(error: Exception) -> dict[str, Any]:
    said = str(error)[:300]
    if isinstance(error, RaisedByTemplate):
        return {"refusal": said}
    if isinstance(error, RecursionError | SyntaxError):
        return {"problem": "was stopped: it nests too deeply"}
    if isinstance(error, SecurityError):
        return {"problem": f"was stopped: {said}"}
    if isinstance(error, jinja2.TemplateSyntaxError):
        return {"problem": f"has an error in line {error.lineno}: {said}"}
    return {"problem": f"failed: {said or type(error).__name__}"}


def answer(request: str) -> dict[str, Any]:
    """`request` is JSON of `_answer`'s arguments."""
    try:
        return _answer(*json.loads(request))
    except MemoryError:
        raise
    except Exception as error:
        return _failure(error)
