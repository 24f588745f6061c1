"""Keeps an optimiser's updates from racing with the gradients that read the same variables.

A session runs the readers of a variable before its writers. TensorFlow follows edges alone, so here every update of a
training step waits for all that the step is given. The step needs those values anyway, so no run needs more feeds.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.export.draft import Draft, Node, Value, Writer
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor

_NEED_NO_WAITING = frozenset({"Const", "Placeholder", "VariableV2", "VarHandleOp", "LoopVariable"})
_READERS = frozenset({"Identity", "ReadVariableOp", "ResourceGather", "VariableShape"})


def gate_updates(draft: Draft, steps: Sequence[Any]) -> None:
    for step in steps:
        op = step.op if isinstance(step, Tensor) else step
        if isinstance(op, Operation) and op in draft.nodes:
            _gate(draft, draft.nodes[op])


def _gate(draft: Draft, step: Node) -> None:
    members = _members(step)
    updates = [node for node in members if _takes_variable(node) and node.type not in _READERS]
    if len(updates) < 2:
        return
    # What is older than every update cannot depend on one.
    first = min(updates, key=lambda node: node.version)
    given = dict.fromkeys(x for node in members for x in node.inputs if x.node not in members)
    awaited = [x for x in given if x.node.version < first.version and x.node.type not in _NEED_NO_WAITING]
    if not awaited:
        return

    block = step.block
    nodes = block.take_nodes()
    place = nodes.index(first)
    block.nodes += nodes[:place]
    gate = _waiting_for(Writer(draft, block, step), awaited)
    block.nodes += nodes[place:]
    for update in updates:
        update.control_inputs.append(gate)


def _waiting_for(writer: Writer, values: Sequence[Value]) -> Node:
    # To wait for an If or a While itself would be to need all of its outputs.
    producers = [writer.forward([x]) if x.node.blocks else x.node for x in values]
    gate = writer.node("NoOp", [], [], "gate")
    gate.control_inputs = list(dict.fromkeys(producers))
    return gate


def _members(step: Node) -> dict[Node, None]:
    """The step, and what it needs of the name scope that it is named after."""
    scope = f"{step.name}/"
    found, pending = {step: None}, [step]
    while pending:
        node = pending.pop()
        for earlier in (*(x.node for x in node.inputs), *node.control_inputs):
            if earlier not in found and earlier.block is step.block and earlier.name.startswith(scope):
                found[earlier] = None
                pending.append(earlier)
    return found


def _takes_variable(node: Node) -> bool:
    return any(x.dtype.is_ref or x.dtype is dtypes.resource for x in node.inputs[:1])
