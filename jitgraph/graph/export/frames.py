"""Turns each If into Switch and Merge, and each While into a frame, shaped as TensorFlow 1 builds them.

TensorFlow's functional If and While will not do, since their functions cannot assign to reference variables.

A node runs when its inputs arrive. So one that reads nothing which belongs to its branch, or to its iteration, waits
for the block's *pivot*, which does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.export.draft import Block, Draft, Node, Value, Writer

_PARAMETER = "LoopVariable"


def flatten(draft: Draft) -> list[Node]:
    """All the nodes, with no blocks left."""
    return _Flattener(draft).run()


@dataclass
class _Entrance:
    """How outer values get into a block: through a side of a Switch on `predicate`, or else into `frame`."""

    writer: Writer
    pivot: Node
    predicate: Value | None = None
    side: int = 0
    frame: dict[str, Any] = field(default_factory=dict)
    entered: dict[Value, Value] = field(default_factory=dict)


class _Flattener:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._flat = Block(None)
        self._entrances: dict[Block, _Entrance] = {}
        self._replaced: dict[Value, Value] = {}  # The outputs of each If and While, and the parameters of loops.
        # An If or a While leaves a node of its name if a program can fetch that, or if a node waits for it.
        self._named = {node for node in draft.nodes.values() if node.blocks and node.block is draft.top}
        self._named.update(earlier for node in draft.walk() for earlier in node.control_inputs)

    def run(self) -> list[Node]:
        self._add_block(self._draft.top)
        return self._flat.nodes

    def _add_block(self, block: Block) -> None:
        for node in block.nodes:
            if node.blocks:
                writer = Writer(self._draft, self._flat, node)
                results = (self._add_loop if node.type == "While" else self._add_branches)(writer, node)
                self._replaced.update(zip(node.outputs, results))
                if node in self._named:
                    self._keep_name(writer, node, results)
            elif node.type != _PARAMETER:
                node.inputs = [self._seen_from(block, x) for x in node.inputs]
                node.control_inputs = self._waits(node)
                self._shield_doubling(node)
                self._flat.nodes.append(self._pivoted(block, node))

    def _keep_name(self, w: Writer, node: Node, results: Sequence[Value]) -> None:
        """Lets the outputs be fetched by their names. No node reads them there, as it would then need them all."""
        named = self._pivoted(node.block, w.forward(results))
        named.name = node.name
        for output, result in zip(named.outputs, results):
            output.shape = result.shape

    def _shield_doubling(self, node: Node) -> None:
        """TensorFlow's optimiser turns `x + x` into `2 * x`. If a Switch gives x, the 2 lands on its false side."""
        is_doubling = node.type in ("Add", "AddV2", "AddN") and len(set(node.inputs)) == 1
        if is_doubling and node.inputs[0].node.type in ("Switch", "RefSwitch"):
            node.inputs = [_identity(Writer(self._draft, self._flat, node), node.inputs[0])] * len(node.inputs)

    def _pivoted(self, block: Block, node: Node) -> Node:
        if block in self._entrances and all(x.node.attrs.get("is_constant") for x in node.inputs):
            node.control_inputs = list(dict.fromkeys([*node.control_inputs, self._entrances[block].pivot]))
        return node

    # Edges into blocks.

    def _seen_from(self, block: Block, value: Value) -> Value:
        crossed = []
        while block is not value.node.block:
            crossed.append(self._entrances[block])
            assert block.parent is not None, f"{value.name} is used outside its region"
            block = block.parent
        value = self._replaced.get(value, value)
        for entrance in reversed(crossed):
            if value not in entrance.entered:
                entrance.entered[value] = _enter(entrance, value)
            value = entrance.entered[value]
        return value

    def _waits(self, node: Node) -> list[Node]:
        return [self._awaitable(node, earlier) for earlier in node.control_inputs]

    def _awaitable(self, node: Node, earlier: Node) -> Node:
        """What `node` can wait for in place of `earlier`. Only values can enter a frame, so a constant stands in."""
        if earlier.type == _PARAMETER:
            return self._replaced[earlier.outputs[0]].node
        block = node.block
        while block is not earlier.block and not self._entrances[block].frame:
            assert block.parent is not None
            block = block.parent
        if block is earlier.block:
            return earlier
        w = Writer(self._draft, self._flat, node)
        token = w.value(0)
        token.node.block, token.node.control_inputs = earlier.block, [earlier]
        self._pivoted(earlier.block, token.node)
        return self._pivoted(node.block, w.forward([self._seen_from(node.block, token)]))

    def _predicate(self, w: Writer, block: Block, value: Value) -> Value:
        predicate = self._seen_from(block, value)
        if value.shape.sizes == ():
            return predicate
        no_sizes = w.value([])
        self._pivoted(block, no_sizes.node)
        return w.like("Reshape", predicate, no_sizes)

    # If and While.

    def _add_branches(self, w: Writer, node: Node) -> list[Value]:
        given, waits = self._predicate(w, node.block, node.inputs[0]), self._waits(node)
        switch = _switch(w, given, given)
        pivots = [_identity(w, side, name).node for side, name in zip(switch.outputs, ("switch_f", "switch_t"))]
        predicate = _identity(w, given, "pred_id")
        for first in switch, predicate.node:
            first.control_inputs += waits
            self._pivoted(node.block, first)

        results = []
        for branch, side in zip(node.blocks, (1, 0)):
            self._entrances[branch] = _Entrance(w, pivots[side], predicate, side)
            self._add_block(branch)
            results.append([self._seen_from(branch, x) for x in branch.results])
        return [_merge(w, [false, true], output) for output, true, false in zip(node.outputs, *results)]

    def _add_loop(self, w: Writer, loop: Node) -> list[Value]:
        condition, body = loop.blocks
        # A session runs one iteration after another, and assignments inside may rely on that.
        frame = {"frame_name": f"{loop.name}/while_context".encode(), "parallel_iterations": 1}
        waits = self._waits(loop)
        merges = []
        for initial, parameter in zip(loop.inputs, body.parameters):
            enter = w.like("Enter", self._seen_from(loop.block, initial), is_constant=False, **frame)
            enter.node.control_inputs += waits
            self._pivoted(loop.block, enter.node)
            merges.append(_merge(w, [enter, enter], parameter))
            merges[-1].node.keep_shapes()

        # The pivots belong to the counter, so that they make no run compute a variable that it does not want.
        counter = loop.attrs["counter"]
        entrance = self._entrances[condition] = _Entrance(w, merges[counter].node, frame=frame)
        self._replaced.update(zip(condition.parameters, merges))
        self._add_block(condition)
        proceed = w.op("LoopCond", [self._predicate(w, condition, condition.results[0])], dtypes.bool)
        self._pivoted(condition, proceed.node)

        switches = [_switch(w, merge, proceed) for merge in merges]
        parameters = [_identity(w, switch.outputs[1]) for switch in switches]
        self._entrances[body] = _Entrance(w, parameters[counter].node, frame=frame, entered=entrance.entered)
        self._replaced.update(zip(body.parameters, parameters))
        self._add_block(body)
        for merge, result in zip(merges, body.results):
            merge.node.inputs[1] = w.like("NextIteration", self._seen_from(body, result))
            self._pivoted(body, merge.node.inputs[1].node)

        exits = [w.like("Exit", switch.outputs[0]) for switch in switches]
        for final, output in zip(exits, loop.outputs):
            final.shape = output.shape
        return exits


def _enter(entrance: _Entrance, value: Value) -> Value:
    w = entrance.writer
    if entrance.predicate is not None:
        return _switch(w, value, entrance.predicate, keeps_reference=True).outputs[entrance.side]
    op_type = "RefEnter" if value.dtype.is_ref else "Enter"
    entered = w.op(op_type, [value], value.dtype, T=value.dtype.base_dtype, is_constant=True, **entrance.frame)
    entered.shape = value.shape
    return entered


def _switch(w: Writer, value: Value, predicate: Value, keeps_reference: bool = False) -> Node:
    dtype = value.dtype if keeps_reference else value.dtype.base_dtype
    node = w.node("RefSwitch" if dtype.is_ref else "Switch", [value, predicate], [dtype, dtype], T=dtype.base_dtype)
    for output in node.outputs:
        output.shape = value.shape
    return node


def _identity(w: Writer, value: Value, name: str = "") -> Value:
    dtype = value.dtype.base_dtype
    (output,) = w.node("Identity", [value], [dtype], name, T=dtype).outputs
    output.shape = value.shape
    return output


def _merge(w: Writer, inputs: Sequence[Value], like: Value) -> Value:
    dtype = like.dtype.base_dtype
    merged, _ = w.node("Merge", inputs, [dtype, dtypes.int32], T=dtype, N=len(inputs)).outputs
    merged.shape = like.shape
    return merged
