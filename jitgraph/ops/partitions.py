"""Ops that find the chosen elements of a tensor, deal its rows out, or interleave several tensors."""

from collections.abc import Sequence

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.facts import Undecidable
from jitgraph.ir.known import LARGEST_PINNED
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.indexing import first_wrong
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.segments import sizes_after
from jitgraph.ops.sizes import merged, shape_text, zeros_of
from jitgraph.ops.static import known_value

# Finding.


def number_chosen(b: Builder, chosen: Node) -> tuple[Node, Dim]:
    """Numbers the true elements of a vector from 0 and gives the others -1, which scatters skip. Also counts them."""
    flags = b.cast(chosen, INDEX)
    numbers = b.select(chosen, b.scan(Prim.ADD, flags, 0) - 1, -1)
    return numbers, b.count(b.reduce(Prim.ADD, flags, [0]))


def _chosen_positions(b: Builder, chosen: Node) -> Node:
    """Where the true elements are, in the flattened array."""
    numbers, count = number_chosen(b, b.reshape(chosen, (chosen.size,)))
    return b.scatter(b.full((count,), 0, INDEX), numbers, b.iota(numbers.shape))


def unravel(b: Builder, positions: Node, shape: Sequence[Dim]) -> Node:
    """The coordinates of each position in a flattened array of this shape."""
    column = b.reshape(positions, (positions.size, 1))
    if len(shape) == 1:
        return column
    result = (positions.size, len(shape))
    strides = b.dims([dims.product(shape[axis + 1 :]) for axis in range(len(shape))])
    steps = b.apply(Prim.FLOORDIV, b.broadcast_to(column, result), b.broadcast_to(strides, result))
    return b.apply(Prim.MOD, steps, b.broadcast_to(b.dims(shape), result))


define(
    "Where(input: T) -> index: int64; T: numeric | bool = bool",
    shape=lambda x: (None, x.shape.rank),
    reference=lambda x: np.argwhere(x),
    lower=lambda b, x: unravel(b, _chosen_positions(b, x.ne(0)), x.shape),
    gradient=no_gradient,
    sample=lambda draw: Sample(draw.array(draw.shape(1), -1, 1).round() if draw.dtype != bool else draw.array()),
)


# Dealing out. Result `k` holds, in order, the rows whose partition is `k`.


def _partition_shape(data: Tensor, partitions: Tensor, *, num_partitions: int) -> list[Sizes]:
    if num_partitions < 1:
        raise ValueError(f"num_partitions must be at least 1, but is {num_partitions}")
    row = sizes_after(data, partitions)
    return [None if row is None else (None, *row)] * num_partitions


def _bad_partition(partitions: np.ndarray, count: int) -> str:
    element, position = first_wrong("partitions", (partitions < 0) | (partitions >= count))
    return f"{element} = {partitions[position]} is not in [0, {count})"


def _partition(data: np.ndarray, partitions: np.ndarray, *, num_partitions: int) -> list[np.ndarray]:
    if data.shape[: partitions.ndim] != partitions.shape:
        shapes = f"data.shape = {shape_text(data.shape)}, partitions.shape = {shape_text(partitions.shape)}"
        raise ValueError(f"data.shape must start with partitions.shape, got {shapes}")
    if ((partitions < 0) | (partitions >= num_partitions)).any():
        raise ValueError(_bad_partition(partitions, num_partitions))
    return [data[partitions == k] for k in range(num_partitions)]


def _lower_partition(b: Builder, data: Node, partitions: Node, *, num_partitions: int) -> list[Node]:
    row = data.shape[partitions.ndim :]
    rows = b.reshape(b.conform(data, partitions.shape + row), (partitions.size, *row))
    exists = (partitions >= 0) & (partitions < num_partitions)
    b.check(exists, lambda partitions: _bad_partition(partitions, num_partitions), partitions)
    return [b.gather(rows, _chosen_positions(b, partitions.eq(k))) for k in range(num_partitions)]


def _partition_gradient(op: Operation, *grads: Tensor) -> list[Tensor | None]:
    data, partitions = op.inputs
    positions = raw.Reshape(raw.Range(0, raw.Size(partitions), 1), raw.Shape(partitions))
    origins = raw.DynamicPartition(positions, partitions, num_partitions=len(grads))
    return [raw.Reshape(raw.DynamicStitch(origins, grads), raw.Shape(data)), None]


def _partition_sample(draw: Draw) -> Sample:
    data, count = draw.array(), draw.integer(1, 3)
    partitions = draw.array(data.shape[: draw.integer(0, data.ndim)], 0, count - 1, np.int32)
    return Sample(data, partitions, num_partitions=count)


define(
    "DynamicPartition(data: T, partitions: int32) -> outputs: num_partitions*T; num_partitions: int; T: type",
    shape=_partition_shape,
    reference=_partition,
    lower=_lower_partition,
    gradient=_partition_gradient,
    sample=_partition_sample,
)


# Interleaving. Row `indices[k][i]` of the result is `data[k][i]`, and the last one to name a row wins.


def _stitch_shape(indices: list[Tensor], data: list[Tensor]) -> Sizes:
    row = merged(*map(sizes_after, data, indices))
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
