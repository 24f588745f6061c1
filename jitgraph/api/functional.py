"""Loops along the first axis of tensors, built on `while_loop` and `TensorArray`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitgraph.api import arrays
from jitgraph.api.control_flow import while_loop
from jitgraph.api.tensor_array import TensorArray
from jitgraph.graph import dtypes, nest
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor

__all__ = ["foldl", "foldr", "map_fn", "scan"]


def counted_loop(start: int, bound: Tensor, step: Callable[[Tensor, Any], Any], carried: Any, **options: Any) -> Any:
    """Repeats `carried = step(i, carried)` for `i` from `start` up to `bound`. The options go to `while_loop`.

    The compiler knows this form of condition and increment, and so the number of rounds before the loop starts.
    """
    first = constant(start, dtypes.int32), carried
    return while_loop(lambda i, _: i < bound, lambda i, carried: (i + 1, step(i, carried)), first, **options)[1]


def unstacked(tensor: Tensor, count: Tensor) -> TensorArray:
    """An array of the `count` rows of `tensor`."""
    return TensorArray(tensor.dtype.base_dtype, count, element_shape=tensor.shape[1:]).unstack(tensor)


class _Rows:
    """A structure of tensors, read along their common first axis."""

    def __init__(self, elems: Any, reverse: bool = False) -> None:
        self.elems = nest.map_structure(lambda elem: convert_to_tensor(elem, name="elem"), elems)
        tensors = nest.flatten(self.elems)
        if any(tensor.shape.rank == 0 for tensor in tensors):
            raise ValueError("elems must be a 1+ dimensional Tensor, not a scalar")
        self._known_count = tensors[0].shape[0]
        for tensor in tensors:
            self._known_count.assert_is_compatible_with(tensor.shape[0])
        self.count = arrays.shape(tensors[0])[0]
        self._last = self.count - 1 if reverse else None
        self._arrays = [unstacked(tensor, self.count) for tensor in tensors]

    def position(self, turn: Any) -> Any:
        """The row whose turn it is."""
        return turn if self._last is None else self._last - turn

    def read(self, position: Any) -> Any:
        return nest.pack_sequence_as(self.elems, [array.read(position) for array in self._arrays])

    def stack(self, results: list[TensorArray], structure: Any) -> Any:
        """Stacks arrays that have an element for each row."""
        stacked = [result.stack() for result in results]
        for tensor in stacked:
            tensor.set_shape(TensorShape([self._known_count]).concatenate(tensor.shape[1:]))
        return nest.pack_sequence_as(structure, stacked)


def _write(results: list[TensorArray], position: Any, values: Any) -> list[TensorArray]:
    return [result.write(position, value) for result, value in zip(results, nest.flatten(values))]


def _assert_callable(fn: Any) -> None:
    if not callable(fn):
        raise TypeError(f"fn must be callable, but is {fn!r}.")


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """Stacks what `fn` gives for each row. `dtype` has the structure and types of that, if they are not the row's."""
    _assert_callable(fn)
    options = {"parallel_iterations": parallel_iterations or 10, "back_prop": back_prop, "swap_memory": swap_memory}
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(elems)
        types = dtype or nest.map_structure(lambda elem: elem.dtype.base_dtype, rows.elems)

        def step(position: Tensor, results: list[TensorArray]) -> list[TensorArray]:
            values = fn(rows.read(position))
            nest.assert_same_structure(types, values)
            return _write(results, position, values)

        results = [TensorArray(each, rows.count, infer_shape=infer_shape) for each in nest.flatten(types)]
        return rows.stack(counted_loop(0, rows.count, step, results, **options), types)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks each value of `total = fn(total, row)`. Without `initializer`, the first row is the first total."""
    _assert_callable(fn)
    options = {"parallel_iterations": parallel_iterations, "back_prop": back_prop, "swap_memory": swap_memory}
    with name_scope(name, "scan", nest.flatten(elems)):
        rows = _Rows(elems, reverse)
        start, first = _first_total(rows, initializer)
        results = [
            TensorArray(x.dtype, rows.count, element_shape=x.shape if infer_shape else None, infer_shape=infer_shape)
            for x in nest.flatten(first)
        ]
        if initializer is None:
            results = _write(results, rows.position(0), first)

        def step(turn: Tensor, carried: Any) -> Any:
            total, results = carried
            position = rows.position(turn)
            total = fn(total, rows.read(position))
            nest.assert_same_structure(first, total)
            return total, _write(results, position, total)

        _, results = counted_loop(start, rows.count, step, (first, results), **options)
        return rows.stack(results, first)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `total = fn(total, row)`. Without `initializer`, the first row is the first total."""
    options = {"parallel_iterations": parallel_iterations, "back_prop": back_prop, "swap_memory": swap_memory}
    with name_scope(name, "foldl", nest.flatten(elems)):
        return _fold(fn, _Rows(elems), initializer, options)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Like `foldl`, from the last row to the first."""
    options = {"parallel_iterations": parallel_iterations, "back_prop": back_prop, "swap_memory": swap_memory}
    with name_scope(name, "foldr", nest.flatten(elems)):
        return _fold(fn, _Rows(elems, reverse=True), initializer, options)


def _fold(fn: Callable[[Any, Any], Any], rows: _Rows, initializer: Any, options: dict[str, Any]) -> Any:
    _assert_callable(fn)

    def step(turn: Tensor, total: Any) -> Any:
        return fn(total, rows.read(rows.position(turn)))

    start, first = _first_total(rows, initializer)
    return counted_loop(start, rows.count, step, first, **options)


def _first_total(rows: _Rows, initializer: Any) -> tuple[int, Any]:
    """The turn at which the loop starts, and the total until then."""
    if initializer is None:
        return 1, rows.read(rows.position(0))
    return 0, nest.map_structure(_as_tensor, initializer)


def _as_tensor(value: Any) -> Any:
    return value if isinstance(value, TensorArray) else convert_to_tensor(value)
