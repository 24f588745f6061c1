"""Arrays that start on a cache line, where vector loads are fastest."""

import numpy as np

LINE_BYTES = 64


def aligned_copy(value: np.ndarray) -> np.ndarray:
    if value.dtype == object:
        return np.array(value)
    room = np.empty(value.nbytes + LINE_BYTES, np.uint8)
    start = -room.ctypes.data % LINE_BYTES
    copy = room[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
    copy[...] = value
    return copy
