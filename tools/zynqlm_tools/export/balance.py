"""Keeps a few huge K biases from using up the int16 cache's bits.

A head has one scale, so a channel of 130 would leave the others only 7 bits below the point.
Dividing such a channel of K by a power of two, and multiplying Q's by the same, changes no q.k.
"""

import numpy as np

from zynqlm_tools.export.layers import Floats

# Channels are brought down to between this and twice this: no lower than ordinary ones reach, or
# the large channels would lose bits and nothing would gain them.
_ORDINARY = 16
_MOST_HALVINGS = 6  # of the 8 bits that Q has beyond int16


def balance(key_bias: Floats | None, heads: int, head_size: int) -> Floats | None:
    """The factors for Q's and then K's channels, or None if all would be 1."""
    if key_bias is None:
        return None
    # RoPE moves a bias between the two channels of its pair.
    reach = np.hypot(key_bias[0::2], key_bias[1::2], dtype=np.float64).repeat(2)
    halvings = np.floor(np.log2(np.clip(reach / _ORDINARY, 1, 2**_MOST_HALVINGS)))
    if not halvings.any():
        return None
    by_kv_head = halvings.reshape(-1, head_size)
    doublings = by_kv_head.repeat(heads // len(by_kv_head), axis=0).ravel()
    factors: Floats = np.exp2(np.concatenate([doublings, -halvings])).astype(np.float32)
    return factors
