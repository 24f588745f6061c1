"""Static shapes: what is known about a tensor's rank and sizes while the graph is built."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, overload

from jitgraph.proto import messages

Sizes = tuple[int | None, ...]


def _as_size(value: Any) -> int | None:
    if value is None or (type(value) is int and value >= 0):
        return value
    if isinstance(value, Dimension):
        return value.value
    size = int(value)
    if size != value and not isinstance(value, str | bytes):
        raise ValueError(f"Ambiguous dimension: {value}")
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0")
    return size


def _size_operator(function: Callable[[int, int], Any], wrap: Callable[[Any], Any]) -> Callable[[Dimension, Any], Any]:
    """Makes an operator of `Dimension` whose result is `wrap(None)` when either side is unknown."""

    def method(self: Dimension, other: Any) -> Any:
        try:
            size = _as_size(other)
        except (TypeError, ValueError):
            return NotImplemented
        return wrap(None if self.value is None or size is None else function(self.value, size))

    return method


def _arithmetic(function: Callable[[int, int], int]) -> Callable[[Dimension, Any], Any]:
    return _size_operator(function, lambda size: Dimension(size))


def _comparison(function: Callable[[int, int], bool]) -> Callable[[Dimension, Any], Any]:
    return _size_operator(function, lambda answer: answer)


class Dimension:
    """The size of one axis. Arithmetic on an unknown size is unknown, and comparing it gives None."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = _as_size(value)

    def is_compatible_with(self, other: Any) -> bool:
        size = _as_size(other)
        return self.value is None or size is None or self.value == size

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self.value)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda right, left: left - right)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda right, left: left // right)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(lambda right, left: left % right)
    __eq__: Any = _comparison(operator.eq)
    __ne__: Any = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("Cannot convert an unknown Dimension to an integer")
        return self.value

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"


def _as_sizes(dims: Any) -> Sizes | None:
    if isinstance(dims, tuple | list):
        return tuple(map(_as_size, dims))
    if dims is None:
        return None
    if isinstance(dims, TensorShape):
        return dims.sizes
    if isinstance(dims, str | bytes):
        raise TypeError(f"A string has ambiguous TensorShape: {dims!r}")
    if hasattr(dims, "unknown_rank"):  # A TensorShapeProto.
        return None if dims.unknown_rank else tuple(None if dim.size == -1 else _as_size(dim.size) for dim in dims.dim)
    try:
        axes = iter(dims)
    except TypeError:
        return (_as_size(dims),)
    return tuple(map(_as_size, axes))


class TensorShape:
    """A partly known shape. `sizes` is None for an unknown rank, and holds None for each unknown size."""

    __slots__ = ("sizes",)

    def __init__(self, dims: Any) -> None:
        self.sizes: Sizes | None = _as_sizes(dims)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    @property
    def ndims(self) -> int | None:
        return self.rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self.sizes is None else list(self)

    def as_list(self) -> list[int | None]:
        if self.sizes is None:
            raise ValueError("as_list() is not defined on an unknown TensorShape.")
        return list(self.sizes)

    def as_proto(self) -> Any:
        if self.sizes is None:
            return messages.TensorShapeProto(unknown_rank=True)
        return messages.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in self.sizes])

    def is_fully_defined(self) -> bool:
        return self.sizes is not None and None not in self.sizes

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def num_elements(self) -> int | None:
        return math.prod(map(int, self)) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some fully defined shape fits both."""
        mine, theirs = self.sizes, _as_sizes(other)
        if mine is None or theirs is None or mine == theirs:
            return True
        return len(mine) == len(theirs) and all(a is None or b is None or a == b for a, b in zip(mine, theirs))

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {as_shape(other)} are incompatible")

    def merge_with(self, other: Any) -> TensorShape:
        """Returns the shape that holds what either one knows."""
        shape = as_shape(other)
        if self.sizes is None:
            return shape
        if shape.sizes is None:
            return self
        if not self.is_compatible_with(shape):
            raise ValueError(f"Shapes {self} and {shape} are not compatible")
        return TensorShape([b if a is None else a for a, b in zip(self.sizes, shape.sizes)])

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """Returns the shape that holds only what both agree on."""
        mine, theirs = self.sizes, _as_sizes(other)
        if mine is None or theirs is None or len(mine) != len(theirs):
            return unknown_shape()
        return TensorShape([a if a == b else None for a, b in zip(mine, theirs)])

    def concatenate(self, other: Any) -> TensorShape:
        mine, theirs = self.sizes, _as_sizes(other)
        return TensorShape(None if mine is None or theirs is None else mine + theirs)

    def assert_same_rank(self, other: Any) -> None:
        shape = as_shape(other)
        if self.rank is not None and shape.rank not in (None, self.rank):
            raise ValueError(f"Shapes {self} and {shape} must have the same rank")

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def with_rank(self, rank: int | None) -> TensorShape:
        if rank is not None:
            self.assert_has_rank(rank)
        return unknown_shape(rank) if self.sizes is None else self

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    @overload
    def __getitem__(self, key: int) -> Dimension: ...

    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...

    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if not isinstance(key, slice):
            return Dimension(None if self.sizes is None else self.sizes[key])
        if self.sizes is not None:
            return TensorShape(self.sizes[key])
        if key.step is not None:
            raise ValueError("Cannot slice a shape of unknown rank with a step")
        start = key.start or 0
        if key.stop is None or start < 0 or key.stop < 0:
            return unknown_shape()
        return unknown_shape(key.stop - start)

    def __iter__(self) -> Iterator[Dimension]:
        if self.sizes is None:
            raise ValueError("Cannot iterate over a shape with unknown rank.")
        return map(Dimension, self.sizes)

    def __len__(self) -> int:
        if self.sizes is None:
            raise ValueError("Cannot take the length of shape with unknown rank.")
        return len(self.sizes)

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return as_shape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        """As in TensorFlow 1, an unknown size differs from every other. Compare `sizes` to treat them as equal."""
        try:
            theirs = _as_sizes(other)
        except TypeError:
            return NotImplemented
        return self is other or (self.sizes == theirs and None not in (theirs or ()))

    def __ne__(self, other: object) -> bool:
        try:
            theirs = _as_sizes(other)
        except TypeError:
            return NotImplemented
        if self.sizes is None or theirs is None:
            raise ValueError("The inequality of unknown TensorShapes is undefined.")
        return not self == other

    def __str__(self) -> str:
        if self.sizes is None:
            return "<unknown>"
        axes = ", ".join(map(str, self))
        return f"({axes},)" if len(self.sizes) == 1 else f"({axes})"

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"


def as_shape(shape: Any) -> TensorShape:
    return shape if isinstance(shape, TensorShape) else TensorShape(shape)


def unknown_shape(rank: int | None = None) -> TensorShape:
    return TensorShape(None if rank is None else [None] * rank)


def dimension_value(dimension: Any) -> Any:
    """Returns the size in a `Dimension`; a plain size is returned as it is."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    return shape[index]
