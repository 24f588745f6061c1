"""Arithmetic on a sparse tensor, given as its indices, values and shape. The work follows the listed elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.coordinates import check_inside, coordinate, lower_ravel, lower_scatter, outside, ravel
from jitgraph.ops.record import RECORDS, Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.segments import previous_rows
from jitgraph.ops.sizes import from_front, insist, merged, shape_text, unknown_sizes
from jitgraph.ops.sparse_layout import (
    assert_parts_fit,
    assert_sparse,
    draw_sparse,
    listed_sizes,
    lower_reorder,
    lowered_parts,
    lowered_sparse,
    reorder,
    unsort,
)
from jitgraph.ops.static import constant_shape, known_value

_SPARSE = "sp_indices: int64, sp_values: T, sp_shape: int64"

# A sparse matrix times a dense one: each listed element adds a multiple of one dense row to one row of the product.


def _product_shape(
    indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor, *, adjoint_a: bool, adjoint_b: bool
) -> Sizes:
    listed_sizes(indices, values, shape)
    left, right = (merged((None, None), sizes) or () for sizes in (constant_shape(shape), dense.shape.sizes))
    if None not in (depths := (left[not adjoint_a], right[adjoint_b])) and depths[0] != depths[1]:
        raise ValueError(f"Dimensions must be equal, but are {depths[0]} and {depths[1]}")
    return left[adjoint_a], right[not adjoint_b]


def _bad_element(indices: np.ndarray, shape: np.ndarray, adjoint_a: bool) -> str:
    row, axis = np.argwhere((indices < 0) | (indices >= shape))[0]
    return f"{'mk'[axis ^ adjoint_a]} ({indices[row, axis]}) from index[{row},{axis}] out of bounds (>={shape[axis]})"


def _product(
    indices: np.ndarray, values: np.ndarray, shape: np.ndarray, dense: np.ndarray, *, adjoint_a: bool, adjoint_b: bool
) -> np.ndarray:
    sizes = assert_parts_fit(indices, values, shape)
    if len(sizes) != 2 or dense.ndim != 2:
        raise ValueError(f"Tensor '{'a' if dense.ndim == 2 else 'b'}' is not a matrix")
    values, dense = values.conj() if adjoint_a else values, dense.conj().T if adjoint_b else dense
    if sizes[not adjoint_a] != len(dense):
        depths = f"{sizes[not adjoint_a]} vs. {len(dense)}"
        raise ValueError(f"Cannot multiply A and B because inner dimension does not match: {depths}.")
    if outside(indices, shape).any():
        raise ValueError(_bad_element(indices, shape, adjoint_a))
    rows, columns = indices.T[::-1] if adjoint_a else indices.T
    product = np.zeros((sizes[adjoint_a], dense.shape[1]), values.dtype)
    np.add.at(product, rows, values[:, None] * dense[columns])
    return product


def _lower_product(
    b: Builder, indices: Node, values: Node, shape: Node, dense: Node, *, adjoint_a: bool, adjoint_b: bool
) -> Node:
    indices, sizes = lowered_parts(b, indices, values, shape)
    insist(len(sizes) == dense.ndim == 2, "both factors must be matrices")
    dense = b.transpose(dense, (1, 0)) if adjoint_b else dense
    b.require_equal(sizes[not adjoint_a], dense.shape[0], "the inner sizes must match")
    check_inside(b, indices, sizes, lambda indices, shape: _bad_element(indices, shape, adjoint_a))
    rows, columns = coordinate(b, indices, int(adjoint_a)), coordinate(b, indices, int(not adjoint_a))
    picked = b.gather(dense, columns)
    terms = picked * b.broadcast_to(b.reshape(values, (values.size, 1)), picked.shape)
    return b.scatter(b.full((sizes[adjoint_a], dense.shape[1]), 0, values.dtype), rows, terms, Prim.ADD)


def _product_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, values, shape, dense = op.inputs
    if values.dtype.is_complex:
        raise NotImplementedError("SparseTensorDenseMatMul has no gradient for complex numbers.")
    adjoint_a = op.attrs["adjoint_a"]

    def upright(matrix: Tensor) -> Tensor:
        return raw.Transpose(matrix, [1, 0]) if op.attrs["adjoint_b"] else matrix

    rows, columns = indices[:, int(adjoint_a)], indices[:, int(not adjoint_a)]
    of_values = raw.Sum(raw.GatherV2(grad, rows, 0) * raw.GatherV2(upright(dense), columns, 0), 1)
    of_dense = raw.SparseTensorDenseMatMul(indices, values, shape, grad, adjoint_a=not adjoint_a)
    return [None, of_values, None, upright(of_dense)]


def _product_sample(draw: Draw) -> Sample:
    shape, adjoint_a, adjoint_b = draw.shape(2, 2), draw.flag(), draw.flag()
    sizes = shape[not adjoint_a], draw.choice((1, 3, 19))
    dense = draw.array(sizes[::-1] if adjoint_b else sizes)
    return Sample(*draw_sparse(draw, shape), dense, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


define(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> product: T; "
    "T: numeric; Tindices: index = int64; adjoint_a: bool = False; adjoint_b: bool = False",
    shape=_product_shape,
    reference=_product,
    lower=_lower_product,
    gradient=_product_gradient,
    sample=_product_sample,
)


# Adding to a dense tensor of the same shape.


def _add(indices: np.ndarray, values: np.ndarray, shape: np.ndarray, dense: np.ndarray) -> np.ndarray:
    if assert_sparse(indices, values, shape) != dense.shape:
        shapes = f"sparse side {shape_text(shape)} vs dense side {shape_text(dense.shape)}"
        raise ValueError(f"The shapes must be equal (no broadcasting is supported): {shapes}")
    total = dense.flatten()
    np.add.at(total, ravel(indices, dense.shape), values)
    return total.reshape(dense.shape)


def _lower_add(b: Builder, indices: Node, values: Node, shape: Node, dense: Node) -> Node:
    indices, sizes = lowered_parts(b, indices, values, shape)
    b.conform(dense, sizes)
    return lower_scatter(b, dense, indices, values, Prim.ADD)


define(
    "SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> output: T; "
    "T: numeric; Tindices: index",
    shape=lambda indices, values, shape, dense: dense.shape.sizes,
    reference=_add,
    lower=_lower_add,
    gradient=lambda op, grad: [None, raw.GatherNd(grad, op.inputs[0]), None, grad],
    sample=lambda draw: Sample(*draw_sparse(draw, shape := draw.shape(1)), draw.array(shape)),
)


# Sums and broadcasts both pair the sparse tensor with a dense one that has size one along some axes.


def _collapsed(indices: Tensor, dense_shape: Tensor) -> Tensor:
    """For gradients: the coordinates of each listed element's partner in the dense tensor."""
    return raw.Minimum(indices, dense_shape - 1)


def _lower_collapsed(b: Builder, indices: Node, dense_shape: Sequence[Dim]) -> Node:
    """The position of each listed element's partner in the flattened dense tensor."""
    last = b.broadcast_to(b.dims(dense_shape) - 1, indices.shape)
    return lower_ravel(b, b.apply(Prim.MIN, indices, last), dense_shape)


def _summed_sizes(sizes: Sequence[Any], axes: Sequence[int], keep_dims: bool) -> tuple[Any, ...]:
    summed = {from_front(axis, len(sizes)) for axis in axes}
    return tuple(1 if axis in summed else size for axis, size in enumerate(sizes) if keep_dims or axis not in summed)


def _sum_shape(indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor, *, keep_dims: bool) -> Sizes:
    listed_sizes(indices, values, shape)
    sizes, known = constant_shape(shape), known_value(axes)
    if sizes is None or known is None:
        return unknown_sizes(len(sizes)) if keep_dims and sizes is not None else None
    return _summed_sizes(sizes, known.ravel().tolist(), keep_dims)


def _sum(indices: np.ndarray, values: np.ndarray, shape: np.ndarray, axes: np.ndarray, *, keep_dims: bool) -> Any:
    sizes, summed = assert_sparse(indices, values, shape), axes.ravel().tolist()
    kept = _summed_sizes(sizes, summed, True)
    indices = indices.copy()
    indices[:, summed] = 0
    sums = np.zeros(kept, values.dtype).ravel()
    np.add.at(sums, ravel(indices, kept), values)
    return sums.reshape(_summed_sizes(sizes, summed, keep_dims))


def _lower_sum(b: Builder, indices: Node, values: Node, shape: Node, axes: Node, *, keep_dims: bool) -> Node:
    indices, sizes = lowered_sparse(b, indices, values, shape)
    summed = [b.axis(axis, len(sizes)) for axis in b.ints(axes)]
    kept = _summed_sizes(sizes, summed, True)
    zeros = b.full((dims.product(kept),), 0, values.dtype)
    sums = b.scatter(zeros, _lower_collapsed(b, indices, kept), values, Prim.ADD)
    return b.reshape(sums, _summed_sizes(sizes, summed, keep_dims))


def _sum_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, _, shape, axes = op.inputs
    summed = raw.Reshape(axes % raw.Size(shape), [-1, 1])
    kept = raw.TensorScatterUpdate(shape, summed, raw.Fill([raw.Size(axes)], np.int64(1)))
    return [None, raw.GatherNd(raw.Reshape(grad, kept), _collapsed(indices, kept)), None, None]


def _sum_sample(draw: Draw) -> Sample:
    shape = draw.shape(1)
    axes = [axis - len(shape) * draw.flag() for axis in range(len(shape)) if draw.flag()]
    return Sample(*draw_sparse(draw, shape), np.array(axes, np.int32), keep_dims=draw.flag())


define(
    "SparseReduceSum(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> output: T; "
    "keep_dims: bool = False; T: numeric",
    shape=_sum_shape,
    reference=_sum,
    lower=_lower_sum,
    gradient=_sum_gradient,
    sample=_sum_sample,
)


def _values_shape(indices: Tensor, values: Tensor, shape: Tensor, *_: Tensor) -> Sizes:
    return listed_sizes(indices, values, shape)[:1]


def _partners(indices: np.ndarray, sizes: tuple[int, ...], dense: np.ndarray) -> np.ndarray:
    if dense.ndim > len(sizes) or any(own not in (1, size) for own, size in zip(dense.shape[::-1], sizes[::-1])):
        shapes = f"{shape_text(sizes)} vs. {shape_text(dense.shape)}"
        raise ValueError(f"The op broadcasts dense to sparse only; got incompatible shapes: {shapes}")
    trailing = indices[:, len(sizes) - dense.ndim :]
    return dense.ravel()[ravel(trailing * np.not_equal(dense.shape, 1), dense.shape)]


def _lower_partners(b: Builder, indices: Node, sizes: Sequence[Dim], dense: Node) -> Node:
    b.broadcast_to(dense, sizes)  # Only for what it requires.
    padded = (1,) * (len(sizes) - dense.ndim) + dense.shape
    return b.gather(b.reshape(dense, (dense.size,)), _lower_collapsed(b, indices, padded))


def _pairwise_sample(draw: Draw) -> Sample:
    shape = draw.shape(1)
    own = [draw.choice((1, size, size)) for size in shape[draw.integer(0, len(shape)) :]]
    return Sample(*draw_sparse(draw, shape), draw.array(own, 1, 3))


def _define_pairwise(name: str) -> None:
    """The dense op of the same name, on each listed value and its partner."""

    def reference(indices: np.ndarray, values: np.ndarray, shape: np.ndarray, dense: np.ndarray) -> np.ndarray:
        return RECORDS[name].reference(values, _partners(indices, assert_sparse(indices, values, shape), dense))

    def lower(b: Builder, indices: Node, values: Node, shape: Node, dense: Node) -> Node:
        lower_dense = RECORDS[name].lower
        assert lower_dense is not None
        return lower_dense(b, values, _lower_partners(b, *lowered_sparse(b, indices, values, shape), dense))

    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        indices, values, shape, dense = op.inputs
        ones = raw.OnesLike(shape)[raw.Rank(dense) :]
        padded = raw.ConcatV2([ones, raw.Shape(dense, out_type=dtypes.int64)], 0)
        of_values = getattr(raw, op.type)(indices, grad, shape, dense)
        of_partners = grad * values if name == "Mul" else -of_values * op.outputs[0]
        of_dense = raw.ScatterNd(_collapsed(indices, padded), of_partners, padded)
        return [None, of_values, None, raw.Reshape(of_dense, raw.Shape(dense))]

    define(
        f"SparseDenseCwise{name}({_SPARSE}, dense: T) -> output: T; T: numeric",
        shape=_values_shape,
        reference=reference,
        lower=lower,
        gradient=gradient,
        sample=_pairwise_sample,
    )


_define_pairwise("Mul")
_define_pairwise("Div")


# Softmax over the listed elements of each innermost row. As in TensorFlow, the results come in sorted order.


def _softmax(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    indices, values = reorder(indices, values, shape)
    if shape.size < 2:
        raise ValueError(f"Input should have rank >= 2, but received shape: {shape_text(shape)}")
    starts = np.flatnonzero(np.diff(indices[:, :-1], axis=0).any(1)) + 1
    powers = [np.exp(row - row.max(initial=-np.inf)) for row in np.split(values, starts)]
    return np.concatenate([row / row.sum() for row in powers])


def _lower_softmax(b: Builder, indices: Node, values: Node, shape: Node) -> Node:
    indices, values = lower_reorder(b, indices, values, shape)
    rank = b.facts.static(indices.shape[1])
    insist(rank >= 2, "a sparse softmax needs rows")
    leading = b.narrow(indices, 1, 0, rank - 1)
    starts_row = b.reduce(Prim.OR, leading.ne(previous_rows(b, leading)), [1])
    rows = b.scan(Prim.ADD, b.cast(starts_row, INDEX), 0)

    def over_row(combine: Prim, start: float, x: Node) -> Node:
        return b.gather(b.scatter(b.full(x.shape, start, x.dtype), rows, x, combine), rows)

    powers = b.apply(Prim.EXP, values - over_row(Prim.MAX, -np.inf, values))
    return b.apply(Prim.DIV, powers, over_row(Prim.ADD, 0, powers))


def _softmax_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, _, shape = op.inputs
    shares, weighted = (unsort(indices, x, shape) for x in (op.outputs[0], grad * op.outputs[0]))
    totals = raw.SparseReduceSum(indices, weighted, shape, -1, keep_dims=True)
    return [None, weighted - raw.SparseDenseCwiseMul(indices, shares, shape, totals), None]


define(
    f"SparseSoftmax({_SPARSE}) -> output: T; T: float32 | float64",
    shape=_values_shape,
    reference=_softmax,
    lower=_lower_softmax,
    gradient=_softmax_gradient,
    sample=lambda draw: Sample(*draw_sparse(draw, draw.shape(2))),
)
