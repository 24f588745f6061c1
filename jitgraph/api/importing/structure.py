"""Adds a list of NodeDefs to the graph, each after its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jitgraph.api.importing import wiring
from jitgraph.api.importing.nodes import Built, NodeBuilder
from jitgraph.api.importing.wiring import Edge, Node
from jitgraph.graph.tensor import Tensor


def build(nodes: Sequence[Any], builder: NodeBuilder) -> dict[str, Built]:
    built: dict[str, Built] = {}

    def tensor(reader: Node, edge: Edge) -> Tensor:
        if (mapped := builder.mapped(edge.name)) is not None:
            return mapped
        outputs = built[edge.node.name].outputs
        if edge.port >= len(outputs):
            raise ValueError(f"Node '{reader.name}': Connecting to invalid output {edge.port} of '{edge.node.name}'")
        return outputs[edge.port]

    parsed = wiring.parse(nodes, lambda name: builder.mapped(name) is not None)
    for node in wiring.in_order(parsed, Node.predecessors):
        if node.proto is not None:
            control = [built[earlier.name].op for earlier in node.control if earlier.proto is not None]
            built[node.name] = builder.add(node.proto, [tensor(node, edge) for edge in node.inputs], control)
    return built
