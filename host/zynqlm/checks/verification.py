"""Compares a board's tensors with the golden's, and finds the first that differs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import zynqlm_golden
from zynqlm.cases.shapes import CHUNK, PAGE, Axes, Shape, positions_share
from zynqlm.checks.anchors import Anchors
from zynqlm.checks.golden_rows import GoldenRows, golden_rows
from zynqlm.checks.tracer import Outcome, Tracer, sketch
from zynqlm.reference.golden import ExportedModel
from zynqlm.reference.stages import Floats, Stage
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export import requantize
from zynqlm_tools.export.model import source_crc
from zynqlm_tools.gguf_file import GgufFile

# Of |board - golden| / |golden| for one tensor at one position, after all the layers before it.
# Right kernels reach about 1.4e-3.
ERROR_BOUND = 5e-3
KL_BOUND = 1e-5  # of the mean over the positions
SKETCH_SUMS = 16
PASSES = "passes"  # as a Difference's tensor: `golden` is then what the position gave alone
_SUDDEN = 3  # times the largest error before it


@dataclass(frozen=True)
class Difference:
    """A tensor beyond the bound, and the value in it that is furthest off."""

    tensor: str
    kernel: str
    position: int
    error: float
    index: int
    board: float
    golden: float
    where: str = ""  # the index as a head and a column, or as a row and its port
    shape: str = ""  # what the bad values have in common


@dataclass(frozen=True)
class Rounding:
    """What the file's own predictions lost when `export` rounded its matrices."""

    mean_kl: float
    same_top_token: float


@dataclass
class Verification:
    """`errors` has each tensor's largest error. The comparison ends at the first difference."""

    method: str
    positions: int
    converted_matrices: int
    engine: str | None = None
    errors: dict[str, float] = field(default_factory=dict)
    kl: list[float] = field(default_factory=list)
    first_difference: Difference | None = None
    error_before: float = 0.0  # the largest before the first difference
    not_compared: list[str] = field(default_factory=list)
    rounding: Rounding | None = None
    anchored: list[int] = field(default_factory=list)  # the positions: see Anchors

    @property
    def mean_kl(self) -> float:
        return float(np.mean(self.kl))

    @property
    def crept_up(self) -> bool:
        """Whether the stages before the first difference were already nearly as far off."""
        return self.first_difference is not None and (
            self.first_difference.error < _SUDDEN * self.error_before
        )

    @property
    def passed(self) -> bool:
        return self.first_difference is None and self.mean_kl <= KL_BOUND


def check_same_model(gguf: GgufFile, tracer: Tracer) -> None:
    if source_crc(gguf.tensors) != tracer.facts.source_crc:
        raise ZynqlmError(
            f"The board holds other weights ({tracer.connection.info.model}) than {gguf.path}. "
            "Name the GGUF that its bundle was exported from, or export and load this one."
        )


def default_length(gguf: GgufFile, context: int) -> int:
    """Enough positions to cross a page of the cache, two chunks of the softmax, and a sliding
    window by more than a page."""
    architecture = gguf.metadata.get("general.architecture")
    window = gguf.metadata.get(f"{architecture}.attention.sliding_window")
    past_window = window + PAGE + 2 if isinstance(window, int) and window < context else 0
    return min(max(2 * CHUNK + 2, past_window), context)


def verify(
    gguf: GgufFile,
    tracer: Tracer,
    ids: Sequence[int],
    full: bool,
    advance: Callable[[int], None] = lambda _: None,
) -> Verification:
    """With `full`, reads every value. Otherwise it reads each position's best tokens, and sketches
    of every tensor at a few positions and wherever those tokens are off."""
    check_same_model(gguf, tracer)
    tracer.check(ids)
    converted = sum(map(requantize.is_rounded, gguf.tensors.values()))
    result = Verification("full" if full else "sketch", len(ids), converted)
    context = tracer.facts.context
    model = ExportedModel(gguf, context=context)
    with golden_rows(model, ids) as golden:
        anchors = Anchors(model, tracer, ids)
        compared, alone = _compare_positions(tracer, golden, anchors, ids, result, advance)
        if converted:
            result.rounding = _rounding(
                zynqlm_golden.Model(gguf.path, context=context), golden, ids
            )
    result.engine = tracer.engine
    result.not_compared = _not_compared(len(result.kl), compared, len(ids))
    if not result.first_difference:
        _compare_passes(tracer, ids, alone, result)
    return result


def _rounding(unrounded: zynqlm_golden.Model, exported: GoldenRows, ids: Sequence[int]) -> Rounding:
    kl, same = [], []
    for position, own in enumerate(unrounded.forward(list(ids))):
        rounded = exported.row("logits", position)
        kl.append(_kl(_log_softmax(own), _log_softmax(rounded)))
        same.append(own.argmax() == rounded.argmax())
    return Rounding(float(np.mean(kl)), float(np.mean(same)))


def _compare_passes(
    tracer: Tracer, ids: Sequence[int], alone: Sequence[float], result: Verification
) -> None:
    """A prompt runs several positions a pass, and each must give what it gave alone."""
    together = tracer.best_logprobs(ids)
    if together is None:
        result.not_compared.append(
            "passes of several positions, which need a tokenizer and two tokens"
        )
    for position, (got, wanted) in enumerate(zip(together or (), alone, strict=False)):
        if got != wanted:
            error = _error(np.array([got - wanted]), np.array([wanted]))
            result.first_difference = Difference(PASSES, "a pass", position, error, 0, got, wanted)
            break


def _compare_positions(
    tracer: Tracer,
    golden: GoldenRows,
    anchors: Anchors,
    ids: Sequence[int],
    result: Verification,
    advance: Callable[[int], None],
) -> tuple[int, list[float]]:
    """Returns at how many positions the tensors were compared, and each best log-probability."""
    planned = {0, min(CHUNK + 1, len(ids) // 2), len(ids) - 1}
    compared, best_logprobs = 0, []
    for position, token in enumerate(ids):
        outcome = tracer.forward(token, position, tracer.stages)
        best_logprobs.append(min(float(outcome.logits[0] - np.float32(outcome.log_sum_exp)), 0))
        expected = [golden.row(stage.name, position) for stage in tracer.stages]
        best_error = _error_of_best(outcome, expected[-1], tracer.facts.token_count)
        errors, actual = [], None
        if result.method == "full":
            actual = tracer.read(tracer.stages)
            errors = _errors(tracer, actual, expected)
            result.kl.append(_kl(_log_softmax(expected[-1]), _log_softmax(actual[-1])))
        else:
            result.kl.append(_coarse_kl(outcome, expected[-1]))
            if position in planned or not (best_error <= ERROR_BOUND and result.kl[-1] <= KL_BOUND):
                errors = _errors(tracer, actual, expected)
        if anchors.are_needed and max([best_error, *errors]) > ERROR_BOUND:
            expected = anchors.expected(position)
            errors = _errors(tracer, actual, expected)
            best_error = _error_of_best(outcome, expected[-1], tracer.facts.token_count)
            result.anchored.append(position)
        compared += bool(errors)
        for stage, error, values in zip(tracer.stages, errors, expected, strict=False):
            _record(result, stage.name, error)
            if not result.first_difference and not error <= ERROR_BOUND:
                result.first_difference = _locate(tracer, stage, position, values)
        _record(result, "top_k", best_error)
        if not result.first_difference and not best_error <= ERROR_BOUND:
            result.first_difference = _locate_in_best(tracer, outcome, position, expected[-1])
        advance(1)
        if result.first_difference:
            break
    return compared, best_logprobs


def _record(result: Verification, name: str, error: float) -> None:
    result.errors[name] = max(result.errors.get(name, 0.0), error)
    if not result.first_difference and error <= ERROR_BOUND:
        result.error_before = max(result.error_before, error)


def _error(difference: NDArray[Any], reference: NDArray[Any]) -> float:
    """A relative error that is never NaN, so that it can be ranked and written as JSON."""
    with np.errstate(all="ignore"):
        norms = [np.linalg.norm(x.astype(np.float64)) for x in (difference, reference)]
        return float(np.nan_to_num(norms[0] / (norms[1] + 1e-30), nan=1e30, posinf=1e30))


def _errors(
    tracer: Tracer, actual: Sequence[Floats] | None, expected: Sequence[Floats]
) -> list[float]:
    """Without the `actual` tensors, from the board's sketches of them."""
    if actual is not None:
        return [_error(a - e, e) for a, e in zip(actual, expected, strict=True)]
    sketches = tracer.sketches(tracer.stages, SKETCH_SUMS)
    return [
        _error(sums - sketch(stage.to_board(values), SKETCH_SUMS), values)
        for stage, sums, values in zip(tracer.stages, sketches, expected, strict=True)
    ]


def _best_differences(outcome: Outcome, logits: Floats, token_count: int) -> Floats:
    """Each rank's logit against the golden's for that token, and for that rank."""
    ranked = np.sort(logits[:token_count])[::-1][: len(outcome.ids)]
    worse: Floats = np.maximum(
        abs(outcome.logits - logits[outcome.ids]), abs(outcome.logits - ranked)
    )
    return worse


def _error_of_best(outcome: Outcome, logits: Floats, token_count: int) -> float:
    differences = _best_differences(outcome, logits, token_count)
    typical = np.full(len(differences), np.sqrt(np.mean(np.square(logits, dtype=np.float64))))
    sum_difference = np.array([outcome.log_sum_exp - _log_sum_exp(logits)])
    return max(_error(differences, typical), _error(sum_difference, typical[:1]))


def _locate(tracer: Tracer, stage: Stage, position: int, expected: Floats) -> Difference:
    (actual,) = tracer.read([stage])
    index = int(np.argmax(abs(actual - expected)))
    values = float(actual[index]), float(expected[index])
    error = _error(actual - expected, expected)
    # Ports and lanes show only in the order in which the board holds the values.
    got, wanted = (stage.to_board(each).astype(np.float64) for each in (actual, expected))
    bounds = np.full(len(got), ERROR_BOUND * np.sqrt(np.mean(wanted**2)))
    axes = Axes.of(stage.name.rpartition(".")[2], None, stage.head_size)
    bad = ~(abs(got - wanted) <= bounds)
    shares = [str(Shape.of(bad, got, wanted, bounds, axes))] if bad.any() else []
    shares += filter(None, [positions_share([position], range(position))])
    where = axes.where(int(np.argmax(abs(got - wanted)))).strip(" ()")
    return Difference(
        stage.name, stage.kernel, position, error, index, *values, where, "; ".join(shares)
    )


def _locate_in_best(tracer: Tracer, outcome: Outcome, position: int, logits: Floats) -> Difference:
    token_count = tracer.facts.token_count
    differences = _best_differences(outcome, logits, token_count)
    rank, total = int(np.argmax(differences)), _log_sum_exp(logits)
    where = tracer.logits.kernel, position, _error_of_best(outcome, logits, token_count)
    if abs(outcome.log_sum_exp - total) > differences[rank]:
        return Difference("log_sum_exp", *where, 0, outcome.log_sum_exp, total)
    values = float(outcome.logits[rank]), float(logits[outcome.ids[rank]])
    return Difference("top_k", *where, rank, *values)


def _log_sum_exp(logits: NDArray[Any]) -> float:
    largest = float(logits.max())
    return largest + float(np.log(np.exp(logits.astype(np.float64) - largest).sum()))


def _log_softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    return logits.astype(np.float64) - _log_sum_exp(logits)


def _kl(golden: NDArray[np.float64], board: NDArray[np.float64]) -> float:
    return max(0.0, float(np.sum(np.exp(golden) * (golden - board))))


def _coarse_kl(outcome: Outcome, logits: Floats) -> float:
    """Between the two distributions over the board's best tokens alone."""
    return _kl(_log_softmax(logits[outcome.ids]), _log_softmax(outcome.logits))


def _not_compared(run: int, compared: int, positions: int) -> list[str]:
    notes = ["attn_weights of every layer, which the kernels never hold whole"]
    if compared < run:
        notes.append(f"all but the best tokens at {run - compared} of the {positions} positions")
    if run < positions:
        notes.append(f"the {positions - run} positions after the first difference")
    return notes
