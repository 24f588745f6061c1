"""MetaGraphs: a graph with its collections and its saver, as `.meta` files and SavedModels hold it."""

from jitgraph.api.meta_graphs.exporting import export_meta_graph

__all__ = ["export_meta_graph"]
