"""The kernel rotates adjacent pairs only, so the exporter reorders a model that rotates halves."""

import numpy as np
from numpy.typing import NDArray


def stored_order(heads: int, head_size: int, turned: int = 0) -> NDArray[np.intp]:
    """For each stored Q or K row, the GGUF's row: within each head 0, h/2, 1, h/2 + 1, and so on.
    If only the first `turned` values of a head turn, h is that, and the others keep their places.

    `values[..., order]` is in the stored order, and `stored[..., order.argsort()]` in the GGUF's.
    Q and K are reordered alike, which leaves their dot product as it was.
    """
    order = np.arange(heads * head_size).reshape(heads, head_size)
    halves = order[:, : turned or head_size]
    halves[:] = halves.reshape(heads, 2, -1).transpose(0, 2, 1).reshape(heads, -1).copy()
    return order.ravel()
