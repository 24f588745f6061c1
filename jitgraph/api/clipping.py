"""Limits on the values and norms of tensors, mostly for gradients. Indexed slices stay sparse."""

import math
from collections.abc import Sequence
from typing import Any

from jitgraph.api import arrays, slicing
from jitgraph.api.elementwise import cast
from jitgraph.api.reductions import reduce_sum
from jitgraph.graph import dtypes
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw

__all__ = ["clip_by_average_norm", "clip_by_global_norm", "clip_by_norm", "clip_by_value", "global_norm"]


def _values(t: Any, name: str) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name=name)


def _with_values(t: Any, values: Tensor) -> Any:
    return IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values


def _as_list(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError("t_list should be a sequence")
    return list(t_list)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """Clamps each element. The bounds may broadcast to the shape of `t`, but not beyond it."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t, "t")
        clipped = raw.Maximum(raw.Minimum(values, clip_value_max), clip_value_min, name=scope)
        values.shape.merge_with(clipped.shape)
        return _with_values(t, clipped)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """Scales `t` down until its Euclidean norm along `axes` is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t, "t")
        squares = reduce_sum(values * values, axes, keepdims=True)
        # The square root never sees a zero, where its gradient is infinite.
        positive = squares > 0
        norm = raw.Select(positive, raw.Sqrt(raw.Select(positive, squares, arrays.ones_like(squares))), squares)
        scaled = values * clip_norm
        values.shape.merge_with(scaled.shape)
        return _with_values(t, raw.Identity(scaled / raw.Maximum(norm, clip_norm), name=scope))


def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """Scales `t` down until its Euclidean norm divided by its size is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        size = cast(arrays.size(t), dtypes.float32)
        inverse_norm = raw.Rsqrt(reduce_sum(t * t, arrays.range(arrays.rank(t))))
        return raw.Identity(t * clip_norm * raw.Minimum(inverse_norm * size, constant(1.0) / clip_norm), name=scope)


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' elements together. Entries that are None are skipped."""
    t_list = _as_list(t_list)
    with name_scope(name, "global_norm", t_list):
        tensors = [_values(t, f"t_{k}") for k, t in enumerate(t_list) if t is not None]
        half_squares = reduce_sum(slicing.stack([raw.L2Loss(t) for t in tensors]))
        return raw.Sqrt(half_squares * constant(2.0, half_squares.dtype), name="global_norm")


def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """Scales all tensors alike until their `global_norm` is at most `clip_norm`. Returns them and the norm before.

    If that norm is not finite, every element becomes NaN.
    """
    t_list = _as_list(t_list)
    norm = global_norm(t_list, name) if use_norm is None else use_norm
    with name_scope(name, "clip_by_global_norm", [*t_list, clip_norm]) as scope:
        scale = clip_norm * raw.Minimum(1.0 / norm, constant(1.0, norm.dtype) / clip_norm)
        scale = raw.Select(raw.IsFinite(norm), scale, constant(math.nan, norm.dtype))

        def clipped(k: int, t: Any) -> Any:
            return _with_values(t, raw.Identity(_values(t, f"t_{k}") * scale, name=f"{scope}_{k}"))

        return [None if t is None else clipped(k, t) for k, t in enumerate(t_list)], norm
