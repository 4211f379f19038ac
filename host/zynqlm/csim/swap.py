"""Runs a model's golden with a user's kernel, in C simulation, as one stage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.cases.case import Case
from zynqlm.cases.real import ids_and_position
from zynqlm.checks.golden_rows import golden_rows
from zynqlm.client import notices
from zynqlm.csim import direct, own_kernels, simulators
from zynqlm.csim.hls import check
from zynqlm.csim.own_kernels import OwnKernel
from zynqlm.csim.stage import Stage
from zynqlm.cycles.resources.costs import RESOURCES
from zynqlm.reference.golden import Reference
from zynqlm.reference.stages import Floats
from zynqlm_golden.functions import sigmoid
from zynqlm_tools.boards import load_board
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.gguf_file import GgufFile

_SHOWN_LAYERS = 8


@dataclass
class Effect:
    """Errors are relative, over all positions: |swapped - golden| / |golden|."""

    own: dict[str, float] = field(default_factory=dict)  # of the stage, from its own input
    carried: dict[str, float] = field(default_factory=dict)  # of every tensor
    mean_kl: float = 0.0
    same_top_token: float = 0.0


def measure(own: OwnKernel, gguf: Path, ids: Sequence[int], layer: int | None) -> Effect:
    """Swaps the stage in one layer, or in all."""
    stage, swap, effect = own.defined("STAGE"), _swap_of(own), Effect()
    file, model, ids = GgufFile(gguf), Reference(gguf).model, list(ids)
    earlier: dict[str, Floats] = {}
    kinds: dict[str, None] = {}

    with golden_rows(model, ids) as golden:

        def exact(name: str) -> Floats:
            return np.stack([golden.row(name, position) for position in range(len(ids))])

        def keep(name: str, tensor: Floats) -> None:
            """The golden goes on with this very array."""
            place, _, kind = name.rpartition(".")
            if kind == "context" and f"{place}.attn_weights" in effect.own:
                tensor[...] = _context(earlier["attn_weights"], earlier["v"], model.kv_heads)
                if "attn_gate" in earlier:
                    tensor *= sigmoid(earlier["attn_gate"])
            if kind == stage and (layer is None or place in ("", f"layer.{layer}")):
                swapped = swap(Stage(file, name, earlier, tensor.copy(), ids))
                if swapped is not None:
                    swapped = _checked_swap(own, swapped, tensor.shape)
                    effect.own[name], tensor[...] = _error(swapped, tensor), swapped
            kinds[kind], earlier[kind] = None, tensor
            if kind in ("embedding", "output"):
                earlier.clear()
                earlier["input"] = tensor
            # The golden keeps no weights of attention, and what they do shows in the context.
            effect.carried[name] = (
                effect.own.get(name, 0.0) if kind == "attn_weights" else _error(tensor, exact(name))
            )

        logits = model.forward(ids, keep, attention_weights=stage == "attn_weights")
        keep("logits", logits)
        wanted = exact("logits")
    if stage not in kinds:
        known = ", ".join([*kinds, "attn_weights"])
        raise ZynqlmError(f"this model has no stage {stage!r}. It has {known}.")
    if not effect.own:
        raise ZynqlmError(f"{own.name}'s swap gave None for every {stage}, so nothing was swapped.")
    p, q = _log_softmax(wanted), _log_softmax(logits)
    effect.mean_kl = float(np.mean(np.sum(np.exp(p) * (p - q), axis=1)))
    effect.same_top_token = float(np.mean(p.argmax(axis=1) == q.argmax(axis=1)))
    return effect


def _swap_of(own: OwnKernel) -> Callable[[Stage], Any]:
    swap, source = own.defined("swap"), own.memory_port_source
    library = simulators.own_library(source, plain=True) if source else None

    def run(case: Case) -> None:
        assert library is not None
        engine = direct.PlainC(library, case.memory)
        for start in case.starts:
            engine.run(start)

    def swapped(stage: Stage) -> Any:
        try:
            return (
                swap(stage, run) if source else swap(own.kernel.but(direct=True, rtl=None), stage)
            )
        except ZynqlmError:
            raise
        except Exception as error:  # the user's own code
            raise ZynqlmError(own_kernels.explained(error, own.folder)) from None

    return swapped


def _context(weights: Floats, values: Floats, kv_heads: int) -> Floats:
    """From [query, head, key] and [key, KV width]."""
    shared = values.reshape(len(values), kv_heads, -1).repeat(weights.shape[1] // kv_heads, axis=1)
    context: Floats = np.einsum("qhk,khc->qhc", weights, shared).reshape(len(weights), -1)
    return context


def _checked_swap(kernel: OwnKernel, given: Any, shape: tuple[int, ...]) -> Floats:
    swapped = np.asarray(given, np.float32)
    if np.shape(swapped) != shape:
        raise ZynqlmError(f"{kernel.name}'s swap gives {np.shape(swapped)} values, not {shape}.")
    if not np.isfinite(swapped).all():
        raise ZynqlmError(f"{kernel.name} leaves values unwritten, infinite or NaN. Run its cases.")
    return swapped


def _error(got: Floats, expected: Floats) -> float:
    return float(np.linalg.norm(got - expected) / (np.linalg.norm(expected) or 1))


def _log_softmax(logits: Floats) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _lines(effect: Effect, positions: int) -> Iterator[str]:
    yield f"{'swapped':16} {'own error':>10} {'with earlier':>13} {'layer output':>13}"
    worst = sorted(effect.own, key=effect.own.__getitem__)[-_SHOWN_LAYERS:]
    for name in (name for name in effect.own if name in worst):
        output = effect.carried.get(f"{name.rpartition('.')[0]}.output", effect.carried[name])
        yield f"{name:16} {effect.own[name]:10.1e} {effect.carried[name]:13.1e} {output:13.1e}"
    if rest := [error for name, error in effect.own.items() if name not in worst]:
        yield f"The other {len(rest)} layers' own errors are at most {max(rest):.1e}."
    yield (
        f"\nOver {positions} positions, in C simulation: the logits are "
        f"{effect.carried['logits']:.1e} off, the mean KL is {effect.mean_kl:.1e}, and the best "
        f"token is the same at {effect.same_top_token:.0%}."
    )


def _areas(kernel: OwnKernel) -> dict[str, dict[str, float]]:
    """BASELINE names a kernel to compare with, in a folder of that name inside this one's."""
    kernels = [kernel]
    if baseline := kernel.defined("BASELINE", optional=True):
        kernels.append(OwnKernel.in_folder(kernel.folder / baseline))
    verdicts = (check.of_own(each, load_board()) for each in kernels)
    return {v.top: v.estimate.area for v in verdicts if v.estimate}


@dataclass(frozen=True)
class Report:
    effect: Effect
    positions: int
    areas: dict[str, dict[str, float]]

    def lines(self) -> Iterator[str]:
        yield from _lines(self.effect, self.positions)
        yield f"\n{'area, estimated':16}" + "".join(f"{title:>8}" for title in RESOURCES.values())
        for name, area in self.areas.items():
            yield f"{name:16}" + "".join(f"{area[key]:8,g}" for key in RESOURCES)

    def as_json(self) -> dict[str, Any]:
        return {"positions": self.positions, **vars(self.effect), "areas": self.areas}


def run(model: Path, kernel: str, layer: int | None, prompt: str | Sequence[int] | None) -> Report:
    own, reference = own_kernels.required(kernel), Reference(model)
    if not 0 <= (layer or 0) < reference.model.layers:
        raise ZynqlmError(f"{model} has no layer {layer}: choose 0 to {reference.model.layers - 1}")
    ids, _ = ids_and_position(GgufFile(model), reference, prompt)
    effect = measure(own, model, ids, layer)
    try:
        areas = _areas(own)
    except ZynqlmError as error:
        notices.warn([f"There is no estimate of its area: {error}"])
        areas = {}
    return Report(effect, len(ids), areas)
