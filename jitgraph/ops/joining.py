"""Ops that join tensors along an axis, or cut one into several."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import (
    check_least_rank,
    check_rank,
    from_front,
    inserted,
    insist,
    lowered_axis,
    merged,
    replaced,
    shape_text,
    unknown_sizes,
)
from jitgraph.ops.static import known_elements, known_scalar

# Concatenating.


def _concat_shape(pieces: list[Tensor], axis_operand: Tensor) -> Sizes:
    check_rank(0, axis_operand)
    shape = merged(*(unknown_sizes(piece.shape.rank) for piece in pieces))
    if shape == ():
        raise ValueError("Can't concatenate scalars (use tf.stack instead)")
    axis = known_scalar(axis_operand)
    if shape is None or axis is None:
        return shape
    axis = from_front(axis, len(shape))
    shapes = [piece.shape.sizes or shape for piece in pieces]
    lengths = [size for sizes in shapes if (size := sizes[axis]) is not None]
    total = sum(lengths) if len(lengths) == len(pieces) else None
    return merged(*(replaced(sizes, axis, total) for sizes in shapes))


def _check_joinable(shapes: Sequence[Sequence[int]], axis: int) -> None:
    for position, shape in enumerate(shapes):
        if len(shape) != len(shapes[0]) or replaced(shape, axis) != replaced(shapes[0], axis):
            what = "Dimensions of inputs" if len(shape) == len(shapes[0]) else "Ranks of all input tensors"
            pair = f"shape[0] = {shape_text(shapes[0])} vs. shape[{position}] = {shape_text(shape)}"
            raise ValueError(f"ConcatOp : {what} should match: {pair}")


def _concat(pieces: list[np.ndarray], axis_operand: np.ndarray) -> np.ndarray:
    axis = from_front(axis_operand.item(), pieces[0].ndim)
    _check_joinable([piece.shape for piece in pieces], axis)
    return np.concatenate(pieces, axis)


def _lower_concat(b: Builder, pieces: list[Node], axis: Node) -> Node:
    return b.concat(pieces, lowered_axis(b, axis, pieces[0].ndim))


def _cut_like(grad: Tensor, pieces: Sequence[Tensor], axis: Tensor) -> list[Tensor]:
    shapes = raw.ShapeN(pieces)
    if axis.dtype.base_dtype is not dtypes.int32:
        axis = raw.Cast(axis, DstT=dtypes.int32)
    return [raw.Slice(grad, offset, shape) for offset, shape in zip(raw.ConcatOffset(axis, shapes), shapes)]


def _draw_axis(draw: Draw, rank: int) -> np.ndarray:
    return np.array(draw.integer(-rank, rank - 1), np.int32)


def _draw_pieces(draw: Draw) -> tuple[list[np.ndarray], np.ndarray]:
    shape = draw.shape(1)
    axis = _draw_axis(draw, len(shape))
    lengths = [draw.choice((0, 1, 2, 9)) for _ in range(draw.integer(2, 4))]
    return [draw.array(replaced(shape, int(axis) % len(shape), length)) for length in lengths], axis


define(
    "ConcatV2(values: N*T, axis: Tidx) -> output: T; N: int; T: type; Tidx: index = int32",
    shape=_concat_shape,
    reference=_concat,
    lower=_lower_concat,
    gradient=lambda op, grad: [*_cut_like(grad, op.inputs[:-1], op.inputs[-1]), None],
    sample=lambda draw: Sample(*_draw_pieces(draw)),
)
define(
    "Concat(concat_dim: int32, values: N*T) -> output: T; N: int; T: type",
    shape=lambda axis, pieces: _concat_shape(pieces, axis),
    reference=lambda axis, pieces: _concat(pieces, axis),
    lower=lambda b, axis, pieces: _lower_concat(b, pieces, axis),
    gradient=lambda op, grad: [None, *_cut_like(grad, op.inputs[1:], op.inputs[0])],
    sample=lambda draw: Sample(*reversed(_draw_pieces(draw))),
)


def _starts(lengths: Sequence[Any]) -> list[Any]:
    return list(itertools.accumulate(lengths[:-1], initial=0))


def _concat_offset(axis_operand: np.ndarray, vectors: list[np.ndarray]) -> list[np.ndarray]:
    check_rank(1, *vectors)
    shapes, rank = [vector.tolist() for vector in vectors], vectors[0].size
    axis = from_front(axis_operand.item(), rank)
    _check_joinable(shapes, axis)
    return [np.array(replaced([0] * rank, axis, start)) for start in _starts([shape[axis] for shape in shapes])]


def _lower_concat_offset(b: Builder, axis_operand: Node, vectors: list[Node]) -> list[Node]:
    shapes = [b.sizes(vector) for vector in vectors]
    rank = len(shapes[0])
    insist(all(x.ndim == 1 and len(shape) == rank for x, shape in zip(vectors, shapes)), "the ranks must match")
    axis = lowered_axis(b, axis_operand, rank)
    for shape in shapes:
        for size, first in zip(replaced(shape, axis), replaced(shapes[0], axis)):
            b.require_equal(size, first, "the pieces of a concatenation must match on the other axes")
    return [b.dims(replaced([0] * rank, axis, start), np.int32) for start in _starts([s[axis] for s in shapes])]


def _concat_offset_sample(draw: Draw) -> Sample:
    pieces, axis = _draw_pieces(draw)
    return Sample(axis, [np.array(piece.shape, np.int32) for piece in pieces])


define(
    "ConcatOffset(concat_dim: int32, shape: N*int32) -> offset: N*int32; N: int",
    shape=lambda axis, vectors: [vector.shape.sizes for vector in vectors],
    reference=_concat_offset,
    lower=_lower_concat_offset,
    gradient=no_gradient,
    sample=_concat_offset_sample,
)


# Stacking.


def _pack_shape(pieces: list[Tensor], *, axis: int) -> Sizes:
    sizes = merged(*(piece.shape.sizes for piece in pieces))
    return None if sizes is None else inserted(sizes, from_front(axis, len(sizes) + 1), len(pieces))


def _pack(pieces: list[np.ndarray], *, axis: int) -> np.ndarray:
    for position, piece in enumerate(pieces):
        if piece.shape != pieces[0].shape:
            raise ValueError(
                f"Shapes of all inputs must match: values[0].shape = {shape_text(pieces[0].shape)} "
                f"!= values[{position}].shape = {shape_text(piece.shape)}"
            )
    return np.stack(pieces, from_front(axis, pieces[0].ndim + 1))


def _lower_pack(b: Builder, pieces: list[Node], *, axis: int) -> Node:
    axis = b.axis(axis, pieces[0].ndim + 1)
    return b.concat([b.reshape(piece, inserted(piece.shape, axis, 1)) for piece in pieces], axis)


def _pack_sample(draw: Draw) -> Sample:
    shape = draw.shape()
    return Sample([draw.array(shape) for _ in range(draw.integer(1, 3))], axis=int(_draw_axis(draw, len(shape) + 1)))


define(
    "Pack(values: N*T) -> output: T; N: int; T: type; axis: int = 0",
    shape=_pack_shape,
    reference=_pack,
    lower=_lower_pack,
    gradient=lambda op, grad: raw.Unpack(grad, num=len(op.inputs), axis=op.attrs["axis"]),
    sample=_pack_sample,
)


def _unpack_shape(x: Tensor, *, num: int, axis: int) -> list[Sizes]:
    sizes = x.shape.sizes
    if sizes is None:
        return [None] * num
    axis = from_front(axis, len(sizes))
    if sizes[axis] not in (None, num):
        raise ValueError(f"Dimension must be {num} but is {sizes[axis]}")
    return [replaced(sizes, axis)] * num


def _unpack(x: np.ndarray, *, num: int, axis: int) -> list[np.ndarray]:
    axis = from_front(axis, x.ndim)
    if x.shape[axis] != num:
        raise ValueError(f"Input shape axis {axis} must equal {num}, got shape {shape_text(x.shape)}")
    pieces = np.moveaxis(x, axis, 0)
    return [pieces[position, ...] for position in range(num)]


def _lower_unpack(b: Builder, x: Node, *, num: int, axis: int) -> list[Node]:
    axis = b.axis(axis, x.ndim)
    return [b.reshape(piece, replaced(x.shape, axis)) for piece in _lower_cut(b, x, axis, [1] * num)]


def _unpack_sample(draw: Draw) -> Sample:
    shape, count = draw.shape(), draw.integer(1, 4)
    axis = int(_draw_axis(draw, len(shape) + 1))
    return Sample(draw.array(inserted(shape, axis % (len(shape) + 1), count)), num=count, axis=axis)


def _or_zeros(op: Operation, grads: Sequence[Tensor | None]) -> list[Tensor]:
    return [raw.ZerosLike(output) if grad is None else grad for output, grad in zip(op.outputs, grads)]


define(
    "Unpack(value: T) -> output: num*T; num: int; T: type; axis: int = 0",
    shape=_unpack_shape,
    reference=_unpack,
    lower=_lower_unpack,
    gradient=lambda op, *grads: raw.Pack(_or_zeros(op, grads), axis=op.attrs["axis"]),
    sample=_unpack_sample,
)


# Splitting.


def _even_lengths(total: int | None, count: int) -> list[int | None]:
    if count < 1:
        raise ValueError(f"Number of ways to split should be > 0, but got {count}")
    if total is not None and total % count:
        raise ValueError(
            f"Dimension size must be evenly divisible by {count} but is {total}. "
            "Number of ways to split should evenly divide the split dimension"
        )
    return [None if total is None else total // count] * count


def _given_lengths(total: int | None, lengths: Sequence[int | None] | None, count: int) -> list[int | None]:
    """The lengths of the pieces, where one may be given as -1 for the rest."""
    lengths = list((None,) * count if lengths is None else lengths)
    given = [length for length in lengths if length is not None and length >= 0]
    if len(lengths) != count:
        raise ValueError(f"Length of size_splits should be equal to num_outputs: {len(lengths)} vs. {count}")
    if lengths.count(-1) > 1 or len(given) + lengths.count(None) + lengths.count(-1) < count:
        raise ValueError(f"size_splits can only have one -1, and no other negative size: {lengths}")
    rest = None if total is None or None in lengths else total - sum(given)
    if rest is not None and (rest < 0 or (rest > 0 and -1 not in lengths)):
        raise ValueError(f"Sum of output sizes must match the size of the split dimension: {lengths} vs. {total}")
    return [rest if length == -1 else length for length in lengths]


def _split_shape(x: Tensor, axis_operand: Tensor, count: int, lengths_operand: Tensor | None = None) -> list[Sizes]:
    check_least_rank(1, x)
    sizes, axis = x.shape.sizes, known_scalar(axis_operand)
    if sizes is None or axis is None:
        return [unknown_sizes(x.shape.rank)] * len(_even_lengths(None, count))
    axis = from_front(axis, len(sizes))
    if lengths_operand is None:
        lengths = _even_lengths(sizes[axis], count)
    else:
        lengths = _given_lengths(sizes[axis], known_elements(lengths_operand), count)
    return [replaced(sizes, axis, length) for length in lengths]


def _split(axis_operand: np.ndarray, x: np.ndarray, *, num_split: int) -> list[np.ndarray]:
    axis = from_front(axis_operand.item(), x.ndim)
    return np.split(x, _starts(_even_lengths(x.shape[axis], num_split))[1:], axis)


def _split_v(x: np.ndarray, lengths: np.ndarray, axis_operand: np.ndarray, *, num_split: int) -> list[np.ndarray]:
    check_rank(1, lengths)
    axis = from_front(axis_operand.item(), x.ndim)
    return np.split(x, _starts(_given_lengths(x.shape[axis], lengths.tolist(), num_split))[1:], axis)


def _lower_cut(b: Builder, x: Node, axis: int, lengths: Sequence[Dim]) -> list[Node]:
    b.require_equal(dims.total(lengths), x.shape[axis], "the pieces must add up to the whole axis")
    return [b.narrow(x, axis, start, length) for start, length in zip(_starts(lengths), lengths)]


def _lower_split(b: Builder, axis_operand: Node, x: Node, *, num_split: int) -> list[Node]:
    axis = lowered_axis(b, axis_operand, x.ndim)
    return _lower_cut(b, x, axis, [x.shape[axis] // num_split] * num_split)


def _lower_split_v(b: Builder, x: Node, lengths_operand: Node, axis_operand: Node, *, num_split: int) -> list[Node]:
    axis = lowered_axis(b, axis_operand, x.ndim)
    lengths = b.sizes(b.conform(lengths_operand, (num_split,)))
    flags = [-b.facts.minimum(length, 0) for length in lengths]  # 1 for the length that is -1.
    b.require(1 - dims.total(flags), "only one length may be -1")
    shortfall = x.shape[axis] - dims.total(lengths)
    lengths = [length + flag * shortfall for length, flag in zip(lengths, flags)]
    for length in lengths:
        b.require(length, "the pieces must fit in the axis")
    return _lower_cut(b, x, axis, lengths)


def _rejoin(op: Operation, grads: Sequence[Tensor | None], axis: Tensor) -> Tensor:
    pieces = _or_zeros(op, grads)
    return pieces[0] if len(pieces) == 1 else raw.ConcatV2(pieces, axis)


def _split_sample(draw: Draw) -> Sample:
    piece, count = draw.array(draw.shape(1)), draw.integer(1, 3)
    axis = _draw_axis(draw, piece.ndim)
    return Sample(axis, draw.array(piece.repeat(count, int(axis)).shape), num_split=count)


def _split_v_sample(draw: Draw) -> Sample:
    pieces, axis = _draw_pieces(draw)
    lengths = np.array([piece.shape[axis] for piece in pieces], np.int64)
    if draw.flag():
        lengths[draw.integer(0, len(pieces) - 1)] = -1
    return Sample(np.concatenate(pieces, int(axis)), lengths, axis, num_split=len(pieces))


define(
    "Split(split_dim: int32, value: T) -> output: num_split*T; num_split: int; T: type",
    shape=lambda axis, x, *, num_split: _split_shape(x, axis, num_split),
    reference=_split,
    lower=_lower_split,
    gradient=lambda op, *grads: [None, _rejoin(op, grads, op.inputs[0])],
    sample=_split_sample,
)
define(
    "SplitV(value: T, size_splits: Tlen, split_dim: int32) -> output: num_split*T; "
    "num_split: int; T: type; Tlen: index = int64",
    shape=lambda x, lengths, axis, *, num_split: _split_shape(x, axis, num_split, lengths),
    reference=_split_v,
    lower=_lower_split_v,
    gradient=lambda op, *grads: [_rejoin(op, grads, op.inputs[2]), None, None],
    sample=_split_v_sample,
)
