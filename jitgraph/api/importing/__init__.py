"""From a GraphDef to operations."""

from jitgraph.api.importing.graphs import import_graph_def

__all__ = ["import_graph_def"]
