"""Broadcasting as shape rules, references, gradients and samples see it."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import shape_text


def broadcast_sizes(*shapes: Sizes) -> Sizes:
    """The static shape that operands of these static shapes broadcast to."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    columns = itertools.zip_longest(*map(reversed, known), fillvalue=1)
    return tuple(map(_broadcast_size, columns))[::-1]


def _broadcast_size(sizes: Sequence[int | None]) -> int | None:
    fixed = [size for size in sizes if size not in (1, None)]
    for size in fixed:
        if size != fixed[0]:
            raise ValueError(f"Dimensions must be equal, but are {fixed[0]} and {size}")
    if fixed:
        return fixed[0]
    return None if None in sizes else 1


def check_broadcast(left: Sequence[int], right: Sequence[int]) -> None:
    """Raises the run-time error for shapes that do not broadcast."""
    if any(a != b and 1 not in (a, b) for a, b in zip(reversed(left), reversed(right))):
        raise ValueError(f"Incompatible shapes: {shape_text(left)} vs. {shape_text(right)}")


def shape_of(x: Tensor) -> Any:
    """The shape of `x` as an op's input: a constant if it can be."""
    return np.array(x.shape.sizes, np.int32) if x.shape.is_fully_defined() else raw.Shape(x)


def unbroadcast(grad: Tensor, like: Tensor, other: Tensor | None = None) -> Tensor:
    """Sums `grad` back to the shape of `like`.

    `other` is the one operand that `like` was broadcast against. It often shows that an unknown size was not stretched.
    """
    other = grad if other is None else other
    axes = [] if other is like else _stretched_axes(like.shape.sizes, other.shape.sizes)
    if axes == []:
        return grad
    added = max((other.shape.rank or 0) - (like.shape.rank or 0), 0)
    if axes is None:
        shape = shape_of(like)
        summed = raw.Reshape(raw.Sum(grad, raw.BroadcastGradientArgs(shape, shape_of(other))[0]), shape)
    elif added in (0, len(axes)):
        summed = raw.Sum(grad, axes, keep_dims=not added)
    else:
        summed = raw.Reshape(raw.Sum(grad, axes), shape_of(like))
    summed.set_shape(like.shape)
    return summed


def _stretched_axes(own: Sizes, other: Sizes) -> list[int] | None:
    """The axes of the result along which an operand repeats, or None if only the run can tell."""
    if other == ():
        return []
    if own is None or other is None:
        return None
    added = max(len(other) - len(own), 0)
    axes = list(range(added))
    for axis, (size, facing) in enumerate(zip(own, _padded(other, len(own))[added:]), added):
        if facing != 1 and size is None:
            return None
        if facing != 1 and size == 1:
            axes.append(axis)
    return axes


def _padded(shape: Sequence[Any], rank: int) -> list[Any]:
    return [1] * (rank - len(shape)) + list(shape)


def broadcastable_shapes(draw: Draw, most_rank: int = 3) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Two shapes, either of which may lack axes or have them of size 1."""
    whole = draw.shape(most_rank=most_rank)

    def part() -> tuple[int, ...]:
        if draw.flag():
            return whole
        return tuple(draw.choice((1, size)) for size in whole[draw.integer(0, len(whole)) :])

    return part(), part()


def _gradient_axes_shape(left: Tensor, right: Tensor) -> list[Sizes]:
    left.shape.assert_has_rank(1)
    right.shape.assert_has_rank(1)
    return [(None,), (None,)]


def _gradient_axes(left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    if left.ndim != 1 or right.ndim != 1:
        raise ValueError("Both shapes must be vectors")
    check_broadcast(left.tolist(), right.tolist())
    if np.array_equal(left, right):
        return [left[:0], right[:0]]
    rank = max(left.size, right.size)
    return [np.flatnonzero(np.equal(_padded(shape.tolist(), rank), 1)).astype(left.dtype) for shape in (left, right)]


def _lower_gradient_axes(b: Builder, left: Node, right: Node) -> list[Node]:
    if left.ndim != 1 or right.ndim != 1:
        raise InvalidOperands("both shapes must be vectors")
    shapes = tuple(b.sizes(left)), tuple(b.sizes(right))
    if shapes[0] == shapes[1]:
        return [b.constant([], left.dtype)] * 2
    rank = len(b.broadcast_shapes(*shapes))

    def ones(shape: Sequence[Dim]) -> list[int]:
        return [axis for axis, size in enumerate(_padded(shape, rank)) if b.facts.equal(size, 1)]

    axes = [ones(shape) for shape in shapes]
    same = len(shapes[0]) == len(shapes[1]) and axes[0] == axes[1]
    return [b.constant([] if same else each, left.dtype) for each in axes]


define(
    "BroadcastGradientArgs(s0: T, s1: T) -> r0: T, r1: T; T: index = int32",
    shape=_gradient_axes_shape,
    reference=_gradient_axes,
    lower=_lower_gradient_axes,
    gradient=no_gradient,
    sample=lambda draw: Sample(*(np.array(shape, draw.dtype) for shape in broadcastable_shapes(draw))),
)
