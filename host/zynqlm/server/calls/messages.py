"""Fits a conversation with tools to a template, which may be strict, or know nothing of them."""

import collections
import itertools
import json
from typing import Any

from zynqlm_tools.template import ChatTemplate
from zynqlm_tools.template.calls import IN_CONTENT, TAGS, Style, style_of

Message = dict[str, Any]

_RESULT = "<tool_response>\n{}\n</tool_response>"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _tagged(name: str, arguments: Any) -> str:
    text = arguments if isinstance(arguments, str) else _json(arguments)
    return f'\n{{"name": {_json(name)}, "arguments": {text}}}\n'.join(TAGS)


def spelled_out(
    template: ChatTemplate, messages: list[Message], tools: list[Message]
) -> tuple[list[Message], list[Message]]:
    """The messages and the tools to render. What the template would drop is moved into text."""
    style = style_of(template.source)
    messages = _in_order_of_calls(messages, one_a_turn=style is Style.BARE)
    if "tool_calls" not in template.source and style not in IN_CONTENT:
        messages = [_with_calls_as_text(message) for message in messages]
    if template.takes_tools:
        return messages, tools
    messages = _with_results_as_text(messages)
    return _with_lesson(messages, tools) if tools else messages, []


def _in_order_of_calls(messages: list[Message], one_a_turn: bool) -> list[Message]:
    """Templates show no ids, so only its place tells the model which call a result belongs to."""
    ordered: list[Message] = []
    for is_result, run in itertools.groupby(messages, lambda message: message["role"] == "tool"):
        group = list(run)
        if is_result and ordered:
            places = {c.get("id"): n for n, c in enumerate(ordered[-1].get("tool_calls", []))}
            group.sort(key=lambda result: places.get(result.get("tool_call_id"), len(places)))
        ordered += group
    return _one_call_a_turn(ordered) if one_a_turn else ordered


def _one_call_a_turn(messages: list[Message]) -> list[Message]:
    """Each call gets a turn of its own, and its result follows it."""
    turns, waiting = [], collections.deque(messages)
    while waiting:
        message = waiting.popleft()
        turns += [] if message.get("tool_calls") else [message]
        for index, call in enumerate(message.get("tool_calls", [])):
            turn = {"role": "assistant", "content": ""} if index else message
            turns.append(turn | {"tool_calls": [call]})
            if waiting and waiting[0]["role"] == "tool":
                turns.append(waiting.popleft())
    return turns


def _with_lesson(messages: list[Message], tools: list[Message]) -> list[Message]:
    """In the system's message, which a template without one puts before the first user's."""
    listing = "\n".join(_json(tool["function"]) for tool in tools)
    example = _tagged("NAME", '{"KEY": VALUE}')
    lesson = f"You can call these functions:\n{listing}\n\nTo call one, write:\n{example}"
    first, *others = messages
    if first["role"] == "system":
        return [first | {"content": f"{first['content']}\n\n{lesson}"}, *others]
    return [{"role": "system", "content": lesson}, *messages]


def _with_calls_as_text(message: Message) -> Message:
    calls = [_tagged(**call["function"]) for call in message.get("tool_calls", [])]
    others = {key: value for key, value in message.items() if key != "tool_calls"}
    return others | {"content": "\n".join(filter(None, [message["content"], *calls]))}


def _with_results_as_text(messages: list[Message]) -> list[Message]:
    """Results share one user's turn with what the user says next, as many templates insist that
    the user and the assistant take turns."""
    turns = []
    for is_asking, run in itertools.groupby(messages, lambda m: m["role"] in ("tool", "user")):
        group = list(run)
        if is_asking and any(message["role"] == "tool" for message in group):
            texts = (
                _RESULT.format(m["content"]) if m["role"] == "tool" else m["content"] for m in group
            )
            group = [{"role": "user", "content": "\n".join(texts)}]
        turns += group
    return turns
