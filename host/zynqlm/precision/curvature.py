"""How a text's KL grows with each matrix's rounding errors.

For small errors, the KL is half their square under the Fisher information. So the logits get a
random gradient whose covariance is their Fisher information, and it is passed back through the
model. A matrix with inputs x then has gradients g by its outputs, and an error e in row r costs

    1/2 * mean over tokens of (g[r] * e . x) ** 2   ~   share[r] * e H e

where H is half the mean of `|g|^2 x x^T`, and the rows' shares add up to 1. That takes the
tokens' errors to be independent. Attention adds up many tokens' keys and values, so for those, half
of H comes from whole chunks: with `G = sum of g x^T` over a chunk, it is `G^T G`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zynqlm.precision.backward import Differentiable
from zynqlm.precision.scratch import Scratch
from zynqlm_golden.weights import Floats

_POSITIONS_AT_ONCE = 256  # of logits
_INTO_THE_CACHE = ("attn_k.weight", "attn_v.weight", "attn_qkv.weight", "attn_qkv_gate.weight")
# A few thousand tokens show correlations that other text lacks. So H is drawn towards its
# diagonal by this share, and gains this much of the diagonal's median.
_SHRINKAGE, _DAMPING = 0.1, 0.5


@dataclass(frozen=True)
class Curvature:
    name: str
    hessian: NDArray[np.float64]  # positive definite
    row_shares: NDArray[np.float64]


class Sums:
    """One matrix's Hessian and its rows' shares, as they add up."""

    def __init__(self, rows: int, columns: int) -> None:
        self.hessian, self.rows = np.zeros((columns, columns), np.float32), np.zeros(rows)

    def add_products(self, x: Floats, gradients: Floats) -> None:
        weighted = x * np.sqrt(np.vecdot(gradients, gradients))[:, None]
        self.hessian += weighted.T @ weighted
        self.rows += np.einsum("t,tr,tr->r", np.vecdot(x, x), gradients, gradients)

    def add_chunk(self, x: Floats, gradients: Floats) -> None:
        """Half as independent tokens, and half as one sum."""
        gradients = gradients * np.float32(0.5**0.5)
        self.add_products(x, gradients)
        whole = gradients.T @ x
        self.hessian += whole.T @ whole
        self.rows += np.vecdot(whole, whole)

    def add_lookups(self, ids: list[int], gradients: Floats) -> None:
        """A row that is looked up costs `(g . e) ** 2`."""
        self.hessian += gradients.T @ gradients
        np.add.at(self.rows, ids, np.vecdot(gradients, gradients))

    def curvature(self, name: str, tokens: int) -> Curvature:
        hessian = self.hessian.astype(np.float64)
        diagonal = hessian.diagonal().copy()
        floor = _DAMPING * np.median(diagonal) + 1e-8 * diagonal.mean() + 1e-30
        hessian *= 1 - _SHRINKAGE
        np.fill_diagonal(hessian, diagonal + floor)
        hessian /= 2 * tokens
        shares = self.rows + 1e-30
        return Curvature(name, hessian, shares / shares.sum())


def steps(model: Differentiable, chunks: Sequence[list[int]]) -> int:
    """What `curvatures` reports to `advance`, in all. Going back takes twice as long."""
    return 3 * model.layers * len(chunks)


def curvatures(
    model: Differentiable,
    chunks: Sequence[list[int]],
    scratch: Scratch,
    advance: Callable[[int], None],
) -> Iterator[Curvature]:
    """Of every matrix, from the last layer to the first, and then of the embedding and the head."""
    random, tokens = np.random.default_rng(0), sum(map(len, chunks))
    sums: dict[str, Sums] = {}

    def observe(name: str, x: Floats, gradients: Floats) -> None:
        if name not in sums:
            sums[name] = Sums(gradients.shape[1], x.shape[1])
        add = Sums.add_chunk if name.endswith(_INTO_THE_CACHE) else Sums.add_products
        add(sums[name], x, gradients)

    def probe(logits: Floats) -> Floats:
        return fisher_probe(logits, random)

    gradients = []
    for number, chunk in enumerate(chunks):
        x = model.embed(chunk)
        for layer in range(model.layers):
            scratch["input", layer, number] = x
            x = model.layer(layer, x)
            advance(1)
        parts = np.split(x, range(_POSITIONS_AT_ONCE, len(x), _POSITIONS_AT_ONCE))
        gradients.append(np.vstack([model.head_gradient(part, probe, observe) for part in parts]))
    ends = dict(sums)

    for layer in reversed(range(model.layers)):
        sums.clear()
        for number, gradient in enumerate(gradients):
            gradient[:] = model.layer_gradient(
                layer, scratch["input", layer, number], gradient, observe
            )
            advance(2)
        yield from (each.curvature(name, tokens) for name, each in sums.items())

    table = ends.setdefault("token_embd.weight", Sums(model.vocabulary, gradients[0].shape[1]))
    for chunk, gradient in zip(chunks, gradients, strict=True):
        table.add_lookups(chunk, model.table_gradient(gradient))
    yield from (each.curvature(name, tokens) for name, each in ends.items())


def fisher_probe(logits: Floats, random: np.random.Generator) -> Floats:
    """Turns each row of logits, in place, into a vector whose covariance is `diag(p) - p p^T`.

    Random signs do this with far less variance than the gradient of a sampled token does.
    """
    for row in logits:
        p = np.exp(row - row.max())
        p /= p.sum()
        row[:] = np.copysign(np.sqrt(p), random.integers(-1, 1, len(row), np.int8))
        row -= p * row.sum()
    return logits
