"""Everything that can be known about an export before a matrix is read, obstacles included."""

import contextlib
from collections.abc import Iterator
from typing import Any, Protocol

from zynqlm_tools import layout, plan, tokenizer
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export import requantize
from zynqlm_tools.export.model import read_model
from zynqlm_tools.export.obstacles import Obstacles
from zynqlm_tools.export.padding import Padding
from zynqlm_tools.export.settings import read_settings
from zynqlm_tools.export.shape import DEFAULT_CONTEXT
from zynqlm_tools.export.tensors import LONG_ROPE_FACTORS
from zynqlm_tools.export.weights import WeightsWriter
from zynqlm_tools.tensor import Tensor

_MAX_CONTEXT: int = layout.load("maxima").ZL_MAX_CONTEXT
# The self-test is made from the finished weights, so the first check of the fit allows for it.
_SELFTEST_ALLOWANCE = 8 << 20


class Contents(Protocol):
    """What an assessment needs of a GGUF. Only its vectors are read."""

    metadata: dict[str, Any]
    tensors: dict[str, Tensor]


class Assessment:
    """A part that an obstacle keeps from being known is None.

    The weights lie in two pieces only if they must, or if they have over `first_piece` bytes.
    """

    def __init__(
        self,
        gguf: Contents,
        board: BoardSpec,
        context: int | None,
        tokenizer_only: bool = False,
        first_piece: int | None = None,
    ) -> None:
        self.board = board
        self.obstacles: list[str] = []
        self.notices: list[str] = []
        self.settings = None
        if not tokenizer_only and (found := read_settings(gguf.metadata, gguf.tensors, [])):
            padding = Padding(found)
            self.settings = padding.settings
            self.notices += [*found.notices, *padding.notices()]

        self.context = self._choose_context(context)
        rope = self.settings.rope if self.settings else None
        if rope and LONG_ROPE_FACTORS[1] in gguf.tensors and self.context > rope.short_context > 0:
            self.notices.append(
                f"a context over {rope.short_context:,} has LongRoPE's long factors at every "
                "position, as in llama.cpp, so its replies differ a little from a shorter one's"
            )

        self.weights: WeightsWriter | None = None
        if not tokenizer_only:
            with self._noting_obstacles():
                model = read_model(gguf.metadata, gguf.tensors, board=board, context=self.context)
                self.weights = WeightsWriter(model, first_piece=first_piece)
        self._pieces = [0]
        if self.weights:
            self._pieces = self.weights.pieces
        elif self.settings:
            self._pieces = [sum(map(requantize.exported_bytes, gguf.tensors.values()))]

        self.tokenizer_image = b""
        with self._noting_obstacles():
            if reasons := tokenizer.obstacles(gguf.metadata):
                raise Obstacles("the tokenizer", reasons)
            self.tokenizer_image = tokenizer.build_image(gguf.metadata)
            self.notices += tokenizer.notices(gguf.metadata)

        self.plan: plan.Plan | None = None
        if self.settings or (tokenizer_only and self.tokenizer_image):
            with self._noting_obstacles():
                self.plan = self._fit(0 if tokenizer_only else _SELFTEST_ALLOWANCE)
        self.obstacles = list(dict.fromkeys(self.obstacles))

    def make_plan(self, selftest_bytes: int) -> plan.Plan:
        shape = plan.Shape.of(self.settings.shape) if self.settings else None
        return plan.make_plan(
            self.board,
            shape,
            self.context,
            tokenizer_bytes=len(self.tokenizer_image),
            weights_bytes=self._pieces[0],
            weights_rest_bytes=sum(self._pieces[1:]),
            selftest_bytes=selftest_bytes,
        )

    def _fit(self, selftest_bytes: int) -> plan.Plan:
        """Refuses in the words of the layout that would allow the longer context."""
        try:
            return self.make_plan(selftest_bytes)
        except plan.DoesNotFitError as error:
            whole, room = error, plan.room_for_first_piece(self.board)
        if len(self._pieces) > 1 or self._pieces[0] <= room:
            raise whole
        if self.weights:
            self.weights = WeightsWriter(self.weights.model, first_piece=room)
        self._pieces = self.weights.pieces if self.weights else [room, self._pieces[0] - room]
        try:
            return self.make_plan(selftest_bytes)
        except plan.DoesNotFitError as error:
            raise max(whole, error, key=lambda each: each.context) from None

    def _choose_context(self, wanted: int | None) -> int:
        trained = self.settings.shape.trained_context if self.settings else _MAX_CONTEXT
        if wanted is None:
            return min(DEFAULT_CONTEXT, trained, _MAX_CONTEXT)
        learned = self.settings is not None and not self.settings.family.rope
        most = min(trained, _MAX_CONTEXT) if learned else _MAX_CONTEXT
        if not 1 <= wanted <= most:
            whose = "the model has learned" if most < _MAX_CONTEXT else "the kernels take"
            self.obstacles.append(
                f"a context of {wanted} is out of range, as {whose} {most} positions: "
                f"give --context from 1 to {most}"
            )
            return min(max(wanted, 1), most)
        if wanted > trained:
            self.notices.append(
                f"the model was trained on {trained} positions, and its answers may fall apart "
                f"between there and the context of {wanted}"
            )
        return wanted

    @contextlib.contextmanager
    def _noting_obstacles(self) -> Iterator[None]:
        try:
            yield
        except Obstacles as error:
            self.obstacles += error.reasons
        except ZynqlmError as error:
            self.obstacles.append(str(error))
