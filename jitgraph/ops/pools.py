"""Max and average pools, in two and three dimensions. Padding never counts towards either."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Rule, Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import described_shape
from jitgraph.ops.static import constant_shape, known_value
from jitgraph.ops.window_views import (
    across_taps,
    are_tiles,
    by_phases,
    slides_over,
    take,
    take_gradient,
    take_shape,
    tap_axes,
    tiled,
    windows,
)
from jitgraph.ops.windows import FORMATS, Grid, Slide, Window, draw_window, permuted, windowed

_ATTRS = ("ksize", "strides", "padding", "data_format")


def _pooled_shape(window: Window, x: Tensor, *_: Tensor) -> Sizes:
    sizes = window.static_input(x.shape.sizes)
    return window.static_output(sizes, window.taps, sizes[-1])


def _input_shape(window: Window, x: Tensor, *_: Tensor) -> Sizes:
    return window.static_sizes(x.shape.sizes)


def _declared(rank: int) -> str:
    return f"padding: string; data_format: string = {FORMATS[rank][0]!r}"


def _define(head: str, rank: int, rules: Sequence[Rule], **others: Rule) -> None:
    shape, reference, lower = (windowed(rule, rank, _ATTRS) for rule in rules)
    declaration = f"{head}; ksize: ints; strides: ints; {_declared(rank)}"
    define(declaration, shape=shape, reference=reference, lower=lower, **others)


def _alike(op_type: str, op: Operation, *inputs: Tensor) -> Tensor:
    """Adds an op with the window of `op`, whether that is in its attributes or in its last two inputs."""
    if "ksize" not in op.attrs:
        inputs += tuple(op.inputs[-2:])
    return getattr(raw, op_type)(*inputs, **{name: op.attrs[name] for name in _ATTRS if name in op.attrs})


def _sampler(rank: int, operands: Rule) -> Callable[[Draw], Sample]:
    """`operands` chooses among an input, its maxima, an array like the output and another like the input."""

    def sample(draw: Draw) -> Sample:
        taps = [draw.integer(1, 5 - rank) for _ in range(rank)]
        strides = taps if draw.flag() else [draw.integer(1, 5 - rank) for _ in range(rank)]
        lengths, attrs = draw_window(draw, rank, taps, ksize=taps, strides=strides)
        window = Window.parse(rank, **attrs)
        shape = permuted((draw.integer(1, 2), *lengths, draw.choice((1, 3, 17))), window.outward)
        distinct = draw.rng.permutation(math.prod(shape)).reshape(shape) - 20
        x = (distinct / 8 if draw.dtype.kind == "f" else distinct).astype(draw.dtype)
        y = _max_pool(window, x).astype(draw.dtype)
        return Sample(*operands(x, y, draw.array(y.shape), draw.array(shape)), **attrs)

    return sample


# Max pools. As in TensorFlow, they pass over NaNs and never give less than the lowest finite number.


def _lowest(dtype: np.dtype) -> Any:
    return np.finfo(dtype).min if dtype.kind == "f" else np.iinfo(dtype).min


def _ignored(dtype: np.dtype) -> Any:
    """What to pad with."""
    return np.nan if dtype.kind == "f" else _lowest(dtype)


def _maxima(grid: Grid, x: np.ndarray) -> np.ndarray:
    return functools.reduce(np.fmax, grid.gather(x, _ignored(x.dtype)), _lowest(x.dtype))


def _max_pool(window: Window, x: np.ndarray) -> np.ndarray:
    x = window.take("input", x).astype(x.dtype, copy=False)
    return _maxima(window.over(x.shape, window.taps), x).transpose(window.outward)


def _winners(window: Window, x: np.ndarray, y: np.ndarray) -> tuple[Grid, list[np.ndarray]]:
    """For each tap, the windows whose first maximum it holds."""
    x = window.take("orig_input", x)
    window.check_rank("orig_output", y.shape)
    grid = window.over(x.shape, window.taps)
    maxima = _maxima(grid, x)
    undecided, winners = np.ones(maxima.shape, bool), []
    for under in grid.gather(x, np.nan):
        winners.append(undecided & (np.maximum(under, _lowest(x.dtype)) == maxima))
        undecided &= ~winners[-1]
    return grid, winners


def _max_pool_grad(window: Window, x: np.ndarray, y: np.ndarray, grad: np.ndarray) -> np.ndarray:
    (grid, winners), grad = _winners(window, x, y), window.take("out_backprop", grad)
    grid.check_gradient(grad, winners[0].shape[-1])
    return grid.scatter((np.where(won, grad, 0) for won in winners), grad.dtype).transpose(window.outward)


def _max_pool_grad_grad(window: Window, x: np.ndarray, y: np.ndarray, grad: np.ndarray) -> np.ndarray:
    grid, winners = _winners(window, x, y)
    if grad.shape != x.shape:
        raise ValueError(f"Expected grad shape to be {list(x.shape)}, but got {list(grad.shape)}")
    terms = (np.where(won, under, 0) for won, under in zip(winners, grid.gather(window.take("grad", grad))))
    return np.transpose(sum(terms), window.outward)


def _lower_maxima(b: Builder, x: Node, slides: Sequence[Slide]) -> Node:
    candidates = b.apply(Prim.MAX, _lowest(x.dtype), windows(b, x, slides, _ignored(x.dtype)))
    return b.reduce(Prim.MAX, candidates, tap_axes(len(slides)))


def _lower_max_pool(window: Window, b: Builder, x: Node) -> Node:
    x = take(b, window, x)
    return b.transpose(_lower_maxima(b, x, slides_over(b, window, x.shape, window.taps)), window.outward)


def _tap_numbers(b: Builder, window: Window) -> Node:
    """`[*taps, 1]`, counting in the order in which ties are broken."""
    return b.constant(np.arange(math.prod(window.taps)).reshape(*window.taps, 1), np.int32)


def _lower_winners(window: Window, b: Builder, x: Node, y: Node) -> tuple[list[Slide], Node]:
    """The number of the tap that holds each window's first maximum. The maxima are shared with the forward op."""
    x, y = take(b, window, x), take(b, window, y)
    slides = slides_over(b, window, x.shape, window.taps)
    candidates = b.apply(Prim.MAX, windows(b, x, slides, np.nan), _lowest(x.dtype))
    holds = candidates.eq(across_taps(b, _lower_maxima(b, x, slides), window.rank))
    numbers = b.select(holds, _tap_numbers(b, window), math.prod(window.taps))
    return slides, b.reduce(Prim.MIN, numbers, tap_axes(window.rank))


def _lower_max_pool_grad(window: Window, b: Builder, x: Node, y: Node, grad: Node) -> Node:
    slides, winners = _lower_winners(window, b, x, y)
    grad, numbers = b.conform(take(b, window, grad), winners.shape), _tap_numbers(b, window)

    def shares(of_windows: Rule, of_taps: Rule) -> Node:
        return b.select(of_windows(winners).eq(of_taps(numbers)), of_windows(grad), 0)

    return _hand_back(window, b, slides, shares)


def _hand_back(window: Window, b: Builder, slides: Sequence[Slide], shares: Callable[[Rule, Rule], Node]) -> Node:
    """Sums each input element's `shares`, which gets the views to take of arrays by window and of arrays by tap."""
    rank = window.rank
    if are_tiles(slides):
        result = tiled(b, slides, lambda lay_out: shares(lambda y: lay_out(across_taps(b, y, rank)), lay_out))
    else:
        result = by_phases(
            b, slides, lambda phase: b.reduce(Prim.ADD, shares(phase.windows, phase.taps), tap_axes(rank))
        )
    return b.transpose(result, window.outward)


def _lower_max_pool_grad_grad(window: Window, b: Builder, x: Node, y: Node, grad: Node) -> Node:
    slides, winners = _lower_winners(window, b, x, y)
    under = windows(b, take(b, window, b.conform(grad, x.shape)), slides)
    terms = b.select(across_taps(b, winners, window.rank).eq(_tap_numbers(b, window)), under, 0)
    return b.transpose(b.reduce(Prim.ADD, terms, tap_axes(window.rank)), window.outward)


def _define_fed(head: str, rank: int, rules: Sequence[Rule], *, gradient: Rule, sample: Rule) -> None:
    """Like `_define`, for an op whose last two inputs are `ksize` and `strides`."""
    shape, reference, lower = rules

    def shape_rule(*inputs: Tensor, padding: bytes, data_format: bytes) -> Sizes:
        ksize, strides = map(known_value, inputs[-2:])
        if ksize is None or strides is None:
            return (None,) * (rank + 2)
        return shape(parse(ksize.ravel().tolist(), strides.ravel().tolist(), padding, data_format), *inputs[:-2])

    def reference_rule(*inputs: np.ndarray, padding: bytes, data_format: bytes) -> np.ndarray:
        ksize, strides = (vector.ravel().tolist() for vector in inputs[-2:])
        return reference(parse(ksize, strides, padding, data_format), *inputs[:-2])

    def lower_rule(b: Builder, *inputs: Node, padding: bytes, data_format: bytes) -> Node:
        try:
            window = parse(b.ints(inputs[-2]), b.ints(inputs[-1]), padding, data_format)
        except ValueError as error:
            raise InvalidOperands(str(error)) from None
        return lower(window, b, *inputs[:-2])

    def parse(ksize: list[int], strides: list[int], padding: bytes, data_format: bytes) -> Window:
        return Window.parse(rank, strides, padding, data_format, ksize=ksize)

    def sample_rule(draw: Draw) -> Sample:
        drawn = sample(draw)
        vectors = [np.array(drawn.attrs.pop(name), np.int32) for name in ("ksize", "strides")]
        return Sample(*drawn.inputs, *vectors, **drawn.attrs)

    define(
        f"{head.replace(')', ', ksize: int32, strides: int32)')}; {_declared(rank)}",
        shape=shape_rule,
        reference=reference_rule,
        lower=lower_rule,
        gradient=lambda op, grad: [*gradient(op, grad), None, None],
        sample=sample_rule,
    )


def _max_pools(pattern: str, rank: int, define_op: Callable[..., None]) -> None:
    forward, backward, second = (pattern.format(suffix) for suffix in ("", "Grad", "GradGrad"))

    def transposed_by(op_type: str) -> Rule:
        def gradient(op: Operation, grad: Tensor) -> list[Tensor]:
            x, y = op.inputs[:2]
            return [raw.ZerosLike(x), raw.ZerosLike(y), _alike(op_type, op, x, y, grad)]

        return gradient

    define_op(
        f"{forward}(input: T) -> output: T; T: floating" + "|index|int8|int16|uint8|uint16 = float32" * (rank == 2),
        rank,
        (_pooled_shape, _max_pool, _lower_max_pool),
        gradient=lambda op, grad: [_alike(backward, op, op.inputs[0], op.outputs[0], grad)],
        sample=_sampler(rank, lambda x, y, like_y, like_x: [x]),
    )
    original = "TInput" if rank == 3 else "T"
    define_op(
        f"{backward}(orig_input: {original}, orig_output: {original}, grad: T) -> output: T; T: floating = float32"
        + "; TInput: floating = float32" * (rank == 3),
        rank,
        (_input_shape, _max_pool_grad, _lower_max_pool_grad),
        gradient=transposed_by(second),
        sample=_sampler(rank, lambda x, y, like_y, like_x: [x, y, like_y]),
    )
    define_op(
        f"{second}(orig_input: T, orig_output: T, grad: T) -> output: T; T: floating",
        rank,
        (_pooled_shape, _max_pool_grad_grad, _lower_max_pool_grad_grad),
        gradient=transposed_by(backward),
        sample=_sampler(rank, lambda x, y, like_y, like_x: [x, y, like_x]),
    )


_max_pools("MaxPool{}", 2, _define)
_max_pools("MaxPool{}V2", 2, _define_fed)
_max_pools("MaxPool3D{}", 3, _define)


# Average pools.


def _counts(window: Window, shape: Sequence[int], dtype: np.dtype) -> Any:
    """How many elements of the input each window holds."""
    ones = np.ones((1, *shape[1:-1], 1), dtype)
    return sum(window.over(ones.shape, window.taps).gather(ones))


def _avg_pool(window: Window, x: np.ndarray) -> np.ndarray:
    x = window.take("input", x)
    sums = sum(window.over(x.shape, window.taps).gather(x))
    return (sums / _counts(window, x.shape, x.dtype)).transpose(window.outward)


def _avg_pool_grad(window: Window, sizes: np.ndarray, grad: np.ndarray) -> np.ndarray:
    shape, grad = described_shape(sizes), window.take("out_backprop", grad)
    window.check_rank("orig_input_shape", shape)
    shape = permuted(shape, window.inward)
    grid = window.over(shape, window.taps)
    grid.check_gradient(grad, shape[-1])
    share = grad / _counts(window, shape, grad.dtype)
    return grid.scatter((share for _ in grid.taps()), grad.dtype).transpose(window.outward)


def _lower_counts(b: Builder, slides: Sequence[Slide], dtype: np.dtype) -> Node:
    if all(slide.room == (0, 0) for slide in slides):
        return b.constant(math.prod(slide.taps for slide in slides), dtype)
    ones = b.full((1, *(slide.length for slide in slides), 1), 1, dtype)
    return b.reduce(Prim.ADD, windows(b, ones, slides), tap_axes(len(slides)))


def _lower_avg_pool(window: Window, b: Builder, x: Node) -> Node:
    x = take(b, window, x)
    slides = slides_over(b, window, x.shape, window.taps)
    sums = b.reduce(Prim.ADD, windows(b, x, slides), tap_axes(window.rank))
    return b.transpose(sums / _lower_counts(b, slides, x.dtype), window.outward)


def _lower_avg_pool_grad(window: Window, b: Builder, sizes: Node, grad: Node) -> Node:
    shape = take_shape(b, window, sizes)
    slides = slides_over(b, window, shape, window.taps)
    grad = take_gradient(b, window, grad, shape[0], slides, shape[-1])
    share = grad / b.broadcast_to(_lower_counts(b, slides, grad.dtype), grad.shape)
    return _hand_back(window, b, slides, lambda of_windows, _: of_windows(share))


def _avg_pools(name: str, rank: int, operand: str) -> None:
    _define(
        f"{name}({operand}: T) -> output: T; T: floating",
        rank,
        (_pooled_shape, _avg_pool, _lower_avg_pool),
        gradient=lambda op, grad: [_alike(f"{name}Grad", op, raw.Shape(op.inputs[0]), grad)],
        sample=_sampler(rank, lambda x, y, like_y, like_x: [like_x]),
    )
    _define(
        f"{name}Grad(orig_input_shape: int32, grad: T) -> output: T; T: floating",
        rank,
        (lambda window, sizes, _: window.static_sizes(constant_shape(sizes)), _avg_pool_grad, _lower_avg_pool_grad),
        gradient=lambda op, grad: [None, _alike(name, op, grad)],
        sample=_sampler(rank, lambda x, y, like_y, like_x: [np.array(x.shape, np.int32), like_y]),
    )


_avg_pools("AvgPool", 2, "value")
_avg_pools("AvgPool3D", 3, "input")
