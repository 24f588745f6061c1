"""`tf.import_graph_def`: its arguments, its names and its errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jitgraph.api.importing import structure
from jitgraph.api.importing.functions import Inliner
from jitgraph.api.importing.nodes import Built, NodeBuilder
from jitgraph.api.importing.source import Source
from jitgraph.graph.convert import convert_to_tensor, is_tensor
from jitgraph.graph.defaults import get_default_graph, graph_of
from jitgraph.graph.graph import Graph
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.proto import messages

NEWEST_VERSION = 2500  # Of GraphDef. A file may say that no older reader can understand it.


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Tensor | Operation] | None:
    """Adds a GraphDef's nodes to the default graph, or none of them if it fails.

    `producer_op_list` describes the ops that jitgraph lacks. As in TensorFlow, `op_dict` is not used.
    """
    graph_def = _own_message(graph_def)
    if not isinstance(input_map, Mapping | None) or not all(isinstance(key, str | bytes) for key in input_map or ()):
        raise TypeError("input_map must be a dictionary mapping strings to Tensor objects.")
    if not all(isinstance(element, str | bytes) for element in return_elements or ()):
        raise TypeError("return_elements must be a list of strings.")
    if (oldest := graph_def.versions.min_consumer) > NEWEST_VERSION:
        raise ValueError(f"GraphDef min consumer version {oldest} above current version {NEWEST_VERSION}.")
    given = {_text(key): value for key, value in (input_map or {}).items()}
    wanted = [_text(element) for element in return_elements or ()]

    graph = graph_of(given.values()) if given else get_default_graph()
    with graph.as_default(), graph._all_or_nothing():
        version = graph.version
        prefix = _prefix(graph, name)
        replaced = {_whole_name(key): _as_tensor(graph, value, prefix) for key, value in given.items()}
        tensor_names = [_whole_name(element) for element in wanted if ":" in element]
        builder = Inliner(Source(graph, graph_def, producer_op_list), graph_def.node, prefix, replaced, tensor_names)
        with graph.name_scope(prefix):
            built = structure.build(graph_def.node, builder)
        _assert_found(given, built, graph_def.node)
        _drop_dangling_colocation(graph, version)
        elements = [_element(element, built, builder) for element in wanted]
    return None if return_elements is None else elements


def _own_message(graph_def: Any) -> Any:
    """TensorFlow's and TensorBoard's own GraphDef classes will do too."""
    if isinstance(graph_def, messages.GraphDef):
        return graph_def
    if getattr(getattr(graph_def, "DESCRIPTOR", None), "name", None) != "GraphDef" or isinstance(graph_def, type):
        raise TypeError("graph_def must be a GraphDef proto.")
    return messages.GraphDef.FromString(graph_def.SerializeToString())


def _text(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name


def _prefix(graph: Graph, name: str | None) -> str:
    name = "import" if name is None else name
    if name and not name.endswith("/"):
        name = graph.unique_name(name, mark_as_used=False)
        graph._reserve_names([name])
        name += "/"
    return name


def _whole_name(text: str) -> str:
    name, colon, port = text.partition(":")
    if colon and not port.isdecimal():
        raise ValueError(f"Cannot convert {text!r} to a tensor name.")
    return text if text.startswith("^") else f"{name}:{int(port or 0)}"


def _as_tensor(graph: Graph, value: Any, prefix: str) -> Tensor:
    if not prefix and not is_tensor(value):
        raise ValueError("tf.import_graph_def() requires a non-empty `name` if `input_map` contains non-Tensor values.")
    with graph.name_scope(prefix and f"{prefix}_inputs/"):
        return convert_to_tensor(value)


def _assert_found(keys: Mapping[str, Any], built: Mapping[str, Built], nodes: Sequence[Any]) -> None:
    """A key names a node or, in an exported part of a graph, an input from outside it."""
    mentioned = (name for node in nodes for name in (node.name, *node.input)) if keys else ()
    node_names = {name.removeprefix("^").partition(":")[0] for name in mentioned}

    def exists(key: str) -> bool:
        name, _, port = _whole_name(key).removeprefix("^").partition(":")
        return int(port) < len(built[name].outputs) if port and name in built else name in node_names

    if missing := [key for key in keys if not exists(key)]:
        raise ValueError(f"Attempted to map inputs that were not found in graph_def: [{', '.join(missing)}]")


def _drop_dangling_colocation(graph: Graph, version: int) -> None:
    """TensorFlow would refuse an export that names a node which is gone."""
    for op in graph.get_operations()[version:]:
        groups = op.attrs.pop("_class", ())
        if kept := tuple(x for x in groups if graph._has_operation(x.removeprefix(b"loc:@").decode())):
            op.attrs["_class"] = kept


def _element(text: str, built: Mapping[str, Built], builder: NodeBuilder) -> Tensor | Operation:
    name, colon, port = text.partition(":")
    if colon and (mapped := builder.mapped(_whole_name(text))) is not None:
        return mapped
    if name not in built:
        raise ValueError(f"Requested return {'tensor' if colon else 'node'} '{text}' not found in graph def")
    op, outputs = built[name]
    if colon and int(port) >= len(outputs):
        raise ValueError(f"Invalid return output {port} of node '{name}', which has {len(outputs)} output(s)")
    return outputs[int(port)] if colon else op
