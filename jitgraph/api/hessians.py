"""Matrices of second derivatives, computed one row at a time in a loop."""

from __future__ import annotations

from typing import Any

from jitgraph.api import arrays
from jitgraph.api.control_flow import while_loop
from jitgraph.api.gradients import gradients
from jitgraph.api.slicing import concat
from jitgraph.api.tensor_array import TensorArray
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.tensor import Tensor

__all__ = ["hessians"]


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
) -> list[Tensor]:
    """For each `x` of `xs`, the second derivatives of the sum of `ys`, in the shape of `x` twice over."""
    xs = list(xs) if isinstance(xs, list | tuple) else [xs]
    slopes = gradients(ys, xs, None, name, colocate_gradients_with_ops, gate_gradients, aggregation_method)
    return [_jacobian(slope, x) for slope, x in zip(slopes, xs)]


def _jacobian(y: Any, x: Any) -> Tensor:
    if y is None:
        raise ValueError(f"None values not supported: ys do not depend on {x.name}")
    flat, count = arrays.reshape(y, [-1]), arrays.size(x)

    def add_row(position: Tensor, rows: TensorArray) -> tuple[Tensor, TensorArray]:
        (row,) = gradients(flat[position], x)
        return position + 1, rows.write(position, arrays.zeros_like(x) if row is None else convert_to_tensor(row))

    _, rows = while_loop(lambda position, _: position < count, add_row, [0, TensorArray(x.dtype.base_dtype, count)])
    return arrays.reshape(rows.stack(), concat([arrays.shape(x)] * 2, 0))
