"""Ops that old files use in the place of today's, and one that only the savers of new files use."""

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops import ranking  # noqa: F401
from jitgraph.ops.record import RECORDS, Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist

# No read here shares memory with a later write, so there is nothing to switch off.
define("DisableCopyOnRead(resource: resource)", shape=lambda _: [], reference=lambda _: [], lower=lambda b, _: [])


_TOP = RECORDS["TopKV2"]


def _top_shapes(x: Tensor, *, k: int) -> list[Sizes]:
    check_least_rank(1, x)
    if k < 0:
        raise ValueError(f"Need k >= 0, got {k}")
    return [None if x.shape.sizes is None else (*x.shape.sizes[:-1], k)] * 2


def _lower_top(b: Builder, x: Node, *, k: int) -> list[Node]:
    assert _TOP.lower
    return _TOP.lower(b, x, b.constant(k))


define(
    "TopK(input: T) -> values: T, indices: int32; k: int; sorted: bool = True; T: real",
    shape=_top_shapes,
    reference=lambda x, *, k: _TOP.reference(x, np.array(k)),
    lower=_lower_top,
    gradient=lambda op, *grads: _TOP.gradient(op, *grads)[:1],  # type: ignore[misc]
)


def _normalized_shape(x: Tensor, *statistics: Tensor) -> Sizes:
    check_rank(4, x)
    check_rank(1, *statistics)
    return x.shape.sizes


def _normalize(
    x: np.ndarray, *statistics: np.ndarray, variance_epsilon: float, scale_after_normalization: bool
) -> np.ndarray:
    if x.ndim != 4 or any(vector.shape != x.shape[3:] for vector in statistics):
        raise ValueError("input must be 4-dimensional, and the others must have an element for each channel")
    mean, variance, beta, gamma = statistics
    return (x - mean) * ((gamma if scale_after_normalization else 1) / np.sqrt(variance + variance_epsilon)) + beta


def _lower_normalize(
    b: Builder, x: Node, *statistics: Node, variance_epsilon: float, scale_after_normalization: bool
) -> Node:
    insist(x.ndim == 4, "images have four axes")
    mean, variance, beta, gamma = (b.conform(vector, x.shape[3:]) for vector in statistics)
    deviation = b.apply(Prim.SQRT, variance + variance_epsilon)
    return (x - mean) * ((gamma if scale_after_normalization else 1) / deviation) + beta


define(
    "BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T) -> result: T; T: floating; "
    "variance_epsilon: float; scale_after_normalization: bool",
    shape=_normalized_shape,
    reference=_normalize,
    lower=_lower_normalize,
)


def _difference(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    check_rank(1, x, y)
    positions = np.flatnonzero(np.isin(x, y, invert=True))
    return [x[positions], positions]


def _difference_shapes(x: Tensor, y: Tensor) -> list[Sizes]:
    check_rank(1, x, y)
    return [(None,), (None,)]


def _difference_sample(draw: Draw) -> Sample:
    x = draw.array((draw.integer(0, 9),))
    return Sample(x, x[::3].copy())


define(
    "ListDiff(x: T, y: T) -> out: T, idx: out_idx; T: type; out_idx: index = int32",
    shape=_difference_shapes,
    reference=_difference,
    gradient=no_gradient,
    sample=_difference_sample,
)
