"""Ops that bring values into a graph, pass them on unchanged, or only order other ops."""

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Rule, Sizes, define, no_gradient, same_shape
from jitgraph.ops.samples import Sample


def _pass_on(declaration: str, gradient: Rule) -> None:
    define(
        declaration,
        shape=same_shape,
        reference=lambda x: x,
        lower=lambda b, x: x,
        gradient=gradient,
        sample=lambda draw: Sample(draw.array()),
    )


def _refuse_gradient(op: Operation, grad: Tensor) -> None:
    raise LookupError(f"Gradient explicitly disabled. Reason: {op.attrs['message'].decode()}")


def _default_shape(default: Tensor, *, shape: TensorShape) -> Sizes:
    shape.assert_is_compatible_with(default.shape)
    return shape.sizes


def _unfed() -> np.ndarray:
    raise AssertionError("a run with an unfed placeholder is refused before it starts")


define(
    "Const() -> output: dtype; value: tensor; dtype: type",
    shape=lambda *, value: value.shape,
    reference=lambda *, value: value,
    lower=lambda b, *, value: b.constant(value),
    gradient=no_gradient,
    sample=lambda draw: Sample(value=draw.array(), dtype=draw.dtype),
)
define(
    "Placeholder() -> output: dtype; dtype: type; shape: shape = None",
    shape=lambda *, shape: shape.sizes,
    reference=_unfed,
    gradient=no_gradient,
)
define(
    "PlaceholderWithDefault(input: dtype) -> output: dtype; dtype: type; shape: shape",
    shape=_default_shape,
    reference=lambda x: x,
    lower=lambda b, x: x,
    gradient=lambda op, grad: grad,
    sample=lambda draw: Sample(x := draw.array(), shape=x.shape),
)
define("NoOp()", shape=list, reference=list, lower=lambda b: [], gradient=no_gradient)
define(
    "IdentityN(input: *T) -> output: *T; T: types",
    shape=lambda xs: [x.shape.sizes for x in xs],
    reference=lambda xs: xs,
    lower=lambda b, xs: xs,
    gradient=lambda op, *grads: list(grads),
    sample=lambda draw: Sample([draw.array(), draw.array()]),
)
_pass_on("Identity(input: T) -> output: T; T: type", lambda op, grad: grad)
_pass_on("StopGradient(input: T) -> output: T; T: type", no_gradient)
_pass_on("PreventGradient(input: T) -> output: T; T: type; message: string = ''", _refuse_gradient)
