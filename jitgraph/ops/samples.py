"""What a record's `sample` rule draws from and returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

T = TypeVar("T")


class Sample:
    """An array (or a list of them) for each input of the signature, and the attributes that are not inferred.

    The array for a variable is its value before the op runs.
    """

    def __init__(self, *inputs: np.ndarray | list[np.ndarray], **attrs: Any) -> None:
        self.inputs = inputs
        self.attrs = attrs


class Draw:
    """Seeded choices. `dtype` is one that the op's main type attribute, `T` or else its first, allows."""

    def __init__(self, seed: int, dtype: DTypeLike) -> None:
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(dtype)

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def flag(self) -> bool:
        return self.choice((False, True))

    def integer(self, low: int, high: int) -> int:
        """Both ends included."""
        return int(self.rng.integers(low, high + 1))

    def shape(self, least_rank: int = 0, most_rank: int = 3, empty: bool = True) -> tuple[int, ...]:
        """A small shape, with at most one axis long enough for whole vectors and a tail."""
        sizes = [self.choice((1, 2, 3, 4, 5)) for _ in range(self.integer(least_rank, most_rank))]
        if sizes:
            sizes[self.integer(0, len(sizes) - 1)] = self.choice((1, 2, 3, 7, 16, 19, 37) + (0,) * empty)
        return tuple(sizes)

    def array(
        self, shape: Sequence[int] | None = None, low: float = -3, high: float = 3, dtype: DTypeLike | None = None
    ) -> np.ndarray:
        """Uniform between the bounds, as far as the type can hold them."""
        shape = self.shape() if shape is None else tuple(shape)
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "iu":
            least = max(int(np.ceil(low)), np.iinfo(dtype.name).min)
            return np.asarray(self.rng.integers(least, int(high) + 1, shape)).astype(dtype)
        return np.asarray(self.rng.uniform(low, high, shape)).astype(dtype)
