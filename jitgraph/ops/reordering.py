"""Ops that read an axis in another order: reversed in part, rotated, or mirrored at its ends."""

from functools import partial
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.images import add_along, moved
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist, lowered_shape, merged, replaced
from jitgraph.ops.static import known_elements

# Reversing the start of each sequence.


def _sequence_sizes(sizes: Sizes, lengths: Sizes, seq_dim: int, batch_dim: int) -> Sizes:
    if sizes is None:
        return None
    for name, axis in ("seq_dim", seq_dim), ("batch_dim", batch_dim):
        if not 0 <= axis < len(sizes):
            raise ValueError(f"{name} must be < input rank and not negative: {axis} vs. {len(sizes)}")
    return replaced(sizes, batch_dim, *merged((sizes[batch_dim],), lengths) or ())


def _reverse_shape(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Sizes:
    check_rank(1, lengths)
    return _sequence_sizes(x.shape.sizes, lengths.shape.sizes, seq_dim, batch_dim)


def _bad_length(seq_dim: int, lengths: np.ndarray, most: Any) -> str:
    first = np.argmax((lengths < 0) | (lengths > most))
    return f"seq_lens({first}) < 0" if lengths[first] < 0 else f"seq_lens({first}) > input.dims({seq_dim})"


def _reverse(x: np.ndarray, lengths: np.ndarray, *, seq_dim: int, batch_dim: int) -> np.ndarray:
    if seq_dim == batch_dim:
        raise ValueError(f"batch_dim == seq_dim == {seq_dim}")
    _sequence_sizes(x.shape, None, seq_dim, batch_dim)
    if lengths.shape != (x.shape[batch_dim],):
        raise ValueError(f"len(seq_lens) != input.dims({batch_dim}), ({lengths.size} vs. {x.shape[batch_dim]})")
    if ((lengths < 0) | (lengths > x.shape[seq_dim])).any():
        raise ValueError(_bad_length(seq_dim, lengths, x.shape[seq_dim]))
    result = x.copy()
    for sequence, length in zip(np.moveaxis(result, (batch_dim, seq_dim), (0, 1)), lengths):
        sequence[:length] = sequence[:length][::-1]
    return result


def _lower_reverse(b: Builder, x: Node, lengths: Node, *, seq_dim: int, batch_dim: int) -> Node:
    """One gather, along the two axes made into one."""
    first, second = sorted((seq_dim, batch_dim))
    insist(0 <= first < second < x.ndim, "the batch and the sequences need an axis each")
    lengths, most = b.cast(b.conform(lengths, (x.shape[batch_dim],)), INDEX), b.dim(x.shape[seq_dim])
    b.check((lengths >= 0) & (lengths <= most), partial(_bad_length, seq_dim), lengths, most)

    pair = x.shape[first], x.shape[second]
    steps = b.iota(pair, int(seq_dim == second))
    ends = b.reshape(lengths, (pair[0], 1)) if batch_dim == first else lengths
    sources = b.select(steps < ends, ends - 1 - steps, steps)
    outer, inner = (b.iota(pair, 0), sources) if batch_dim == first else (sources, b.iota(pair, 1))

    x = b.transpose(x, moved(range(x.ndim), second, first + 1))
    table = b.reshape(x, (*x.shape[:first], pair[0] * pair[1], *x.shape[first + 2 :]))
    result = b.gather(table, outer * b.dim(pair[1]) + inner, first)
    return b.transpose(result, moved(range(x.ndim), first + 1, second))


def _reverse_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [raw.ReverseSequence(grad, op.inputs[1], seq_dim=op.attrs["seq_dim"], batch_dim=op.attrs["batch_dim"]), None]


def _reverse_sample(draw: Draw) -> Sample:
    x = draw.array(draw.shape(2, 4))
    seq_dim, batch_dim = draw.rng.permutation(x.ndim)[:2].tolist()
    lengths = draw.array([x.shape[batch_dim]], 0, x.shape[seq_dim], draw.choice((np.int32, np.int64)))
    return Sample(x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)


define(
    "ReverseSequence(input: T, seq_lengths: Tlen) -> output: T; "
    "seq_dim: int; batch_dim: int = 0; T: numeric | bool; Tlen: index = int64",
    shape=_reverse_shape,
    reference=_reverse,
    lower=_lower_reverse,
    gradient=_reverse_gradient,
    sample=_reverse_sample,
)


# Rotating.


def _roll_shape(x: Tensor, shift: Tensor, axis: Tensor) -> Sizes:
    check_least_rank(1, x)
    if len(merged(shift.shape.sizes, axis.shape.sizes) or ()) > 1:
        raise ValueError("Shape must be at most rank 1")
    return x.shape.sizes


def _roll(x: np.ndarray, shift: np.ndarray, axis: np.ndarray) -> np.ndarray:
    check_least_rank(1, x)
    if shift.ndim > 1 or shift.shape != axis.shape:
        raise ValueError("shift and axis must have the same size, and be scalars or vectors")
    for steps, along in zip(shift.ravel().tolist(), axis.ravel().tolist()):
        if not -x.ndim <= along < x.ndim:
            raise ValueError(f"axis {along} is out of range")
        x = np.roll(x, steps, along)
    return x


def _lower_roll(b: Builder, x: Node, shift: Node, axis: Node) -> Node:
    insist(x.ndim > 0 and axis.ndim <= 1, "a roll takes a tensor and a vector of axes")
    axes = [b.axis(along, x.ndim) for along in b.ints(axis)]
    shift = b.reshape(b.cast(b.conform(shift, axis.shape), INDEX), (len(axes),))
    for k, along in enumerate(axes):
        size = b.dim(x.shape[along])
        sources = b.iota((x.shape[along],)) - b.apply(Prim.MOD, b.narrow(shift, 0, k, 1), size)
        x = b.gather(x, b.select(sources < 0, sources + size, sources), along)
    return x


def _roll_sample(draw: Draw) -> Sample:
    x, shape = draw.array(draw.shape(1, empty=False)), draw.choice(((), (1,), (3,)))
    return Sample(x, draw.array(shape, -9, 9, np.int32), draw.array(shape, -x.ndim, x.ndim - 1, np.int32))


define(
    "Roll(input: T, shift: Tshift, axis: Taxis) -> output: T; T: type; Tshift: index; Taxis: index",
    shape=_roll_shape,
    reference=_roll,
    lower=_lower_roll,
    gradient=lambda op, grad: [raw.Roll(grad, -op.inputs[1], op.inputs[2]), None, None],
    sample=_roll_sample,
)


# Padding with mirror images.

_SKIPPED = {b"REFLECT": 1, b"SYMMETRIC": 0}  # How many elements at an edge are left out of its mirror image.


def _mirror_sizes(x: Tensor, paddings: Tensor, mode: bytes, sign: int) -> Sizes:
    if mode not in _SKIPPED:
        raise ValueError(f"Unknown padding mode: {mode.decode()}")
    rank, _ = merged((x.shape.rank, 2), paddings.shape.sizes) or (None, 2)
    if rank is None:
        return None
    widths = known_elements(paddings) or [None] * (2 * rank)
    if any(width and width < 0 for width in widths):
        raise ValueError("Paddings must be non-negative")
    axes: Any = zip(x.shape.sizes or [None] * rank, widths[::2], widths[1::2])
    return tuple(None if None in axis else axis[0] + sign * (axis[1] + axis[2]) for axis in axes)


def _widths(x: np.ndarray, paddings: np.ndarray) -> list[list[int]]:
    if paddings.shape != (x.ndim, 2):
        raise ValueError(f"paddings must be a matrix with 2 columns and a row for each of {x.ndim} axes")
    return paddings.tolist()


def _mirrored(size: int, before: int, after: int, mode: bytes) -> np.ndarray:
    """Where each element of a padded axis comes from."""
    if min(before, after) < 0:
        raise ValueError(f"paddings must be non-negative: {before} {after}")
    if max(before, after) > size - _SKIPPED[mode]:
        limit = "less than" if _SKIPPED[mode] else "no greater than"
        raise ValueError(f"paddings must be {limit} the dimension size: {before}, {after} for a size of {size}")
    return np.pad(np.arange(size), (before, after), "reflect" if _SKIPPED[mode] else "symmetric")


def _mirror(x: np.ndarray, paddings: np.ndarray, *, mode: bytes) -> np.ndarray:
    for axis, (before, after) in enumerate(_widths(x, paddings)):
        x = x.take(_mirrored(x.shape[axis], before, after, mode), axis)
    return x


def _fold(x: np.ndarray, paddings: np.ndarray, *, mode: bytes) -> np.ndarray:
    for axis, (before, after) in enumerate(_widths(x, paddings)):
        size = x.shape[axis] - before - after
        targets = _mirrored(size, before, after, mode)
        folded = np.zeros(replaced(x.shape, axis, size), x.dtype)
        np.add.at(folded.swapaxes(0, axis), targets, x.swapaxes(0, axis))
        x = folded
    return x


def _lower_widths(b: Builder, x: Node, paddings: Node) -> list[tuple[Dim, Dim]]:
    widths = lowered_shape(b, b.reshape(b.conform(paddings, (x.ndim, 2)), (2 * x.ndim,)))
    return list(zip(widths[::2], widths[1::2]))


def _lower_mirrored(b: Builder, size: Dim, before: Dim, after: Dim, mode: bytes) -> Node:
    skipped = _SKIPPED[mode]
    for width in before, after:
        b.require(size - skipped - width, "a mirror image cannot be longer than its original")
    position = b.iota((before + size + after,)) - b.dim(before)
    inside = b.select(position < 0, skipped - 1 - position, position)
    return b.select(position < b.dim(size), inside, b.dim(2 * size - 1 - skipped) - position)


def _lower_mirror(b: Builder, x: Node, paddings: Node, *, mode: bytes) -> Node:
    for axis, (before, after) in enumerate(_lower_widths(b, x, paddings)):
        sources = _lower_mirrored(b, x.shape[axis], before, after, mode)
        if sources.size != x.shape[axis]:
            x = b.gather(x, sources, axis)
    return x


def _lower_fold(b: Builder, x: Node, paddings: Node, *, mode: bytes) -> Node:
    for axis, (before, after) in enumerate(_lower_widths(b, x, paddings)):
        size = x.shape[axis] - before - after
        targets = _lower_mirrored(b, size, before, after, mode)
        if size != x.shape[axis]:
            x = add_along(b, axis, size, (targets, x))
    return x


def _mirror_sample(draw: Draw, padded: bool = False) -> Sample:
    shape, mode = draw.shape(1, empty=False), draw.choice(list(_SKIPPED))
    paddings = np.stack([draw.array([2], 0, min(size - _SKIPPED[mode], 3), np.int32) for size in shape])
    return Sample(draw.array(shape + padded * paddings.sum(1)), paddings, mode=mode)


define(
    "MirrorPad(input: T, paddings: Tpaddings) -> output: T; T: type; Tpaddings: index = int32; mode: string",
    shape=lambda x, paddings, *, mode: _mirror_sizes(x, paddings, mode, 1),
    reference=_mirror,
    lower=_lower_mirror,
    gradient=lambda op, grad: [raw.MirrorPadGrad(grad, op.inputs[1], mode=op.attrs["mode"]), None],
    sample=_mirror_sample,
)
define(
    "MirrorPadGrad(input: T, paddings: Tpaddings) -> output: T; T: numeric; Tpaddings: index = int32; mode: string",
    shape=lambda x, paddings, *, mode: _mirror_sizes(x, paddings, mode, -1),
    reference=_fold,
    lower=_lower_fold,
    gradient=lambda op, grad: [raw.MirrorPad(grad, op.inputs[1], mode=op.attrs["mode"]), None],
    sample=lambda draw: _mirror_sample(draw, padded=True),
)
