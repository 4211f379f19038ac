"""The two ways to remember earlier tokens without a cache: in a state of a fixed size.

Each function takes T tokens and the state before them (None at the start of a text), and returns
its results and the state after them. So a text gives the same results whole or in pieces.
"""

import numpy as np

from zynqlm_golden.weights import Floats


def convolve(x: Floats, taps: Floats, state: Floats | None = None) -> tuple[Floats, Floats]:
    """Each channel of x [T, channels] becomes a weighted sum of its own last few values.

    `taps` is [channels, length], and its last column weighs the present token. The state is the
    inputs before it, [length - 1, channels], the oldest first.
    """
    channels, length = taps.shape
    if state is None:
        state = np.zeros((length - 1, channels), np.float32)
    inputs = np.concatenate([state, x])
    y = np.zeros_like(x)
    for tap in range(length):
        y += inputs[tap : tap + len(x)] * taps[:, tap]
    return y, inputs[len(x) :].copy()


def delta_rule(
    q: Floats, k: Floats, v: Floats, beta: Floats, decay: Floats, state: Floats | None = None
) -> tuple[Floats, Floats]:
    """Each head has a matrix S that maps keys to values. A token lets it fade, corrects what it
    gives for the token's key by the share beta, and then looks its query up:

        S = decay S;   S += k (beta (v - S'k))';   recalled = S'q

    `q` and `k` are [T, key heads, key size], and normalized already. `v` and the result are
    [T, heads, value size], `beta` and `decay` [T, heads], and the state [heads, key size, value
    size]. Head h has the key head h % key heads: a GGUF's order, which is not transformers'.
    """
    tokens, heads, value_size = v.shape
    shared = np.arange(heads) % k.shape[1]
    s = np.zeros((heads, k.shape[2], value_size), np.float32) if state is None else state.copy()
    recalled = np.empty_like(v)
    for t in range(tokens):
        query, key = q[t, shared, None, :], k[t, shared, None, :]  # [heads, 1, key size]
        s *= decay[t, :, None, None]
        correction = beta[t, :, None, None] * (v[t, :, None, :] - key @ s)
        s += key.swapaxes(1, 2) * correction
        recalled[t] = (query @ s)[:, 0]
    return recalled, s
