"""The golden's convolution and delta rule, differentiated. The text starts without a state."""

import numpy as np

from zynqlm_golden.states import convolve, delta_rule
from zynqlm_golden.weights import Floats

_TOKENS_AT_ONCE = 32  # whose states are in memory: a megabyte each, in Qwen3.5


def back_convolve(dy: Floats, taps: Floats) -> Floats:
    """The same convolution, from the last token to the first."""
    return convolve(dy[::-1], taps)[0][::-1]


def back_l2_norm(x: Floats, dy: Floats, epsilon: float) -> Floats:
    square = np.vecdot(x, x)[..., None] + epsilon
    dx: Floats = (dy - x * np.vecdot(dy, x)[..., None] / square) / np.sqrt(square)
    return dx


def back_delta_rule(
    q: Floats, k: Floats, v: Floats, beta: Floats, decay: Floats, drecalled: Floats
) -> list[Floats]:
    """The gradients by the five inputs. States are kept for the start of each run of tokens, and
    those within a run are computed again."""
    (tokens, key_heads, key_size), heads = k.shape, v.shape[1]
    shared = np.arange(heads) % key_heads
    inputs = q, k, v, beta, decay = q[:, shared], k[:, shared], v, beta, decay
    dq, dk, dv, dbeta, ddecay = map(np.empty_like, inputs)

    def states(state: Floats, first: int, stop: int, step: int) -> list[Floats]:
        """Before each step, and after the last."""
        found = [state]
        for t in range(first, stop, step):
            part = slice(t, t + step)
            found.append(
                delta_rule(q[part], k[part], v[part], beta[part], decay[part], found[-1])[1]
            )
        return found

    ds = np.zeros((heads, key_size, v.shape[2]), np.float32)
    starts = states(ds.copy(), 0, tokens - _TOKENS_AT_ONCE, _TOKENS_AT_ONCE)
    for first in reversed(range(0, tokens, _TOKENS_AT_ONCE)):
        stop = min(first + _TOKENS_AT_ONCE, tokens)
        within = states(starts.pop(), first, stop, 1)
        for t in reversed(range(first, stop)):
            after, before = within.pop(), within[-1]
            faded = before * decay[t, :, None, None]
            error = v[t] - _row_times(k[t], faded)
            dq[t] = _times_column(after, drecalled[t])
            ds += q[t, :, :, None] * drecalled[t, :, None, :]
            dcorrection = _row_times(k[t], ds)
            dbeta[t] = np.vecdot(dcorrection, error)
            dv[t] = beta[t, :, None] * dcorrection
            dk[t] = _times_column(ds, beta[t, :, None] * error) - _times_column(faded, dv[t])
            ds -= k[t, :, :, None] * dv[t, :, None, :]
            ddecay[t] = np.einsum("hkv,hkv->h", ds, before)
            ds *= decay[t, :, None, None]
    dq, dk = (d.reshape(tokens, -1, key_heads, key_size).sum(axis=1) for d in (dq, dk))
    return [dq, dk, dv, dbeta, ddecay]


def _row_times(rows: Floats, matrices: Floats) -> Floats:
    return (rows[:, None, :] @ matrices)[:, 0]


def _times_column(matrices: Floats, columns: Floats) -> Floats:
    return (matrices @ columns[:, :, None])[:, :, 0]
