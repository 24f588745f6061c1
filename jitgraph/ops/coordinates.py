"""Ops that index by coordinates, which lie along the last axis of the indices."""

import math
from typing import Any

import numpy as np

from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.indexing import first_wrong
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import (
    described_shape,
    insist,
    lowered_shape,
    merged,
    shape_text,
    zeros_of,
)
from jitgraph.ops.static import constant_shape


def _outside(indices: np.ndarray, shape: Any) -> np.ndarray:
    return ((indices < 0) | (indices >= shape[: indices.shape[-1]])).any(-1)


def _bad_coordinates(indices: np.ndarray, shape: Any, what: str) -> str:
    element, position = first_wrong("indices", _outside(indices, shape))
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
