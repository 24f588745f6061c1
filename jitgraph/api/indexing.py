"""Picking elements by position or by condition."""

from typing import Any

from jitgraph.api import arrays
from jitgraph.graph import dtypes
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw

__all__ = [
    "batch_gather",
    "boolean_mask",
    "gather",
    "one_hot",
    "sequence_mask",
    "where",
    "where_v2",
]


def gather(
    params: Any,
    indices: Any,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`. Indices are always checked.

    The first `batch_dims` axes of both belong together, so that each example has indices of its own.
    """
    if hasattr(params, "sparse_read") and axis in (None, 0) and batch_dims == 0:
        return params.sparse_read(indices, name=name)  # Reading a whole resource variable may copy it.
    return raw.GatherV2(params, indices, batch_dims if axis is None else axis, batch_dims=batch_dims, name=name)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """Gathers with indices of each example's own: all their axes but the last are batch axes."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if indices.shape.rank is None:
            raise ValueError("batch_gather does not allow indices with unknown shape.")
        return gather(params, indices, batch_dims=indices.shape.rank - 1)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """A new axis of size `depth`, with `on_value` at each index and `off_value` elsewhere."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        types = [convert_to_tensor(value).dtype.base_dtype for value in (on_value, off_value) if value is not None]
        dtype = dtypes.as_dtype(dtype or (types[0] if types else dtypes.float32))
        for found in types:
            if found is not dtype.base_dtype:
                raise TypeError(f"dtype {found} of on_value or off_value does not match dtype {dtype}")
        if on_value is None:
            on_value = constant(1, dtype, name="on_value")
        if off_value is None:
            off_value = constant(0, dtype, name="off_value")
        return raw.OneHot(indices, depth, on_value, off_value, axis=axis, name=scope)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; a vector picks rows. Without them, the true coordinates."""
    return _where(raw.Select, condition, x, y, name)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Like `where`, but the three operands broadcast."""
    return _where(raw.SelectV2, condition, x, y, name)


def _where(select: Any, condition: Any, x: Any, y: Any, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    if x is not None:
        return select(condition, x, y, name=name)
    with name_scope(name, "Where", [condition]) as scope:
        return raw.Where(convert_to_tensor(condition, name="condition", dtype_hint=dtypes.bool), name=scope)


def boolean_mask(tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: int | None = None) -> Tensor:
    """The parts of `tensor` where `mask` is true. The axes that the mask covers, from `axis` on, become one."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor, mask = convert_to_tensor(tensor, name="tensor"), convert_to_tensor(mask, name="mask")
        if mask.shape.rank is None:
            raise ValueError("Number of mask dimensions must be specified, even if some dimensions are None.")
        if mask.shape.rank == 0:
            raise ValueError("mask cannot be scalar.")
        first = axis or 0
        end = first + mask.shape.rank
        tensor.shape[first:end].assert_is_compatible_with(mask.shape)
        count = raw.Prod(arrays.shape(tensor)[first:end], [0])
        shape = raw.ConcatV2([arrays.shape(tensor)[:first], [count], arrays.shape(tensor)[end:]], 0, name="concat")
        flat, flags = arrays.reshape(tensor, shape), arrays.reshape(mask, [-1])
        return gather(flat, arrays.squeeze(where(flags), [1]), axis=first)


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None) -> Tensor:
    """A new last axis that is true at the first `lengths` positions."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            rank = lengths.shape.rank
            axes = arrays.range(arrays.rank(lengths)) if rank is None else constant(list(range(rank)), dtypes.int32)
            longest = raw.Max(lengths, axes)
            maxlen = raw.Maximum(constant(0, longest.dtype), longest)
        maxlen = convert_to_tensor(maxlen)
        if maxlen.shape.rank not in (None, 0):
            raise ValueError("maxlen must be scalar for sequence_mask")
        positions = raw.Range(constant(0, maxlen.dtype), maxlen, constant(1, maxlen.dtype))
        mask = raw.Less(positions, raw.Cast(arrays.expand_dims(lengths, -1), DstT=maxlen.dtype))
        return mask if dtype is None or dtypes.as_dtype(dtype).is_bool else raw.Cast(mask, DstT=dtype)
