"""Where a session keeps the value of one variable."""

from collections.abc import Callable

import numpy as np

from jitgraph.graph import errors
from jitgraph.ir.aligned import aligned_copy


class Slot:
    """Compiled code holds the address of `array`, so a new value of the same shape is copied into it."""

    def __init__(self, name: str, on_move: Callable[[], None] = lambda: None) -> None:
        self.name = name
        self.array: np.ndarray | None = None
        self.declared_shape: tuple[int | None, ...] | None = None  # What the graph says, before there is a value.
        self._on_move = on_move  # Told whenever `array` is replaced.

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
            self.adopt(aligned_copy(value))

    def adopt(self, array: np.ndarray) -> None:
        """Takes an aligned array, which nobody else holds, as the value itself."""
        self.array = array
        self._on_move()
