"""From class scores to probabilities and to hits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitgraph.api import arrays
from jitgraph.api.arguments import either_spelling
from jitgraph.api.slicing import concat
from jitgraph.graph import errors
from jitgraph.graph.convert import convert_to_tensor, is_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


def softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """`exp(logits)`, scaled to sum to 1 along `axis`, which defaults to the last."""
    return _along(raw.Softmax, logits, either_spelling("axis", axis, "dim", dim), name)


def log_softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _along(raw.LogSoftmax, logits, either_spelling("axis", axis, "dim", dim), name)


def _along(op: Callable[..., Tensor], logits: Any, axis: Any, name: str | None) -> Tensor:
    """Applies along any axis an op that works on the last."""
    logits = convert_to_tensor(logits)
    known_rank = logits.shape.rank
    if axis is None:
        return op(logits, name=name)
    if not is_tensor(axis):
        if axis == -1 or axis + 1 == known_rank:
            return op(logits, name=name)
        if known_rank is not None and not -known_rank <= axis < known_rank:
            message = f"Dimension ({axis}) must be in the range [{-known_rank}, {known_rank})"
            raise errors.InvalidArgumentError(None, None, message)

    # The rank is taken twice, as in TensorFlow, because the number of ops decides the seeds of later ones.
    turn = arrays.rank(logits)
    if is_tensor(axis) or axis < 0:
        axis = axis + turn
    rank = arrays.rank(logits)
    if is_tensor(axis):
        axis = axis % (known_rank or rank)
    result = _swap_with_last(op(_swap_with_last(logits, axis, rank)), axis, rank, name)
    result.set_shape(logits.shape)
    return result


def _swap_with_last(x: Tensor, axis: Any, rank: Tensor, name: str | None = None) -> Tensor:
    last = raw.Sub(rank, 1)
    return arrays.transpose(x, concat([arrays.range(axis), [last], arrays.range(axis + 1, last), [axis]], 0), name=name)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether each row's target is among its `k` best classes. All the classes in a tie for the last place are."""
    with name_scope(name, "in_top_k", [predictions, targets, k]):
        return raw.InTopKV2(predictions, targets, k, name=name)
