"""Ops that choose between values, find the chosen ones, or interleave several tensors."""

from collections.abc import Sequence

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.facts import Undecidable
from jitgraph.ir.known import LARGEST_PINNED
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.broadcasting import broadcast_sizes, broadcastable_shapes, check_broadcast, unbroadcast
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, inserted, insist, lowered_shape, merged, shape_text, zeros_of
from jitgraph.ops.static import known_scalar, known_value

_BLOCK = 16  # How many flags a running count takes at once.

# Choosing. The condition of `Select` is a scalar, a vector that picks rows, or has the shape of the values.


def _select_shape(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Sizes:
    sizes, picks = merged(chosen.shape.sizes, otherwise.shape.sizes), condition.shape.sizes
    if not picks or (len(picks) == 1 and sizes is None):
        return sizes
    return merged(sizes, picks + (None,) * len(sizes[1:]) if len(picks) == 1 and sizes else picks)


def _select(condition: np.ndarray, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    if chosen.shape != otherwise.shape or condition.shape not in ((), chosen.shape[:1], chosen.shape):
        shapes = ", ".join(shape_text(x.shape) for x in (condition, chosen, otherwise))
        raise ValueError(f"Inputs to operation of type Select must have the same size and shape, but have {shapes}")
    return np.where(condition.T, chosen.T, otherwise.T).T


def _lower_select(b: Builder, condition: Node, chosen: Node, otherwise: Node) -> Node:
    insist(condition.ndim in (0, 1, chosen.ndim), "the condition has the wrong rank")
    leading = chosen.shape[: condition.ndim]
    condition = b.reshape(b.conform(condition, leading), leading + (1,) * (chosen.ndim - condition.ndim))
    return b.select(b.broadcast_to(condition, chosen.shape), chosen, b.conform(otherwise, chosen.shape))


def _select_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    zeros = raw.ZerosLike(grad)
    return [None, raw.Select(op.inputs[0], grad, zeros), raw.Select(op.inputs[0], zeros, grad)]


def _select_sample(draw: Draw) -> Sample:
    shape = draw.shape()
    return Sample(draw.array(draw.choice(((), shape[:1], shape)), dtype=bool), draw.array(shape), draw.array(shape))


define(
    "Select(condition: bool, t: T, e: T) -> output: T; T: type",
    shape=_select_shape,
    reference=_select,
    lower=_lower_select,
    gradient=_select_gradient,
    sample=_select_sample,
)


def _select_v2(condition: np.ndarray, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    check_broadcast(chosen.shape, otherwise.shape)
    check_broadcast(condition.shape, np.broadcast_shapes(chosen.shape, otherwise.shape))
    return np.where(condition, chosen, otherwise)


def _select_v2_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    condition, chosen, otherwise = op.inputs
    zero = np.zeros((), grad.dtype.numpy)
    parts = raw.SelectV2(condition, grad, zero), raw.SelectV2(condition, zero, grad)
    return [None, unbroadcast(parts[0], chosen), unbroadcast(parts[1], otherwise)]


def _select_v2_sample(draw: Draw) -> Sample:
    shapes = broadcastable_shapes(draw)
    return Sample(draw.array(draw.choice(shapes), dtype=bool), *map(draw.array, shapes))


define(
    "SelectV2(condition: bool, t: T, e: T) -> output: T; T: type",
    shape=lambda *operands: broadcast_sizes(*(x.shape.sizes for x in operands)),
    reference=_select_v2,
    lower=lambda b, condition, chosen, otherwise: b.select(condition, chosen, otherwise),
    gradient=_select_v2_gradient,
    sample=_select_v2_sample,
)


def _hot_axis(axis: int, rank: int) -> int:
    if not -1 <= axis <= rank:
        raise ValueError(f"Expected axis to be -1 or between [0, {rank + 1}).  But received: {axis}")
    return axis % (rank + 1)


def _one_hot_shape(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int) -> Sizes:
    check_rank(0, depth)
    sizes = indices.shape.sizes
    return None if sizes is None else inserted(sizes, _hot_axis(axis, len(sizes)), known_scalar(depth))


def _one_hot(indices: np.ndarray, depth: np.ndarray, on: np.ndarray, off: np.ndarray, *, axis: int) -> np.ndarray:
    check_rank(0, depth, on, off)
    if depth < 0:
        raise ValueError(f"depth must be non-negative, but got: {depth}")
    is_hot = indices[..., None] == np.arange(int(depth))
    return np.moveaxis(np.where(is_hot, on, off), -1, _hot_axis(axis, indices.ndim))


def _lower_one_hot(b: Builder, indices: Node, depth: Node, on: Node, off: Node, *, axis: int) -> Node:
    insist(axis >= -1 and depth.ndim == on.ndim == off.ndim == 0, "the depth and the two values must be scalars")
    axis = b.axis(axis, indices.ndim + 1)
    shape = inserted(indices.shape, axis, *lowered_shape(b, b.reshape(depth, (1,))))
    dtype = np.promote_types(indices.dtype, np.int32)
    hot = b.broadcast_to(b.reshape(b.cast(indices, dtype), inserted(indices.shape, axis, 1)), shape)
    return b.select(b.iota(shape, axis, dtype).eq(hot), on, off)


def _one_hot_sample(draw: Draw) -> Sample:
    indices, depth = draw.array(None, -1, 5, draw.choice((np.uint8, np.int32, np.int64))), draw.integer(1, 5)
    axis = draw.integer(-1, indices.ndim)
    return Sample(indices, np.array(depth, np.int32), draw.array(()), draw.array(()), axis=axis)


define(
    "OneHot(indices: TI, depth: int32, on_value: T, off_value: T) -> output: T; "
    "axis: int = -1; T: type; TI: uint8 | index = int64",
    shape=_one_hot_shape,
    reference=_one_hot,
    lower=_lower_one_hot,
    gradient=no_gradient,
    sample=_one_hot_sample,
)


# Finding.


def _running_totals(b: Builder, counts: Node) -> Node:
    """The sum of each element and all before it, by adding from twice as far back in each round."""
    position = b.iota(counts.shape)

    def advance(totals: Node, reach: Node) -> list[Node]:
        return [totals + b.select(position >= reach, b.gather(totals, position - reach), 0), reach * 2]

    return b.iterate(lambda _, reach: reach < b.dim(counts.size), advance, [counts, b.constant(1, INDEX)])[0]


def _lower_where(b: Builder, x: Node) -> Node:
    blocks = x.size // _BLOCK + 1
    padded = b.insert(b.full((blocks * _BLOCK,), 0, INDEX), b.reshape(b.cast(x.ne(0), INDEX), (x.size,)), (0,))
    flags = b.reshape(padded, (blocks, _BLOCK))

    # A true element's row in the result is the number of true ones before it: in its block, and in earlier blocks.
    within = b.dot(flags, b.constant(np.triu(np.ones((_BLOCK, _BLOCK), INDEX), 1)))
    counts = b.reduce(Prim.ADD, flags, [1])
    earlier = b.reshape(_running_totals(b, counts) - counts, (blocks, 1))
    rows = b.reshape(b.select(flags.ne(0), within + earlier, -1), padded.shape)
    found = b.count(b.reduce(Prim.ADD, counts, [0]))
    flat = b.reshape(b.scatter(b.full((found,), 0, INDEX), rows, b.iota(padded.shape)), (found, 1))

    shape = (found, x.ndim)
    strides = b.dims([dims.product(x.shape[axis + 1 :]) for axis in range(x.ndim)])
    steps = b.apply(Prim.FLOORDIV, b.broadcast_to(flat, shape), b.broadcast_to(strides, shape))
    return b.apply(Prim.MOD, steps, b.broadcast_to(b.dims(x.shape), shape))


define(
    "Where(input: T) -> index: int64; T: numeric | bool = bool",
    shape=lambda x: (None, x.shape.rank),
    reference=lambda x: np.argwhere(x),
    lower=_lower_where,
    gradient=no_gradient,
    sample=lambda draw: Sample(draw.array(draw.shape(1), -1, 1).round() if draw.dtype != bool else draw.array()),
)


# Interleaving. Row `indices[k][i]` of the result is `data[k][i]`, and the last one to name a row wins.


def _stitch_shape(indices: list[Tensor], data: list[Tensor]) -> Sizes:
    row = None
    for picks, part in zip(indices, data):
        sizes, leading = part.shape.sizes, picks.shape.sizes
        if sizes is not None and leading is not None:
            merged(sizes[: len(leading)], leading)
            row = merged(row, sizes[len(leading) :])
    known = [value for value in map(known_value, indices) if value is not None]
    count = _stitched_rows(known) if len(known) == len(indices) else None
    return None if row is None else (count, *row)


def _stitched_rows(indices: Sequence[np.ndarray]) -> int:
    return 1 + max(int(picks.max(initial=-1)) for picks in indices)


def _negative_row(rows: np.ndarray) -> str:
    return f"indices holds {rows.min()}, which is out of range"


def _stitch(indices: list[np.ndarray], data: list[np.ndarray]) -> np.ndarray:
    row = data[0].shape[indices[0].ndim :]
    result = zeros_of((_stitched_rows(indices), *row), data[0].dtype)
    for k, (picks, part) in enumerate(zip(indices, data)):
        if part.shape != picks.shape + row:
            raise ValueError(f"data[{k}].shape = {shape_text(part.shape)} should be {shape_text(picks.shape + row)}")
        if (picks < 0).any():
            raise ValueError(_negative_row(picks))
        result[picks.ravel()] = part.reshape(picks.size, *row)
    return result


def _known_rows(b: Builder, rows: Node) -> list[int] | None:
    """The rows as numbers, if they are so few that they may be the axes of a shape."""
    if not isinstance(rows.size, int) or rows.size > LARGEST_PINNED:
        return None
    try:
        return b.ints(rows)
    except Undecidable:
        return None


def _lower_stitch(b: Builder, indices: list[Node], data: list[Node]) -> Node:
    row = data[0].shape[indices[0].ndim :]
    parts = [b.reshape(b.conform(x, picks.shape + row), (picks.size, *row)) for picks, x in zip(indices, data)]
    values, rows = b.concat(parts, 0), b.concat([b.reshape(picks, (picks.size,)) for picks in indices], 0)
    sources = {target: source for source, target in enumerate(_known_rows(b, rows) or ())}
    if sources and sources.keys() == set(range(len(sources))):
        return b.concat([b.narrow(values, 0, sources[target], 1) for target in range(len(sources))], 0)

    b.check(rows >= 0, _negative_row, rows)
    last = b.apply(Prim.MAX, b.reduce(Prim.MAX, b.cast(rows, INDEX), [0]), -1)
    return b.scatter(b.full((b.count(last + 1), *row), 0, values.dtype), rows, values)


def _stitch_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices = op.inputs[: op.attrs["N"]]
    return [*[None] * len(indices), *(raw.GatherV2(grad, picks, 0) for picks in indices)]


def _stitch_sample(draw: Draw) -> Sample:
    rows, row = draw.rng.permutation(draw.choice((3, 5, 23))).astype(np.int32), draw.shape(0, 2, empty=False)
    indices = [rows[0, ...], rows[1:2].reshape(1, 1), rows[2:]]
    return Sample(indices, [draw.array(picks.shape + row) for picks in indices])


define(
    "DynamicStitch(indices: N*int32, data: N*T) -> merged: T; N: int; T: type",
    shape=_stitch_shape,
    reference=_stitch,
    lower=_lower_stitch,
    gradient=_stitch_gradient,
    sample=_stitch_sample,
)
