"""Ops that move blocks of pixels into the channels or into the batch, and back.

Each splits some axes, transposes, and merges axes again. A `_Shuffle` says how, for sizes of any kind.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.shapes import Dimension, TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.images import FORMATS, channel_axis, moved
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist, lowered_shape, merged, unknown_sizes
from jitgraph.ops.static import known_elements


class _Shuffle(NamedTuple):
    split: Sequence[Any]
    order: Sequence[int]
    merged: Sequence[Any]

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.split).transpose(self.order).reshape(self.merged)

    def lower(self, b: Builder, x: Node) -> Node:
        return b.reshape(b.transpose(b.relabel(x, self.split), self.order), self.merged)


Divide = Callable[[Any, Any], Any]  # An exact division of sizes.


def _divide(size: Any, block: Any) -> Any:
    """For numbers, and for `Dimension`s, which may be unknown."""
    if Dimension(size % block).value:
        raise ValueError(f"Dimension size must be evenly divisible by {block} but is {size}")
    return size // block


def _lowered_divide(b: Builder) -> Divide:
    def divide(size: Any, block: int) -> Any:
        b.require(-(size % block), "the blocks must divide a size evenly")
        return size // block

    return divide


def _check_block_size(block_size: int, op_type: str) -> None:
    if block_size < 2:
        raise ValueError(f"Attr 'block_size' of '{op_type}' Op passed {block_size} less than minimum 2")


# Space and depth.


def _to_depth(sizes: Sequence[Any], block: int, data_format: bytes, divide: Divide) -> _Shuffle:
    axis = channel_axis(data_format)
    batch, height, width, channels = moved(sizes, axis, 3)
    rows, columns = divide(height, block), divide(width, block)
    result = moved((batch, rows, columns, channels * block * block), 3, axis)
    if axis == 3:
        return _Shuffle((batch, rows, block, columns, block, channels), (0, 1, 3, 2, 4, 5), result)
    return _Shuffle((batch, channels, rows, block, columns, block), (0, 3, 5, 1, 2, 4), result)


def _from_depth(sizes: Sequence[Any], block: int, data_format: bytes, divide: Divide) -> _Shuffle:
    axis = channel_axis(data_format)
    batch, rows, columns, depth = moved(sizes, axis, 3)
    channels = divide(depth, block * block)
    result = moved((batch, rows * block, columns * block, channels), 3, axis)
    if axis == 3:
        return _Shuffle((batch, rows, columns, block, block, channels), (0, 1, 3, 2, 4, 5), result)
    return _Shuffle((batch, block, block, channels, rows, columns), (0, 3, 4, 1, 5, 2), result)


def _depth_op(name: str, inverse: str, plan: Callable[..., _Shuffle]) -> None:
    def shape(x: Tensor, *, block_size: int, data_format: bytes) -> Sizes:
        check_rank(4, x)
        _check_block_size(block_size, name)
        return TensorShape(plan(list(x.shape.with_rank(4)), block_size, data_format, _divide).merged).sizes

    def reference(x: np.ndarray, *, block_size: int, data_format: bytes) -> np.ndarray:
        check_rank(4, x)
        return plan(x.shape, block_size, data_format, _divide).apply(x)

    def lower(b: Builder, x: Node, *, block_size: int, data_format: bytes) -> Node:
        insist(x.ndim == 4, "images have four axes")
        return plan(x.shape, block_size, data_format, _lowered_divide(b)).lower(b, x)

    def gradient(op: Operation, grad: Tensor) -> Tensor:
        return getattr(raw, inverse)(grad, block_size=op.attrs["block_size"], data_format=op.attrs["data_format"])

    def sample(draw: Draw) -> Sample:
        block, data_format = draw.integer(2, 3), draw.choice(FORMATS)
        multiples = (1, block, block, 1) if plan is _to_depth else (1, 1, 1, block * block)
        sizes = [draw.integer(1, 3) * multiple for multiple in multiples]
        return Sample(draw.array(moved(sizes, 3, channel_axis(data_format))), block_size=block, data_format=data_format)

    declaration = f"{name}(input: T) -> output: T; T: type; block_size: int; data_format: string = 'NHWC'"
    define(declaration, shape=shape, reference=reference, lower=lower, gradient=gradient, sample=sample)


_depth_op("SpaceToDepth", "DepthToSpace", _to_depth)
_depth_op("DepthToSpace", "SpaceToDepth", _from_depth)


# Space and batch. The spatial axes follow the batch, one for each block size. Margins are paddings or crops.


def _to_batch(sizes: Sequence[Any], blocks: Sequence[Any], divide: Divide) -> _Shuffle:
    count, rest = len(blocks), sizes[len(blocks) + 1 :]
    spatial = list(map(divide, sizes[1:], blocks))
    split = (sizes[0], *(size for pair in zip(spatial, blocks) for size in pair), *rest)
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, len(split)))
    return _Shuffle(split, order, (sizes[0] * math.prod(blocks), *spatial, *rest))


def _from_batch(sizes: Sequence[Any], blocks: Sequence[Any], divide: Divide) -> _Shuffle:
    count, batch = len(blocks), divide(sizes[0], math.prod(blocks))
    split = (*blocks, batch, *sizes[1:])
    order = (count, *(axis for k in range(count) for axis in (count + 1 + k, k)), *range(2 * count + 1, len(split)))
    return _Shuffle(split, order, (batch, *(size * n for size, n in zip(sizes[1:], blocks)), *sizes[count + 1 :]))


def _on_every_axis(margins: Sequence[Any], rank: int) -> list[tuple[Any, Any]]:
    """From the flat margins of the spatial axes to a pair for each axis."""
    pairs = [(0, 0), *zip(margins[::2], margins[1::2])]
    return pairs + [(0, 0)] * (rank - len(pairs))


def _check_numbers(blocks: Sequence[int | None], margins: Sequence[int | None]) -> None:
    if any(block is not None and block < 1 for block in blocks):
        raise ValueError("block_shape must be positive")
    if any(margin is not None and margin < 0 for margin in margins):
        raise ValueError("Paddings and crops must be non-negative")


def _batch_sizes(x: Tensor, blocks: Sequence[int | None] | None, margins: Tensor, pads: bool) -> Sizes:
    merged((None if blocks is None else len(blocks), 2), margins.shape.sizes)
    if blocks is None or x.shape.rank is None:
        return unknown_sizes(x.shape.rank)
    check_least_rank(len(blocks) + 1, x)
    widths = known_elements(margins) or [None] * (2 * len(blocks))
    _check_numbers(blocks, widths)
    totals = [Dimension(before) + Dimension(after) for before, after in _on_every_axis(widths, x.shape.rank)]
    factors = list(map(Dimension, blocks))
    if pads:
        return TensorShape(
            _to_batch([size + more for size, more in zip(x.shape, totals)], factors, _divide).merged
        ).sizes
    whole = _from_batch(list(x.shape), factors, _divide).merged
    return TensorShape([size - less for size, less in zip(whole, totals)]).sizes


def _rebatch(x: np.ndarray, block_shape: np.ndarray, margins: np.ndarray, pads: bool) -> np.ndarray:
    check_rank(1, block_shape)
    check_least_rank(block_shape.size + 1, x)
    merged((block_shape.size, 2), margins.shape)
    blocks, widths = block_shape.tolist(), margins.ravel().tolist()
    _check_numbers(blocks, widths)
    pairs = _on_every_axis(widths, x.ndim)
    if pads:
        x = np.pad(x, pairs)
        return _to_batch(x.shape, blocks, _divide).apply(x)
    x = _from_batch(x.shape, blocks, _divide).apply(x)
    if any(sum(pair) > size for size, pair in zip(x.shape, pairs)):
        raise ValueError("cropped_shape must be non-negative")
    return x[tuple(slice(before, size - after) for size, (before, after) in zip(x.shape, pairs))]


def _lower_rebatch(b: Builder, x: Node, blocks: Sequence[int], margins: Node, pads: bool) -> Node:
    insist(len(blocks) < x.ndim and all(block > 0 for block in blocks), "each spatial axis needs a positive block size")
    widths = lowered_shape(b, b.reshape(b.conform(margins, (len(blocks), 2)), (2 * len(blocks),)))
    starts, ends = zip(*_on_every_axis(widths, x.ndim))
    if pads:
        padded = [size + before + after for size, before, after in zip(x.shape, starts, ends)]
        return _to_batch(padded, blocks, _lowered_divide(b)).lower(b, b.insert(b.full(padded, 0, x.dtype), x, starts))
    x = _from_batch(x.shape, blocks, _lowered_divide(b)).lower(b, x)
    cropped = [size - before - after for size, before, after in zip(x.shape, starts, ends)]
    for size in cropped:
        b.require(size, "a crop cannot be larger than its axis")
    return b.slice(x, starts, cropped)


def _draw_batch(draw: Draw, blocks: np.ndarray, channels: tuple[int, ...], pads: bool) -> tuple[np.ndarray, np.ndarray]:
    batch, spatial = draw.integer(1, 2), draw.array(blocks.shape, 2, 3, np.int32)
    margins = draw.array((blocks.size, 2), 0, 1, np.int32)
    shape = (batch, *(spatial * blocks - margins.sum(1))) if pads else (batch * blocks.prod(), *spatial)
    return draw.array(shape + channels), margins


def _batch_op(head: str, types: str, inverse: str, pads: bool) -> None:
    def shape(x: Tensor, block_shape: Tensor, margins: Tensor) -> Sizes:
        check_rank(1, block_shape)
        return _batch_sizes(x, known_elements(block_shape), margins, pads)

    def lower(b: Builder, x: Node, block_shape: Node, margins: Node) -> Node:
        insist(block_shape.ndim == 1, "the block sizes must be a vector")
        return _lower_rebatch(b, x, b.ints(block_shape), margins, pads)

    def sample(draw: Draw) -> Sample:
        blocks = draw.array([draw.integer(1, 3)], 1, 3, np.int32)
        x, margins = _draw_batch(draw, blocks, draw.choice(((), (3,), (2, 2))), pads)
        return Sample(x, blocks, margins)

    define(
        f"{head} -> output: T; T: real | bool; Tblock_shape: index = int32; {types}",
        shape=shape,
        reference=lambda x, block_shape, margins: _rebatch(x, block_shape, margins, pads),
        lower=lower,
        gradient=lambda op, grad: [getattr(raw, inverse)(grad, *op.inputs[1:]), None, None],
        sample=sample,
    )


def _square_batch_op(head: str, types: str, inverse: str, pads: bool) -> None:
    """The older form, for images and square blocks."""

    def shape(x: Tensor, margins: Tensor, *, block_size: int) -> Sizes:
        check_rank(4, x)
        _check_block_size(block_size, head.partition("(")[0])
        return _batch_sizes(x, [block_size] * 2, margins, pads) or unknown_sizes(4)

    def reference(x: np.ndarray, margins: np.ndarray, *, block_size: int) -> np.ndarray:
        check_rank(4, x)
        return _rebatch(x, np.full(2, block_size), margins, pads)

    def lower(b: Builder, x: Node, margins: Node, *, block_size: int) -> Node:
        insist(x.ndim == 4, "images have four axes")
        return _lower_rebatch(b, x, [block_size] * 2, margins, pads)

    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        return [getattr(raw, inverse)(grad, op.inputs[1], block_size=op.attrs["block_size"]), None]

    def sample(draw: Draw) -> Sample:
        block = draw.integer(2, 3)
        return Sample(*_draw_batch(draw, np.full(2, block), (draw.integer(1, 3),), pads), block_size=block)

    declaration = f"{head} -> output: T; T: real | bool; block_size: int; {types}"
    define(declaration, shape=shape, reference=reference, lower=lower, gradient=gradient, sample=sample)


_PADDINGS = "Tpaddings: index = int32"
_batch_op("SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings)", _PADDINGS, "BatchToSpaceND", True)
_batch_op(
    "BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops)",
    "Tcrops: index = int32",
    "SpaceToBatchND",
    False,
)
_square_batch_op("SpaceToBatch(input: T, paddings: Tpaddings)", _PADDINGS, "BatchToSpace", True)
_square_batch_op("BatchToSpace(input: T, crops: Tidx)", "Tidx: index = int32", "SpaceToBatch", False)
