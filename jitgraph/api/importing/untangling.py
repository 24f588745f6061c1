"""Removes the waits that TensorFlow's optimisers leave in loops, where a While has no room for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from jitgraph.api.importing.frames import Frame, Frames
from jitgraph.api.importing.wiring import Node, source_of


def untangled(nodes: Sequence[Node]) -> Frames:
    """The frames of `nodes`, which are in forward order."""
    frames = Frames(_without_gates(nodes))
    while frames.circular and _cut_late_waits(frames):
        frames = Frames(_without_unused(frames.nodes, _only_enters))
    return frames


def _is_relay(node: Node) -> bool:
    """A node in a loop waits for one outside by waiting for an Identity of that one's value."""
    if node.type != "Identity" or not node.inputs:
        return False
    source = node.inputs[0].node
    while source.type == "Switch":
        source = source.inputs[0].node
    return source.is_constant_enter


def _only_enters(node: Node) -> bool:
    return node.is_constant_enter or _is_relay(node) or (node.type == "Switch" and node.inputs[0].node.type == "Enter")


def _without_unused(nodes: Sequence[Node], may_go: Callable[[Node], bool]) -> list[Node]:
    uses = Counter(earlier for node in nodes for earlier in node.predecessors())
    kept = []
    for node in reversed(nodes):
        if uses[node] or not may_go(node):
            kept.append(node)
        else:
            uses.subtract(node.predecessors())
    return kept[::-1]


def _without_gates(nodes: Sequence[Node]) -> Sequence[Node]:
    """Each output of a Switch in a gradient's loop passes an Identity that waits, through a NoOp, for that Switch."""
    gates: set[Node] = set()
    for node in nodes:
        switch = node.inputs[0].node if node.type == "Identity" and node.inputs else None
        if switch is None or switch.type != "Switch" or switch.inputs[1].node.type != "LoopCond":
            continue
        waits = [x for x in node.control if not _is_relay(x)]
        are_gates = all(x.type == "NoOp" and [y for y in x.control if not _is_relay(y)] == [switch] for x in waits)
        if are_gates and (waits or node.inputs[0].port == 0):
            gates.update(waits, [node])
            node.control = []
    if not gates:
        return nodes
    for node in nodes:
        if node.type == "Exit" and node.inputs[0].node in gates and node.inputs[0].node.inputs:
            node.inputs = node.inputs[0].node.inputs[:1]
    return _without_unused(nodes, gates.__contains__)


def _cut_late_waits(frames: Frames) -> bool:
    """Returns whether there were any.

    A gradient adds a counter and some shapes to the forward loop. Under `control_dependencies(update_ops)` those wait
    for updates that need the loop's results. They have no effects, and the backward loop waits for the same updates.
    """
    late = {node for node, frame in frames.left_by.items() if frame in frames.circular}
    for node in frames.nodes:
        if not late.isdisjoint(node.predecessors()):
            late.add(node)

    def is_late(earlier: Node, loop: Frame) -> bool:
        source = source_of(earlier.inputs[0]).node if _is_relay(earlier) else earlier
        return source in late and loop not in frames.of[source].lineage()

    cut = False
    for loop in frames.circular:
        inner = [node for node in frames.nodes if loop in frames.of[node].lineage()]
        starts = [enter.inputs[0].node for enter in loop.enters if enter.inputs[0].node.type == "Const"]
        for node in inner + starts:
            kept = [earlier for earlier in node.control if not is_late(earlier, loop)]
            cut |= kept != node.control
            node.control = kept
    return cut
