"""Ragged tensors, given as their values and the partitions of those into rows, written out as dense or sparse."""

from typing import Any

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Sizes
from jitgraph.ops.sizes import check_least_rank, check_rank
from jitgraph.ops.static import constant_shape
from jitgraph.ops.strings import define_text_op
from jitgraph.ops.tokens import check_splits


def _coordinates(nested_splits: list[np.ndarray], count: int) -> tuple[np.ndarray, list[int]]:
    """The position of each of so many values along the ragged axes, and the sizes that hold them all."""
    for splits, inner in zip(nested_splits, [*(splits.size - 1 for splits in nested_splits[1:]), count]):
        check_splits(splits, inner)
    sizes = [nested_splits[0].size - 1]
    positions = np.arange(sizes[0])[:, None]
    for splits in nested_splits:
        lengths = np.diff(splits)
        within = np.arange(splits[-1]) - splits[:-1].repeat(lengths)
        positions = np.column_stack([positions.repeat(lengths, axis=0), within])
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


define_text_op(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T) -> sparse_indices: int64, "
    "sparse_values: T, sparse_dense_shape: int64; RAGGED_RANK: int; T: type; Tsplits: index = int64",
    _to_sparse,
    _sparse_shapes,
)
define_text_op(
    "RaggedTensorToTensor(shape: Tshape, values: T, default_value: T, "
    "row_partition_tensors: num_row_partition_tensors*Tindex) -> result: T; "
    "T: type; Tindex: index; Tshape: index; num_row_partition_tensors: int; row_partition_types: strings",
    _to_dense,
    _dense_shape,
)
