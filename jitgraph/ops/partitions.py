"""Ops that find the chosen elements of a tensor, deal its rows out, or interleave several tensors."""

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
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import merged, shape_text, zeros_of
from jitgraph.ops.static import known_value

_BLOCK = 16  # How many flags a running count takes at once.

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
