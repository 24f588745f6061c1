"""Where a session keeps the value of one variable."""

import numpy as np

from jitgraph.graph import errors

_ALIGNMENT = 64


class Slot:
    """Compiled code holds the address of `array`, so a new value of the same shape is copied into it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.array: np.ndarray | None = None
        self.moves = np.zeros((), np.int64)  # How often `array` was replaced. Compiled code watches it.

    def mutable(self) -> np.ndarray:
        """The value itself, to update in place."""
        if self.array is None:
            raise errors.FailedPreconditionError(None, None, f"Attempting to use uninitialized value {self.name}")
        return self.array

    def read(self) -> np.ndarray:
        return self.mutable().copy()

    def assign(self, value: np.ndarray) -> None:
        if self.array is not None and self.array.shape == value.shape:
            self.array[...] = value
        else:
            self.array = aligned_copy(value)
            self.moves += 1


def aligned_copy(value: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, where vector loads are fastest."""
    if value.dtype == object:
        return np.array(value)
    room = np.empty(value.nbytes + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    copy = room[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
    copy[...] = value
    return copy
