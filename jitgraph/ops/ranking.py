"""The largest elements along the last axis, in order. Sorting is the case where all are wanted."""

from __future__ import annotations

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist, shape_text
from jitgraph.ops.static import known_scalar


def _top_shapes(x: Tensor, k: Tensor) -> list[Sizes]:
    check_least_rank(1, x)
    check_rank(0, k)
    sizes, count = x.shape.sizes, known_scalar(k)
    if count is not None and count < 0:
        raise ValueError(f"Need k >= 0, got {count}")
    if sizes is None:
        return [None, None]
    if count is not None and sizes[-1] is not None and sizes[-1] < count:
        raise ValueError(f"input must have last dimension >= k = {count} but is {sizes[-1]}")
    return [(*sizes[:-1], count)] * 2


def _top(x: np.ndarray, k: np.ndarray) -> list[np.ndarray]:
    """Sorted even where that is not asked for, since any order will do then."""
    if k.ndim:
        raise ValueError(f"k must be scalar, got shape {shape_text(k.shape)}")
    if k < 0:
        raise ValueError(f"Need k >= 0, got {k}")
    if not x.ndim:
        raise ValueError("input must be >= 1-D, got shape []")
    if x.shape[-1] < k:
        raise ValueError(f"input must have at least k columns. Had {x.shape[-1]}, needed {k}")
    # An ascending sort of the mirror image, read backwards, keeps ties in order and negates nothing.
    order = x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]
    positions = order[..., : int(k)]
    return [np.take_along_axis(x, positions, -1), positions]


def _lower_top(b: Builder, x: Node, k: Node) -> list[Node]:
    insist(x.ndim > 0 and k.ndim == 0, "top_k needs an axis to look along, and a scalar k")
    (count,), (*outer, length) = b.sizes(k), x.shape
    b.require(count, "k must not be negative")
    b.require(length - count, "the input must have at least k columns")
    positions = b.top(x, count)
    row_starts = b.reshape(b.iota((dims.product(outer),)) * b.dim(length), (*outer, 1))
    return [b.gather(b.reshape(x, (x.size,)), row_starts + positions), b.cast(positions, np.int32)]


def _top_gradient(op: Operation, grad: Tensor, _: Tensor) -> list[Tensor | None]:
    x, positions = op.inputs[0], op.outputs[1]
    shape, size = raw.Shape(x), raw.Size(x)
    row_starts = raw.Range(0, raw.Prod(shape[:-1], 0), 1) * shape[-1]
    row_starts = raw.Reshape(row_starts, raw.ConcatV2([shape[:-1], [1]], 0))
    return [raw.Reshape(raw.UnsortedSegmentSum(grad, row_starts + positions, size), shape), None]


def _top_sample(draw: Draw) -> Sample:
    shape = draw.shape(least_rank=1)
    x = draw.rng.random(shape).argsort().astype(draw.dtype)
    return Sample(x, np.array(draw.integer(0, shape[-1]), np.int32))


define(
    "TopKV2(input: T, k: int32) -> values: T, indices: int32; sorted: bool = True; T: real",
    shape=_top_shapes,
    reference=_top,
    lower=_lower_top,
    gradient=_top_gradient,
    sample=_top_sample,
)
