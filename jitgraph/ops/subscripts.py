"""Python's own notation for arrays, as ops: `x[1:, None]` slices a tensor, and `[x, 1]` stacks one."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.convert import constant, convert_to_tensor, internal_convert, register_tensor_conversion_function
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operand import Operand
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import Dimension
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.strided import encode


def _index(value: Any) -> Any:
    """An index or a bound of a slice, as an int or a tensor."""
    if value is None or value is Ellipsis:
        return value
    if isinstance(value, numbers.Integral | Dimension):
        return int(value)
    if isinstance(value, Operand | np.ndarray):
        tensor = convert_to_tensor(value)
        if tensor.dtype.base_dtype in (dtypes.int32, dtypes.int64) and tensor.shape.rank in (None, 0):
            return tensor
    raise TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar tf.int32/tf.int64 tensors "
        f"are valid indices, got {value!r}"
    )


def _subscript(x: Operand, key: Any) -> Tensor:
    entries = [
        slice(_index(entry.start), _index(entry.stop), _index(entry.step))
        if isinstance(entry, slice)
        else _index(entry)
        for entry in (key if isinstance(key, list | tuple) else [key])
    ]
    begin, end, strides, masks = encode(entries)
    with name_scope(None, "strided_slice", [x, *begin, *end, *strides]) as scope:
        if entries:
            bounds = [convert_to_tensor(vector, name="stack") for vector in (begin, end, strides)]
        else:
            bounds = [constant([], dtypes.int32)] * 3
        if any(vector.dtype is dtypes.int64 for vector in bounds):
            bounds = _cast_tensors(bounds, dtypes.int64)
        return raw.StridedSlice(x, *bounds, **masks._asdict(), name=scope)


Operand.__getitem__ = _subscript  # type: ignore[method-assign]


def _first_dtype(values: Sequence[Any]) -> DType | None:
    """The type of the first tensor in nested lists."""
    for value in values:
        if isinstance(value, Operand):
            return value.dtype.base_dtype  # type: ignore[attr-defined]
        if isinstance(value, list | tuple) and (dtype := _first_dtype(value)):
            return dtype
    return None


def _cast_tensors(value: Any, dtype: DType) -> Any:
    if isinstance(value, list | tuple):
        return [_cast_tensors(item, dtype) for item in value]
    return raw.Cast(value, DstT=dtype) if _first_dtype([value]) not in (None, dtype) else value


def _pack_nested(values: Sequence[Any], dtype: DType, name: str) -> Tensor:
    with name_scope(name) as scope:
        items = list(values)
        for position, item in enumerate(items):
            found = _first_dtype([item])
            if found not in (None, dtype):
                raise TypeError(f"Cannot convert a list containing a tensor of dtype {found} to {dtype}: {item!r}")
            if isinstance(item, list | tuple):
                items[position] = _pack_nested(item, dtype, str(position)) if found else _skip_scope(item, position)
        tensors = [
            internal_convert(item) if isinstance(item, Operand) else constant(item, dtype, name=str(position))
            for position, item in enumerate(items)
        ]
        return raw.Pack(tensors, name=scope)


def _skip_scope(item: Any, position: int) -> Any:
    """A nested list without tensors needs no scope, but uses up its name, as in TensorFlow."""
    with name_scope(str(position)):
        return item


def _convert_list(value: Sequence[Any], dtype: DType | None, name: str | None, as_ref: bool) -> Any:
    found = _first_dtype(value)
    if found is None or as_ref:
        return NotImplemented
    if dtype is not None and dtype.base_dtype is not found:
        value, found = _cast_tensors(value, dtype.base_dtype), dtype.base_dtype
    return _pack_nested(value, found, name or "packed")


register_tensor_conversion_function((list, tuple), _convert_list, priority=99)
