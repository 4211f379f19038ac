"""From a conversation to the text that the board tokenizes."""

import contextlib
import datetime
import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from zynqlm_tools import layout
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.isolation import Isolated, Stopped
from zynqlm_tools.template.calls import Style, style_of
from zynqlm_tools.template.conversation import (
    Message,
    for_template,
    in_parts,
    with_tools_in_system,
    without_system_role,
)
from zynqlm_tools.template.prompt import MAX_CHARACTERS, Prompt, encode
from zynqlm_tools.template.source import check_length, template_source, token_variables

_REMEDY = "send text without the template (--raw, Board.generate or /v1/completions)"
# A template comes with a download, so it is untrusted.
_RENDERER = Isolated("zynqlm_tools.template.worker:answer", seconds=2, mebibytes=128)
_THINKING_SWITCHES = ("enable_thinking", "open_thinking", "thinking")
_PROBE = "7301958264"  # digits, which no template's change of case or escaping alters


@dataclass(frozen=True)
class Turn:
    """What a template puts around a lone message from the user."""

    prefix: bytes
    suffix: bytes
    trims: bool


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _now() -> datetime.datetime:
    """The local time, as in transformers, unless the user has fixed it to repeat a run."""
    if not (fixed := os.environ.get("ZYNQLM_DATE")):
        return datetime.datetime.now()
    try:
        return datetime.datetime.fromisoformat(fixed)
    except ValueError:
        raise ZynqlmError(
            f"ZYNQLM_DATE is {fixed[:40]!r}, which is no date; set it like 2024-07-26, or unset it"
        ) from None


def _ask(
    source: str, users: dict[str, Any] | None, own: dict[str, str], now: datetime.datetime
) -> dict[str, Any]:
    check_length(source)
    try:
        request = json.dumps(
            [source, users, own, now.isoformat()], ensure_ascii=False, default=dict
        )
    except (TypeError, ValueError, RecursionError):
        raise ZynqlmError("the conversation must be JSON data, and not nest deeply") from None
    if len(request) > MAX_CHARACTERS:  # so that the template isn't blamed
        most = layout.load("tokenizer_image").ZL_MAX_TEXT_BYTES
        raise ZynqlmError(
            f"the conversation is too long: a prompt may have {most:,} bytes; shorten it"
        )
    encode(request)  # refuses what isn't Unicode
    try:
        answer: dict[str, Any] = _RENDERER(request)
    except Stopped as reason:
        answer = {"problem": f"was stopped: {reason}"}
    if "refusal" in answer:
        said = _printable(answer["refusal"])
        raise ZynqlmError(f"the chat template refuses this conversation: {said}")
    if "problem" in answer:
        raise ZynqlmError(f"the chat template {_printable(answer['problem'])}; {_REMEDY}")
    return answer


@dataclass(frozen=True)
class ChatTemplate:
    """A Jinja chat template. Any thread may render it."""

    source: str
    bos_token: str = ""
    eos_token: str = ""
    now: datetime.datetime | None = None  # for `strftime_now`; by default, each rendering's own

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self | None:
        """The template of a GGUF, if it has one."""
        source = template_source(metadata)
        tokens = token_variables(metadata)
        bos, eos = (tokens.get(name, "") for name in ("bos_token", "eos_token"))
        return cls(source, bos, eos) if source else None

    @functools.cached_property
    def _thinking_switch(self) -> str | None:
        inputs = _ask(self.source, None, {}, _now())["inputs"]
        return next((name for name in _THINKING_SWITCHES if name in inputs), None)

    @property
    def thinks(self) -> bool:
        """Whether `think` means anything to this template."""
        return self._thinking_switch is not None

    @functools.cached_property
    def takes_tools(self) -> bool:
        """Whether the template tells the model about `tools`."""
        schema = {"type": "object", "properties": {}, "required": []}
        function = {"name": f"f{_PROBE}", "description": "", "parameters": schema}
        given = {"tools": [{"type": "function", "function": function}]}
        try:
            return _PROBE in self._run([{"role": "user", "content": "Hi"}], given).text
        except ZynqlmError:  # rendering the real tools will say why
            return "tools" in self.source

    @functools.cached_property
    def _refuses_system_role(self) -> bool:
        """As Gemma 2's does."""
        turns = [{"role": role, "content": "Hi"} for role in ("system", "user")]
        try:
            self._run(turns, {})
        except ZynqlmError:
            return True
        return False

    def render(
        self,
        messages: Sequence[Mapping[str, Any]],
        think: bool | None = None,
        add_generation_prompt: bool = True,
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        continue_final_message: bool = False,
        variables: Mapping[str, Any] | None = None,
    ) -> Prompt:
        """The prompt for a conversation. With `think` unset, the template decides. With
        `continue_final_message`, it ends inside the last message. `variables` are more of the
        template's inputs. All text in the arguments is the user's."""
        if tools and not self.takes_tools:
            raise ZynqlmError("the chat template has no place for tools; use a model that has")
        given = {**(variables or {}), "tools": list(tools) if tools else None}
        given["add_generation_prompt"] = add_generation_prompt and not continue_final_message
        if think is not None:
            given[self._thinking_switch or _THINKING_SWITCHES[0]] = think
        conversation = [for_template(message, self.source) for message in messages]
        if conversation and conversation[0].get("role") == "system" and self._refuses_system_role:
            conversation = without_system_role(conversation)
        if continue_final_message:
            if not conversation or not isinstance(conversation[-1]["content"], str):
                raise ZynqlmError("there is no last message with a text to continue; add one")
            conversation[-1]["content"] += f"{_PROBE} "
        prompt = self._run_whole(conversation, given)
        return _up_to_probe(prompt) if continue_final_message else prompt

    def _run(self, messages: list[Message], given: Mapping[str, Any]) -> Prompt:
        usual = {"add_generation_prompt": True, "tools": None, "documents": None}
        own = {"bos_token": self.bos_token, "eos_token": self.eos_token}
        if given.get("tools") and style_of(self.source) is Style.ARRAY:
            messages = with_tools_in_system(messages, given["tools"])
        answer = _ask(
            self.source, {**usual, **given, "messages": messages}, own, self.now or _now()
        )
        return Prompt.with_runs(answer["text"], answer["runs"])

    def _run_whole(self, messages: list[Message], given: Mapping[str, Any]) -> Prompt:
        """Templates pass over what they don't expect, and the model would answer something else."""

        def as_strings(messages: list[Message]) -> Prompt:
            return self._run(messages, given)

        def as_parts(messages: list[Message]) -> Prompt:
            return self._run([in_parts(message) for message in messages], given)

        prompt = as_strings(messages)
        lost = _first_lost(messages, prompt, as_strings)
        if lost is None:
            return prompt
        with contextlib.suppress(ZynqlmError):
            prompt = as_parts(messages)
            if _first_lost(messages, prompt, as_parts) is None:
                return prompt
        role = _printable(str(messages[lost].get("role"))[:20])
        raise ZynqlmError(
            f"the chat template leaves out the text of message {lost + 1} ({role}); "
            f"put that text in another message, or {_REMEDY}"
        )

    def single_turn(self) -> Turn:
        """The text around one user's message, if it is the same whatever the message says."""
        at_one_time = replace(self, now=self.now or _now())

        def rendered(content: str) -> Prompt:
            return at_one_time.render([{"role": "user", "content": content}])

        first, most = rendered("Hello"), layout.load("tokenizer_image").ZL_MAX_TEMPLATE_BYTES
        if len(first.user_spans) == 1 and len(first.data) <= most:
            start, end = first.user_spans[0]
            prefix, suffix = first.data[:start], first.data[end:]
            probe = '  Is "2 < 3" {so}, Zoë?\t '
            second = rendered(probe).data
            for content in (probe, probe.strip()):
                if second == prefix + content.encode() + suffix:
                    return Turn(prefix, suffix, trims=content != probe)
        raise ZynqlmError("the chat template doesn't simply put text around the user's message")


def _first_lost(
    messages: list[Message], prompt: Prompt, run: Callable[[list[Message]], Prompt]
) -> int | None:
    """A text that isn't in the prompt may only have been edited, so a probe takes its place.
    Templates drop parts of an assistant's messages on purpose."""
    users = b"".join(prompt.data[start:end] for start, end in prompt.user_spans).decode()
    probes, done = {}, 0
    for index, message in enumerate(messages):
        if isinstance(content := message["content"], str):
            if (at := users.find(content.strip(), done)) >= 0:
                done = at + len(content.strip())
            elif message.get("role") != "assistant":
                probes[index] = f"{_PROBE}{index:07}"
    if not probes:
        return None
    text = run([m | {"content": probes.get(i, m["content"])} for i, m in enumerate(messages)]).text
    return next((index for index, probe in probes.items() if probe not in text), None)


def _up_to_probe(prompt: Prompt) -> Prompt:
    """If the template trimmed the space after the probe, it would have trimmed the message."""
    before, found, after = prompt.data.rpartition(_PROBE.encode())
    if not found:
        raise ZynqlmError(f"the chat template leaves out the message to continue; {_REMEDY}")
    return prompt.cut(len(before if after.startswith(b" ") else before.decode().rstrip().encode()))
