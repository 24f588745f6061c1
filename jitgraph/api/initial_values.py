"""Lets a variable start from other variables, in the same run that initialises them."""

from __future__ import annotations

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.record import RECORDS


def initialized_value(variable: Tensor, initial_value: Tensor) -> Tensor:
    """The value behind a reference or a handle if there is one, and otherwise `initial_value`."""
    guard = raw.InitializedValue if variable.dtype.is_ref else raw.ResourceInitializedValue
    return guard(variable, initial_value)


def guard_reads(value: Tensor, suffix: str) -> Tensor:
    """`value`, with each read of a variable replaced by its `initialized_value`.

    The operations downstream of a read are copied, under names that end in `suffix`.
    """
    replaced: dict[Tensor, Tensor] = {}
    for op in _ancestors(value.op):
        if op.type in ("VariableV2", "ReadVariableOp"):
            variable = op.inputs[0] if op.inputs else op.outputs[0]
            if initializer := _initializer_of(variable):
                replaced[op.outputs[0]] = initialized_value(variable, initializer.inputs[1])
        elif any(tensor in replaced for tensor in _value_inputs(op).values()):
            replaced.update(zip(op.outputs, _copy(op, replaced, suffix).outputs))
    return replaced.get(value, value)


def _value_inputs(op: Operation) -> dict[int, Tensor]:
    """The inputs that `op` only reads, by position."""
    variables = RECORDS[op.type].variable_inputs if op.type in RECORDS else frozenset()
    return {position: tensor for position, tensor in enumerate(op.inputs) if position not in variables}


def _ancestors(last: Operation) -> list[Operation]:
    """`last` and the operations whose values reach it, each after its inputs."""
    found, pending = {last}, [last]
    while pending:
        op = pending.pop()
        if op.type not in ("InitializedValue", "ResourceInitializedValue"):  # Their inputs are guarded already.
            new = {tensor.op for tensor in _value_inputs(op).values()} - found
            found |= new
            pending += new
    return sorted(found, key=lambda op: op.id)


def _initializer_of(variable: Tensor) -> Operation | None:
    name = f"{variable.op.name}/Assign"
    return next((op for op in variable.consumers() if op.name == name), None)


def _copy(op: Operation, replaced: dict[Tensor, Tensor], suffix: str) -> Operation:
    inputs = list(op.inputs)
    for position, tensor in _value_inputs(op).items():
        inputs[position] = replaced.get(tensor, tensor)
    dtypes, shapes = [x.dtype for x in op.outputs], [x.shape for x in op.outputs]
    with op.graph.name_scope(None), op.graph.control_dependencies(op.control_inputs):
        return op.graph.add_operation(op.type, inputs, dtypes, shapes, op.attrs, f"{op.name}_{suffix}")
