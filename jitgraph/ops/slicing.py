"""Ops that cut a box out of a tensor, put a border around it, repeat it or mirror it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.affine import Affine
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, described_shape, from_front, insist, lowered_shape, merged, zeros_of
from jitgraph.ops.static import constant_shape, known_elements, known_value


def _common_rank(x: Tensor, *vectors: Tensor) -> int | None:
    """The rank of `x`, where each of `vectors` has an element for each of its axes."""
    check_rank(1, *vectors)
    ranks = {x.shape.rank, *(vector.shape.num_elements() for vector in vectors)} - {None}
    if len(ranks) > 1:
        raise ValueError("Shapes must be equal rank: expected one number for each axis of the input")
    return ranks.pop() if ranks else None


def _box(starts: Sequence[int], lengths: Sequence[Any]) -> tuple[Any, ...]:
    """A NumPy subscript. The ellipsis keeps the result an array at rank 0."""
    return (*(slice(start, start + length) for start, length in zip(starts, lengths)), ...)


def _slice_length(axis: int, size: int | None, start: int | None, length: int | None) -> int | None:
    if length is not None and length < -1:
        raise ValueError(f"Expected size[{axis}] to be at least -1, but got {length}")
    if size is None or start is None:
        return None if length == -1 else length
    if not 0 <= start <= size:
        raise ValueError(f"Expected begin[{axis}] in [0, {size}], but got {start}")
    if length is not None and length > size - start:
        raise ValueError(f"Expected size[{axis}] in [0, {size - start}], but got {length}")
    return size - start if length == -1 else length


def _slice_shape(x: Tensor, begin: Tensor, size: Tensor) -> Sizes:
    rank = _common_rank(x, begin, size)
    if rank is None:
        return None
    unknown = [None] * rank
    boxes = zip(x.shape.sizes or unknown, known_elements(begin) or unknown, known_elements(size) or unknown)
    return tuple(_slice_length(axis, *box) for axis, box in enumerate(boxes))


def _slice(x: np.ndarray, begin: np.ndarray, size: np.ndarray) -> np.ndarray:
    if not begin.shape == size.shape == (x.ndim,):
        raise ValueError(f"Expected begin and size arguments to be 1-D tensors of size {x.ndim}")
    starts = begin.tolist()
    lengths = [_slice_length(axis, *box) for axis, box in enumerate(zip(x.shape, starts, size.tolist()))]
    return x[_box(starts, lengths)]


def _lower_slice(b: Builder, x: Node, begin: Node, size: Node) -> Node:
    starts, lengths = lowered_shape(b, b.conform(begin, (x.ndim,))), []
    for whole, start, length in zip(x.shape, starts, b.sizes(b.conform(size, (x.ndim,)))):
        b.require(length + 1, "a size must be at least -1")
        takes_rest = -b.facts.minimum(length, 0)
        lengths.append(length + takes_rest * (whole - start + 1))
        b.require(whole - start, "a slice must start inside its tensor")
        b.require(whole - start - lengths[-1], "a slice must end inside its tensor")
    return b.slice(x, starts, lengths)


def _slice_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, before, _ = op.inputs
    index = op.attrs["Index"]
    after = raw.Shape(x, out_type=index) - raw.Shape(grad, out_type=index) - before
    return [raw.Pad(grad, raw.Pack([before, after], axis=1)), None, None]


def _slice_sample(draw: Draw) -> Sample:
    x = draw.array()
    starts = [draw.integer(0, size // 2) for size in x.shape]
    lengths = [draw.choice((-1, draw.integer(0, size - start))) for size, start in zip(x.shape, starts)]
    return Sample(x, np.array(starts, np.int32), np.array(lengths, np.int32))


define(
    "Slice(input: T, begin: Index, size: Index) -> output: T; T: type; Index: index",
    shape=_slice_shape,
    reference=_slice,
    lower=_lower_slice,
    gradient=_slice_gradient,
    sample=_slice_sample,
)


def _padded_size(size: int | None, before: int | None, after: int | None) -> int | None:
    if min(before or 0, after or 0) < 0:
        raise ValueError(f"Paddings must be non-negative: {before} {after}")
    return None if size is None or before is None or after is None else size + before + after


def _pad_shape(x: Tensor, paddings: Tensor, *value: Tensor) -> Sizes:
    check_rank(0, *value)
    rank, _ = merged((x.shape.rank, 2), paddings.shape.sizes) or (None, 2)
    if rank is None:
        return None
    widths = known_elements(paddings) or [None] * (2 * rank)
    return tuple(map(_padded_size, x.shape.sizes or [None] * rank, widths[::2], widths[1::2]))


def _pad(x: np.ndarray, paddings: np.ndarray, value: np.ndarray) -> np.ndarray:
    check_rank(0, value)
    if paddings.shape != (x.ndim, 2):
        raise ValueError(f"paddings must be a matrix with 2 columns and a row for each of {x.ndim} axes")
    before, after = paddings.T.tolist()
    result = np.full(np.array(list(map(_padded_size, x.shape, before, after)), int), value)
    result[_box(before, x.shape)] = x
    return result


def _lower_pad(b: Builder, x: Node, paddings: Node, value: Node) -> Node:
    widths = lowered_shape(b, b.reshape(b.conform(paddings, (x.ndim, 2)), (2 * x.ndim,)))
    shape = [size + before + after for size, before, after in zip(x.shape, widths[::2], widths[1::2])]
    return b.insert(b.broadcast_to(b.conform(value, ()), shape), x, widths[::2])


def _pad_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, paddings, *value = op.inputs
    inside = raw.Slice(grad, paddings[:, 0], raw.Shape(x, out_type=paddings.dtype))
    return [inside, None, *[None] * len(value)]


def _draw_padding(draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    x = draw.array()
    return x, draw.array((x.ndim, 2), 0, 2, np.int32)


define(
    "Pad(input: T, paddings: Tpaddings) -> output: T; T: type; Tpaddings: index = int32",
    shape=_pad_shape,
    reference=lambda x, paddings: _pad(x, paddings, zeros_of((), x.dtype)),
    lower=lambda b, x, paddings: _lower_pad(b, x, paddings, b.constant(0, x.dtype)),
    gradient=_pad_gradient,
    sample=lambda draw: Sample(*_draw_padding(draw)),
)
define(
    "PadV2(input: T, paddings: Tpaddings, constant_values: T) -> output: T; T: type; Tpaddings: index = int32",
    shape=_pad_shape,
    reference=_pad,
    lower=_lower_pad,
    gradient=_pad_gradient,
    sample=lambda draw: Sample(*_draw_padding(draw), draw.array(())),
)


def _tile_shape(x: Tensor, multiples: Tensor) -> Sizes:
    rank = _common_rank(x, multiples)
    if rank is None:
        return None
    pairs = zip(x.shape.sizes or [None] * rank, constant_shape(multiples) or [None] * rank)
    return tuple(None if size is None or count is None else size * count for size, count in pairs)


def _tile(x: np.ndarray, multiples: np.ndarray) -> np.ndarray:
    if multiples.shape != (x.ndim,):
        raise ValueError(f"Expected multiples argument to be a vector of length {x.ndim}")
    return np.tile(x, described_shape(multiples))


def _lower_tile(b: Builder, x: Node, multiples: Node) -> Node:
    counts = lowered_shape(b, b.conform(multiples, (x.ndim,)))
    interleaved = [size for pair in zip(counts, x.shape) for size in pair]
    walks = tuple(walk for axis in range(x.ndim) for walk in (None, (axis, 1)))
    copies = b.view(x, interleaved, Affine((0,) * x.ndim, walks))
    return b.reshape(copies, [count * size for count, size in zip(counts, x.shape)])


def _tile_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, multiples = op.inputs
    interleaved = raw.Reshape(raw.Pack([multiples, raw.Shape(x, out_type=multiples.dtype)], axis=1), [-1])
    return [raw.Sum(raw.Reshape(grad, interleaved), raw.Range(0, raw.Size(interleaved), 2)), None]


define(
    "Tile(input: T, multiples: Tmultiples) -> output: T; T: type; Tmultiples: index = int32",
    shape=_tile_shape,
    reference=_tile,
    lower=_lower_tile,
    gradient=_tile_gradient,
    sample=lambda draw: Sample(x := draw.array(), np.array([draw.choice((1, 1, 2, 3)) for _ in x.shape], np.int32)),
)


def _reversed_axes(axes: Sequence[int], rank: int) -> list[int]:
    axes = [from_front(axis, rank) for axis in axes]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {max(axes, key=axes.count)} specified more than once.")
    return axes


def _reverse_shape(x: Tensor, axis: Tensor) -> Sizes:
    check_rank(1, axis)
    if x.shape.rank is not None and (axes := known_value(axis)) is not None:
        _reversed_axes(axes.tolist(), x.shape.rank)
    return x.shape.sizes


def _reverse(x: np.ndarray, axis: np.ndarray) -> np.ndarray:
    check_rank(1, axis)
    return np.flip(x, tuple(_reversed_axes(axis.tolist(), x.ndim)))


def _lower_reverse(b: Builder, x: Node, axis: Node) -> Node:
    axes = [b.axis(each, x.ndim) for each in b.ints(axis)]
    insist(axis.ndim == 1 and len(set(axes)) == len(axes), "the axes must be a vector without repeats")
    starts = [size - 1 if k in axes else 0 for k, size in enumerate(x.shape)]
    return b.slice(x, starts, x.shape, [-1 if k in axes else 1 for k in range(x.ndim)])


def _reverse_sample(draw: Draw) -> Sample:
    x = draw.array()
    return Sample(x, np.array([axis - draw.flag() * x.ndim for axis in range(x.ndim) if draw.flag()], np.int32))


define(
    "ReverseV2(tensor: T, axis: Tidx) -> output: T; Tidx: index = int32; "
    "T: inexact | int8 | int16 | int32 | int64 | uint8 | uint16 | bool | string",
    shape=_reverse_shape,
    reference=_reverse,
    lower=_lower_reverse,
    gradient=lambda op, grad: [raw.ReverseV2(grad, op.inputs[1]), None],
    sample=_reverse_sample,
)
