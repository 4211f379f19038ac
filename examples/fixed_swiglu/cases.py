"""The cases of `zynqlm csim --kernel FOLDER`, and the stage that `zynqlm swap` gives it."""

import numpy as np
from numpy.typing import NDArray

import zynqlm

Floats = NDArray[np.float32]

VALUE_BITS, WHOLE_BITS = 18, 9
STEP, LARGEST = 2.0 ** (WHOLE_BITS - VALUE_BITS), 2.0 ** (WHOLE_BITS - 1)
# A line between knots 0.5 apart misses by 0.5^2 / 8 of the largest bend, which is 0.0963.
# The knots are rounded to 4096ths, and so is the line.
SIGMOID_ERROR = 0.5**2 / 8 * 0.0963 + 1.5 / 4096

STAGE = "mid"
BASELINE = "float_swiglu"


def swiglu(kernel: zynqlm.Kernel, gate: Floats, up: Floats) -> Floats:
    mid: Floats = kernel.run(gate=gate, up=up, count=gate.size)["mid"]
    return mid.reshape(gate.shape)


def swap(kernel: zynqlm.Kernel, stage: zynqlm.Stage) -> Floats:
    """The stage's tensor [tokens, hidden], from those before it in the layer."""
    gate, up = stage["gate"], stage["up"]
    if not np.allclose(stage.expected, gate * np.exp(-np.logaddexp(0, -gate)) * up, 1e-3, 1e-5):
        raise ValueError("this model's MLP is no SwiGLU (Gemma's has GELU): choose another model")
    return swiglu(kernel, gate, up)


def checked(kernel: zynqlm.Kernel, gate: Floats, up: Floats) -> zynqlm.Comparison:
    x, y = (np.clip(np.floor(v / STEP + 0.5) * STEP, -LARGEST, LARGEST - STEP) for v in (gate, up))
    expected = x * np.exp(-np.logaddexp(0, -x.astype(np.float64))) * y
    sigmoid_error = np.where(abs(x) < 8, SIGMOID_ERROR, np.exp(-abs(x)))
    tolerance = (abs(x) * sigmoid_error + STEP / 2) * abs(y) + 2.0**-23 * abs(expected)
    return zynqlm.compare(swiglu(kernel, gate, up), expected, tolerance, name="mid")


def normal(count: int, spread: float) -> Floats:
    return np.random.default_rng(0).normal(0, spread, (2, count)).astype(np.float32)


KNOTS = np.arange(-9, 9, 0.125, dtype=np.float32)
CASES = {
    "ordinary": lambda kernel: checked(kernel, *normal(256, 2)),
    "every-knot": lambda kernel: checked(kernel, KNOTS, np.ones_like(KNOTS)),
    "saturating": lambda kernel: checked(kernel, *normal(64, LARGEST)),
}
