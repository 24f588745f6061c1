"""Dropout."""

from __future__ import annotations

import numbers
from typing import Any

from jitgraph.api import arrays
from jitgraph.api.elementwise import cast
from jitgraph.api.random_ops import random_uniform
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape, dimension_value
from jitgraph.graph.tensor import Tensor


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """Zeroes elements with the probability `rate`, or `1 - keep_prob`, and scales up the rest to keep the mean.

    The mask has the shape `noise_shape`, which is broadcast to that of `x`.
    """
    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout needs either 'rate' or 'keep_prob', and cannot take both.")
    if rate is None:
        rate = 1.0 - keep_prob
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(f"x has to be a floating point tensor, since it is scaled. Got {x.dtype.name}.")
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(f"rate must be a scalar tensor or a float in the range [0, 1), got {rate:g}")
            if rate == 0:
                return x
        rate = convert_to_tensor(rate, x.dtype, "rate")
        rate.shape.assert_has_rank(0)

        noise = random_uniform(_mask_shape(x, noise_shape), dtype=x.dtype, seed=seed)
        scale = 1 / (1 - rate)
        is_kept = noise >= rate
        result = x * scale * cast(is_kept, x.dtype)
        result.set_shape(x.shape)
        return result


def _mask_shape(x: Tensor, noise_shape: Any) -> Any:
    """`noise_shape`, with the sizes that it leaves open taken from `x`."""
    if noise_shape is None:
        return arrays.shape(x)
    if isinstance(noise_shape, TensorShape):
        noise_shape = noise_shape.as_list()
    if not isinstance(noise_shape, list | tuple):
        return noise_shape
    sizes = [dimension_value(size) for size in noise_shape]
    for axis in range(-len(sizes), 0):
        if sizes[axis] is None:
            known = x.shape[axis].value
            sizes[axis] = arrays.shape(x)[axis] if known is None else known
    return sizes
