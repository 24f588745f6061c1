"""Means and variances, and normalising by them."""

from __future__ import annotations

from typing import Any

from jitgraph.api import arrays
from jitgraph.api.arguments import either_spelling
from jitgraph.api.elementwise import cast
from jitgraph.api.indexing import gather
from jitgraph.api.reductions import count_nonzero, reduce_mean, reduce_prod, reduce_sum
from jitgraph.graph import dtypes
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


def _widened(x: Tensor) -> Tensor:
    """Sums of squares overflow in float16."""
    return cast(x, dtypes.float32) if x.dtype.base_dtype is dtypes.float16 else x


def _finished(mean: Tensor, variance: Tensor, like: Tensor, axes: Any, keepdims: bool | None) -> tuple[Tensor, Tensor]:
    if not keepdims:
        mean, variance = arrays.squeeze(mean, axes), arrays.squeeze(variance, axes)
    return cast(mean, like.dtype), cast(variance, like.dtype)


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`. They are computed in two passes, so `shift` has nothing to improve."""
    keepdims = either_spelling("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        mean = reduce_mean(wide, axes, keepdims=True, name="mean")
        squares = raw.SquaredDifference(wide, raw.StopGradient(mean))
        variance = reduce_mean(squares, axes, keepdims=True, name="variance")
        return _finished(mean, variance, x, axes, keepdims)


def weighted_moments(
    x: Any,
    axes: Any,
    frequency_weights: Any,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`, counting each element as often as its weight says."""
    keepdims = either_spelling("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        weights = convert_to_tensor(frequency_weights, name="frequency_weights")
        wide = _widened(x)
        weights = cast(weights, wide.dtype)
        total = reduce_sum(weights * wide, axes, keepdims=True, name="weighted_input_sum")
        count = reduce_sum(weights + arrays.zeros_like(wide), axes, keepdims=True, name="sum_of_weights")
        share = raw.Reciprocal(count, name="inv_weight_sum")
        mean = raw.Mul(total, share)
        squares = reduce_sum(weights * raw.SquaredDifference(wide, mean), axes, keepdims=True, name="weighted_distsq")
        return _finished(mean, raw.Mul(squares, share), x, axes, keepdims)


def sufficient_statistics(
    x: Any,
    axes: Any,
    shift: Any = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum and the sum of squares of `x - shift` along `axes`, and then `shift`."""
    keepdims = bool(either_spelling("keepdims", keepdims, "keep_dims", keep_dims))
    axes = sorted(set(axes))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        known = TensorShape([x.shape[axis] for axis in axes])
        if known.is_fully_defined():
            count = constant(known.num_elements(), x.dtype)
        else:
            positions = axes if min(axes) >= 0 else axes % arrays.rank(x)
            count = reduce_prod(gather(cast(arrays.shape(x), x.dtype), positions), name="count")
        if shift is None:
            shifted, squares = x, raw.Square(x)
        else:
            shift = convert_to_tensor(shift, name="shift")
            shifted, squares = raw.Sub(x, shift), raw.SquaredDifference(x, shift)
        total = reduce_sum(shifted, axes, keepdims=keepdims, name="mean_ss")
        return count, total, reduce_sum(squares, axes, keepdims=keepdims, name="var_ss"), shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """From the results of `sufficient_statistics` to the mean and the variance."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = raw.Reciprocal(counts, name="divisor")
        shifted_mean = raw.Mul(mean_ss, share, name="mean" if shift is None else "shifted_mean")
        mean = shifted_mean if shift is None else raw.Add(shifted_mean, shift, name="mean")
        return mean, raw.Sub(raw.Mul(variance_ss, share), raw.Square(shifted_mean), name="variance")


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`, where the last two may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        factor = raw.Rsqrt(variance + variance_epsilon)
        if scale is not None:
            factor *= scale
        scaled = x * cast(factor, x.dtype)
        return scaled + cast(-mean * factor if offset is None else offset - mean * factor, x.dtype)


def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    """`x / sqrt(max(sum(x ** 2), epsilon))`, summing along `axis`."""
    axis = either_spelling("axis", axis, "dim", dim)
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = reduce_sum(raw.Square(x), axis, keepdims=True)
        return raw.Mul(x, raw.Rsqrt(raw.Maximum(squares, epsilon)), name=scope)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """The share of the elements that are zero, in float32. It is NaN for an empty tensor."""
    with name_scope(name, "zero_fraction", [value]):
        value = convert_to_tensor(value, name="value")
        size = arrays.size(value, out_type=dtypes.int64)
        zeros = size - count_nonzero(value)
        return arrays.identity(cast(zeros, dtypes.float32) / cast(size, dtypes.float32), name="fraction")
