"""Ops that read or add up rows at positions that are data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.convert import register_tensor_conversion_function
from jitgraph.graph.dtypes import DType
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import (
    check_least_rank,
    check_rank,
    described_shape,
    from_front,
    insist,
    lowered_axis,
    lowered_shape,
    merged,
    shape_text,
    unknown_sizes,
    zeros_of,
)
from jitgraph.ops.static import constant_shape, known_scalar


def _first(name: str, wrong: np.ndarray) -> tuple[str, tuple[int, ...]]:
    """How messages name the first wrong element of an operand, and its position."""
    position = tuple(np.argwhere(wrong)[0].tolist())
    return name + (shape_text(position) if position else ""), position


# Gathering along one axis.


def _bad_index(indices: np.ndarray, limit: Any) -> str:
    element, position = _first("indices", (indices < 0) | (indices >= limit))
    return f"{element} = {indices[position]} is not in [0, {limit})"


def _batch_rank(batch_dims: int, axis: int, indices_rank: int) -> int:
    if not -indices_rank <= batch_dims <= indices_rank:
        raise ValueError(f"Expected batch_dims in the range [{-indices_rank}, {indices_rank}], but got {batch_dims}")
    batch = batch_dims + indices_rank if batch_dims < 0 else batch_dims
    if batch > axis:
        raise ValueError(f"batch_dims ({batch}) must be less than or equal to axis ({axis}).")
    return batch


def _gather_shape(table: Tensor, indices: Tensor, axis: int | None, batch_dims: int) -> Sizes:
    check_least_rank(1, table)
    sizes, picks = table.shape.sizes, indices.shape.sizes
    if sizes is None or picks is None:
        return None
    if axis is None:
        return unknown_sizes(len(sizes) - 1 + len(picks[batch_dims:]))
    axis = from_front(axis, len(sizes))
    return sizes[:axis] + picks[_batch_rank(batch_dims, axis, len(picks)) :] + sizes[axis + 1 :]


def _gather(table: np.ndarray, indices: np.ndarray, axis: int, batch_dims: int) -> np.ndarray:
    axis = from_front(axis, table.ndim)
    batch = _batch_rank(batch_dims, axis, indices.ndim)
    if table.shape[:batch] != indices.shape[:batch]:
        raise ValueError(f"params and indices should have equal sizes on their first {batch} axes")
    if ((indices < 0) | (indices >= table.shape[axis])).any():
        raise ValueError(_bad_index(indices, table.shape[axis]))
    result = np.empty(table.shape[:axis] + indices.shape[batch:] + table.shape[axis + 1 :], table.dtype)
    for example in np.ndindex(table.shape[:batch]):
        result[example] = np.take(table[example], indices[example], axis - batch)
    return result


def _lower_gather(b: Builder, table: Node, indices: Node, axis: int, batch_dims: int) -> Node:
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    insist(0 <= batch <= min(axis, indices.ndim), "the batch axes must come before the gathered one")
    limit = b.dim(table.shape[axis])
    b.check((indices >= 0) & (b.cast(indices, INDEX) < limit), _bad_index, indices, limit)
    if batch == 0:
        return b.gather(table, indices, axis)

    # With all the axes up to the gathered one as one, each example's rows start at an offset of their own.
    outer, picks = table.shape[:axis], indices.shape[batch:]
    indices = b.conform(b.cast(indices, INDEX), outer[:batch] + picks)
    offsets = b.reshape(b.iota((dims.product(outer),)) * limit, outer + (1,) * len(picks))
    rows = offsets + b.reshape(indices, outer[:batch] + (1,) * (axis - batch) + picks)
    return b.gather(b.reshape(table, (dims.product(table.shape[: axis + 1]), *table.shape[axis + 1 :])), rows)


def _rows_gradient(table: Tensor, indices: Tensor, grad: Tensor) -> IndexedSlices:
    shape = raw.Shape(table)
    count = raw.ExpandDims(raw.Size(indices), 0)
    return IndexedSlices(raw.Reshape(grad, raw.ConcatV2([count, shape[1:]], 0)), raw.Reshape(indices, count), shape)


def _gather_gradient(op: Operation, grad: Tensor) -> list[Any]:
    table, indices, axis = op.inputs
    if known_scalar(axis) == 0:
        return [_rows_gradient(table, indices, grad), None, None]
    # Gathering from a table of row numbers tells which row each part of the gradient belongs to.
    shape = raw.Shape(table)
    leading = shape[: raw.Cast(axis, DstT=dtypes.int32) % raw.Rank(table) + 1]
    count = raw.Prod(leading, 0)
    numbers = raw.Reshape(raw.Range(0, count, 1), leading)
    rows = raw.GatherV2(numbers, indices, raw.Size(leading) - 1, batch_dims=op.attrs["batch_dims"])
    return [raw.Reshape(raw.UnsortedSegmentSum(grad, rows, count), shape), None, None]


def _draw_indices(draw: Draw, shape: Sequence[int], limit: int) -> np.ndarray:
    return draw.array(shape, 0, limit - 1, draw.choice((np.int32, np.int64)))


def _gather_sample(draw: Draw) -> Sample:
    table = draw.array(draw.shape(1, empty=False))
    axis = draw.integer(0, table.ndim - 1)
    batch = draw.choice((0, draw.integer(0, axis)))
    indices = _draw_indices(draw, table.shape[:batch] + draw.shape(min(batch, 1), 2), table.shape[axis])
    return Sample(table, indices, np.array(axis - (not batch and draw.flag()) * table.ndim, np.int32), batch_dims=batch)


define(
    "Gather(params: Tparams, indices: Tindices) -> output: Tparams; "
    "Tparams: type; Tindices: index; validate_indices: bool = True",
    shape=lambda table, indices: _gather_shape(table, indices, 0, 0),
    reference=lambda table, indices: _gather(table, indices, 0, 0),
    lower=lambda b, table, indices: _lower_gather(b, table, indices, b.axis(0, table.ndim), 0),
    gradient=lambda op, grad: [_rows_gradient(op.inputs[0], op.inputs[1], grad), None],
    sample=lambda draw: Sample(
        table := draw.array(draw.shape(1, empty=False)), _draw_indices(draw, draw.shape(0, 2), len(table))
    ),
)
define(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> output: Tparams; "
    "Tparams: type; Tindices: index; Taxis: index; batch_dims: int = 0",
    shape=lambda table, indices, axis, *, batch_dims: _gather_shape(table, indices, known_scalar(axis), batch_dims),
    reference=lambda table, indices, axis, *, batch_dims: _gather(table, indices, axis.item(), batch_dims),
    lower=lambda b, table, indices, axis, *, batch_dims: _lower_gather(
        b, table, indices, lowered_axis(b, axis, table.ndim), batch_dims
    ),
    gradient=_gather_gradient,
    sample=_gather_sample,
)


# Indexing by coordinates, which lie along the last axis of the indices.


def _outside(indices: np.ndarray, shape: Any) -> np.ndarray:
    return ((indices < 0) | (indices >= shape[: indices.shape[-1]])).any(-1)


def _bad_coordinates(indices: np.ndarray, shape: Any, what: str) -> str:
    element, position = _first("indices", _outside(indices, shape))
    return f"{element} = {indices[position].tolist()} does not index into {what} {shape_text(shape)}"


def _addressed_sizes(sizes: Sizes, picks: Sizes) -> Sizes:
    """The shape of the parts that coordinates of the shape `picks` address in an array of the shape `sizes`."""
    if picks == ():
        raise ValueError("indices must be at least a vector")
    if sizes is None or picks is None or (depth := picks[-1]) is None:
        return None
    if depth > len(sizes):
        raise ValueError(f"indices.shape[-1] must be <= params.rank, but saw {depth} vs. {len(sizes)}")
    return picks[:-1] + sizes[depth:]


def _as_rows(array: np.ndarray, indices: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
    """`array` with its indexed axes as one, and the row of it that each coordinate names."""
    _addressed_sizes(array.shape, indices.shape)
    if _outside(indices, array.shape).any():
        raise ValueError(_bad_coordinates(indices, array.shape, what))
    indexed = array.shape[: indices.shape[-1]]
    strides = np.array([math.prod(indexed[axis + 1 :]) for axis in range(len(indexed))], np.int64)
    return array.reshape(math.prod(indexed), *array.shape[len(indexed) :]), indices @ strides


def _lower_as_rows(b: Builder, array: Node, indices: Node, what: str) -> tuple[Node, Node]:
    insist(indices.ndim > 0, "indices must be at least a vector")
    depth = b.facts.static(indices.shape[-1])
    insist(depth <= array.ndim, "there are more coordinates than axes")
    indexed = array.shape[:depth]
    wide = b.conform(b.cast(indices, INDEX), (*indices.shape[:-1], depth))
    inside = (wide >= 0) & (wide < b.dims(indexed))
    b.check(inside, lambda indices, shape: _bad_coordinates(indices, shape, what), indices, b.dims(array.shape))
    strides = b.dims([dims.product(indexed[axis + 1 :]) for axis in range(depth)])
    return b.reshape(array, (dims.product(indexed), *array.shape[depth:])), b.reduce(Prim.ADD, wide * strides, [-1])


def _gather_nd(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    table, rows = _as_rows(table, indices, "param shape")
    return table[rows, ...]


def _gather_nd_gradient(op: Operation, grad: Tensor) -> list[Any]:
    table, indices = op.inputs
    shape = raw.Shape(table, out_type=indices.dtype)
    if indices.shape.rank == 2 and indices.shape[1] == 1:
        return [IndexedSlices(grad, raw.Squeeze(indices, squeeze_dims=[1]), shape), None]
    return [raw.ScatterNd(indices, grad, shape), None]


def _draw_coordinates(draw: Draw) -> tuple[tuple[int, ...], np.ndarray]:
    shape, picks = draw.shape(1, empty=False), draw.shape(1, 2)
    columns = [draw.array(picks, 0, size - 1, np.int32) for size in shape[: draw.integer(1, len(shape))]]
    return shape, np.stack(columns, -1)


def _gather_nd_sample(draw: Draw) -> Sample:
    shape, indices = _draw_coordinates(draw)
    return Sample(draw.array(shape), indices)


define(
    "GatherNd(params: Tparams, indices: Tindices) -> output: Tparams; Tparams: type; Tindices: index",
    shape=lambda table, indices: _addressed_sizes(table.shape.sizes, indices.shape.sizes),
    reference=_gather_nd,
    lower=lambda b, table, indices: b.gather(*_lower_as_rows(b, table, indices, "param shape")),
    gradient=_gather_nd_gradient,
    sample=_gather_nd_sample,
)


def _scatter_nd_shape(indices: Tensor, updates: Tensor, shape: Tensor) -> Sizes:
    sizes = constant_shape(shape)
    merged(_addressed_sizes(sizes, indices.shape.sizes), updates.shape.sizes)
    return sizes


def _scatter_nd(indices: np.ndarray, updates: np.ndarray, shape: np.ndarray) -> np.ndarray:
    result = zeros_of(described_shape(shape), updates.dtype)
    if updates.shape != _addressed_sizes(result.shape, indices.shape):
        raise ValueError("Must have updates.shape = indices.shape[:batch_dim] + params_shape[slice_dim:]")
    np.add.at(*_as_rows(result, indices, "shape"), updates)
    return result


def _lower_scatter_nd(b: Builder, indices: Node, updates: Node, shape: Node) -> Node:
    sizes = lowered_shape(b, shape)
    base, rows = _lower_as_rows(b, b.full(sizes, 0, updates.dtype), indices, "shape")
    return b.reshape(b.scatter(base, rows, updates, Prim.OR if updates.dtype == bool else Prim.ADD), sizes)


def _scatter_nd_sample(draw: Draw) -> Sample:
    shape, indices = _draw_coordinates(draw)
    return Sample(indices, draw.array(indices.shape[:-1] + shape[indices.shape[-1] :]), np.array(shape, np.int32))


define(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> output: T; T: type; Tindices: index",
    shape=_scatter_nd_shape,
    reference=_scatter_nd,
    lower=_lower_scatter_nd,
    gradient=lambda op, grad: [None, raw.GatherNd(grad, op.inputs[0]), None],
    sample=_scatter_nd_sample,
)


# Adding up segments. Rows with a negative id are left out.


def _bad_segment(ids: np.ndarray, count: Any) -> str:
    element, position = _first("segment_ids", ids >= count)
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
