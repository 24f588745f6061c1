"""The edges of a list of NodeDefs, checked and parsed once, and an order that follows them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Edge(NamedTuple):
    node: Node
    port: int

    @property
    def name(self) -> str:
        return f"{self.node.name}:{self.port}"


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """Without a `proto`, it is only a name that the file mentions and the caller has mapped."""

    name: str
    type: str
    proto: Any = None
    inputs: list[Edge] = field(default_factory=list)
    control: list[Node] = field(default_factory=list)

    def predecessors(self) -> list[Node]:
        return [edge.node for edge in self.inputs] + self.control


def parse(protos: Sequence[Any], is_mapped: Callable[[str], bool]) -> list[Node]:
    nodes: dict[str, Node] = {}
    for proto in protos:
        if proto.name in nodes:
            raise ValueError(f"Node '{proto.name}' is not unique")
        nodes[proto.name] = Node(proto.name, proto.op, proto)
    for node in nodes.values():
        for text in node.proto.input:
            name, port = _split(text.removeprefix("^"))
            if name not in nodes and not is_mapped(text if text.startswith("^") else f"{name}:{port}"):
                raise ValueError(f"Node '{node.name}': Unknown input node '{text}'")
            source = nodes.get(name) or Node(name, "")
            if text.startswith("^"):
                node.control.append(source)
            else:
                node.inputs.append(Edge(source, port))
    return list(nodes.values())


def _split(text: str) -> tuple[str, int]:
    name, colon, port = text.rpartition(":")
    return (name, int(port)) if colon and port.isdecimal() else (text, 0)


class Cycle(ValueError):
    pass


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
                    raise Cycle(f"Node '{getattr(earlier, 'name', earlier)}' is in a cycle")
            else:
                finished[item] = True
                path.pop()
                yield item
