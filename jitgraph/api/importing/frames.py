"""Finds TensorFlow 1's loops among NodeDefs, and an order in which each loop counts as one node.

    Enter -> Merge -> Switch:1 -> the body -> NextIteration -> the same Merge
               |      Switch:0 -> Exit
               `-> the condition -> LoopCond -> every Switch

A constant Enter passes in a value that the loop does not change.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jitgraph.api.importing.wiring import Cycle, Edge, Node, in_order, source_of

MOST_NESTED_LOOPS = 32


class LoopVariable(NamedTuple):
    enter: Node
    following: Node  # Its NextIteration.


@dataclass(eq=False, repr=False)
class Frame:
    """One loop; or, with no parent, all that is outside loops."""

    name: str
    parent: Frame | None = None
    steps: list[Node | Frame] = field(default_factory=list)  # In order, without the Enters and the variables' Merges.
    enters: list[Node] = field(default_factory=list)
    variables: dict[Node, LoopVariable] = field(default_factory=dict)  # By their Merges.
    condition: Node | None = None
    needs: list[Node] = field(default_factory=list)  # What must be built before it.
    problem: str | None = None

    def lineage(self) -> Iterator[Frame]:
        """This frame and those around it."""
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.parent

    def is_switch(self, node: Node) -> bool:
        """Whether `node` chooses between another iteration and the exit."""
        return node.type == "Switch" and node.inputs[1].node is self.condition

    def variable_behind(self, edge: Edge, port: int) -> Node | None:
        """The Merge of the variable whose Switch has `edge` as this output."""
        merge = edge.node.inputs[0].node if self.is_switch(edge.node) and edge.port == port else None
        return merge if merge in self.variables else None

    def leaves_unchanged(self, merge: Node) -> bool:
        return source_of(self.variables[merge].following.inputs[0]).node is merge


def forward_order(nodes: Sequence[Node]) -> list[Node]:
    """Follows every edge but those that close loops."""

    def predecessors(node: Node) -> list[Node]:
        return [x for x in node.predecessors() if (node.type, x.type) != ("Merge", "NextIteration")]

    return list(in_order(nodes, predecessors))


def _is_end(edge: Edge) -> bool:
    """Whether this is the output by which a variable leaves its loop."""
    return edge.node.type == "Switch" and edge.port == 0 and edge.node.inputs[1].node.type == "LoopCond"


class Frames:
    """`nodes` are in forward order."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.circular: set[Frame] = set()  # The loops that wait for their own results.
        self.root = Frame("")
        self.of: dict[Node, Frame] = {}  # Where each node's outputs live.
        self.left_by: dict[Node, Frame] = {}  # The loop that each Exit leaves.
        self.read = {edge for node in nodes for edge in node.inputs if edge.node.type == "Merge"}
        self._named: dict[tuple[Frame, str], Frame] = {}
        for node in nodes:
            self._place(node)
        if not self._named:
            self.root.steps = [*nodes]
        for node in nodes if self._named else ():
            self._enlist(node)
        for node, frame in self.left_by.items():
            if node.control or frame.variable_behind(node.inputs[0], 0) is None:
                node.problem = "it is not the plain end of one of the loop's variables"
        for frame in self._named.values():
            frame.problem = frame.problem or self._flaw(frame)
        for frame in (self.root, *self._named.values()):
            self._arrange(frame)

    def within(self, frame: Frame) -> Iterator[Node]:
        """The nodes of a loop, and of the loops inside it."""
        for step in frame.steps:
            yield from self.within(step) if isinstance(step, Frame) else [step]

    def _place(self, node: Node) -> None:
        frame = self.root
        for other in (self.of[x] for x in node.predecessors() if x in self.of):
            if other is not frame and frame in other.lineage():
                frame = other
            elif other not in frame.lineage():
                node.problem = "its inputs are in different loops"
        if node.type == "Enter":
            frame = self._entered(frame, node)
        elif node.type == "Exit" and frame.parent:
            self.left_by[node], frame = frame, frame.parent
        elif node.type in ("Exit", "NextIteration", "LoopCond") and frame is self.root:
            node.problem = "it is outside any loop"
        self.of[node] = frame

    def _entered(self, parent: Frame, enter: Node) -> Frame:
        name = enter.attr("frame_name").s.decode(errors="replace") if enter.attr("frame_name") else ""
        if (parent, name) not in self._named:
            if len(list(parent.lineage())) > MOST_NESTED_LOOPS:
                raise ValueError(f"Node '{enter.name}': loops are nested more than {MOST_NESTED_LOOPS} deep")
            self._named[parent, name] = Frame(name, parent)
        return self._named[parent, name]

    def _enlist(self, node: Node) -> None:
        frame = self.of[node]
        needs = [x for x in (*node.predecessors(), node.partner) if x and self.of[x] is not frame]
        for outer in frame.lineage():
            outer.needs += needs
        ends = {edge.node.type: edge.node for edge in node.inputs} if node.type == "Merge" else {}
        if node.type == "Enter":
            assert frame.parent is not None
            frame.parent.steps += [] if frame.enters else [frame]
            frame.enters.append(node)
        elif len(node.inputs) == 2 and ends.keys() == {"Enter", "NextIteration"}:
            frame.variables[node] = LoopVariable(ends["Enter"], ends["NextIteration"])
        else:
            frame.steps.append(node)
        if node.type == "LoopCond" and frame.parent:
            frame.problem = "it has two conditions" if frame.condition else None
            frame.condition = node

    def _flaw(self, frame: Frame) -> str | None:
        if frame.condition is None:
            return "it has no LoopCond"
        for merge, (enter, following) in frame.variables.items():
            if enter.is_constant_enter or {self.of[enter], self.of[following]} != {frame}:
                return f"'{merge.name}' does not join one of its Enters and one of its NextIterations"
        for node in (step for step in frame.steps if isinstance(step, Node) and step not in self.left_by):
            for edge in node.inputs:
                is_early = edge.node.type == "Enter" and not edge.node.is_constant_enter
                is_late = edge.node.type == "NextIteration" or _is_end(edge)
                if is_early or is_late:
                    return f"'{node.name}' reads '{edge.name}', which has no value in some iterations"
        return None

    def _arrange(self, frame: Frame) -> None:
        steps = set(frame.steps)

        def predecessors(step: Node | Frame) -> list[Node | Frame]:
            if isinstance(step, Frame):
                earlier = [] if step.problem else step.needs
            else:
                earlier = [x for x in step.predecessors() if x.type != "NextIteration"]
                earlier += [step.partner] if step.partner else []
            found = [self._step_with(node, frame) for node in earlier]
            return [other for other in found if other in steps and other is not step]

        while True:
            try:
                frame.steps = list(in_order(frame.steps, predecessors))
                return
            except Cycle as cycle:
                loops = [step for step in cycle.members if isinstance(step, Frame)]
                if not loops:
                    raise
                self.circular.update(loops)
                for loop in loops:
                    loop.problem = "its inputs depend on its own results"

    def _step_with(self, node: Node, frame: Frame) -> Node | Frame:
        """The loop directly inside `frame` that holds `node`, or else the node."""
        if self.of[node] is frame:
            return node
        return next((inner for inner in self.of[node].lineage() if inner.parent is frame), node)
