"""The cases of `zynqlm csim [x.gguf] --kernel FOLDER`, and the stage of `zynqlm swap`."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import zynqlm

Floats = NDArray[np.float32]

STAGE = "down"


def multiply(kernel: zynqlm.Kernel, matrix: zynqlm.Matrix, x: Floats) -> Floats:
    y: Floats = kernel.run(blocks=matrix.blocks, x=x, rows=matrix.rows)["y"]
    return y


def checked(kernel: zynqlm.Kernel, product: zynqlm.Matvec) -> zynqlm.Comparison:
    return product.check(multiply(kernel, product, product.input))


def corner(kernel: zynqlm.Kernel, name: str) -> zynqlm.Comparison:
    return checked(kernel, zynqlm.matvec(type="Q6_K", corner=name, rows=8))


def real(
    kernel: zynqlm.Kernel, model: Path, layer: int | None = None, position: int | None = None
) -> zynqlm.Comparison:
    """A case that takes `model` runs when the command is given one."""
    product = zynqlm.matvec(model, type="Q6_K", layer=layer, position=position, rows=16)
    return checked(kernel, product)


def swap(kernel: zynqlm.Kernel, stage: zynqlm.Stage) -> Floats | None:
    """With None, a layer keeps the golden's tensor."""
    matrix = stage.matrix("ffn_down")
    if matrix.type != "Q6_K":
        return None
    mid, largest = stage["mid"], abs(stage.expected).max()
    if not np.allclose(stage.expected, mid @ matrix.weights.T, atol=1e-3 * largest):
        raise ValueError("a bias, a norm or a scale follows this ffn_down: choose another model")
    return np.stack([multiply(kernel, matrix, x) for x in mid])


CASES = {
    "random-bytes": lambda kernel: corner(kernel, "random-bytes"),
    "extreme-scales": lambda kernel: corner(kernel, "extreme-scales"),
    "subnormal-scales": lambda kernel: corner(kernel, "subnormal-scales"),
    "largest-sums": lambda kernel: corner(kernel, "largest-sums"),
    "real": real,
}
