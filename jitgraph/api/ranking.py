"""Sorting, and the largest elements of a tensor."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

from jitgraph.api import arrays
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.sizes import from_front
from jitgraph.ops.static import constant_value

__all__ = ["argsort", "sort"]

TopKV2 = namedtuple("TopKV2", ["values", "indices"])


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> TopKV2:
    """The `k` largest elements along the last axis and their positions. Of equal ones, the earlier comes first."""
    return TopKV2(*raw.TopKV2(input, k, sorted=sorted, name=name))


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, wants_positions=False)


def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The positions that would sort `values`. The sort is always stable."""
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, wants_positions=True)


def _sorted(x: Any, axis: Any, direction: str, wants_positions: bool) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{direction} should be one of ASCENDING, DESCENDING")
    known_axis = constant_value(convert_to_tensor(axis, name="axis"))
    if known_axis is None or known_axis.ndim:
        raise ValueError("axis must be a constant scalar")
    x = convert_to_tensor(x, name="values")
    swap = _swap_with_last(x, int(known_axis))

    def turned(keys: Tensor) -> Tensor:
        if direction == "DESCENDING":
            return keys
        return raw.Invert(keys) if keys.dtype.is_integer else -keys  # The least integer has no negative.

    keys = turned(x if swap is None else arrays.transpose(x, swap))
    top = top_k(keys, arrays.shape(keys)[-1])
    result = top.indices if wants_positions else turned(top.values)
    return result if swap is None else arrays.transpose(result, swap)


def _swap_with_last(x: Tensor, axis: int) -> Any:
    """The permutation that exchanges `axis` with the last one, or None if it is the last."""
    rank = x.shape.rank
    if rank is not None:
        order = list(range(rank))
        order[axis], order[-1] = rank - 1, from_front(axis, rank)
        return None if order[-1] == rank - 1 else order
    if axis == -1:
        return None
    count = arrays.rank(x)
    axes, pair = arrays.range(count), raw.Pack([axis + count if axis < 0 else axis, count - 1])
    return raw.DynamicStitch([axes, pair], [axes, pair[::-1]])
