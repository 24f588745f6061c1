"""Activation functions with the ops that carry gradients back through them, and the addition of a bias."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Rule, Sizes, define, keywords, same_shape
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist, merged, replaced

_SELU_SCALE = 1.0507009873554804934193349852946
_SELU_DEPTH = 1.7580993408473768599402175208123  # The scale times alpha: how far below zero the function goes.


def _activation(
    name: str,
    *,
    reference: Rule,
    lower: Rule,
    backward: Rule,
    lower_backward: Rule,
    curvature: Callable[[Tensor, Tensor], Tensor] | None = None,
    attrs: str = "T: floating",
    from_outputs: bool = False,
) -> None:
    """Defines `name` and `nameGrad`, which multiplies a gradient by the slope at the features, or at the outputs.

    `curvature(weight, x)` is `weight` times the derivative of that slope. Without it, the function is piecewise linear.
    """
    has_alpha = "alpha" in keywords(reference)

    def carry_back(op: Operation, grad: Tensor, x: Tensor) -> Tensor:
        return getattr(raw, f"{name}Grad")(grad, x, **{key: op.attrs[key] for key in keywords(reference)})

    def second_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
        first, x = op.inputs
        return [carry_back(op, grad, x), curvature(grad * first, x) if curvature else raw.ZerosLike(x)]

    def sample(draw: Draw, operands: int) -> Sample:
        shape = draw.shape()
        alpha = {"alpha": draw.choice((0.2, 0.0, -0.5, 2.0))} if has_alpha else {}
        return Sample(*(draw.array(shape, -8, 8) for _ in range(operands)), **alpha)

    define(
        f"{name}(features: T) -> activations: T; {attrs}",
        shape=same_shape,
        reference=reference,
        lower=lower,
        gradient=lambda op, grad: carry_back(op, grad, op.outputs[0] if from_outputs else op.inputs[0]),
        sample=lambda draw: sample(draw, 1),
    )
    define(
        f"{name}Grad(gradients: T, {'outputs' if from_outputs else 'features'}: T) -> backprops: T; {attrs}",
        shape=lambda grad, x: merged(grad.shape.sizes, x.shape.sizes),
        reference=backward,
        lower=lower_backward,
        gradient=second_gradient,
        sample=lambda draw: sample(draw, 2),
    )


def _like(grad: np.ndarray, x: np.ndarray) -> np.ndarray:
    """`x`, which must have the shape of `grad`."""
    if grad.shape != x.shape:
        raise ValueError(f"Inputs must have the same size and shape: {list(grad.shape)} != {list(x.shape)}")
    return x


def _below_zero(weight: Tensor, x: Tensor) -> Tensor:
    return raw.Select(x < 0, weight, raw.ZerosLike(weight))


def _softplus_curvature(weight: Tensor, x: Tensor) -> Tensor:
    return weight * raw.Sigmoid(x) * raw.Sigmoid(-x)


def _softsign_curvature(weight: Tensor, x: Tensor) -> Tensor:
    return raw.SoftsignGrad(weight, x) * raw.Sign(x) * -2 / (1 + abs(x))


def _lower_relu6_backward(b: Builder, grad: Node, x: Node) -> Node:
    return b.conform(grad, x.shape) * b.cast((x > 0) & (x < 6), x.dtype)


def _lower_leaky_backward(b: Builder, grad: Node, x: Node, *, alpha: float) -> Node:
    grad = b.conform(grad, x.shape)
    return b.select(x > 0, grad, grad * alpha)


def _lower_softplus(b: Builder, x: Node) -> Node:
    return b.apply(Prim.MAX, x, 0) + b.apply(Prim.LOG1P, b.apply(Prim.EXP, -abs(x)))


def _lower_softsign_backward(b: Builder, grad: Node, x: Node) -> Node:
    denominator = 1 + abs(x)
    return b.conform(grad, x.shape) / (denominator * denominator)


_activation(
    "Relu",
    attrs="T: real",
    reference=lambda x: np.where(x < 0, 0, x),
    lower=lambda b, x: b.apply(Prim.MAX, x, 0),
    backward=lambda grad, x: grad * (_like(grad, x) > 0),
    lower_backward=lambda b, grad, x: b.conform(grad, x.shape) * b.cast(x > 0, x.dtype),
)
_activation(
    "Relu6",
    attrs="T: real",
    reference=lambda x: np.where(x < 0, 0, np.minimum(x, 6)),
    lower=lambda b, x: b.apply(Prim.MIN, b.apply(Prim.MAX, x, 0), 6),
    backward=lambda grad, x: grad * ((_like(grad, x) > 0) & (x < 6)),
    lower_backward=_lower_relu6_backward,
)
_activation(
    "LeakyRelu",
    attrs="alpha: float = 0.2; T: floating = float32",
    reference=lambda x, *, alpha: np.where(x > 0, x, x * alpha),
    lower=lambda b, x, *, alpha: b.select(x > 0, x, x * alpha),
    backward=lambda grad, x, *, alpha: np.where(_like(grad, x) > 0, grad, grad * alpha),
    lower_backward=_lower_leaky_backward,
)
_activation(
    "Elu",
    from_outputs=True,
    reference=lambda x: np.where(x < 0, np.expm1(x), x),
    lower=lambda b, x: b.select(x < 0, b.apply(Prim.EXPM1, x), x),
    backward=lambda grad, y: grad * np.where(_like(grad, y) < 0, y + 1, 1),
    lower_backward=lambda b, grad, y: b.conform(grad, y.shape) * b.select(y < 0, y + 1, 1),
    curvature=_below_zero,
)
_activation(
    "Selu",
    from_outputs=True,
    reference=lambda x: np.where(x < 0, _SELU_DEPTH * np.expm1(x), _SELU_SCALE * x),
    lower=lambda b, x: b.select(x < 0, _SELU_DEPTH * b.apply(Prim.EXPM1, x), _SELU_SCALE * x),
    backward=lambda grad, y: grad * np.where(_like(grad, y) < 0, y + _SELU_DEPTH, _SELU_SCALE),
    lower_backward=lambda b, grad, y: b.conform(grad, y.shape) * b.select(y < 0, y + _SELU_DEPTH, _SELU_SCALE),
    curvature=_below_zero,
)
_activation(
    "Softplus",
    reference=lambda x: np.logaddexp(x, 0),
    lower=_lower_softplus,
    backward=lambda grad, x: grad / (1 + np.exp(-_like(grad, x))),
    lower_backward=lambda b, grad, x: b.conform(grad, x.shape) * b.apply(Prim.SIGMOID, x),
    curvature=_softplus_curvature,
)
_activation(
    "Softsign",
    reference=lambda x: x / (1 + np.abs(x)),
    lower=lambda b, x: x / (1 + abs(x)),
    backward=lambda grad, x: grad / np.square(1 + np.abs(_like(grad, x))),
    lower_backward=_lower_softsign_backward,
    curvature=_softsign_curvature,
)


# Biases.


def _channel_axis(rank: int, data_format: bytes) -> int:
    return 1 if data_format == b"NCHW" else rank - 1


def _other_axes(rank: int, data_format: bytes) -> tuple[int, ...]:
    return tuple(axis for axis in range(rank) if axis != _channel_axis(rank, data_format))


def _check_layout(x: Tensor, data_format: bytes) -> None:
    if data_format not in (b"NHWC", b"NCHW"):
        raise ValueError(f"Invalid data format {data_format.decode()!r}")
    check_least_rank(3 if data_format == b"NCHW" else 2, x)


def _check_has_channels(x: np.ndarray) -> None:
    if x.ndim < 2:
        raise ValueError(f"Input tensor must be at least 2D: {list(x.shape)}")


def _bias_add_shape(x: Tensor, bias: Tensor, *, data_format: bytes) -> Sizes:
    _check_layout(x, data_format)
    check_rank(1, bias)
    sizes = x.shape.sizes
    if sizes is None:
        return None
    axis = _channel_axis(len(sizes), data_format)
    channels, biases = sizes[axis], bias.shape[0].value
    if None not in (channels, biases) and channels != biases:
        raise ValueError(f"Dimensions must be equal, but are {channels} and {biases}")
    return replaced(sizes, axis, biases if channels is None else channels)


def _bias_add(x: np.ndarray, bias: np.ndarray, *, data_format: bytes) -> np.ndarray:
    _check_has_channels(x)
    if bias.ndim != 1:
        raise ValueError(f"Biases must be 1D: {list(bias.shape)}")
    if len(bias) != x.shape[_channel_axis(x.ndim, data_format)]:
        shapes = f"{list(bias.shape)} vs. {list(x.shape)}"
        raise ValueError(f"Must provide as many biases as the last dimension of the input tensor: {shapes}")
    return x + np.expand_dims(bias, _other_axes(x.ndim, data_format))


def _lower_bias_add(b: Builder, x: Node, bias: Node, *, data_format: bytes) -> Node:
    insist(x.ndim >= 2, "a bias needs a batch axis and a channel axis")
    axis = _channel_axis(x.ndim, data_format)
    bias = b.conform(bias, (x.shape[axis],))
    return x + b.reshape(bias, bias.shape + (1,) * (x.ndim - axis - 1))


def _bias_gradient_shape(grad: Tensor, *, data_format: bytes) -> Sizes:
    _check_layout(grad, data_format)
    sizes = grad.shape.sizes
    return (None if sizes is None else sizes[_channel_axis(len(sizes), data_format)],)


def _sum_over_positions(grad: np.ndarray, *, data_format: bytes) -> np.ndarray:
    _check_has_channels(grad)
    wide = np.promote_types(grad.dtype, np.float64) if grad.dtype.kind in "fc" else grad.dtype
    return grad.sum(_other_axes(grad.ndim, data_format), wide)


def _lower_sum_over_positions(b: Builder, grad: Node, *, data_format: bytes) -> Node:
    insist(grad.ndim >= 2, "a bias needs a batch axis and a channel axis")
    return b.reduce(Prim.ADD, grad, _other_axes(grad.ndim, data_format))


def _spread_over_positions(op: Operation, grad: Tensor) -> Tensor:
    return raw.BiasAdd(raw.ZerosLike(op.inputs[0]), grad, data_format=op.attrs["data_format"])


def _sample_layout(draw: Draw) -> tuple[tuple[int, ...], int, dict[str, Any]]:
    """A shape, its number of channels, and the attribute that says where they are."""
    if draw.flag():
        shape = draw.shape(3, 4)
        return shape, shape[1], {"data_format": "NCHW"}
    shape = draw.shape(2, 4)
    return shape, shape[-1], {}


def _sample_bias_add(draw: Draw) -> Sample:
    shape, channels, attrs = _sample_layout(draw)
    return Sample(draw.array(shape), draw.array((channels,)), **attrs)


def _sample_bias_gradient(draw: Draw) -> Sample:
    shape, _, attrs = _sample_layout(draw)
    return Sample(draw.array(shape), **attrs)


define(
    "BiasAdd(value: T, bias: T) -> output: T; T: numeric; data_format: string = 'NHWC'",
    shape=_bias_add_shape,
    reference=_bias_add,
    lower=_lower_bias_add,
    gradient=lambda op, grad: [grad, raw.BiasAddGrad(grad, data_format=op.attrs["data_format"])],
    sample=_sample_bias_add,
)
define(
    "BiasAddGrad(out_backprop: T) -> output: T; T: numeric; data_format: string = 'NHWC'",
    shape=_bias_gradient_shape,
    reference=_sum_over_positions,
    lower=_lower_sum_over_positions,
    gradient=_spread_over_positions,
    sample=_sample_bias_gradient,
)
