"""`StridedSlice`, which is Python's subscript as an op, its gradient, and assignment to a slice.

The op spells a subscript as three vectors with an element for each entry, and five masks with a bit for each entry.
Every rule first reads them back into a subscript with one index or slice for each axis, and None for a new axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph import errors
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.program import Cell, Node
from jitgraph.ops import raw
from jitgraph.ops.record import Rule, Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, described_shape, insist, lowered_shape, merged, shape_text, zeros_of
from jitgraph.ops.slot import Slot
from jitgraph.ops.static import constant_shape, known_elements

_UNKNOWN: Any = object()  # A bound that only the run knows. None would mean that it is left out.


class Masks(NamedTuple):
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0


def encode(subscript: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any], Masks]:
    """The op's begin, end, strides and masks for a subscript."""
    begin, end, strides = [], [], []
    masks = dict.fromkeys(Masks._fields, 0)
    for position, entry in enumerate(subscript):
        bit = 1 << position
        if isinstance(entry, slice):
            masks["begin_mask"] |= bit if entry.start is None else 0
            masks["end_mask"] |= bit if entry.stop is None else 0
        elif entry is None or entry is Ellipsis:
            masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= bit
            entry = slice(None)
        else:
            masks["shrink_axis_mask"] |= bit
            entry = slice(entry, entry + 1)
        begin.append(0 if entry.start is None else entry.start)
        end.append(0 if entry.stop is None else entry.stop)
        strides.append(1 if entry.step is None else entry.step)
    return begin, end, strides, Masks(**masks)


def _decode(rank: int, begin: Sequence[Any], end: Sequence[Any], strides: Sequence[Any], masks: Masks) -> list[Any]:
    if not len(begin) == len(end) == len(strides):
        raise ValueError("Expected begin, end, and strides to be 1D equal size tensors")
    subscript: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(begin, end, strides)):
        no_start, no_stop, is_ellipsis, is_new, is_index = (mask >> position & 1 for mask in masks)
        if is_ellipsis or is_new:
            subscript.append(Ellipsis if is_ellipsis else None)
        elif step == 0:
            raise ValueError(f"strides[{position}] must be non-zero")
        elif is_index and step is not _UNKNOWN and step < 0:
            raise ValueError("only stride 1 allowed on non-range indexing.")
        else:
            subscript.append(start if is_index else slice(None if no_start else start, None if no_stop else stop, step))

    if Ellipsis not in subscript:
        subscript.append(Ellipsis)
    if subscript.count(Ellipsis) > 1:
        raise ValueError("Multiple ellipses in slice spec not allowed")
    skipped = rank - (len(subscript) - 1 - subscript.count(None))
    if skipped < 0:
        raise ValueError(f"Index out of range using input dim {rank}; input has only {rank} dims")
    position = subscript.index(Ellipsis)
    subscript[position : position + 1] = [slice(None, None, 1)] * skipped
    return subscript


def _with_masks(rule: Callable[..., Any]) -> Rule:
    """Hands the five attributes to a rule as its last argument."""

    def adapted(
        *operands: Any, begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int
    ) -> Any:
        return rule(*operands, Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask))

    return adapted


def _out_of_bounds(index: Any, axis: int) -> str:
    return f"slice index {index} of dimension {axis} out of bounds."


def _sliced_sizes(sizes: Sequence[int | None], subscript: list[Any]) -> tuple[int | None, ...]:
    result: list[int | None] = []
    axes = enumerate(sizes)
    for entry in subscript:
        if entry is None:
            result.append(1)
            continue
        axis, size = next(axes)
        if isinstance(entry, slice):
            is_known = _UNKNOWN not in (entry.start, entry.stop, entry.step)
            result.append(len(range(size)[entry]) if size is not None and is_known else None)
        elif size is not None and entry is not _UNKNOWN and not -size <= entry < size:
            raise ValueError(_out_of_bounds(entry, axis))
    return tuple(result)


def _shape(x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, masks: Masks) -> Sizes:
    (count,) = merged((None,), begin.shape.sizes, end.shape.sizes, strides.shape.sizes) or (None,)
    if x.shape.sizes is None or count is None:
        return None
    starts, stops, steps = (
        [_UNKNOWN if element is None else element for element in known_elements(vector) or [None] * count]
        for vector in (begin, end, strides)
    )
    return _sliced_sizes(x.shape.sizes, _decode(len(x.shape), starts, stops, steps, masks))


def _view(x: np.ndarray, begin: np.ndarray, end: np.ndarray, strides: np.ndarray, masks: Masks) -> np.ndarray:
    check_rank(1, begin, end, strides)
    subscript = _decode(x.ndim, begin.tolist(), end.tolist(), strides.tolist(), masks)
    _sliced_sizes(x.shape, subscript)  # Checks the indices.
    return x[*subscript, ...]


def _spread(
    shape: np.ndarray, begin: np.ndarray, end: np.ndarray, strides: np.ndarray, grad: np.ndarray, masks: Masks
) -> np.ndarray:
    result = zeros_of(described_shape(shape), grad.dtype)
    target = _view(result, begin, end, strides, masks)
    if target.shape != grad.shape:
        raise ValueError(f"shape of dy was {shape_text(grad.shape)} instead of {shape_text(target.shape)}")
    target[...] = grad
    return result


class _Window(NamedTuple):
    """A slice of every axis, and the shape that it has once indexed axes are dropped and new ones added."""

    starts: list[Dim]
    sizes: list[Dim]
    steps: list[int]
    shape: list[Dim]


def _wrapped(b: Builder, index: Dim, size: Dim) -> Dim:
    """An index that may have been counted from the back."""
    is_negative = -b.facts.maximum(b.facts.minimum(index, 0), -1)
    return index + is_negative * size


def _extent(b: Builder, entry: slice, size: Dim) -> tuple[Dim, Dim]:
    """The first position of a slice, and its length."""
    forward = entry.step > 0
    low, high = (0, size) if forward else (-1, size - 1)

    def clamped(bound: Dim | None, default: Dim) -> Dim:
        return default if bound is None else b.facts.minimum(b.facts.maximum(_wrapped(b, bound, size), low), high)

    start, stop = clamped(entry.start, low if forward else high), clamped(entry.stop, high if forward else low)
    distance = b.facts.maximum(stop - start if forward else start - stop, 0)
    return start, dims.ceildiv(distance, abs(entry.step))


def _require_index(b: Builder, index: Dim, size: Dim, axis: int) -> None:
    slack = dims.minimum(index + size, size - 1 - index)
    if dims.hint(slack) is None:  # Only a check can tell which index it was.
        b.check(b.dim(slack) >= 0, lambda value: _out_of_bounds(value, axis), b.dim(index))
    b.require(slack, "a slice index is out of bounds")


def _window(b: Builder, shape: Sequence[Dim], begin: Node, end: Node, strides: Node, masks: Masks) -> _Window:
    insist(begin.ndim == end.ndim == strides.ndim == 1, "begin, end and strides must be vectors")
    try:
        subscript = _decode(len(shape), b.sizes(begin), b.sizes(end), b.ints(strides), masks)
    except ValueError as error:
        raise InvalidOperands(str(error)) from None
    window = _Window([], [], [], [])
    axes = enumerate(shape)
    for entry in subscript:
        if entry is None:
            window.shape.append(1)
            continue
        axis, size = next(axes)
        if isinstance(entry, slice):
            (start, length), step = _extent(b, entry, size), entry.step
            window.shape.append(length)
        else:
            _require_index(b, entry, size, axis)
            start, length, step = _wrapped(b, entry, size), 1, 1
        window.starts.append(start)
        window.sizes.append(length)
        window.steps.append(step)
    return window


def _lower(b: Builder, x: Node, begin: Node, end: Node, strides: Node, masks: Masks) -> Node:
    window = _window(b, x.shape, begin, end, strides, masks)
    return b.reshape(b.slice(x, window.starts, window.sizes, window.steps), window.shape)


def _lower_spread(b: Builder, shape: Node, begin: Node, end: Node, strides: Node, grad: Node, masks: Masks) -> Node:
    sizes = lowered_shape(b, shape)
    window = _window(b, sizes, begin, end, strides, masks)
    piece = b.reshape(b.conform(grad, window.shape), window.sizes)
    return b.insert(b.full(sizes, 0, grad.dtype), piece, window.starts, window.steps)


def _masks_of(op: Operation) -> dict[str, int]:
    return {name: op.attrs[name] for name in Masks._fields}


def _gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, *bounds = op.inputs
    shape = raw.Shape(x, out_type=op.attrs["Index"])
    return [raw.StridedSliceGrad(shape, *bounds, grad, **_masks_of(op)), None, None, None]


def _draw_entry(draw: Draw, size: int) -> int | slice:
    if size and draw.integer(0, 3) == 0:
        return draw.integer(-size, size - 1)
    start, stop = (draw.choice((None, draw.integer(-size - 2, size + 2))) for _ in range(2))
    return slice(start, stop, draw.choice((1, 1, 2, -1, -3)))


def _draw_slicing(draw: Draw) -> tuple[np.ndarray, list[np.ndarray], Masks]:
    x = draw.array(draw.shape(1, 4))
    subscript: list[Any] = [_draw_entry(draw, size) for size in x.shape]
    first = draw.integer(1, x.ndim)
    subscript[first:] = draw.choice(([], subscript[first:], [Ellipsis, *subscript[first + 1 :]]))
    if draw.flag():
        subscript.insert(draw.integer(0, len(subscript)), None)
    begin, end, strides, masks = encode(subscript)
    return x, [np.array(vector, np.int32) for vector in (begin, end, strides)], masks


def _sample(draw: Draw) -> Sample:
    x, bounds, masks = _draw_slicing(draw)
    return Sample(x, *bounds, **masks._asdict())


def _spread_sample(draw: Draw) -> Sample:
    x, (begin, end, strides), masks = _draw_slicing(draw)
    grad = _view(x, begin, end, strides, masks).copy()
    return Sample(np.array(x.shape, np.int32), begin, end, strides, grad, **masks._asdict())


_BOUNDS = "begin: Index, end: Index, strides: Index"
_ATTRIBUTES = "T: type; Index: index; " + "; ".join(f"{name}: int = 0" for name in Masks._fields)

define(
    f"StridedSlice(input: T, {_BOUNDS}) -> output: T; {_ATTRIBUTES}",
    shape=_with_masks(_shape),
    reference=_with_masks(_view),
    lower=_with_masks(_lower),
    gradient=_gradient,
    sample=_sample,
)
define(
    f"StridedSliceGrad(shape: Index, {_BOUNDS}, dy: T) -> output: T; {_ATTRIBUTES}",
    shape=lambda shape, *_: constant_shape(shape),
    reference=_with_masks(_spread),
    lower=_with_masks(_lower_spread),
    gradient=lambda op, grad: [None] * 4 + [raw.StridedSlice(grad, *op.inputs[1:4], **_masks_of(op))],
    sample=_spread_sample,
)


def _assign(
    slot: Slot, begin: np.ndarray, end: np.ndarray, strides: np.ndarray, value: np.ndarray, masks: Masks
) -> Slot:
    target = _view(slot.mutable(), begin, end, strides, masks)
    if target.shape != value.shape:
        shapes = f"l-value shape {shape_text(target.shape)} does not match r-value shape {shape_text(value.shape)}"
        raise errors.UnimplementedError(None, None, f"sliced {shapes}. The value is not broadcast.")
    target[...] = value
    return slot


def _lower_assign(b: Builder, cell: Cell, begin: Node, end: Node, strides: Node, value: Node, masks: Masks) -> Cell:
    current = b.read(cell)
    window = _window(b, current.shape, begin, end, strides, masks)
    piece = b.reshape(b.conform(value, window.shape), window.sizes)
    b.write(cell, b.insert(current, piece, window.starts, window.steps))
    return cell


def _assign_sample(draw: Draw) -> Sample:
    x, (begin, end, strides), masks = _draw_slicing(draw)
    return Sample(x, begin, end, strides, draw.array(_view(x, begin, end, strides, masks).shape), **masks._asdict())


for _head in (
    f"StridedSliceAssign(ref: &T, {_BOUNDS}, value: T) -> output_ref: &T",
    f"ResourceStridedSliceAssign(ref: resource, {_BOUNDS}, value: T)",
):
    define(
        f"{_head}; {_ATTRIBUTES}",
        shape=lambda ref, *_: ref.shape.sizes,
        reference=_with_masks(_assign),
        lower=_with_masks(_lower_assign),
        gradient=no_gradient,
        sample=_assign_sample,
        updates=True,
    )
