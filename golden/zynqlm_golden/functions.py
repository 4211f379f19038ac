"""The functions that bend values. None has weights."""

import math

import numpy as np

from zynqlm_golden.weights import Floats


def softmax(x: Floats) -> Floats:
    powers: Floats = np.exp(x - x.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def sigmoid(x: Floats) -> Floats:
    with np.errstate(over="ignore"):  # 1 / inf is the right answer
        bent: Floats = 1 / (1 + np.exp(-x))
    return bent


def silu(x: Floats) -> Floats:
    with np.errstate(over="ignore"):
        bent: Floats = x / (1 + np.exp(-x))
    return bent


def gelu(x: Floats) -> Floats:
    bent: Floats = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return bent


def softplus(x: Floats) -> Floats:
    """log(1 + exp(x))"""
    bent: Floats = np.logaddexp(x, np.float32(0))
    return bent


def soft_cap(x: Floats, cap: float) -> Floats:
    """Leaves small values as they are, and keeps large ones within +-cap. A cap of 0 is none."""
    return cap * np.tanh(x / cap) if cap else x


def l2_norm(x: Floats, epsilon: float = 1e-6) -> Floats:
    """Each vector on the last axis, at length 1."""
    unit: Floats = x / np.sqrt(np.sum(x * x, axis=-1, keepdims=True) + epsilon)
    return unit
