"""OpenAI's messages, in the form that templates expect."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.template.calls import IN_CONTENT, style_of

Message = dict[str, Any]

_THOUGHT_FIELDS = ("reasoning_content", "thinking", "reasoning")
_WITH_TOOLS = "You are a helpful assistant with some tools."  # from Phi-4-mini's model card


def for_template(message: Mapping[str, Any], source: str) -> Message:
    fields = {"content": ""} | {name: value for name, value in message.items() if value is not None}
    fields = {name: fields[name] for name in (*message, "content") if name in fields}
    if thoughts := [fields[name] for name in _THOUGHT_FIELDS if name in fields]:
        fields = {"thinking": thoughts[0], **fields, "reasoning_content": thoughts[0]}
    if not (calls := fields.pop("tool_calls", None)):
        return fields
    if "tool_calls" not in source and style_of(source) not in IN_CONTENT:
        raise ZynqlmError("the chat template has no place for tool calls; use a model that has")
    return fields | {"tool_calls": [_with_parsed_arguments(call) for call in calls]}


def _with_parsed_arguments(call: Any) -> dict[str, Any]:
    try:
        function = call.get("function", call)
        arguments = function.get("arguments") or {}
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        return {**call, "function": {**function, "name": function["name"], "arguments": parsed}}
    except (AttributeError, KeyError, ValueError, RecursionError):
        raise ZynqlmError(
            "a tool call needs a function with a name, and arguments that are JSON; correct it"
        ) from None


def with_tools_in_system(messages: list[Message], tools: Sequence[Any]) -> list[Message]:
    """Phi-4-mini's template reads them there, as JSON text."""
    listing = json.dumps([tool.get("function", tool) for tool in tools], ensure_ascii=False)
    if not messages or messages[0].get("role") != "system":
        messages = [{"role": "system", "content": _WITH_TOOLS}, *messages]
    return [messages[0] | {"tools": listing}, *messages[1:]]


def without_system_role(messages: list[Message]) -> list[Message]:
    """The system's text goes before the first user's, where Gemma 3's own template puts it."""
    first = next((n for n, each in enumerate(messages) if each.get("role") != "system"), 0)
    texts = [message["content"] for message in messages[: first + 1]]
    if messages[first].get("role") != "user" or not all(isinstance(t, str) for t in texts):
        return messages
    return [messages[first] | {"content": "\n\n".join(filter(None, texts))}, *messages[first + 1 :]]


def in_parts(message: Message) -> Message:
    """Templates for models that also see images read a content as a list."""
    if not isinstance(message["content"], str):
        return message
    return message | {"content": [{"type": "text", "text": message["content"]}]}
