"""Calling back into Python while a graph runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitgraph.graph.defaults import graph_of
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.callbacks import register_function

__all__ = ["Print", "numpy_function", "py_func"]


def Print(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`, which prints `summarize` elements of each of `data` to stderr in the first `first_n` runs."""
    return raw.Print(input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


def py_func(func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Any:
    """The results of `func` on the values of `inp`: a tensor for one type `Tout`, or a list for a list of them."""
    if not callable(func):
        raise TypeError(f"Expected func to be callable, got func of type {type(func)}")
    if not isinstance(inp, list | tuple):
        raise TypeError(f"Expected list for 'input' argument to 'py_func' Op, not {inp!r}.")
    is_list = isinstance(Tout, list | tuple)
    graph = graph_of(inp)
    add = raw.PyFunc if stateful else raw.PyFuncStateless
    outputs = add(inp, token=register_function(graph, func), Tout=Tout if is_list else [Tout], name=name)
    if not outputs:
        return graph.get_operations()[-1]
    return outputs if is_list else outputs[0]


def numpy_function(func: Callable[..., Any], inp: Any, Tout: Any, name: str | None = None) -> Any:
    """The newer name of `py_func`."""
    return py_func(func, inp, Tout, name=name)
