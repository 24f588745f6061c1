"""`Unique`, whose result has a size that depends on the data."""

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Sample


def _shape(x: Tensor) -> list[Sizes]:
    if x.shape.rank not in (None, 1):
        raise ValueError(f"Shape must be rank 1 but is rank {x.shape.rank}")
    return [(None,), x.shape.sizes]


def _unique(x: np.ndarray) -> list[np.ndarray]:
    """The distinct elements in order of appearance, and each element's place among them. NaNs are all distinct."""
    if x.ndim != 1:
        raise ValueError("unique expects a 1D vector.")
    _, firsts, sorted_places = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(firsts)
    return [x[firsts[order]], np.argsort(order)[sorted_places]]


define(
    "Unique(x: T) -> y: T, idx: out_idx; T: type; out_idx: index = int32",
    shape=_shape,
    reference=_unique,
    sample=lambda draw: Sample(
        draw.array(draw.shape(1, 1), dtype=np.int32).astype(draw.dtype), out_idx=draw.choice(("int32", "int64"))
    ),
)
