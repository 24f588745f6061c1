"""Adds the nodes and collections of a MetaGraphDef to the default graph."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from jitgraph.api.importing import import_graph_def
from jitgraph.api.meta_graphs.collection_defs import UNBOUND_INPUTS, CollectionReader
from jitgraph.api.meta_graphs.exporting import remove_devices
from jitgraph.api.meta_graphs.files import damaged
from jitgraph.graph.collection import GraphKeys
from jitgraph.graph.defaults import get_default_graph
from jitgraph.graph.errors import InvalidArgumentError, NotFoundError
from jitgraph.graph.graph import Graph
from jitgraph.proto import messages

# What using an inconsistent message raises.
_INCONSISTENCIES = (ValueError, TypeError, LookupError, DecodeError, InvalidArgumentError, NotFoundError)


class Imported(NamedTuple):
    scope: str  # The one that was asked for, with a suffix if that was taken.
    saver: Any  # The MetaGraph's own, if it has one.
    variables: list[Any]  # The global ones.


@contextlib.contextmanager
def blaming(path: str | None) -> Iterator[None]:
    """If the message in use came from a file, its inconsistencies are damage to that file."""
    try:
        yield
    except _INCONSISTENCIES as error:
        if path is None:
            raise
        raise damaged(path, error) from error


def import_nodes_and_collections(
    meta_graph: Any,
    path: str | None,
    read_saver: Callable[..., Any],
    *,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
) -> Imported:
    """Imports everything, or nothing if it fails. `path` is the file that the message came from."""
    unbound = _unbound_inputs(meta_graph)
    if missing := [name for name in unbound if name not in (input_map or ())]:
        raise ValueError(f"Graph contains unbound inputs: {', '.join(missing)}. Must provide these through input_map.")
    graph_def = _without_devices(meta_graph.graph_def) if clear_devices else meta_graph.graph_def
    op_list = meta_graph.meta_info_def.stripped_op_list

    graph = get_default_graph()
    scope = graph.unique_name(import_scope or "", mark_as_used=False).rstrip("/")
    with graph._all_or_nothing():
        try:
            name = import_scope or (scope and f"{scope}/")
            import_graph_def(graph_def, input_map, return_elements, name, producer_op_list=op_list)
        except _INCONSISTENCIES:
            if path and not unbound:  # If it imports alone, the fault is in the caller's arguments.
                with blaming(path), Graph().as_default():
                    import_graph_def(graph_def, name="", producer_op_list=op_list)
            raise
        with blaming(path):
            collections = CollectionReader(meta_graph, graph, scope, read_saver).read(restore_collections_predicate)
            saver = read_saver(meta_graph.saver_def, scope) if meta_graph.HasField("saver_def") else None

    for key, items in collections.items():
        graph.get_collection_ref(key).extend(items)
    return Imported(scope, saver, collections.get(GraphKeys.GLOBAL_VARIABLES, []))


def _unbound_inputs(meta_graph: Any) -> list[str]:
    collection = meta_graph.collection_def.get(UNBOUND_INPUTS)
    return [name.decode(errors="replace") for name in collection.bytes_list.value] if collection else []


def _without_devices(graph_def: Any) -> Any:
    copy = messages.GraphDef()
    copy.CopyFrom(graph_def)
    remove_devices(copy)
    return copy
