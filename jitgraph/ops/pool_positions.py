"""The max pool that also says where each maximum is, as the decoders of segmentation models need."""

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.windows import Window

Ints = tuple[int, ...]


def _shapes(x: Tensor, *, ksize: Ints, strides: Ints, padding: bytes) -> list[Sizes]:
    window = Window.parse(2, strides, padding, b"NHWC", ksize=ksize)
    sizes = window.static_input(x.shape.sizes)
    return [window.static_output(sizes, window.taps, sizes[-1])] * 2


def _pool(
    x: np.ndarray, *, ksize: Ints, strides: Ints, padding: bytes, include_batch_in_index: bool
) -> list[np.ndarray]:
    window = Window.parse(2, strides, padding, b"NHWC", ksize=ksize)
    window.check_rank("input", x.shape)
    grid = window.over(x.shape, window.taps)
    maxima, winners = np.zeros(grid.output_shape(x.shape[3]), x.dtype), np.full(grid.output_shape(x.shape[3]), -1)
    for values, positions in zip(grid.gather(x), grid.gather(np.arange(x.size).reshape(x.shape), -1)):
        wins = (positions >= 0) & ((winners < 0) | (values > maxima))
        maxima, winners = np.where(wins, values, maxima), np.where(wins, positions, winners)
    return [maxima, winners if include_batch_in_index else winners % np.prod(x.shape[1:])]


def _gradient(op: Operation, grad: Tensor, _: Tensor) -> Tensor:
    window = {name: op.attrs[name] for name in ("ksize", "strides", "padding")}
    return raw.MaxPoolGrad(op.inputs[0], op.outputs[0], grad, **window)


def _sample(draw: Draw) -> Sample:
    x = draw.rng.permutation(120).reshape(2, 5, 4, 3).astype(draw.dtype)
    ksize, strides = ([1, draw.integer(1, 3), draw.integer(1, 3), 1] for _ in range(2))
    padding = draw.choice(("SAME", "VALID"))
    return Sample(x, ksize=ksize, strides=strides, padding=padding, include_batch_in_index=draw.flag())


define(
    "MaxPoolWithArgmax(input: T) -> output: T, argmax: Targmax; ksize: ints; strides: ints; Targmax: index = int64; "
    "padding: string; include_batch_in_index: bool = False; T: real",
    shape=_shapes,
    reference=_pool,
    gradient=_gradient,
    sample=_sample,
)
