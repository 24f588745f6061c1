"""Pairs the pushes of a forward loop with the pops of its gradient's loop.

No stack is kept: the forward loop records the value, and the backward loop reads the record from its end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from jitgraph.api.importing.frames import Frame, Frames
from jitgraph.api.importing.wiring import Edge, Node, expect_inputs, source_of

CREATIONS = ("Stack", "StackV2")
PUSHES = ("StackPush", "StackPushV2")
POPS = ("StackPop", "StackPopV2")
CLOSINGS = ("StackClose", "StackCloseV2")


def pair(nodes: Sequence[Node]) -> None:
    """Gives each pop its partner, and drops the control edges that kept the stacks in order."""
    pushes: dict[Edge, list[Node]] = defaultdict(list)
    pops: dict[Edge, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.type in PUSHES or node.type in POPS:
            expect_inputs(node, 1 + (node.type in PUSHES))
            (pushes if node.type in PUSHES else pops)[source_of(node.inputs[0])].append(node)
    for stack, readers in pops.items():
        for pop in readers:
            if len(pushes[stack]) == len(readers) == 1:
                pop.partner = pushes[stack][0]
            else:
                pop.problem = "its stack does not have exactly one push and one pop"
    triggers = [node for node in nodes if node.type == "ControlTrigger"]
    ordering = {node for node in triggers if any(x.type in PUSHES + POPS for x in node.control)}
    for node in triggers:
        node.problem = "it fires even in a branch that is not taken"
    for node in nodes if pushes or pops else ():
        node.control = [] if node in ordering else [x for x in node.control if x not in ordering]
        node.control = [x for x in node.control if x.type not in PUSHES]


def origin(edge: Edge) -> Edge:
    """Where a value comes from, also if it went through a stack."""
    seen = set()
    while (edge := source_of(edge)).node.type in POPS and edge.node.partner and edge not in seen:
        seen.add(edge)
        edge = edge.node.partner.inputs[1]
    return edge


def mirrors(frames: Frames, node: Node) -> dict[Frame, Frame] | None:
    """For each loop around the partner of `node` alone, the loop around `node` that runs it backwards."""
    assert node.partner is not None
    ours, theirs = (list(frames.of[each].lineage()) for each in (node, node.partner))
    if len(ours) != len(theirs):
        return None
    pairs = {forward: backward for forward, backward in zip(theirs, ours) if forward is not backward}
    for forward, backward in pairs.items():
        starts = (origin(variable.enter.inputs[0]).node for variable in backward.variables.values())
        if forward.problem or not any(frames.left_by.get(start) is forward for start in starts):
            return None
    return pairs
