"""A reply as OpenAI's Responses API has it: a list of items, and in a stream their events."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from zynqlm.client.results import Logprob
from zynqlm.server.bodies.responses import Responses
from zynqlm.server.calls.parser import Call
from zynqlm.server.errors import ApiError
from zynqlm.server.replies import Begun, Event, Finished, Step
from zynqlm.server.shape import Json, Shape, extras, logprob_entries
from zynqlm.server.worker import Served

_Kind = Literal["output_text", "reasoning_text"]


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


@dataclass
class _TextItem:
    """A message or a thought that is being written."""

    kind: _Kind
    id: str
    texts: list[str] = field(default_factory=list)
    logprobs: list[Logprob] = field(default_factory=list)

    def part(self) -> Json:
        part: Json = {"type": self.kind, "text": "".join(self.texts)}
        if self.kind == "output_text":
            part |= {"annotations": [], "logprobs": logprob_entries(self.logprobs)}
        return part

    def item(self, status: str, *parts: Json) -> Json:
        is_message = self.kind == "output_text"
        own = (
            {"type": "message", "role": "assistant"}
            if is_message
            else {"type": "reasoning", "summary": []}
        )
        return {"id": self.id, "status": status, "content": [*parts], **own}


class ResponseShape(Shape):
    def __init__(self, wanted: Responses, served: Served) -> None:
        self._output: list[Json] = []  # the items that are done
        self._open: _TextItem | None = None
        self._waiting: list[Logprob] = []  # of tokens whose text is held back
        self._count = 0
        asked = {"instructions", "max_output_tokens", "temperature", "top_p", "top_logprobs"}
        self._response: Json = {
            "id": _id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": served.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            "store": False,
            **wanted.model_dump(include=asked | {"tools", "tool_choice", "parallel_tool_calls"}),
        }

    def whole(self, events: Sequence[Event]) -> Json:
        for event in events:
            for _ in self.parts(event):
                pass
        return self._response

    def parts(self, event: Event) -> Iterator[Json]:
        match event:
            case Begun():
                yield self._event("created", response=self._response)
                yield self._event("in_progress", response=self._response)
            case Step(chunk=chunk):
                self._waiting += filter(None, [chunk.logprob])
                yield from self._write("reasoning_text", chunk.reasoning_content)
                yield from self._write("output_text", chunk.content)
                for call in event.calls:
                    yield from self._call(call)
            case Finished():
                yield from self._finish(event)

    def failure(self, error: ApiError) -> Json:
        """With the fields of the event, and with the `error` on which the openai package raises."""
        body = error.body()
        return {**body["error"], **body, "type": "error", "sequence_number": self._count}

    def server_sent(self, part: Json) -> str:
        return f"event: {part['type']}\n{super().server_sent(part)}"

    def _event(self, name: str, /, **fields: object) -> Json:
        self._count += 1
        return {"type": f"response.{name}", "sequence_number": self._count - 1, **fields}

    def _of_item(self, name: str, /, **fields: object) -> Json:
        return self._event(name, output_index=len(self._output), **fields)

    def _of_part(self, name: str, item: _TextItem, **fields: object) -> Json:
        return self._of_item(name, item_id=item.id, content_index=0, **fields)

    def _begin(self, kind: _Kind) -> Iterator[Json]:
        yield from self._close("completed")
        self._open = item = _TextItem(kind, _id("msg" if kind == "output_text" else "rs"))
        yield self._of_item("output_item.added", item=item.item("in_progress"))
        yield self._of_part("content_part.added", item, part=item.part())

    def _write(self, kind: _Kind, text: str) -> Iterator[Json]:
        if text and (self._open is None or self._open.kind != kind):
            yield from self._begin(kind)
        if text and (item := self._open):
            logprobs, self._waiting = self._waiting, []
            item.texts.append(text)
            item.logprobs += logprobs
            scored = {"logprobs": logprob_entries(logprobs)} if kind == "output_text" else {}
            yield self._of_part(f"{kind}.delta", item, delta=text, **scored)

    def _close(self, status: str) -> Iterator[Json]:
        item, self._open = self._open, None
        if item:
            part = item.part()
            said = {name: part[name] for name in ("text", "logprobs") if name in part}
            yield self._of_part(f"{item.kind}.done", item, **said)
            yield self._of_part("content_part.done", item, part=part)
            yield from self._add(item.item(status, part))

    def _add(self, item: Json) -> Iterator[Json]:
        yield self._of_item("output_item.done", item=item)
        self._output.append(item)

    def _call(self, call: Call) -> Iterator[Json]:
        yield from self._close("completed")
        self._waiting = []
        item = {"id": _id("fc"), "type": "function_call", "call_id": call.id, "name": call.name}
        begun = item | {"arguments": "", "status": "in_progress"}
        yield self._of_item("output_item.added", item=begun)
        yield self._of_item(
            "function_call_arguments.delta", item_id=item["id"], delta=call.arguments
        )
        done = {"name": call.name, "arguments": call.arguments}
        yield self._of_item("function_call_arguments.done", item_id=item["id"], **done)
        yield from self._add(item | done | {"status": "completed"})

    def _finish(self, finished: Finished) -> Iterator[Json]:
        is_cut = finished.finish_reason == "length"
        status = "incomplete" if is_cut else "completed"
        if not self._output and not self._open:
            yield from self._begin("output_text")
        yield from self._close(status)
        usage = finished.reply.usage
        self._response = self._response | {
            "status": status,
            "completed_at": None if is_cut else int(time.time()),
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "output": self._output,
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "output_tokens": usage.completion_tokens,
                "total_tokens": usage.prompt_tokens + usage.completion_tokens,
                "input_tokens_details": {
                    "cached_tokens": usage.cached_tokens,
                    "cache_write_tokens": usage.prompt_tokens - usage.cached_tokens,
                },
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            },
            **extras(finished.reply),
        }
        yield self._event(status, response=self._response)
