"""Ops that cut, join, fill and cross sparse tensors, as the feature columns of estimators do."""

import functools
import itertools
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import hashing, raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, from_front
from jitgraph.ops.sparse_layout import assert_parts_fit, assert_sparse, draw_sparse, listed_sizes
from jitgraph.ops.static import constant_shape
from jitgraph.ops.strings import define_text_op
from jitgraph.ops.tokens import sparse_rows

_PARTS = "output_indices: int64, output_values: T, output_shape: int64"


# Empty rows.


def _fill(indices: np.ndarray, values: np.ndarray, shape: np.ndarray, default: np.ndarray) -> list[np.ndarray]:
    check_rank(0, default)
    height, rows = assert_parts_fit(indices, values, shape)[0], indices[:, 0]
    if (wrong := (rows < 0) | (rows >= height)).any():
        raise ValueError(f"indices({wrong.argmax()}, 0) is invalid: {rows[wrong][0]} is outside [0, {height})")
    empty = np.bincount(rows, minlength=height) == 0
    added = np.pad(np.argwhere(empty), [(0, 0), (0, shape.size - 1)])
    all_indices, all_values = np.concatenate([indices, added]), np.concatenate([values, default.repeat(len(added))])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return [all_indices[order], all_values[order], empty, np.argsort(order)[: len(rows)]]


def _filled_shapes(indices: Tensor, values: Tensor, shape: Tensor, default: Tensor) -> list[Sizes]:
    check_rank(0, default)
    count, rank = listed_sizes(indices, values, shape)
    return [(None, rank), (None,), (constant_shape(shape) or (None,))[:1], (count,)]


def _fill_gradient(op: Operation, _: Tensor, grad: Tensor, *__: Tensor) -> list[Tensor | None]:
    kept = raw.GatherV2(grad, op.outputs[3], 0)
    return [None, kept, None, raw.Sum(grad, 0) - raw.Sum(kept, 0)]


define(
    "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T) -> output_indices: int64, "
    "output_values: T, empty_row_indicator: bool, reverse_index_map: int64; T: type",
    shape=_filled_shapes,
    reference=_fill,
    gradient=_fill_gradient,
    sample=lambda draw: Sample(*draw_sparse(draw, (draw.integer(1, 9), 2), ordered=True), draw.array(())),
)


# Slices and concatenation.


def _sparse_shapes(indices: Tensor, values: Tensor, shape: Tensor, *_: Tensor) -> list[Sizes]:
    rank = listed_sizes(indices, values, shape)[1]
    return [(None, rank), (None,), (rank,)]


def _slice(
    indices: np.ndarray, values: np.ndarray, shape: np.ndarray, start: np.ndarray, size: np.ndarray
) -> list[np.ndarray]:
    assert_parts_fit(indices, values, shape)
    if not start.shape == size.shape == shape.shape:
        raise ValueError(f"Expected start and size to be vectors of length {shape.size}")
    kept = ((indices >= start) & (indices - start < size)).all(1)
    return [indices[kept] - start, values[kept], np.maximum(np.minimum(size, shape - start), 0)]


def _concat(
    indices: list[np.ndarray], values: list[np.ndarray], shapes: list[np.ndarray], *, concat_dim: int
) -> list[np.ndarray]:
    sizes = list(map(assert_parts_fit, indices, values, shapes))
    axis = from_front(concat_dim, len(sizes[0]))
    if len({(len(size), size[:axis], size[axis + 1 :]) for size in sizes}) > 1:
        raise ValueError(f"Input shapes must match except along the axis {axis}, but are {sizes}")
    along = np.arange(len(sizes[0])) == axis
    starts = np.cumsum([0] + [size[axis] for size in sizes])
    moved = np.concatenate([part + start * along for part, start in zip(indices, starts)])
    order = np.lexsort(moved.T[::-1])
    return [moved[order], np.concatenate(values)[order], np.where(along, starts[-1], shapes[0])]


def _concat_sample(draw: Draw) -> Sample:
    pieces = [draw_sparse(draw, (3, draw.integer(1, 4)), ordered=True) for _ in range(draw.integer(2, 3))]
    return Sample(*map(list, zip(*pieces)), concat_dim=draw.choice((1, -1)))


define(
    f"SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64) -> {_PARTS}; T: type",
    shape=_sparse_shapes,
    reference=_slice,
    sample=lambda draw: Sample(*draw_sparse(draw, (4, 5), ordered=True), *draw.array((2, 2), 1, 4, np.int64)),
)
define(
    f"SparseConcat(indices: N*int64, values: N*T, shapes: N*int64) -> {_PARTS}; concat_dim: int; N: int; T: type",
    shape=lambda indices, values, shapes: _sparse_shapes(indices[0], values[0], shapes[0]),
    reference=_concat,
    sample=_concat_sample,
)


# Crosses: for each row, every way to take one feature from each column.


def _rows_of(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> list[list[Any]]:
    check_rank(2, indices)
    if shape.shape != (2,):
        raise ValueError("A column of features must be a matrix")
    rows: list[list[Any]] = [[] for _ in np.empty(assert_sparse(indices, values, shape)[0], bool)]
    for row, value in zip(indices[:, 0].tolist(), values.tolist()):
        rows[row].append(value)
    return rows


def _cross(
    indices: list[np.ndarray],
    values: list[np.ndarray],
    shapes: list[np.ndarray],
    dense: list[np.ndarray],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
) -> list[np.ndarray]:
    def hashed(features: tuple[Any, ...]) -> int:
        codes = (hashing.fingerprint(x) if isinstance(x, bytes) else x for x in features)
        return functools.reduce(hashing.chained, codes, hash_key) % (num_buckets or np.iinfo(np.int64).max)

    def spelt(features: tuple[Any, ...]) -> bytes:
        return b"_X_".join(x if isinstance(x, bytes) else b"%d" % x for x in features)

    check_rank(2, *dense)
    columns = [*map(_rows_of, indices, values, shapes), *(x.tolist() for x in dense)]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"Expected one batch size, but got {[len(column) for column in columns]}")
    rows = [list(map(hashed if hashed_output else spelt, itertools.product(*row))) for row in zip(*columns)]
    return sparse_rows(rows, np.int64 if hashed_output else object)


define_text_op(
    "SparseCross(indices: N*int64, values: *sparse_types, shapes: N*int64, dense_inputs: *dense_types) -> "
    "output_indices: int64, output_values: out_type, output_shape: int64; N: int; hashed_output: bool; "
    "num_buckets: int; hash_key: int; sparse_types: types; dense_types: types; out_type: int64 | string; "
    "internal_type: int64 | string",
    _cross,
    lambda *_: [(None, 2), (None,), (2,)],
)
