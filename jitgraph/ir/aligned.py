"""Arrays that start on a cache line, where vector loads are fastest."""

import math

import numpy as np

LINE_BYTES = 64


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    room = np.empty(math.prod(shape) * dtype.itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % LINE_BYTES)


def aligned_copy(value: np.ndarray) -> np.ndarray:
    if value.dtype == object:
        return np.array(value)
    copy = aligned_empty(value.shape, value.dtype)
    copy[...] = value
    return copy
