"""The global step: the one variable in a graph that counts training steps."""

from __future__ import annotations

from typing import Any

from jitgraph.api.initializer_classes import zeros_initializer
from jitgraph.api.variable_classes import Variable
from jitgraph.api.variable_scope import get_variable
from jitgraph.graph import dtypes
from jitgraph.graph.collection import GraphKeys
from jitgraph.graph.defaults import get_default_graph
from jitgraph.graph.graph import Graph
from jitgraph.graph.tensor import Tensor


def global_step(sess: Any, global_step_tensor: Any) -> int:
    """The current value of the step."""
    return int(sess.run(global_step_tensor))


def get_global_step(graph: Graph | None = None) -> Any:
    """The only member of the collection `GLOBAL_STEP`, or if that is empty the tensor "global_step:0", or None."""
    graph = graph or get_default_graph()
    try:
        steps = graph.get_collection(GraphKeys.GLOBAL_STEP) or [graph.get_tensor_by_name("global_step:0")]
    except KeyError:
        return None
    if len(steps) > 1:
        return None
    assert_global_step(steps[0])
    return steps[0]


def create_global_step(graph: Graph | None = None) -> Variable:
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    with graph.as_default(), graph.name_scope(None):
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            shape=[],
            dtype=dtypes.int64,
            initializer=zeros_initializer(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def assert_global_step(global_step_tensor: Any) -> None:
    """Raises TypeError unless it is a scalar integer variable or tensor."""
    step = global_step_tensor
    if not isinstance(step, Variable | Tensor):
        raise TypeError(f'Existing "global_step" must be a Variable or Tensor: {step}.')
    if not step.dtype.is_integer:
        raise TypeError(f'Existing "global_step" does not have integer type: {step.dtype}')
    if step.shape.rank and step.shape.is_fully_defined():
        raise TypeError(f'Existing "global_step" is not scalar: {step.shape}')
