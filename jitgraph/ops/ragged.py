"""Ragged tensors, given as their values and the partitions of those into rows."""

import math
from typing import Any

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.sizes import check_least_rank, check_rank
from jitgraph.ops.static import constant_shape, known_scalar
from jitgraph.ops.tokens import check_splits


def _splits_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)])


def _places_in_rows(lengths: np.ndarray) -> np.ndarray:
    return np.arange(lengths.sum()) - _splits_of(lengths)[:-1].repeat(lengths)


def _check_nested(nested_splits: list[np.ndarray], count: int) -> None:
    for splits, inner in zip(nested_splits, [*(splits.size - 1 for splits in nested_splits[1:]), count]):
        check_splits(splits, inner)


def _coordinates(nested_splits: list[np.ndarray], count: int) -> tuple[np.ndarray, list[int]]:
    """The position of each of so many values along the ragged axes, and the sizes that hold them all."""
    _check_nested(nested_splits, count)
    sizes = [nested_splits[0].size - 1]
    positions = np.arange(sizes[0])[:, None]
    for splits in nested_splits:
        lengths = np.diff(splits)
        positions = np.column_stack([positions.repeat(lengths, axis=0), _places_in_rows(lengths)])
        sizes.append(int(lengths.max(initial=0)))
    return positions, sizes


def _to_sparse(nested_splits: list[np.ndarray], values: np.ndarray) -> list[np.ndarray]:
    check_least_rank(1, values)
    outer, sizes = _coordinates(nested_splits, len(values))
    every = np.argwhere(np.ones(values.shape, bool))
    return [np.hstack([outer[every[:, 0]], every[:, 1:]]), values.ravel(), np.array([*sizes, *values.shape[1:]])]


def _sparse_shapes(nested_splits: list[Tensor], values: Tensor) -> list[Sizes]:
    rank = None if values.shape.rank is None else len(nested_splits) + values.shape.rank
    return [(None, rank), (None,), (rank,)]


def _as_splits(partitions: list[np.ndarray], kinds: tuple[bytes, ...]) -> list[np.ndarray]:
    nested_splits, rows = [], None
    for partition, kind in zip(partitions, kinds, strict=True):
        if kind == b"FIRST_DIM_SIZE":
            rows = partition.item()
            continue
        check_rank(1, partition)
        if kind == b"VALUE_ROWIDS" and rows is not None and (np.diff(partition) >= 0).all():
            partition = np.searchsorted(partition, np.arange(rows + 1))
        elif kind != b"ROW_SPLITS":
            raise ValueError(f"Invalid row partition of the type {kind.decode()}")
        nested_splits.append(partition)
        rows = int(partition[-1]) if partition.size else 0
    return nested_splits


def _to_dense(
    shape: np.ndarray,
    values: np.ndarray,
    default: np.ndarray,
    partitions: list[np.ndarray],
    *,
    row_partition_types: Any,
) -> np.ndarray:
    check_least_rank(1, values)
    positions, sizes = _coordinates(_as_splits(partitions, row_partition_types), len(values))
    ragged, sizes = len(sizes), [*sizes, *values.shape[1:]]
    if shape.ndim:
        sizes = [own if wanted < 0 else wanted for wanted, own in zip(shape.tolist(), sizes, strict=True)]
    dense = np.full(sizes, default, values.dtype)
    kept = (positions < sizes[:ragged]).all(1)
    inner = [slice(min(pair)) for pair in zip(sizes[ragged:], values.shape[1:])]
    dense[*positions[kept].T, *inner] = values[kept, *inner]
    return dense


def _dense_shape(
    shape: Tensor, values: Tensor, default: Tensor, partitions: list[Tensor], *, row_partition_types: Any
) -> Sizes:
    wanted = constant_shape(shape) if shape.shape.rank else None
    if values.shape.sizes is None:
        return wanted
    own = (None,) * (1 + sum(kind != b"FIRST_DIM_SIZE" for kind in row_partition_types)) + values.shape.sizes[1:]
    return own if wanted is None else tuple(a if b is None else b for a, b in zip(own, wanted, strict=True))


define(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T) -> sparse_indices: int64, "
    "sparse_values: T, sparse_dense_shape: int64; RAGGED_RANK: int; T: type; Tsplits: index = int64",
    shape=_sparse_shapes,
    reference=_to_sparse,
    host=True,
)
define(
    "RaggedTensorToTensor(shape: Tshape, values: T, default_value: T, "
    "row_partition_tensors: num_row_partition_tensors*Tindex) -> result: T; "
    "T: type; Tindex: index; Tshape: index; num_row_partition_tensors: int; row_partition_types: strings",
    shape=_dense_shape,
    reference=_to_dense,
    host=True,
)


# What splitting, joining and slicing ragged tensors is built of.


def _gather(nested_splits: list[np.ndarray], values: np.ndarray, indices: np.ndarray) -> list[np.ndarray]:
    check_least_rank(1, values)
    _check_nested(nested_splits, len(values))
    rows, count = indices.ravel(), nested_splits[0].size - 1
    if (wrong := (rows < 0) | (rows >= count)).any():
        raise ValueError(f"indices holds {rows[wrong][0]}, which is not in [0, {count})")
    gathered = [np.arange(math.prod(indices.shape[:k]) + 1) * indices.shape[k] for k in range(1, indices.ndim)]
    for splits in nested_splits:
        lengths = np.diff(splits)[rows]
        gathered.append(_splits_of(lengths))
        rows = splits[rows].repeat(lengths) + _places_in_rows(lengths)
    return [*gathered[0 if indices.ndim else 1 :], values[rows]]


def _gathered_shapes(_: list[Tensor], values: Tensor, indices: Tensor, *, OUTPUT_RAGGED_RANK: int) -> list[Sizes]:
    sizes = values.shape.sizes
    return [*[(None,)] * OUTPUT_RAGGED_RANK, None if sizes is None else (None, *sizes[1:])]


def _ranges(*operands: np.ndarray) -> list[np.ndarray]:
    starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, operands))
    check_rank(1, starts)
    if not deltas.all():
        raise ValueError("Requires delta != 0")
    lengths = np.maximum(np.ceil((limits - starts) / deltas), 0).astype(np.int64)
    return [_splits_of(lengths), starts.repeat(lengths) + _places_in_rows(lengths) * deltas.repeat(lengths)]


def _count(x: np.ndarray, size: np.ndarray, weights: np.ndarray, *, binary_output: bool) -> np.ndarray:
    check_rank(0, size)
    if x.ndim > 2 or size < 0 or (x < 0).any() or (weights.size and weights.shape != x.shape):
        raise ValueError("input must have at most 2 axes, and any weights its shape; it and size must be non-negative")
    rows = np.atleast_2d(x)
    counts, kept = np.zeros((len(rows), int(size)), weights.dtype), rows < size
    amounts = np.atleast_2d(weights)[kept] if weights.size and not binary_output else 1
    np.add.at(counts, (kept.nonzero()[0], rows[kept]), amounts)
    counts = np.minimum(counts, 1) if binary_output else counts
    return counts if x.ndim == 2 else counts[0]


def _counts_shape(x: Tensor, size: Tensor, weights: Tensor) -> Sizes:
    return None if x.shape.sizes is None else (*x.shape.sizes[:-1], known_scalar(size))


define(
    "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues, indices: Tindices) "
    "-> output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues; Tvalues: type; "
    "Tindices: index; Tsplits: index = int64; PARAMS_RAGGED_RANK: int; OUTPUT_RAGGED_RANK: int",
    shape=_gathered_shapes,
    reference=_gather,
    host=True,
)
define(
    "RaggedRange(starts: T, limits: T, deltas: T) -> rt_nested_splits: Tsplits, rt_dense_values: T; "
    "T: float32 | float64 | index = int32; Tsplits: index = int64",
    shape=lambda *_: [(None,), (None,)],
    reference=_ranges,
    host=True,
)
define(
    "DenseBincount(input: Tidx, size: Tidx, weights: T) -> output: T; Tidx: index; T: float32 | float64 | index; "
    "binary_output: bool = False",
    shape=_counts_shape,
    reference=_count,
    host=True,
)
