"""Local response normalisation: each channel is damped by the squares of its neighbours."""

import functools
import operator
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, insist, merged

_ATTRS = (
    "depth_radius: int = 5; bias: float = 1.0; alpha: float = 1.0; beta: float = 0.5; T: float16 | float32 = float32"
)


def _shape(*images: Tensor, depth_radius: int) -> Sizes:
    check_rank(4, *images)
    if depth_radius < 0:
        raise ValueError(f"depth_radius must not be negative, but is {depth_radius}")
    return merged((None,) * 4, *(x.shape.sizes for x in images))


def _window_sums(x: np.ndarray, radius: int) -> np.ndarray:
    check_rank(4, x)
    sums = np.empty(x.shape)
    for channel in range(x.shape[3]):
        sums[..., channel] = x[..., max(channel - radius, 0) : channel + radius + 1].sum(-1)
    return sums


def _normalise(x: np.ndarray, *, depth_radius: int, bias: float, alpha: float, beta: float) -> np.ndarray:
    return x * (bias + alpha * _window_sums(np.square(x, dtype=float), depth_radius)) ** -beta


def _backward(
    grad: np.ndarray, x: np.ndarray, y: np.ndarray, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> np.ndarray:
    merged(grad.shape, x.shape, y.shape)
    norm = bias + alpha * _window_sums(np.square(x, dtype=float), depth_radius)
    return grad * norm**-beta - 2 * alpha * beta * _window_sums(grad / norm * y, depth_radius) * x


def _lower_window_sums(b: Builder, x: Node, radius: int) -> Node:
    insist(x.ndim == 4, "images have four axes")
    *pixels, channels = x.shape
    if isinstance(channels, int):
        radius = min(radius, channels)
    padded = b.insert(b.full((*pixels, channels + 2 * radius), 0, x.dtype), x, (0, 0, 0, radius))
    return functools.reduce(operator.add, (b.narrow(padded, 3, start, channels) for start in range(2 * radius + 1)))


def _damping(b: Builder, norm: Node, beta: float) -> Node:
    """`norm ** -beta`. The usual exponents need only square roots."""
    root = b.apply(Prim.SQRT, norm)
    if beta == 0.5:
        return 1 / root
    if beta == 0.75:
        return 1 / (root * b.apply(Prim.SQRT, root))
    return b.apply(Prim.POW, norm, -beta)


def _lower(b: Builder, x: Node, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Node:
    return x * _damping(b, bias + alpha * _lower_window_sums(b, x * x, depth_radius), beta)


def _lower_backward(
    b: Builder, grad: Node, x: Node, y: Node, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Node:
    grad, y = b.conform(grad, x.shape), b.conform(y, x.shape)
    norm = bias + alpha * _lower_window_sums(b, x * x, depth_radius)
    return grad * _damping(b, norm, beta) - 2 * alpha * beta * x * _lower_window_sums(b, grad * y / norm, depth_radius)


def _gradient(op: Operation, grad: Tensor) -> Tensor:
    attrs = {name: op.attrs[name] for name in ("depth_radius", "bias", "alpha", "beta")}
    return raw.LRNGrad(grad, op.inputs[0], op.outputs[0], **attrs)


def _draw_attrs(draw: Draw) -> dict[str, Any]:
    return {"depth_radius": draw.integer(0, 4), "bias": 1.5, "alpha": 0.2, "beta": draw.choice((0.5, 0.75, 1.3))}


def _backward_sample(draw: Draw) -> Sample:
    x, attrs = draw.array(draw.shape(4, 4, empty=False)), _draw_attrs(draw)
    return Sample(draw.array(x.shape), x, _normalise(x, **attrs).astype(x.dtype), **attrs)


define(
    f"LRN(input: T) -> output: T; {_ATTRS}",
    shape=_shape,
    reference=_normalise,
    lower=_lower,
    gradient=_gradient,
    sample=lambda draw: Sample(draw.array(draw.shape(4, 4, empty=False)), **_draw_attrs(draw)),
)
define(
    f"LRNGrad(input_grads: T, input_image: T, output_image: T) -> output: T; {_ATTRS}",
    shape=_shape,
    reference=_backward,
    lower=_lower_backward,
    sample=_backward_sample,
)
