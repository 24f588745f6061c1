"""Turning any value into a tensor: constants, and the conversions that higher packages register."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from jitgraph.graph import dtypes
from jitgraph.graph.arrays import as_array
from jitgraph.graph.defaults import get_default_graph
from jitgraph.graph.dtypes import DType
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operand import Operand
from jitgraph.graph.shapes import Dimension, TensorShape
from jitgraph.graph.tensor import Tensor


class _Conversion(NamedTuple):
    priority: int
    base_type: type | tuple[type, ...]
    function: Callable[..., Any]


_conversions: list[_Conversion] = []


def constant(
    value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const", verify_shape: bool = False
) -> Tensor:
    """Adds a constant to the default graph. The last element of `value` repeats to fill `shape`."""
    array = as_array(value, dtype, shape, verify_shape)
    dtype = dtypes.as_dtype(array.dtype)
    attrs = {"value": array, "dtype": dtype}
    return get_default_graph().add_operation("Const", (), (dtype,), (array.shape,), attrs, name).outputs[0]


def convert_to_tensor(
    value: Any, dtype: Any = None, name: str | None = None, preferred_dtype: Any = None, dtype_hint: Any = None
) -> Tensor:
    """Returns `value` as a tensor. `dtype` is required of it; `dtype_hint`, once `preferred_dtype`, is only tried."""
    if preferred_dtype is not None and dtype_hint is not None:
        raise ValueError("Cannot specify both 'preferred_dtype' and 'dtype_hint'")
    return internal_convert(value, dtype, name, False, preferred_dtype if dtype_hint is None else dtype_hint)


def internal_convert(
    value: Any, dtype: Any = None, name: str | None = None, as_ref: bool = False, preferred_dtype: Any = None
) -> Tensor:
    """Like `convert_to_tensor`; with `as_ref`, a variable gives its mutable tensor instead of its value."""
    if dtype is not None:
        dtype = dtypes.as_dtype(dtype)
    tensor = value if isinstance(value, Tensor) else _convert(value, dtype, name, as_ref, preferred_dtype)
    if dtype is not None and tensor.dtype.base_dtype is not dtype.base_dtype:
        raise ValueError(
            f"Tensor conversion requested dtype {dtype.name} for Tensor with dtype {tensor.dtype.name}: {tensor!r}"
        )
    return tensor


def _convert(value: Any, dtype: DType | None, name: str | None, as_ref: bool, preferred_dtype: Any) -> Tensor:
    if dtype is None and preferred_dtype is not None:
        preferred_dtype = dtypes.as_dtype(preferred_dtype)
        try:
            return _convert(value, preferred_dtype, name, as_ref, None)
        except (TypeError, ValueError):
            pass  # The value does not fit the preference, so it takes its own type.

    for function in _functions_for(value.__class__):
        tensor = function(value, dtype=dtype, name=name, as_ref=as_ref)
        if isinstance(tensor, Tensor):
            return tensor
        if tensor is not NotImplemented:
            raise RuntimeError(f"Conversion function {function!r} for {type(value)} returned non-Tensor: {tensor!r}")
    return constant(value, dtype, name=name)


@functools.lru_cache(maxsize=256)
def _functions_for(value_type: type) -> list[Callable[..., Any]]:
    return [conversion.function for conversion in _conversions if issubclass(value_type, conversion.base_type)]


def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Callable[..., Any], priority: int = 100
) -> None:
    """Has `conversion_func(value, dtype, name, as_ref)` convert instances of `base_type`.

    Lower priorities are tried first, and a function passes by returning NotImplemented.
    """
    base_types = base_type if isinstance(base_type, tuple) else (base_type,)
    if not all(isinstance(each, type) for each in base_types):
        raise TypeError("base_type must be a type or a tuple of types.")
    if not callable(conversion_func):
        raise TypeError("conversion_func must be callable.")
    _conversions.append(_Conversion(priority, base_type, conversion_func))
    _conversions.sort(key=lambda conversion: conversion.priority)
    _functions_for.cache_clear()


def is_tensor(x: Any) -> bool:
    """Whether `x` is symbolic: a tensor, a variable or indexed slices."""
    return isinstance(x, Operand | IndexedSlices) or getattr(x, "is_tensor_like", False)


def _convert_shape(value: TensorShape | Dimension, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if isinstance(value, TensorShape) and not value.is_fully_defined():
        raise ValueError(f"Cannot convert a partially known TensorShape to a Tensor: {value}")
    if isinstance(value, Dimension) and value.value is None:
        raise ValueError(f"Cannot convert an unknown Dimension to a Tensor: {value}")
    if dtype not in (None, dtypes.int32, dtypes.int64):
        raise TypeError(f"Cannot convert a TensorShape to dtype: {dtype}")

    sizes = as_array(value, dtypes.int64)
    is_large = bool((sizes > dtypes.int32.max).any())
    if is_large and dtype is dtypes.int32:
        raise ValueError(f"Cannot convert a TensorShape to dtype int32; a dimension is too large: {value}")
    return constant(sizes, dtype or (dtypes.int64 if is_large else dtypes.int32), name=name or "shape_as_tensor")


register_tensor_conversion_function((TensorShape, Dimension), _convert_shape)
