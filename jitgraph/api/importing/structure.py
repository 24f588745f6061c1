"""Adds a list of NodeDefs to the graph, with TensorFlow 1's dataflow control flow turned into If and While.

`frames.py` finds the loops and `guards.py` the conds. Here each node is added to the region that they found for it. A
Switch or an Enter becomes no operation, since regions use outer tensors freely. What cannot be recovered is added with
a refusal, so that it fails only when a fetch needs it.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from jitgraph.api.importing import stacks, wiring
from jitgraph.api.importing.frames import Frame, forward_order
from jitgraph.api.importing.guards import Fork, Guards, Place
from jitgraph.api.importing.nesting import Decision, Nesting
from jitgraph.api.importing.nodes import Built, NodeBuilder
from jitgraph.api.importing.recall import Loop, Unrecoverable, reach, witness
from jitgraph.api.importing.tensor_arrays import TensorArrays, as_list
from jitgraph.api.importing.untangling import untangled
from jitgraph.api.importing.wiring import Edge, Node
from jitgraph.graph import dtypes, errors
from jitgraph.graph.convert import constant
from jitgraph.graph.defaults import get_default_graph
from jitgraph.graph.operation import Operation
from jitgraph.graph.scopes import control_dependencies, name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw, regions
from jitgraph.ops.list_gradients import is_list
from jitgraph.ops.record import RECORDS
from jitgraph.ops.regions import inside
from jitgraph.proto import messages

_REFUSED = "UnrecoverableControlFlow"


def build(nodes: Sequence[Any], builder: NodeBuilder) -> dict[str, Built]:
    """What each node became, by its name. Those that only steer data inside a cond or a loop are left out."""
    ordered = forward_order(wiring.parse(nodes, lambda name: builder.mapped(name) is not None))
    stacks.pair(ordered)
    with builder.graph.as_default():
        return _Assembly(ordered, builder).run()


class _Assembly:
    def __init__(self, nodes: Sequence[Node], builder: NodeBuilder) -> None:
        self._builder = builder
        self._graph = builder.graph
        self._arrays = TensorArrays(nodes)
        self._frames = untangled(nodes)
        self._guards = Guards(self._frames)
        if lone := self._guards.unmerged():
            self._guards = Guards(self._frames, lone)
        self._nesting = Nesting(self._guards.top, self._graph._region, self._decide)
        self._built: dict[Node, Built] = {}
        self._passed: dict[Node, Tensor] = {}  # The value of each node that became no operation.
        self._waits: dict[Node, list[Operation]] = {}  # What a node waits for; if it is passed, so do its readers.
        self._pending: set[Node] = set()  # The Merges whose If is still open.
        self._deciders: dict[Fork, Node] = {}
        self._loops: dict[Frame, Loop] = {}
        self._finals: dict[Node, Tensor] = {}  # The value after the loop, by a variable's Merge.

    def run(self) -> dict[str, Built]:
        self._add_steps(self._frames.root)
        self._nesting.close_within(self._guards.top)
        return {node.name: built for node, built in self._built.items()}

    def _add_steps(self, frame: Frame) -> None:
        for step in frame.steps:
            if isinstance(step, Frame):
                self._add_loop(step)
            elif step.proto is not None:
                self._add_node(step, frame)

    def _add_node(self, node: Node, frame: Frame) -> None:
        place = self._guards.place[node]
        if self._pending:
            self._settle(node.predecessors())
        inputs: list[Tensor] = []
        try:
            if node.problem:
                raise Unrecoverable(node.problem)
            if node in self._frames.left_by:
                self._add_exit(node, place)
            elif node.type == "Switch" and node not in self._guards.lone:
                self._add_switch(node, frame)
            elif node.type in stacks.PUSHES:
                self._add_push(node, frame)
            elif node.type == "Merge" and node in self._guards.fork:
                self._add_merge(node)
            else:
                self._prepare_recall(node, place)
                with self._at(place):
                    inputs = [self._value(node, edge) for edge in node.inputs]
                    self._waits[node] = self._waits_of(node, place)
                    self._add_computation(node, inputs, self._visible(self._waits[node]))
        except Unrecoverable as reason:
            with self._at(place):
                self._refuse(node, inputs, str(reason))

    def _at(self, place: Place) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if place is self._guards.top else inside(self._nesting.region(place))

    @contextlib.contextmanager
    def _parts_of(self, node: Node, control: Sequence[Operation] = ()) -> Iterator[str]:
        """Names new operations after `node`, and gives the name for the one that stands for it."""
        with name_scope(f"{self._builder.name_of(node.name)}/") as name, control_dependencies(control):
            yield name

    # Edges.

    def _settle(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node in self._pending:
                self._nesting.close(self._guards.fork[node])

    def _tensor(self, reader: Node, edge: Edge) -> Tensor:
        """The value of an edge, in whatever region it is."""
        node = edge.node
        if node.proto is None:
            outputs: Sequence[Tensor | None] = [self._builder.mapped(edge.name)]
            edge = Edge(node, 0)
        elif node in self._passed:
            if self._guards.is_dead(edge):
                return _stand_in(f"'{edge.name}' never has a value", self._passed[node].dtype)
            outputs = [self._passed[node]] * (1 + (node.type == "Switch"))
        elif node in self._built:
            outputs = self._built[node].outputs
        else:
            raise Unrecoverable(f"it reads '{edge.name}', which is in a loop that could not be recovered")
        if edge.port >= len(outputs) or (tensor := outputs[edge.port]) is None:
            raise ValueError(
                f"Node '{reader.name}': Connecting to invalid output {edge.port} of source node {node.name} "
                f"which has {len(outputs)} outputs"
            )
        return tensor

    def _value(self, reader: Node, edge: Edge) -> Tensor:
        """The value of an edge in the current region."""
        tensor = self._tensor(reader, edge)
        if tensor.op.region is None:
            return tensor
        with name_scope(f"{tensor.op.name}/"):
            return reach(tensor, self._graph._region)

    def _waits_of(self, node: Node, place: Place, edges: Sequence[Edge] | None = None) -> list[Operation]:
        waits = self._inherited(node.inputs if edges is None else edges)
        for earlier in node.control:
            if earlier.proto is None:
                waits += [x.op for x in [self._builder.mapped(f"^{earlier.name}")] if x is not None]
            elif self._guards.is_pivot(earlier, node):
                waits += self._waits.get(earlier, [])
            elif earlier in self._built:
                waits.append(self._built[earlier].op)
            elif earlier in self._passed:
                with self._at(place), self._parts_of(node):
                    waits += [*self._waits[earlier], raw.Identity(reach(self._passed[earlier], self._graph._region)).op]
            else:
                raise Unrecoverable(f"it waits for '{earlier.name}', which is in a loop that could not be recovered")
        return list(dict.fromkeys(waits))

    def _inherited(self, edges: Sequence[Edge]) -> list[Operation]:
        return [op for edge in edges if edge.node in self._passed for op in self._waits[edge.node]]

    def _visible(self, ops: Sequence[Operation]) -> list[Operation]:
        return [witness(op, self._graph._region) for op in ops]

    def _pass(self, node: Node, tensor: Tensor, waits: list[Operation]) -> None:
        self._passed[node], self._waits[node] = tensor, waits

    def _name(self, node: Node, tensor: Tensor, control: Sequence[Operation] = ()) -> None:
        """Lets an Identity of `tensor` stand for the node."""
        with self._parts_of(node, control) as name:
            named = raw.Identity(tensor, name=name)
        self._built[node] = Built(named.op, [named])

    # Nodes that compute.

    def _add_computation(self, node: Node, inputs: list[Tensor], control: list[Operation]) -> None:
        if node.type in ("LoopCond", "NextIteration"):
            self._name(node, inputs[0], control) if control else self._pass(node, inputs[0], [])
        elif node.type == "Merge" or (node.type == "Identity" and len(inputs) == 1 and is_list(inputs[0])):
            self._name(node, inputs[0], control)
        elif node.type in stacks.POPS:
            self._name(node, self._pop(node))
        elif node.type == "Switch" or node.type in stacks.CREATIONS + stacks.CLOSINGS or self._arrays.handles(node):
            with self._parts_of(node, control) as name:
                outputs = self._replacement(node, inputs, name)
            self._built[node] = Built(outputs[0].op, outputs)
        else:
            for k, edge in enumerate(node.inputs):
                if edge in self._arrays.flows and is_list(inputs[k]):  # As a number, a flow is zero.
                    with self._parts_of(node, [] if node.type in ("Shape", "ZerosLike") else [inputs[k].op]):
                        inputs[k] = constant(0.0)
            self._built[node] = self._builder.add(node.proto, inputs, control)

    def _replacement(self, node: Node, inputs: list[Tensor], name: str) -> list[Tensor]:
        if node.type == "Switch":
            return _lone_switch(*inputs, name=name)
        if not self._arrays.handles(node):
            return [raw.ListCreate(0, name=name)]  # Nothing looks at a stack's handle.
        try:
            return self._arrays.add(node, inputs, functools.partial(self._recall, node), name)
        except (ValueError, TypeError) as error:
            raise Unrecoverable(str(error)) from None

    def _refuse(self, node: Node, inputs: list[Tensor], reason: str) -> None:
        proto = node.proto
        if len(inputs) < len(node.inputs) and node.type not in RECORDS:  # As it was, it would be malformed if exported.
            proto = messages.NodeDef(name=node.name, op=_REFUSED, attr=proto.attr)
        built = self._builder.add(proto, inputs, [])
        built.op.refusal = errors.UnimplementedError(None, None, reason)
        with self._parts_of(node, [built.op]):  # A flow that stayed a float would count as an empty list.
            flows = [Edge(node, k) in self._arrays.flows for k in range(len(built.outputs))]
            outputs = [as_list(x) if is_flow else x for x, is_flow in zip(built.outputs, flows)]
        self._built[node] = Built(built.op, outputs)

    # Conds.

    def _add_switch(self, node: Node, frame: Frame) -> None:
        data, predicate = node.inputs
        if (fork := self._guards.fork.get(node)) is not None:
            if data == predicate:  # Each cond begins by switching its predicate.
                self._nesting.close(fork)
            self._deciders[fork] = node
        tensor = self._tensor(node, data)
        if frame.is_switch(node):
            tensor = reach(tensor, self._loops[frame].body)
        self._pass(node, tensor, self._waits_of(node, self._guards.place[node], [data]))

    def _decide(self, fork: Fork) -> Decision:
        switch = self._deciders[fork]
        try:
            predicate, control = self._value(switch, switch.inputs[1]), self._inherited(switch.inputs[1:])
            control = self._visible(control + self._waits.get(switch, []) * (switch.inputs[0] == switch.inputs[1]))
        except Unrecoverable as reason:
            predicate, control = _stand_in(str(reason), dtypes.bool), []
        if predicate.dtype.base_dtype is not dtypes.bool:
            raise ValueError(f"Node '{switch.name}': the predicate is of type {predicate.dtype.name}, not bool")
        return Decision(self._scope_of(switch), predicate, control)

    def _scope_of(self, node: Node) -> str:
        scope = self._builder.name_of(node.name).rpartition("/")[0]
        return scope and f"{scope}/"

    def _add_merge(self, node: Node) -> None:
        fork, edges = self._guards.fork[node], self._guards.sides(node)
        holds_list = any(is_list(self._tensor(node, edge)) for edge in edges)
        values = []
        for side, edge in zip(fork.sides, edges):
            with self._at(side), self._parts_of(node):
                value = self._value(node, edge)
                value = as_list(value) if holds_list else value
                with control_dependencies(waits := self._visible(self._inherited([edge]))):
                    values.append(raw.Identity(value) if waits else value)
        if values[0].dtype.base_dtype is not values[1].dtype.base_dtype:
            raise Unrecoverable(f"its inputs are of types {values[0].dtype.name} and {values[1].dtype.name}")
        with self._at(fork.place):
            control = self._visible(self._waits_of(node, fork.place, []))
        self._pending.add(node)

        def take(output: Tensor) -> None:
            self._pending.remove(node)
            self._name(node, output, control)

        def take_index(output: Tensor) -> None:
            self._built[node].outputs.append(output)

        self._nesting.merge(fork, values, take)
        if Edge(node, 1) in self._frames.read:
            with self._parts_of(node):
                self._nesting.merge(fork, [constant(node.inputs.index(edge)) for edge in edges], take_index)

    # Loops.

    def _add_loop(self, frame: Frame) -> None:
        if frame.problem:
            return
        self._settle(frame.needs)
        outside, body = self._guards.outside[frame], self._guards.body[frame]
        assert body.parent is not None and frame.condition is not None
        for node in (step for step in self._frames.within(frame) if step.partner in self._guards.place):
            self._prepare_recall(node, outside)
        with self._at(outside), name_scope(self._scope_of(frame.condition)):
            try:
                loop = self._loops[frame] = Loop()
                self._nesting.regions |= {body.parent: loop.condition, body: loop.body}
                for enter in frame.enters:
                    self._add_enter(enter, outside)
                carried = self._enter(frame, loop)
                self._add_steps(frame)
                self._leave(frame, carried)
            except Unrecoverable as reason:
                frame.problem = str(reason)

    def _add_enter(self, enter: Node, outside: Place) -> None:
        """Only those who need the value wait: a gradient's Enters must not burden the forward loop."""
        value, waits = self._value(enter, enter.inputs[0]), self._visible(self._waits_of(enter, outside))
        is_variable = value.dtype.is_ref or value.op.name.endswith("/read")
        if waits and not (is_variable and enter.is_constant_enter):
            with self._parts_of(enter, waits):
                value, waits = raw.Identity(value), []
        self._pass(enter, value, waits)

    def _enter(self, frame: Frame, loop: Loop) -> list[Node]:
        """Returns the Merges of the variables that the While carries."""
        carried = []
        for merge, (enter, _) in frame.variables.items():
            initial = self._passed[enter]
            if (initial.dtype.is_ref or initial.dtype is dtypes.resource) and frame.leaves_unchanged(merge):
                self._pass(merge, initial, [])
                self._finals[merge] = initial
                continue
            if Edge(merge, 0) in self._arrays.flows:
                initial = self._passed[enter] = as_list(initial)
            # The file does not say which sizes may change.
            rank = initial.shape.rank
            loop.add_variable(initial, TensorShape(None if rank is None else [None] * rank))
            self._pass(merge, loop.condition.parameters[-1], [])
            carried.append(merge)
        return carried

    def _leave(self, frame: Frame, carried: list[Node]) -> None:
        loop, body = self._loops[frame], self._guards.body[frame]
        assert body.parent is not None and frame.condition is not None
        self._nesting.close_within(body)
        self._nesting.close_within(body.parent)
        with inside(loop.condition):
            proceed = self._value(frame.condition, Edge(frame.condition, 0))
        with inside(loop.body):
            results = [self._value(merge, Edge(frame.variables[merge].following, 0)) for merge in carried]
            results = [as_list(y) if is_list(x) else y for x, y in zip(loop.body.parameters, results)]
        ends = [frame.condition, *(variable.following for variable in frame.variables.values())]
        if stray := next((x for x in ends if self._guards.place[x] not in (body, body.parent)), None):
            raise Unrecoverable(f"'{stray.name}' is inside a cond")
        for merge, x, y in zip(carried, loop.body.parameters, results):
            if x.dtype is not y.dtype.base_dtype or not x.shape.is_compatible_with(y.shape):
                raise Unrecoverable(f"the type or the rank of '{merge.name}' changes")
        op = loop.close(proceed, results)
        for merge, initial, result, final in zip(carried, op.inputs, results, op.outputs):
            final.set_shape(initial.shape.most_specific_compatible_shape(result.shape))
            self._finals[merge] = final

    def _add_exit(self, node: Node, place: Place) -> None:
        frame = self._frames.left_by[node]
        merge = frame.variable_behind(node.inputs[0], 0)
        if frame.problem or merge is None:
            raise Unrecoverable(f"its loop cannot be recovered: {frame.problem}")
        if self._finals[merge].dtype is dtypes.resource:
            self._pass(node, self._finals[merge], [])
            return
        with self._at(place):
            self._name(node, reach(self._finals[merge], self._graph._region))

    # What a gradient remembers.

    def _add_push(self, node: Node, frame: Frame) -> None:
        tensor = self._tensor(node, node.inputs[1])
        if frame in self._loops and tensor.op.region is self._loops[frame].condition:
            tensor = reach(tensor, self._loops[frame].body)
        self._pass(node, tensor, [])

    def _prepare_recall(self, node: Node, place: Place) -> None:
        if node.partner in self._guards.place:
            self._nesting.close_around(self._guards.place[node.partner], place)

    def _pop(self, node: Node) -> Tensor:
        assert node.partner is not None
        if self._frames.of[node] is self._frames.of[node.partner]:
            raise Unrecoverable("its stack does not join a loop and that loop's gradient")
        return self._recall(node, Edge(node.partner, 0))

    def _recall(self, node: Node, edge: Edge) -> Tensor:
        """The value that an edge near the partner of `node` had, in the iteration that `node` now undoes."""
        pairs = stacks.mirrors(self._frames, node)
        if pairs is None or not pairs.keys() <= self._loops.keys():
            raise Unrecoverable("its loop is not the gradient of a loop that could be recovered")
        mirrors = {self._loops[forward].body: self._loops[backward] for forward, backward in pairs.items()}
        with self._parts_of(node):
            return reach(self._tensor(node, edge), self._graph._region, mirrors)


def _stand_in(reason: str, dtype: dtypes.DType) -> Tensor:
    op = get_default_graph().add_operation(_REFUSED, [], [dtype.base_dtype], [None])
    op.refusal = errors.UnimplementedError(None, None, reason)
    return op.outputs[0]


def _lone_switch(data: Tensor, predicate: Tensor, *, name: str) -> list[Tensor]:
    """An If whose output fails, when it is needed, unless its side was taken."""
    branches, results = [regions.new_region(), regions.new_region()], []
    for branch, untaken in zip(branches, (0, 1)):
        with inside(branch):
            message = f"Output {untaken} of {name.rstrip('/')} does not have value, since the other side was taken"
            with control_dependencies([raw.Assert(False, [message])]):
                results.append([raw.Identity(data) if port == untaken else data for port in (0, 1)])
    return regions.add_if(predicate, branches, results, name)
