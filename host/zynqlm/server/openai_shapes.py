"""Chat completions and text completions as OpenAI's API has them."""

import collections
import dataclasses
import functools
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import ClassVar

from zynqlm.client import openai_format
from zynqlm.client.results import Info, Logprob, Reply, Token, Usage
from zynqlm.server import offsets
from zynqlm.server.bodies.generating import Generating
from zynqlm.server.calls.parser import Call
from zynqlm.server.replies import Begun, Echo, Event, Finished, Step
from zynqlm.server.shape import Json, Shape, extras, logprob_entries


class _OpenAiShape(Shape):
    LAST_WORD = "data: [DONE]\n\n"
    ID_PREFIX: ClassVar[str]
    OBJECT: ClassVar[str]
    CHUNK_OBJECT: ClassVar[str]

    def __init__(self, wanted: Generating, model: str, info: Info) -> None:
        self._wanted = wanted
        self._index = 0
        self._replies: list[Reply] = []
        self._envelope = {
            "id": f"{self.ID_PREFIX}-{uuid.uuid4().hex}",
            "object": self.CHUNK_OBJECT if wanted.stream else self.OBJECT,
            "created": int(time.time()),
            "model": model,
            "system_fingerprint": f"zynqlm-{info.firmware}",
        }

    def _fields(self, event: Event) -> Json | None:
        """What an event adds to its choice in a stream, if anything."""
        raise NotImplementedError

    def _whole_fields(self, finished: Finished, echo: Echo | None) -> Json:
        raise NotImplementedError

    def parts(self, event: Event) -> Iterator[Json]:
        if isinstance(event, Begun):
            self._index = event.index
        if (fields := self._fields(event)) is None:
            return
        part = self._envelope | {"choices": [self._choice(self._index, fields, event)]}
        if isinstance(event, Finished):
            self._replies.append(event.reply)
            part |= extras(event.reply) | self._closing_fields()
        yield part

    def _closing_fields(self) -> Json:
        return {}

    def last_parts(self) -> Iterator[Json]:
        if self._wanted.stream_options.include_usage:
            last = extras(self._replies[-1])
            yield self._envelope | {"choices": [], "usage": self._usage()} | last

    def whole(self, events: Sequence[Event]) -> Json:
        choices: list[Json] = []
        echo = None
        for event in events:
            if isinstance(event, Echo):
                echo = event
            elif isinstance(event, Finished):
                self._replies.append(event.reply)
                choices.append(self._choice(len(choices), self._whole_fields(event, echo), event))
        first = extras(self._replies[0])
        return self._envelope | {"choices": choices, "usage": self._usage()} | first

    @staticmethod
    def _choice(index: int, fields: Json, event: Event) -> Json:
        reason = event.finish_reason if isinstance(event, Finished) else None
        return {"index": index, "logprobs": None, "finish_reason": reason} | fields

    def _usage(self) -> Json:
        """A prompt counts once, however many replies it gets."""
        every = [reply.usage for reply in self._replies]
        firsts = every[:: self._wanted.n]
        total = Usage(
            prompt_tokens=sum(usage.prompt_tokens for usage in firsts),
            completion_tokens=sum(usage.completion_tokens for usage in every),
            cached_tokens=sum(usage.cached_tokens for usage in firsts),
            reasoning_tokens=sum(usage.reasoning_tokens for usage in every),
        )
        return openai_format.usage(dataclasses.replace(self._replies[0], usage=total))


def _call(call: Call) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _entries(logprobs: Sequence[Logprob]) -> Json:
    return {"content": logprob_entries(logprobs)}


class ChatShape(_OpenAiShape):
    ID_PREFIX, OBJECT, CHUNK_OBJECT = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _fields(self, event: Event) -> Json | None:
        if not isinstance(event, Step):
            return {
                "delta": {"role": "assistant", "content": ""} if isinstance(event, Begun) else {}
            }
        said = {
            "content": event.chunk.content,
            "reasoning_content": event.chunk.reasoning_content,
            "tool_calls": [{"index": call.index} | _call(call) for call in event.calls],
        }
        delta = {name: value for name, value in said.items() if value}
        logprobs = event.chunk.logprob and _entries([event.chunk.logprob])
        return {"delta": delta, "logprobs": logprobs} if delta or logprobs else None

    def _whole_fields(self, finished: Finished, echo: Echo | None) -> Json:
        reply = finished.reply
        message: Json = {
            "role": "assistant",
            "content": finished.begun + reply.content,
            "reasoning_content": reply.reasoning_content or None,
        }
        if finished.calls:
            message["tool_calls"] = [_call(call) for call in finished.calls]
        logprobs = None if reply.logprobs is None else _entries(reply.logprobs)
        return {"message": message, "logprobs": logprobs}


_Placed = tuple[Logprob | Token, int]  # with its offset. A bare token has no probability


class _Placer:
    """Gives a choice's tokens their offsets. A token whose text the board holds back waits for it,
    since a stop string may yet cut that text off."""

    def __init__(self) -> None:
        self._speller = offsets.Speller()
        self._spelled = self._sent = 0  # characters
        self._waiting: collections.deque[_Placed] = collections.deque()

    def echo(self, echo: Echo) -> list[_Placed]:
        self._spelled = self._sent = len(echo.text)
        entries: list[Logprob | Token] = [*echo.tokens[:1], *echo.logprobs]
        return list(zip(entries, offsets.in_prompt(echo.text, echo.tokens), strict=False))

    def step(self, text: str, logprobs: Sequence[Logprob], is_last: bool = False) -> list[_Placed]:
        self._sent += len(text)
        for entry in logprobs:
            is_shown = not (entry.token.special or entry.token.stop)
            broken, own = self._speller.spell(entry.token) if is_shown else ("", "")
            self._waiting.append((entry, self._spelled + len(broken)))
            self._spelled += len(broken) + len(own)
        placed = []
        while self._waiting and (is_last or self._waiting[0][1] <= self._sent):
            token, offset = self._waiting.popleft()
            placed.append((token, min(offset, self._sent)))
        return placed


class TextShape(_OpenAiShape):
    ID_PREFIX, OBJECT, CHUNK_OBJECT = "cmpl", "text_completion", "text_completion"

    _placer: _Placer

    def _fields(self, event: Event) -> Json | None:
        match event:
            case Begun():
                self._placer = _Placer()
            case Echo():
                return {"text": event.text, "logprobs": self._logprobs(self._placer.echo(event))}
            case Step(chunk=chunk):
                placed = self._placer.step(chunk.content, [chunk.logprob] if chunk.logprob else [])
                if chunk.content or placed:
                    return {
                        "text": chunk.content,
                        "logprobs": self._logprobs(placed) if placed else None,
                    }
            case Finished():
                placed = self._placer.step("", [], is_last=True)
                return {"text": "", "logprobs": self._logprobs(placed) if placed else None}
        return None

    def _closing_fields(self) -> Json:
        return {"usage": self._usage()}

    def _whole_fields(self, finished: Finished, echo: Echo | None) -> Json:
        placer, reply = _Placer(), finished.reply
        placed = placer.echo(echo) if echo else []
        placed += placer.step(reply.content, reply.logprobs or (), is_last=True)
        text = (echo.text if echo else "") + reply.content
        return {"text": text, "logprobs": self._logprobs(placed)}

    def _logprobs(self, placed: Sequence[_Placed]) -> Json | None:
        """OpenAI's four lists, and llama-server's `content`."""
        if self._wanted.best_tokens() is None:
            return None
        scored = [entry if isinstance(entry, Logprob) else None for entry, _ in placed]
        return {
            "tokens": [(e.token if isinstance(e, Logprob) else e).text for e, _ in placed],
            "token_logprobs": [entry and entry.logprob for entry in scored],
            "top_logprobs": [entry and functools.partial(_best, entry) for entry in scored],
            "text_offset": [offset for _, offset in placed],
        } | _entries([entry for entry in scored if entry])


def _best(entry: Logprob) -> dict[str, float]:
    return {each.token.text: each.logprob for each in (*entry.top, entry)}
