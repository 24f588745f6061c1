"""Ops that combine the rows that have the same id."""

from typing import Any

import numpy as np

from jitgraph.graph.convert import register_tensor_conversion_function
from jitgraph.graph.dtypes import DType
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.indexing import first_wrong
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import (
    check_rank,
    described_shape,
    lowered_shape,
    merged,
    shape_text,
)
from jitgraph.ops.static import known_scalar


def _bad_segment(ids: np.ndarray, count: Any) -> str:
    element, position = first_wrong("segment_ids", ids >= count)
    return f"{element} = {ids[position]} is out of range [0, {count})"


def _segment_sum_shape(data: Tensor, ids: Tensor, count: Tensor) -> Sizes:
    check_rank(0, count)
    sizes, leading = data.shape.sizes, ids.shape.sizes
    if sizes is None or leading is None:
        return None
    merged(sizes[: len(leading)], leading)
    return (known_scalar(count), *sizes[len(leading) :])


def _segment_sum(data: np.ndarray, ids: np.ndarray, count: np.ndarray) -> np.ndarray:
    check_rank(0, count)
    if data.shape[: ids.ndim] != ids.shape:
        shapes = shape_text(data.shape), shape_text(ids.shape)
        raise ValueError(f"data.shape = {shapes[0]} does not start with segment_ids.shape = {shapes[1]}")
    result = np.zeros(described_shape(count[None]) + data.shape[ids.ndim :], data.dtype)
    if (ids >= count).any():
        raise ValueError(_bad_segment(ids, count))
    np.add.at(result, ids[ids >= 0], data[ids >= 0])
    return result


def _lower_segment_sum(b: Builder, data: Node, ids: Node, count: Node) -> Node:
    shape: list[Dim] = [*lowered_shape(b, b.reshape(b.conform(count, ()), (1,))), *data.shape[ids.ndim :]]
    b.check(b.cast(ids, INDEX) < b.cast(count, INDEX), _bad_segment, ids, count)
    return b.scatter(b.full(shape, 0, data.dtype), ids, data, Prim.ADD)


def _segment_sum_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    ids = op.inputs[1]
    rows = raw.GatherV2(grad, raw.Maximum(ids, 0), 0)
    is_kept = raw.Reshape(ids >= 0, raw.ConcatV2([raw.Shape(ids), raw.OnesLike(raw.Shape(grad)[1:])], 0))
    return [raw.SelectV2(is_kept, rows, 0), None, None]


def _segment_sum_sample(draw: Draw) -> Sample:
    data, count = draw.array(draw.shape(1)), draw.integer(1, 5)
    ids = draw.array(data.shape[: draw.integer(1, data.ndim)], -1, count - 1, np.int32)
    return Sample(data, ids, np.array(count, np.int32))


define(
    "UnsortedSegmentSum(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> output: T; "
    "T: numeric; Tindices: index; Tnumsegments: index = int32",
    shape=_segment_sum_shape,
    reference=_segment_sum,
    lower=_lower_segment_sum,
    gradient=_segment_sum_gradient,
    sample=_segment_sum_sample,
)


def _densify(slices: IndexedSlices, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if slices.dense_shape is None:
        raise ValueError(f"Tensor conversion requested for IndexedSlices without dense_shape: {slices}")
    return raw.UnsortedSegmentSum(slices.values, slices.indices, slices.dense_shape[0], name=name)


register_tensor_conversion_function(IndexedSlices, _densify)
