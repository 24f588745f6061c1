"""Cutting, joining, filling and crossing sparse features, and the difference of two lists of them."""

from typing import Any, NamedTuple

from jitgraph.api.arguments import either_spelling
from jitgraph.api.sparse_ops import as_sparse, convert_to_tensor_or_sparse_tensor, parts_of
from jitgraph.graph import dtypes
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.sparse_tensor import SparseTensor
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.hashing import DEFAULT_SEED

__all__ = ["setdiff1d", "sparse_concat", "sparse_fill_empty_rows", "sparse_slice"]


class ListDiff(NamedTuple):
    out: Tensor
    idx: Tensor


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> ListDiff:
    """The elements of `x` that are not in `y`, and their positions."""
    return ListDiff(*raw.ListDiff(x, y, out_idx=index_dtype, name=name))


def sparse_fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[SparseTensor, Tensor]:
    """The tensor with a value at the start of each empty row, and which rows those are."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseFillEmptyRows", parts_of(x)):
        indices, values, empty, _ = raw.SparseFillEmptyRows(*parts_of(x), default_value)
        return SparseTensor(indices, values, x.dense_shape), empty


def sparse_slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSlice", parts_of(x)):
        return SparseTensor(*raw.SparseSlice(*parts_of(x), start, size, name=name))


def sparse_concat(
    axis: Any,
    sp_inputs: Any,
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """If expanded, the other axes may differ, and take their largest sizes."""
    axis = either_spelling("axis", axis, "concat_dim", concat_dim)
    pieces = list(map(as_sparse, sp_inputs))
    if len(pieces) == 1:
        return pieces[0]
    indices, values, shapes = zip(*map(parts_of, pieces))
    if expand_nonconcat_dim or expand_nonconcat_dims:
        largest, rank = raw.Max(raw.Pack(shapes), 0), raw.Size(shapes[0])
        along = raw.Equal(raw.Range(0, rank, 1), raw.FloorMod(axis, rank))
        shapes = tuple(raw.Select(along, shape, largest) for shape in shapes)
    return SparseTensor(*raw.SparseConcat(indices, values, shapes, concat_dim=axis, name=name))


def _cross(inputs: Any, name: str | None, hashed: bool, num_buckets: int = 0, hash_key: Any = None) -> SparseTensor:
    def widened(x: Tensor) -> Tensor:
        return x if x.dtype in (dtypes.string, dtypes.int64) else raw.Cast(x, DstT=dtypes.int64)

    if not isinstance(inputs, list):
        raise TypeError("Inputs must be a list")
    columns = list(map(convert_to_tensor_or_sparse_tensor, inputs))
    sparse = [x for x in columns if isinstance(x, SparseTensor)]
    parts = raw.SparseCross(
        [x.indices for x in sparse],
        [widened(x.values) for x in sparse],
        [x.dense_shape for x in sparse],
        [widened(x) for x in columns if not isinstance(x, SparseTensor)],
        hashed_output=hashed,
        num_buckets=num_buckets,
        hash_key=hash_key or DEFAULT_SEED,
        out_type=dtypes.int64 if hashed else dtypes.string,
        internal_type=dtypes.string if all(x.dtype is dtypes.string for x in columns) else dtypes.int64,
        name=name,
    )
    return SparseTensor(*parts)


def cross(inputs: Any, name: str | None = None) -> SparseTensor:
    """For each row, every way to take one feature from each input, joined by `_X_`."""
    return _cross(inputs, name, hashed=False)


def cross_hashed(inputs: Any, num_buckets: int = 0, hash_key: Any = None, name: str | None = None) -> SparseTensor:
    """Like `cross`, with a hash of each combination."""
    return _cross(inputs, name, True, num_buckets, hash_key)
