"""Matrix decompositions. They are LAPACK's work, through NumPy, and serve initialisers."""

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Sizes, define


def _qr_shapes(matrices: Tensor, *, full_matrices: bool) -> list[Sizes]:
    sizes = matrices.shape.with_rank_at_least(2).sizes
    if sizes is None:
        return [None, None]
    *batch, rows, columns = sizes
    shorter = None if rows is None or columns is None else min(rows, columns)
    inner = rows if full_matrices else shorter
    return [(*batch, rows, inner), (*batch, inner, columns)]


def _qr(matrices: np.ndarray, *, full_matrices: bool) -> list[np.ndarray]:
    if matrices.ndim < 2:
        raise ValueError(f"Input tensor 0 must have rank >= 2, got {matrices.ndim}")
    return list(np.linalg.qr(matrices, "complete" if full_matrices else "reduced"))


define(
    "Qr(input: T) -> q: T, r: T; T: float32 | float64 | complex; full_matrices: bool = False",
    shape=_qr_shapes,
    reference=_qr,
    host=True,
)
