"""`import_meta_graph`, which joins the import of a MetaGraph to the Saver that restores its variables."""

import os
from typing import Any

from jitgraph.api.meta_graphs.files import damaged, read_message
from jitgraph.api.meta_graphs.importing import blaming, import_nodes_and_collections
from jitgraph.api.train.saver import Saver
from jitgraph.graph.defaults import get_default_graph
from jitgraph.graph.names import out_of_scope
from jitgraph.proto import messages


def import_meta_graph(
    meta_graph_or_file: Any, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> Saver | None:
    """Adds a MetaGraph to the default graph. Returns the Saver of its variables, or None if it has none."""
    options = {"clear_devices": clear_devices, "import_scope": import_scope, **kwargs}
    if isinstance(meta_graph_or_file, messages.MetaGraphDef):
        return import_with_saver(meta_graph_or_file, None, **options)[0]

    path = os.fsdecode(meta_graph_or_file)
    if not os.path.isfile(path):
        raise OSError(f"File {path} does not exist.")
    meta_graph = read_message(messages.MetaGraphDef, path)
    if not meta_graph.HasField("graph_def"):
        raise damaged(path, "it holds no graph")
    return import_with_saver(meta_graph, path, **options)[0]


def import_with_saver(meta_graph: Any, path: str | None, graph: Any = None, **options: Any) -> tuple[Saver | None, str]:
    """Also returns the scope that the nodes are in."""
    with (graph or get_default_graph()).as_default():
        scope, saver, variables = import_nodes_and_collections(meta_graph, path, Saver.from_proto, **options)
        with blaming(path):
            return saver or _new_saver(variables, scope), scope


def _new_saver(variables: list[Any], scope: str) -> Saver | None:
    """A Saver that knows the variables by the names that they had before the import."""
    if not variables:
        return None
    by_name: dict[str, Any] = {}
    for variable in variables:
        if info := variable._save_slice_info:
            by_name.setdefault(out_of_scope(info.full_name, scope), []).append(variable)
        else:
            by_name[out_of_scope(variable.op.name, scope)] = variable
    return Saver(by_name)
