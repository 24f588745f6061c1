"""The edges of a list of NodeDefs, checked and parsed once, and an order that follows them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item", bound=Hashable)

# The number of inputs of each op that steers data. A Merge takes any number but none.
_STEERING = {"Switch": 2, "Merge": None, "Enter": 1, "Exit": 1, "NextIteration": 1, "LoopCond": 1}
_OF_REFERENCES = {f"Ref{op_type}": op_type for op_type in (*_STEERING, "Identity")}


class Edge(NamedTuple):
    node: Node
    port: int

    @property
    def name(self) -> str:
        return f"{self.node.name}:{self.port}"


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """Without a `proto`, it stands for a name that the caller has mapped to a tensor."""

    name: str
    type: str  # RefSwitch and its like lose their "Ref".
    proto: Any = None
    inputs: list[Edge] = field(default_factory=list)
    control: list[Node] = field(default_factory=list)
    partner: Node | None = None  # The push that a pop undoes, or the write that a read differentiates.
    problem: str | None = None  # Why it cannot run.

    def predecessors(self) -> list[Node]:
        return [edge.node for edge in self.inputs] + self.control

    def attr(self, name: str) -> Any:
        """None if it is missing. Indexing the message would add it."""
        return self.proto.attr.get(name)

    @property
    def is_constant_enter(self) -> bool:
        return self.type == "Enter" and bool(self.attr("is_constant") and self.attr("is_constant").b)


def parse(protos: Sequence[Any], is_mapped: Callable[[str], bool]) -> list[Node]:
    nodes: dict[str, Node] = {}
    for proto in protos:
        if proto.name in nodes:
            raise ValueError(f"Node '{proto.name}' is not unique")
        nodes[proto.name] = Node(proto.name, _OF_REFERENCES.get(proto.op, proto.op), proto)
    outsiders: dict[str, Node] = {}
    for node in nodes.values():
        for text in node.proto.input:
            name, port = _split(text.removeprefix("^"))
            is_control = text.startswith("^")
            if is_mapped(text if is_control else f"{name}:{port}"):
                source = outsiders.setdefault(name, Node(name, ""))
            elif name in nodes:
                source = nodes[name]
            else:
                raise ValueError(f"Node '{node.name}': Unknown input node '{text}'")
            if is_control:
                node.control.append(source)
            else:
                node.inputs.append(Edge(source, port))
        if node.type in _STEERING:
            expect_inputs(node, _STEERING[node.type] or max(len(node.inputs), 1))
    return [*outsiders.values(), *nodes.values()]


def expect_inputs(node: Node, count: int) -> None:
    if len(node.inputs) != count:
        raise ValueError(f"Node '{node.name}': {node.proto.op} takes {count} inputs, but has {len(node.inputs)}")


def _split(text: str) -> tuple[str, int]:
    name, colon, port = text.rpartition(":")
    return (name, int(port)) if colon and port.isdecimal() else (text, 0)


def source_of(edge: Edge, through_switches: bool = True) -> Edge:
    """Where a value comes from, before the nodes that only pass it on."""
    while True:
        node = edge.node
        passes = node.type == "Identity" or node.is_constant_enter or (through_switches and node.type == "Switch")
        if not passes or not node.inputs:
            return edge
        edge = node.inputs[0]


class Cycle(ValueError):
    def __init__(self, members: list[Any]) -> None:
        super().__init__(f"Node '{members[0].name}' is in a cycle of {len(members)} nodes")
        self.members = members


def in_order(items: Iterable[Item], predecessors: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """These items and their ancestors, each after its predecessors, and otherwise as they come."""
    finished: dict[Item, bool] = {}
    for root in items:
        if root in finished:
            continue
        finished[root] = False
        path = [(root, iter(predecessors(root)))]
        while path:
            item, remaining = path[-1]
            for earlier in remaining:
                if earlier not in finished:
                    finished[earlier] = False
                    path.append((earlier, iter(predecessors(earlier))))
                    break
                if not finished[earlier]:
                    members = [member for member, _ in path]
                    raise Cycle(members[members.index(earlier) :])
            else:
                finished[item] = True
                path.pop()
                yield item
