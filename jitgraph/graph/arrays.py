"""TensorFlow's rules for turning Python and NumPy values into the arrays of constants."""

from __future__ import annotations

import math
import numbers
import reprlib
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operand import Operand
from jitgraph.graph.shapes import Dimension, as_shape

_TENSOR_IN_CONSTANT = "List of Tensors when single Tensor expected"

# For each of NumPy's kinds, the kinds of Python value that may become it.
_ACCEPTED_KINDS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc", "O": "O"}


def as_array(value: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False) -> np.ndarray:
    """Returns a private, read-only array of `value`. Strings become bytes in an array of objects.

    NumPy values keep their type, or are cast to `dtype` whatever is lost. Python values become 32-bit numbers,
    and only take a `dtype` of their own kind or a wider one. The last element repeats to fill `shape`.
    """
    if value is None:
        raise ValueError("None values not supported.")
    if isinstance(value, Operand):
        raise TypeError(_TENSOR_IN_CONSTANT)
    if dtype is not None:
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype.numpy.kind == "V" or not dtype.is_numpy_compatible:
            raise TypeError(f"Constants of type {dtype.name} are not supported.")

    array = _from_numpy(np.asarray(value), dtype) if hasattr(value, "__array__") else _from_python(value, dtype)
    if shape is not None:
        array = _fit(array, shape, verify_shape)
    array.flags.writeable = False
    return array


def _from_numpy(array: np.ndarray, dtype: DType | None) -> np.ndarray:
    dtype = dtype or dtypes.as_dtype(array.dtype)
    if dtype is dtypes.string:
        return _encode(array)
    if array.dtype.kind in "SU":
        raise TypeError(f"Expected {dtype.name}, got an array of strings instead.")
    return _cast(array, dtype)


def _from_python(value: Any, dtype: DType | None) -> np.ndarray:
    try:
        array = np.array(value)
    except NotImplementedError:  # Raised by `Tensor.__array__`.
        raise TypeError(_TENSOR_IN_CONSTANT) from None
    except ValueError:
        raise ValueError(f"Argument must be a dense tensor: {reprlib.repr(value)}") from None
    if array.dtype.kind in "SUO":
        # NumPy's own strings would drop trailing zero bytes, and turn numbers among them into text.
        array = _from_objects(np.array(value, dtype=object), value, dtype)

    if dtype is None:
        dtype = _default_dtype(array)
    elif array.size and array.dtype.kind not in _ACCEPTED_KINDS[dtype.numpy.kind]:
        raise _mismatch(value, dtype)
    return _cast(array, dtype)


def _from_objects(objects: np.ndarray, value: Any, dtype: DType | None) -> np.ndarray:
    """Returns an array of bytes or of numbers for elements that NumPy could not read as numbers."""
    if all(isinstance(item, str | bytes) for item in objects.flat):
        return _encode(objects)
    if all(isinstance(item, numbers.Number | Dimension) for item in objects.flat):
        items = [item.value if isinstance(item, Dimension) else item for item in objects.flat]
        # Integers of more than 64 bits fit only a floating type.
        wide = dtype is not None and dtype.is_floating and None not in items
        array = np.array(items, dtype=np.float64 if wide else None)
        if array.dtype.kind != "O":
            return array.reshape(objects.shape)
    if dtype is not None:
        raise _mismatch(value, dtype)
    raise TypeError(f"Failed to convert object of type {type(value)} to Tensor. Contents: {reprlib.repr(value)}.")


def _default_dtype(array: np.ndarray) -> DType:
    dtype = dtypes.as_dtype(array.dtype)
    if dtype is dtypes.float64:
        return dtypes.float32
    if dtype is dtypes.int64 and (array.astype(np.int32) == array).all():
        return dtypes.int32
    return dtype


def _mismatch(value: Any, dtype: DType) -> TypeError:
    return TypeError(f"Expected {dtype.name}, got {reprlib.repr(value)} of type '{type(value).__name__}' instead.")


def _cast(array: np.ndarray, dtype: DType) -> np.ndarray:
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy, order="C")


def _encode(strings: np.ndarray) -> np.ndarray:
    encoded = np.empty(strings.size, dtype=object)
    for index, item in enumerate(strings.flat):
        if not isinstance(item, str | bytes):
            raise TypeError(f"Expected binary or unicode string, got {item!r}")
        encoded[index] = item.encode() if isinstance(item, str) else bytes(item)
    return encoded.reshape(strings.shape)


def _fit(array: np.ndarray, shape: Any, verify_shape: bool) -> np.ndarray:
    sizes = tuple(map(int, as_shape(shape)))
    if sizes == array.shape:
        return array
    if verify_shape:
        raise TypeError(f"Expected Tensor's shape: {sizes}, got {array.shape}.")
    count = math.prod(sizes)
    if array.size > count > 0:
        raise ValueError(f"Too many elements provided. Needed at most {count}, but received {array.size}")

    given = array.ravel()[:count]
    zero = b"" if array.dtype.kind == "O" else 0
    filled = np.empty(sizes, array.dtype)
    filled.fill(given[-1] if given.size else zero)
    filled.reshape(-1)[: given.size] = given
    return filled
