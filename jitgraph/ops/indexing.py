"""Ops that gather along one axis, at positions that are data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import (
    check_least_rank,
    from_front,
    insist,
    lowered_axis,
    shape_text,
    unknown_sizes,
)
from jitgraph.ops.static import known_scalar


def first_wrong(name: str, wrong: np.ndarray) -> tuple[str, tuple[int, ...]]:
    """How messages name the first wrong element of an operand, and its position."""
    position = tuple(np.argwhere(wrong)[0].tolist())
    return name + (shape_text(position) if position else ""), position


def bad_index(indices: np.ndarray, limit: Any) -> str:
    element, position = first_wrong("indices", (indices < 0) | (indices >= limit))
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
        raise ValueError(bad_index(indices, table.shape[axis]))
    result = np.empty(table.shape[:axis] + indices.shape[batch:] + table.shape[axis + 1 :], table.dtype)
    for example in np.ndindex(table.shape[:batch]):
        result[example] = np.take(table[example], indices[example], axis - batch)
    return result


def _lower_gather(b: Builder, table: Node, indices: Node, axis: int, batch_dims: int) -> Node:
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    insist(0 <= batch <= min(axis, indices.ndim), "the batch axes must come before the gathered one")
    limit = b.dim(table.shape[axis])
    b.check((indices >= 0) & (b.cast(indices, INDEX) < limit), bad_index, indices, limit)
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


def draw_indices(draw: Draw, shape: Sequence[int], limit: int) -> np.ndarray:
    return draw.array(shape, 0, limit - 1, draw.choice((np.int32, np.int64)))


def _gather_sample(draw: Draw) -> Sample:
    table = draw.array(draw.shape(1, empty=False))
    axis = draw.integer(0, table.ndim - 1)
    batch = draw.choice((0, draw.integer(0, axis)))
    indices = draw_indices(draw, table.shape[:batch] + draw.shape(min(batch, 1), 2), table.shape[axis])
    return Sample(table, indices, np.array(axis - (not batch and draw.flag()) * table.ndim, np.int32), batch_dims=batch)


define(
    "Gather(params: Tparams, indices: Tindices) -> output: Tparams; "
    "Tparams: type; Tindices: index; validate_indices: bool = True",
    shape=lambda table, indices: _gather_shape(table, indices, 0, 0),
    reference=lambda table, indices: _gather(table, indices, 0, 0),
    lower=lambda b, table, indices: _lower_gather(b, table, indices, b.axis(0, table.ndim), 0),
    gradient=lambda op, grad: [_rows_gradient(op.inputs[0], op.inputs[1], grad), None],
    sample=lambda draw: Sample(
        table := draw.array(draw.shape(1, empty=False)), draw_indices(draw, draw.shape(0, 2), len(table))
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
