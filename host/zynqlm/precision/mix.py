"""The mix of types that loses least for a speed, or is fastest for a loss."""

import contextlib
import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gguf import GGMLQuantizationType as Type

from zynqlm.checks.perplexity import USUAL_CONTEXT
from zynqlm.precision import curvature
from zynqlm.precision.allocation import Frontier, Option
from zynqlm.precision.backward import Differentiable
from zynqlm.precision.chunks import chunks_of
from zynqlm.precision.loss import Baseline, Loss
from zynqlm.precision.rounder import Rounder, possible_types
from zynqlm.precision.scratch import Scratch
from zynqlm.precision.speed_limit import SpeedLimit, Types
from zynqlm.reference.golden import ExportedModel, Reference
from zynqlm_tools import atomic
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.convert import recipes
from zynqlm_tools.convert.retyping import GgufModel
from zynqlm_tools.convert.writer import GGUF_KIND
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.obstacles import Obstacles
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.progress import progress

EVIDENCE = (
    "The KL is the golden's, on text that the rounding did not see. Each matrix's part is an "
    "estimate. The speed limit is the memory's bandwidth over a token's bytes: no board has run "
    "this."
)
_LEAST_TOKENS = 2048
_HELD_OUT = 4  # one chunk in so many, from the text's end
_CLOSE_ENOUGH = 0.93  # of the KL that was allowed
_USUAL_TRIALS = 4


@dataclass(frozen=True)
class Matrix:
    name: str
    type: str
    weights: int
    bytes_per_token: int
    estimated_kl: float
    sensitivity: float  # the estimated KL for a million of its weights in IQ4_NL


@dataclass(frozen=True)
class Mix:
    board: str
    position: int
    roofline_tokens_per_second: float
    bytes_per_token: int
    file_bytes: int
    fitted_tokens: int
    loss: Loss
    matrices: list[Matrix]
    notices: list[str]

    @property
    def tensors_by_type(self) -> dict[str, int]:
        return dict(Counter(matrix.type for matrix in self.matrices).most_common())

    def as_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key != "loss"}
        fields["matrices"] = [vars(matrix) for matrix in self.matrices]
        more = {"tensors_by_type": self.tensors_by_type, "evidence": EVIDENCE}
        return self.loss.as_json() | more | fields


class Mixer:
    """Making one checks the model, the board and the text. The long work begins with `study`."""

    def __init__(
        self, model: Path, text: str, board: BoardSpec, position: int | None, most_chunks: int
    ) -> None:
        self.model = GgufModel(GgufFile(model))
        self.limit = limit = SpeedLimit(self.model.gguf, board, position)
        self._matrices = {
            t.name: t for t in self.model.architecture.tensors if recipes.is_matrix(t)
        }
        smallest = {
            name: min(possible_types(tensor), key=lambda kind: limit.matrix_bytes(name, kind))
            for name, tensor in self._matrices.items()
        }
        if obstacles := limit.obstacles(smallest, context=limit.position + 1):
            raise Obstacles(model, obstacles)
        self._least_bytes = limit.useful(smallest).total

        self._reference = Reference(model)
        context = min(USUAL_CONTEXT, limit.trained_context)
        least = max(-(-_LEAST_TOKENS // context), _HELD_OUT)
        chunks = chunks_of(self._reference.tokenizer, text, context, least, max(most_chunks, least))
        self._fitted = chunks[: -(len(chunks) // _HELD_OUT)]
        self._held_out = chunks[len(self._fitted) :]

    def check_speed(self, tokens_per_second: float) -> None:
        if tokens_per_second > (fastest := self.limit.bytes_per_second / self._least_bytes):
            raise ZynqlmError(
                f"No mix reaches {tokens_per_second:g} tokens a second on the "
                f"{self.limit.board.name} at position {self.limit.position:,}. With every matrix "
                f"in its smallest type, the limit is {math.floor(fastest * 100) / 100:.2f}. Ask "
                "for that or less, or take a smaller model or a board with a faster memory."
            )

    @contextlib.contextmanager
    def study(self, folder: Path) -> Iterator["Study"]:
        """Meanwhile `folder` holds a file without a name, which may be larger than the model."""
        for tensor in self._matrices.values():
            for _ in self.model.read(tensor):  # which refuses a NaN now, and not in minutes
                pass
        with progress("Running the held-out text", len(self._held_out)) as advance:
            baseline = Baseline(self._reference.model, self._held_out, advance)
        with tempfile.TemporaryFile(dir=folder) as file:
            scratch, golden = Scratch(file), Differentiable(self.model.gguf.path)
            rounder = Rounder(self.model, scratch)
            with progress(
                "Weighing the matrices", curvature.steps(golden, self._fitted)
            ) as advance:
                found = curvature.curvatures(golden, self._fitted, scratch, advance)
                losses = {each.name: rounder.learn(each) for each in found}
            yield Study(
                self.limit,
                rounder,
                baseline,
                {name: losses[name] for name in self._matrices},
                {name: tensor.size for name, tensor in self._matrices.items()},
                sum(map(len, self._fitted)),
            )


class Study:
    """What the text has shown. It writes any number of mixes."""

    def __init__(
        self,
        limit: SpeedLimit,
        rounder: Rounder,
        baseline: Baseline,
        losses: dict[str, dict[Type, float]],
        sizes: dict[str, int],
        fitted_tokens: int,
    ) -> None:
        self._limit, self._rounder, self._baseline = limit, rounder, baseline
        self._losses, self._sizes, self._fitted_tokens = losses, sizes, fitted_tokens
        # Gate and up keep one type, so that the exporter can make one matrix of them.
        together: dict[str, list[str]] = {}
        for name in losses:
            together.setdefault(name.replace("ffn_gate", "ffn_up"), []).append(name)
        self._groups = list(together.values())
        self._frontier = Frontier([self._options(group) for group in self._groups])

    def for_speed(self, tokens_per_second: float, output: Path) -> Mix:
        frontier = self._frontier
        smallest = self._types(frontier.best_within(frontier.least_bytes))
        spare = (
            self._limit.bytes_per_second / tokens_per_second - self._limit.useful(smallest).total
        )
        types = self._types(frontier.best_within(frontier.least_bytes + max(spare, 0)))
        return self._report(types, self._try(types, output), output)

    def for_loss(self, max_kl: float, output: Path) -> Mix:
        """The estimates rank the mixes, and the held-out text shows how far off they are."""
        finest = self._types(self._frontier.smallest_within(0))
        passed: list[tuple[Types, Loss]] = []
        tried: list[Types] = []
        aim = max_kl
        for trial in itertools.count(1):
            if (types := self._types(self._frontier.smallest_within(aim))) in tried:
                if passed:
                    break
                aim *= 0.9
                continue
            tried.append(types)
            loss = self._try(types, output)
            if loss.kl.value <= max_kl:
                passed.append((types, loss))
            elif types == finest:
                raise ZynqlmError(
                    f"No mix loses as little as {max_kl:g}: the finest has a mean KL of {loss}. "
                    f"Give a --max-kl of {loss.kl.value * 1.01:.3g} or more."
                )
            if _CLOSE_ENOUGH * max_kl <= loss.kl.value <= max_kl or (
                passed and trial >= _USUAL_TRIALS
            ):
                break
            # Aims at the middle of what is close enough, and ever lower while nothing passes.
            wanted = max_kl * (1 + _CLOSE_ENOUGH) / 2 * 0.8 ** max(trial + 1 - _USUAL_TRIALS, 0)
            estimate = sum(self._losses[name][kind] for name, kind in types.items())
            aim = estimate * wanted / max(loss.kl.value, 1e-30)
        types, loss = max(passed, key=lambda each: self._limit.tokens_per_second(each[0]))
        if types != tried[-1]:
            self._rounder.write(output, types, lambda _: None)
        return self._report(types, loss, output)

    def _options(self, group: list[str]) -> list[Option]:
        return [
            Option(
                sum(self._limit.matrix_bytes(name, kind) for name in group),
                sum(self._losses[name][kind] for name in group),
            )
            for kind in self._losses[group[0]]
        ]

    def _types(self, choice: list[int]) -> Types:
        return {
            name: list(self._losses[name])[index]
            for group, index in zip(self._groups, choice, strict=True)
            for name in group
        }

    def _try(self, types: Types, output: Path) -> Loss:
        title = f"Rounding for {self._limit.tokens_per_second(types):,.1f} tokens a second"
        with progress(title, self._rounder.weights) as advance:
            self._rounder.write(output, types, advance)
        with progress("Measuring its loss", len(self._baseline.chunks)) as advance:
            return self._baseline.loss_of(ExportedModel(GgufFile(output)), advance)

    def _report(self, types: Types, loss: Loss, output: Path) -> Mix:
        limit = self._limit
        matrices = [
            Matrix(
                name,
                types[name].name,
                self._sizes[name],
                limit.matrix_bytes(name, types[name]),
                losses[types[name]],
                losses.get(Type.IQ4_NL, 0) * 1e6 / self._sizes[name],
            )
            for name, losses in self._losses.items()
        ]
        return Mix(
            limit.board.name,
            limit.position,
            limit.tokens_per_second(types),
            limit.useful(types).total,
            output.stat().st_size,
            self._fitted_tokens,
            loss,
            matrices,
            [f"with export's usual context, {each}" for each in limit.obstacles(types)],
        )


def mix(mixer: Mixer, output: Path, tokens_per_second: float | None, max_kl: float | None) -> Mix:
    """For one of the two goals. `output` is written whole or not at all."""
    mixer.model.check_can_become(output)
    if tokens_per_second:
        mixer.check_speed(tokens_per_second)
    with atomic.file(output, GGUF_KIND) as staging, mixer.study(staging.parent) as study:
        if tokens_per_second:
            done = study.for_speed(tokens_per_second, staging)
        else:
            done = study.for_loss(max_kl or 0, staging)
    return replace(done, notices=mixer.model.notices + done.notices)
