"""Ops that index by coordinates, which lie along the last axis of the indices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Cell, Node
from jitgraph.ops import raw
from jitgraph.ops.indexing import first_wrong
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import (
    described_shape,
    insist,
    lowered_shape,
    merged,
    shape_text,
    zeros_of,
)
from jitgraph.ops.slot import Slot
from jitgraph.ops.static import constant_shape
from jitgraph.ops.variables import variable_sizes


def outside(indices: np.ndarray, shape: Any) -> np.ndarray:
    """Which of the coordinates lie outside the shape."""
    return ((indices < 0) | (indices >= shape[: indices.shape[-1]])).any(-1)


def bad_coordinates(indices: np.ndarray, shape: Any, what: str = "shape") -> str:
    element, position = first_wrong("indices", outside(indices, shape))
    return f"{element} = {indices[position].tolist()} does not index into {what} {shape_text(shape)}"


def ravel(indices: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """For references: the position of each coordinate in a flattened array of this shape."""
    return indices @ np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def lower_ravel(b: Builder, indices: Node, shape: Sequence[Dim]) -> Node:
    """For lowerings: the position of each coordinate in a flattened array of this shape."""
    positions = b.full(indices.shape[:-1], 0, INDEX)
    for axis, size in enumerate(shape):
        positions = positions * b.dim(size) + coordinate(b, indices, axis)
    return positions


def coordinate(b: Builder, indices: Node, axis: int) -> Node:
    """The coordinates along one axis."""
    b.require(indices.shape[-1] - axis - 1, "there are too few coordinates")
    return b.cast(b.reshape(b.narrow(indices, indices.ndim - 1, axis, 1), indices.shape[:-1]), INDEX)


def check_inside(b: Builder, indices: Node, shape: Sequence[Dim], describe: Callable[..., str]) -> None:
    """For lowerings: checks the coordinates. `describe` gets them and the shape."""
    inside = b.full(indices.shape[:-1], True, bool)
    for axis in range(b.facts.static(indices.shape[-1])):
        along = coordinate(b, indices, axis)
        inside = inside & (along >= 0) & (along < b.dim(shape[axis]))
    b.check(inside, describe, indices, b.dims(shape))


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
    if outside(indices, array.shape).any():
        raise ValueError(bad_coordinates(indices, array.shape, what))
    indexed = array.shape[: indices.shape[-1]]
    return array.reshape(math.prod(indexed), *array.shape[len(indexed) :]), ravel(indices, indexed)


def _lower_as_rows(b: Builder, array: Node, indices: Node, what: str) -> tuple[Node, Node]:
    insist(indices.ndim > 0, "indices must be at least a vector")
    depth = b.facts.static(indices.shape[-1])
    insist(depth <= array.ndim, "there are more coordinates than axes")
    indexed = array.shape[:depth]
    check_inside(b, indices, array.shape, lambda indices, shape: bad_coordinates(indices, shape, what))
    return b.reshape(array, (dims.product(indexed), *array.shape[depth:])), lower_ravel(b, indices, indexed)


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


# Writing at coordinates, in order: into zeros, into a copy of a tensor, or into a variable.


def _scattered_sizes(sizes: Sizes, indices: Tensor, updates: Tensor) -> Sizes:
    merged(_addressed_sizes(sizes, indices.shape.sizes), updates.shape.sizes)
    return sizes


def _scatter_into(target: np.ndarray, indices: np.ndarray, updates: np.ndarray, combine: np.ufunc | None) -> np.ndarray:
    """Changes `target`, which must be contiguous."""
    if updates.shape != _addressed_sizes(target.shape, indices.shape):
        raise ValueError("Must have updates.shape = indices.shape[:batch_dim] + params_shape[slice_dim:]")
    table, rows = _as_rows(target, indices, "shape")
    if combine is None:
        table[rows, ...] = updates
    else:
        combine.at(table, rows, updates)
    return target


def lower_scatter(b: Builder, target: Node, indices: Node, updates: Node, combine: Prim | None) -> Node:
    return b.reshape(b.scatter(*_lower_as_rows(b, target, indices, "shape"), updates, combine), target.shape)


def _scatter_nd(indices: np.ndarray, updates: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return _scatter_into(zeros_of(described_shape(shape), updates.dtype), indices, updates, np.add)


def _lower_scatter_nd(b: Builder, indices: Node, updates: Node, shape: Node) -> Node:
    zeros = b.full(lowered_shape(b, shape), 0, updates.dtype)
    return lower_scatter(b, zeros, indices, updates, Prim.OR if updates.dtype == bool else Prim.ADD)


def _scatter_nd_sample(draw: Draw) -> Sample:
    shape, indices = _draw_coordinates(draw)
    return Sample(indices, draw.array(indices.shape[:-1] + shape[indices.shape[-1] :]), np.array(shape, np.int32))


define(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> output: T; T: type; Tindices: index",
    shape=lambda indices, updates, shape: _scattered_sizes(constant_shape(shape), indices, updates),
    reference=_scatter_nd,
    lower=_lower_scatter_nd,
    gradient=lambda op, grad: [None, raw.GatherNd(grad, op.inputs[0]), None],
    sample=_scatter_nd_sample,
)


def _update_sample(draw: Draw, repeats: bool) -> Sample:
    shape, indices = _draw_coordinates(draw)
    if not repeats:
        indices = draw.rng.permutation(np.unique(indices.reshape(-1, indices.shape[-1]), axis=0))
    return Sample(draw.array(shape), indices, draw.array(indices.shape[:-1] + shape[indices.shape[-1] :]))


def _define_updates(name: str, types: str, combine: np.ufunc | None, prim: Prim | None) -> None:
    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        indices = op.inputs[1]
        picked = raw.GatherNd(grad, indices)
        if combine is None:
            return [raw.TensorScatterUpdate(grad, indices, raw.ZerosLike(picked)), None, picked]
        return [grad, None, picked if combine is np.add else -picked]

    def update(slot: Slot, indices: np.ndarray, updates: np.ndarray) -> Slot:
        _scatter_into(slot.mutable(), indices, updates, combine)
        return slot

    def lower_update(b: Builder, cell: Cell, indices: Node, updates: Node) -> Cell:
        b.write(cell, lower_scatter(b, b.read(cell), indices, updates, prim))
        return cell

    operands, attributes = "indices: Tindices, updates: T", f"T: {types}; Tindices: index"
    shared: dict[str, Any] = {
        "shape": lambda target, indices, updates: _scattered_sizes(variable_sizes(target), indices, updates),
        "sample": lambda draw: _update_sample(draw, repeats=combine is not None),
    }
    define(
        f"TensorScatter{name}(tensor: T, {operands}) -> output: T; {attributes}",
        reference=lambda tensor, indices, updates: _scatter_into(tensor.copy(), indices, updates, combine),
        lower=lambda b, tensor, indices, updates: lower_scatter(b, tensor, indices, updates, prim),
        gradient=gradient,
        **shared,
    )
    shared |= {"reference": update, "lower": lower_update, "gradient": no_gradient, "updates": True}
    locking = f"use_locking: bool = {combine is None}"
    define(f"ScatterNd{name}(ref: &T, {operands}) -> output_ref: &T; {attributes}; {locking}", **shared)
    define(f"ResourceScatterNd{name}(ref: resource, {operands}); {attributes}; use_locking: bool = True", **shared)


_define_updates("Update", "type", None, None)
_define_updates("Add", "numeric", np.add, Prim.ADD)
_define_updates("Sub", "numeric", np.subtract, Prim.SUB)
