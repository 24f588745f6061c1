"""Choices among many branches, built on `cond`."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.api.checks import Assert
from jitgraph.api.control_flow import cond
from jitgraph.api.elementwise import cast
from jitgraph.api.indexing import where
from jitgraph.api.reductions import reduce_sum
from jitgraph.api.slicing import stack
from jitgraph.graph import dtypes, nest
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.operation import Operation
from jitgraph.graph.scopes import control_dependencies, name_scope
from jitgraph.graph.tensor import Tensor

__all__ = ["case", "switch_case"]

Branch = Callable[[], Any]


def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """Runs the function of the first true predicate, or else `default`.

    A run fails if `exclusive` and several are true. A plain dict is tried in the order of its predicates' names.
    """
    pairs = _as_pairs(pred_fn_pairs, "pred_fn_pairs")
    for predicate, _ in pairs:
        if not isinstance(predicate, Tensor) or predicate.dtype.base_dtype is not dtypes.bool:
            raise TypeError(f"pred must be a Tensor of type bool: {predicate}")
    if isinstance(pred_fn_pairs, dict) and not isinstance(pred_fn_pairs, collections.OrderedDict):
        pairs.sort(key=lambda pair: pair[0].name)
    predicates, branches = [pair[0] for pair in pairs], _with_default(pairs, default)

    with name_scope(name, "case", predicates):
        if default is None:
            # The last pair serves as the default. As in TensorFlow, it then does not count towards `exclusive`.
            branches[-1] = _only_if(predicates.pop(), branches[-1])
        with control_dependencies([_assert_exclusive(predicates)] if exclusive and predicates else []):
            chosen = constant(len(predicates))
            for index in reversed(range(len(predicates))):
                chosen = where(predicates[index], index, chosen)
        return _choose(chosen, branches, strict)


def switch_case(
    branch_index: Tensor, branch_fns: Any, default: Branch | None = None, name: str | None = "switch_case"
) -> Any:
    """Runs the function with the number `branch_index`. If there is none, `default` runs, or else the last."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"branch_index must be an integer Tensor, got {branch_index!r}")
    if isinstance(branch_fns, list | tuple) and all(map(callable, branch_fns)):
        branch_fns = list(enumerate(branch_fns))
    pairs = _as_pairs(branch_fns, "branch_fns")
    if not pairs:
        raise ValueError("Must provide at least one item in branch_fns")
    keys = [key for key, _ in pairs]
    if not all(isinstance(key, int) for key in keys):
        raise TypeError(f"The keys of branch_fns must be Python ints, got {keys}")
    if sorted(keys) != list(range(len(keys))):
        raise ValueError(f"branch indices (keys) must form contiguous range of [0 to {len(keys)}) but found {keys}")
    branches = _with_default(sorted(pairs, key=lambda pair: pair[0]), default)

    with name_scope(name, "case", [branch_index]):
        chosen = where(branch_index < 0, constant(len(branches) - 1, branch_index.dtype.base_dtype), branch_index)
        return nest.map_structure(_as_result, _choose(chosen, branches, strict=True))


def _as_pairs(pairs: Any, argument: str) -> list[tuple[Any, Branch]]:
    if not isinstance(pairs, list | tuple | dict):
        raise TypeError(f"{argument} must be a list, tuple, or dict")
    pairs = list(pairs.items() if isinstance(pairs, dict) else pairs)
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"Each entry in {argument} must be a 2-tuple")
    return pairs


def _with_default(pairs: list[tuple[Any, Branch]], default: Branch | None) -> list[Branch]:
    branches = [branch for _, branch in pairs] + ([] if default is None else [default])
    if not branches:
        raise ValueError("Must provide at least one branch, or a default.")
    for branch in branches:
        if not callable(branch):
            raise TypeError(f"Each branch must be callable, but one is {branch!r}.")
    return branches


def _choose(index: Tensor, branches: Sequence[Branch], strict: bool, first: int = 0) -> Any:
    """Finds the branch by halving, so that many do not nest deeply. Too large an index gives the last."""
    if len(branches) == 1:
        return branches[0]()
    half = len(branches) // 2
    return cond(
        index < first + half,
        lambda: _choose(index, branches[:half], strict, first),
        lambda: _choose(index, branches[half:], strict, first + half),
        strict=strict,
    )


def _only_if(predicate: Tensor, branch: Branch) -> Branch:
    def checked() -> Any:
        check = Assert(predicate, ["Input error: None of conditions evaluated as True."])
        with control_dependencies([check]):
            return branch()

    return checked


def _assert_exclusive(predicates: list[Tensor]) -> Operation:
    flags = stack(predicates)
    names = ", ".join(predicate.name for predicate in predicates)
    message = f"Input error: exclusive=True: more than 1 conditions ({names}) evaluated as True:"
    return Assert(reduce_sum(cast(flags, dtypes.int32)) <= 1, [message, flags], summarize=len(predicates))


def _as_result(value: Any) -> Any:
    """A lone branch goes through no `cond`, which would have made tensors of its numbers."""
    return convert_to_tensor(value) if np.isscalar(value) or isinstance(value, np.ndarray) else value
