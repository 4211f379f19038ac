"""Runs a board one token at a time, and reads what its kernels wrote."""

import ctypes
import fnmatch
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.client import wire
from zynqlm.client.connection import Connection
from zynqlm.client.prompt_request import Form
from zynqlm.client.rendering import plain, render
from zynqlm.client.stream import Stream
from zynqlm.client.wire import M
from zynqlm.reference.stages import Floats, Stage, by_descriptor, plain_descriptors
from zynqlm_tools import layout
from zynqlm_tools.errors import ContextError, RequestError, ZynqlmError

_PROGRAM = layout.load("program")
MAX_TOP_K: int = _PROGRAM.ZL_MAX_TOP_K


@dataclass(frozen=True)
class Outcome:
    """The head's best tokens at one position."""

    ids: NDArray[np.uint32]
    logits: Floats
    log_sum_exp: float

    @property
    def logprobs(self) -> NDArray[np.float64]:
        return self.logits.astype(np.float64) - self.log_sum_exp


class Tracer:
    """`stages` are all that can be read, in the order in which they are computed."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.facts = facts = connection.facts
        if facts.images[M.ZL_IMAGE_WEIGHTS] != M.ZL_IMAGE_GOOD:
            why = " ".join(connection.info.warnings) or "Load a bundle that has weights."
            raise ZynqlmError(f"The board has no model to run. {why}")
        each = by_descriptor(facts, facts.model_flags, self._descriptors())
        traced = list(itertools.chain.from_iterable(each))
        self.logits = Stage("logits", "lm_head_topk", facts.vocabulary)
        self.stages = [*traced, self.logits]
        offsets = itertools.accumulate((stage.size for stage in traced), initial=0)
        self._trace_offsets = dict(zip(traced, offsets, strict=False))
        self._trace_size = sum(stage.size for stage in traced)
        self.engine: str | None = None
        self._forwarded: Any = None

    def select(self, patterns: Sequence[str]) -> list[Stage]:
        """The stages whose names match any of these shell patterns; all, if there is none."""
        names = [stage.name for stage in self.stages]
        chosen: set[str] = set()
        for pattern in patterns or ["*"]:
            if not (matching := fnmatch.filter(names, pattern)):
                raise RequestError(
                    f"No tensor is named {pattern!r}. Try logits, layer.0.q or 'layer.*.output'."
                )
            chosen.update(matching)
        return [stage for stage in self.stages if stage.name in chosen]

    def ids_of(self, prompt: str | Sequence[Any], think: bool | None = None) -> list[int]:
        """The board's own ids for raw text or for messages; ids stay as they are."""
        if isinstance(prompt, str):
            text, add_bos = plain(prompt, special=True), True
        else:
            items: list[Any] = list(prompt)
            if not items or not isinstance(items[0], Mapping):
                return items
            text, add_bos = render(self.connection.template(), items, think)
        tokens = self.connection.tokenize(text, add_bos)
        if self.connection.info.mode != "model":
            raise ZynqlmError("The board has no tokenizer. Load a whole bundle, or give --ids.")
        return [token.id for token in tokens]

    def check(self, ids: Sequence[int]) -> None:
        """Refuses at once what the board would refuse only when it got there."""
        count, context = self.facts.token_count, self.facts.context
        if not ids:
            raise RequestError("There is no token to run. Give some text.")
        if len(ids) > context:
            raise ContextError(
                f"There are {len(ids)} tokens, and the context is {context}. Give fewer, or "
                "export with a larger --context if the model has more positions.",
                len(ids),
                context,
            )
        if outside := [token for token in ids if not 0 <= token < count]:
            raise RequestError(f"There is no token {outside[0]}: the ids end at {count - 1}.")

    def forward(
        self, token: int, position: int, keep: Sequence[Stage] = (), top_k: int = MAX_TOP_K
    ) -> Outcome:
        """Runs a token, keeping these stages for `read`. With `top_k` = 0 the head is left out."""
        flags = M.ZL_FORWARD_LOGITS if self.logits in keep else 0
        flags |= M.ZL_FORWARD_TRACE if any(stage is not self.logits for stage in keep) else 0
        request = M.ZlForward(self.connection.engine, top_k, flags, token, position)
        answer = self.connection.ask(M.ZL_MSG_FORWARD, bytes(request), M.ZL_MSG_FORWARDED)
        self._forwarded, candidates = wire.split(M.ZlForwarded, answer)
        self.engine = wire.ENGINE_NAMES[self._forwarded.engine]
        if top_k and self._forwarded.trace_count not in (0, self._trace_size):
            raise ZynqlmError(
                "The board traces other tensors than this zynqlm expects. Put this zynqlm's "
                "firmware on it with `zynqlm load`."
            )
        best = np.frombuffer(candidates, np.dtype(_PROGRAM.ZlCandidate))
        return Outcome(best["token"], best["logit"], self._forwarded.log_sum_exp)

    def best_logprobs(self, ids: Sequence[int]) -> list[float] | None:
        """The best token's log-probability after each id but the last, as a prompt's passes of
        several positions give it. None for a single id, or a bundle with no tokenizer."""
        connection, ids = self.connection, list(ids[: self.facts.context - 1])
        if connection.info.mode != "model" or len(ids) < 2:
            return None
        form, cancels = Form(is_ids=True, score_from=1), connection.cancels
        with Stream(connection, ids, {"prompt_logprobs": 1}, form, True, cancels) as stream:
            finished = stream.reply.finish_reason != "cancelled"
        scores = stream.prompt_logprobs or ()
        if not finished or len(scores) != len(ids) - 1:
            raise ZynqlmError(f"The board scored {len(scores)} of {len(ids) - 1} tokens.")
        return [each.top[0].logprob for each in scores]

    def read(self, stages: Sequence[Stage]) -> list[Floats]:
        """The last position's tensors, in the golden's order."""
        ranges = [self._range(stage) for stage in stages]
        virtual, address = self.connection.virtual, self._forwarded.address
        if virtual and address and ranges:
            # Megabytes a position: take them straight from the DDR that the kernels wrote.
            first, last = min(start for start, _ in ranges), max(end for _, end in ranges)
            kept = np.frombuffer(virtual.read_ddr(address + 4 * first, 4 * (last - first)), "<f4")
            parts = [kept[start - first : end - first] for start, end in ranges]
        else:
            ends = list(itertools.accumulate(stage.size for stage in stages))
            parts = np.split(self._fetch(ranges, sketch=0), ends)[:-1]
        return [stage.from_board(part) for stage, part in zip(stages, parts, strict=True)]

    def read_starts(self, stages: Sequence[Stage]) -> list[Floats]:
        """The first head's worth of each tensor, which is cheap on a slow line."""
        size = min(self.facts.head_size, *(stage.size for stage in stages))
        starts = (self._range(stage)[0] for stage in stages)
        parts = self._fetch([(start, start + size) for start in starts], sketch=0).reshape(-1, size)
        return [stage.from_board(part) for stage, part in zip(stages, parts, strict=True)]

    def sketches(self, stages: Sequence[Stage], sums: int) -> Floats:
        """[stage, sums]: what `sketch` gives for each tensor, computed on the board."""
        return self._fetch([self._range(stage) for stage in stages], sums).reshape(-1, sums)

    def run(
        self,
        ids: Sequence[int],
        stages: Sequence[Stage],
        advance: Callable[[int], None] = lambda _: None,
    ) -> dict[str, NDArray[Any]]:
        """`ids`, and each stage as [tokens, size]."""
        self.check(ids)
        tensors = {stage.name: np.empty((len(ids), stage.size), np.float32) for stage in stages}
        top_k = int(any(stage.kernel == self.logits.kernel for stage in stages))
        for position, token in enumerate(ids):
            self.forward(token, position, stages, top_k)
            for stage, values in zip(stages, self.read(stages), strict=True):
                tensors[stage.name][position] = values
            advance(1)
        return {"ids": np.array(ids, np.int32), **tensors}

    def _descriptors(self) -> list[Any]:
        """They take seconds on a slow line, so only a hybrid model's are asked for."""
        if not self.facts.operations & (_PROGRAM.ZL_WITH_SHORT_CONV | _PROGRAM.ZL_WITH_DELTA_NET):
            return plain_descriptors(self.facts, self.facts.model_flags)
        data, kind = self.connection.ask(M.ZL_MSG_DESCRIPTORS), _PROGRAM.ZlDescriptor
        return list((kind * (len(data) // ctypes.sizeof(kind))).from_buffer_copy(data))

    def _range(self, stage: Stage) -> tuple[int, int]:
        is_logits = stage is self.logits
        start = 0 if is_logits else self._forwarded.trace_start + self._trace_offsets[stage]
        return start, start + stage.size

    def _fetch(self, ranges: Sequence[tuple[int, int]], sketch: int) -> Floats:
        request = bytes(M.ZlFetchRequest(sketch)) + b"".join(bytes(M.ZlRange(*r)) for r in ranges)
        return np.frombuffer(self.connection.ask(M.ZL_MSG_FETCH, request), "<f4")


def sketch(values: Floats, sums: int) -> NDArray[np.float64]:
    """A few signed sums of values in the board's order.

    It is linear, and keeps lengths on average: two tensors' sketches are about as far apart as the
    tensors, and exactly as far if one value differs.
    """
    hashes = _hashes(len(values))
    signed = np.where(hashes & 1, -values, values)
    return np.bincount((hashes >> 1) % sums, signed, sums).astype(np.float64)


@functools.cache
def _hashes(count: int) -> NDArray[np.uint32]:
    spread = np.arange(1, count + 1, dtype=np.uint32) * np.uint32(M.ZL_SKETCH_A)
    return (((spread ^ spread >> 16) * np.uint32(M.ZL_SKETCH_B)) >> 16).astype(np.uint32)
