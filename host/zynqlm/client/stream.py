"""A reply as it arrives."""

import collections
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from zynqlm.client import prompt_request, wire
from zynqlm.client.connection import Connection
from zynqlm.client.prompt_request import Form
from zynqlm.client.results import Chunk, Info, Logprob, Mode, Options, Pass, Reply, Timings, Usage
from zynqlm.client.revision import Reviser
from zynqlm.client.wire import M
from zynqlm_tools.errors import ContextError, NoModelError, ZynqlmError
from zynqlm_tools.template import Prompt

_NO_TOKEN = 256**M.ZL_SHORT_ID_BYTES - 1
_FINISH_REASONS: dict[int, Literal["stop", "length", "cancelled"]] = {
    M.ZL_FINISH_STOP_TOKEN: "stop",
    M.ZL_FINISH_STOP_STRING: "stop",
    M.ZL_FINISH_MAX_TOKENS: "length",
    M.ZL_FINISH_CONTEXT: "length",
    M.ZL_FINISH_CANCELLED: "cancelled",
}


def _rate(tokens: int, microseconds: int) -> float:
    return tokens * 1e6 / microseconds if tokens > 0 and microseconds else 0.0


def _prompt_bytes(prompt: Prompt | Sequence[int], add_bos: bool, context: int) -> bytes:
    if isinstance(prompt, Prompt):
        return wire.text_request(prompt, M.ZL_TEXT_ADD_BOS if add_bos else 0)
    if 0 < context < len(prompt):
        raise ContextError(
            f"The prompt has {len(prompt)} tokens, and the context is {context}. Shorten it, or "
            "export with a larger --context if the model has more positions.",
            len(prompt),
            context,
        )
    return wire.ids(prompt)


def no_model(info: Info) -> NoModelError:
    lacking = "tokenizer and no weights" if info.mode == "bytes" else "weights"
    cause = f"The board has no {lacking}, so it could only echo the prompt."
    remedy = " ".join(info.warnings) or "Load a bundle that was exported without --tokenizer-only."
    return NoModelError(f"{cause} {remedy} `zynqlm prompt` shows the echo.")


class Stream:
    """An iterator of `Chunk`s, made by `Board.stream`. Closing it early stops the board.

    `mode`, `engine` and `prompt_tokens` are known from the start. `on_prefill`, if set, is called
    about once a second during a long prefill, with the tokens done and the prompt's length.
    `prompt_logprobs`, if they were asked for, are complete before the first chunk.
    """

    def __init__(
        self,
        connection: Connection,
        prompt: Prompt | Sequence[int],
        options: Options,
        form: Form,
        add_bos: bool,
        cancels: int,
    ) -> None:
        """`cancels` is the connection's count when the caller asked: any later one is for this."""
        connection.make_ready()
        facts = connection.facts
        self._request = prompt_request.pack(options, form, connection.engine, facts)
        body = _prompt_bytes(prompt, add_bos, facts.context)
        connection.send(M.ZL_MSG_TEXT_PROMPT, self._request.head + body)
        self._connection = connection
        self._serial = connection.serial
        self._cancels = cancels
        self._repeat_cancel()
        self._begin, _ = wire.split(M.ZlBegin, connection.receive().payload)
        if self._begin.mode != M.ZL_MODE_MODEL and not options.get("allow_echo"):
            connection.cancel()
            raise no_model(connection.info)
        self._is_virtual = connection.info.is_virtual
        self._guides_thought = prompt_request.guides_thought(options)
        self._wants_logprobs = options.get("logprobs") is not None
        self._guide = guide = options.get("guide")
        self._reviser = (
            None if guide is None else Reviser(guide, facts.token_count, self._request.seed)
        )
        self._scores: list[Logprob] | None = None if options.get("prompt_logprobs") is None else []
        self._passes: list[Pass] | None = [] if options.get("record_passes") else None
        self._drafts: Any = M.ZlDrafts()
        self._done: Any = None
        self._token_count = 0
        self._ready: collections.deque[Chunk] = collections.deque()
        self._chunks: list[Chunk] = []
        self._reply: Reply | None = None
        self._failure: ZynqlmError | None = None
        self.mode: Mode = wire.MODES[self._begin.mode]
        self.engine = wire.ENGINE_NAMES.get(self._begin.engine)
        self.prompt_tokens: int = self._begin.prompt_tokens
        self.on_prefill: Callable[[int, int], None] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        if self._reply:
            raise StopIteration
        if not self._failure and self._connection.serial != self._serial:
            self._failure = ZynqlmError(
                "A later request on the same Board ended this reply. Finish or close a stream "
                "before the next request."
            )
        if self._failure:
            raise self._failure
        try:
            return self._read_chunk()
        except ZynqlmError as error:
            self._failure = error
            raise

    @property
    def prompt_logprobs(self) -> tuple[Logprob, ...] | None:
        """One for each of the prompt's tokens but the first, which nothing predicts."""
        return None if self._scores is None else tuple(self._scores)

    @property
    def reply(self) -> Reply:
        """The whole reply. Waits for the chunks that have not been read."""
        while self._reply is None:
            next(self, None)
        return self._reply

    def close(self) -> None:
        """Stops the board, within a token. `reply` then holds what was generated."""
        if self._is_running():
            self._connection.cancel()
            for _ in self:
                pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        elif self._is_running():
            self._connection.cancel()  # without waiting: the next request skips the rest

    def _is_running(self) -> bool:
        return not (self._reply or self._failure) and self._connection.serial == self._serial

    def _repeat_cancel(self) -> None:
        """A cancel that came before the request was on its way has found nothing to end."""
        if self._connection.cancels != self._cancels:
            self._connection.cancel()

    def _read_chunk(self) -> Chunk:
        while not self._ready and self._done is None:
            self._read_step()
        if not self._ready:
            self._reply = self._assemble(self._done)
            raise StopIteration
        self._chunks.append(self._ready.popleft())
        return self._chunks[-1]

    def _read_step(self) -> None:
        """Up to the next token or the end. Held-back text shares the fate of what follows it."""
        logprob: Logprob | None = None
        chunks = []
        while (message := self._connection.receive()).type != M.ZL_MSG_DONE:
            if message.type == M.ZL_MSG_LOGPROBS:
                logprob = wire.logprobs(message.payload)
            elif message.type not in (M.ZL_MSG_CONTENT, M.ZL_MSG_REASONING):
                self._note(message.type, message.payload)
            else:
                token = int.from_bytes(message.payload[: M.ZL_SHORT_ID_BYTES], "little")
                text = message.payload[M.ZL_SHORT_ID_BYTES :].decode("utf-8", "replace")
                is_answer = message.type == M.ZL_MSG_CONTENT
                texts = (text, "") if is_answer else ("", text)
                if token == _NO_TOKEN:
                    chunks.append(Chunk(None, *texts, in_thought=not is_answer))
                    continue
                if not (is_answer or self._guides_thought) or self._passes_guide(token):
                    self._ready += [*chunks, Chunk(token, *texts, logprob, not is_answer)]
                    self._token_count += 1
                return
        self._ready += chunks
        self._done, _ = wire.split(M.ZlDone, message.payload)

    def _passes_guide(self, token: int) -> bool:
        """If it doesn't, the board is sent back to just before it."""
        if self._guide is None or self._reviser is None or self._guide.accept(token):
            return True
        try:
            request = self._reviser.request(self._token_count, token)
        except ZynqlmError:
            self._connection.cancel()
            raise
        self._connection.replace(M.ZL_MSG_REVISE, request)
        self._repeat_cancel()
        return False

    def _note(self, kind: int, payload: bytes) -> None:
        if kind == M.ZL_MSG_PREFILLED and self.on_prefill:
            self.on_prefill(int.from_bytes(payload[:4], "little"), self.prompt_tokens)
        elif kind == M.ZL_MSG_SCORED and self._scores is not None:
            self._scores.append(wire.logprobs(payload))
        elif kind == M.ZL_MSG_PASS and self._passes is not None:
            record, _ = wire.split(M.ZlPassRecord, payload)
            self._passes.append(
                Pass(**{name: getattr(record, name) for name, _ in record._fields_})
            )
        elif kind == M.ZL_MSG_DRAFTS:
            self._drafts, _ = wire.split(M.ZlDrafts, payload)

    def _assemble(self, done: Any) -> Reply:
        drafts = self._drafts
        is_named = done.finish == M.ZL_FINISH_STOP_STRING
        begin, chunks = self._begin, self._chunks
        prefilled = begin.prompt_tokens - begin.cached_tokens if done.completion_tokens else 0
        return Reply(
            content="".join(chunk.content for chunk in chunks),
            reasoning_content="".join(chunk.reasoning_content for chunk in chunks),
            ids=tuple(chunk.id for chunk in chunks if chunk.id is not None),
            finish_reason=_FINISH_REASONS[done.finish],
            usage=Usage(
                begin.prompt_tokens,
                done.completion_tokens,
                begin.cached_tokens,
                done.reasoning_tokens,
            ),
            timings=Timings(
                done.prefill_microseconds / 1e6,
                done.decode_microseconds / 1e6,
                _rate(prefilled, done.prefill_microseconds),
                _rate(done.completion_tokens - 1, done.decode_microseconds),
                drafts.decode_passes,
                drafts.drafted,
                drafts.accepted,
                self._is_virtual,
            ),
            logprobs=tuple(c.logprob for c in chunks if c.logprob)
            if self._wants_logprobs
            else None,
            mode=self.mode,
            engine=self.engine,
            seed=self._request.seed,
            stop_string=dict(enumerate(self._request.stops)).get(done.stop_index)
            if is_named
            else None,
            prompt_logprobs=self.prompt_logprobs,
            revisions=self._reviser.count if self._reviser else 0,
            passes=None if self._passes is None else tuple(self._passes),
        )


def scores(
    connection: Connection, prompt: Prompt | Sequence[int], start: int, best: int = 0
) -> tuple[Logprob, ...]:
    """What `Board.score` returns."""
    form = Form(is_ids=not isinstance(prompt, Prompt), score_from=start)
    options: Options = {"prompt_logprobs": best}
    with Stream(connection, prompt, options, form, True, connection.cancels) as stream:
        if stream.reply.finish_reason == "cancelled":
            raise ZynqlmError("Cancelled.")
        return stream.prompt_logprobs or ()
