"""What holds for a whole file while it is imported: its version, its signatures and its functions."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from jitgraph.api.importing import attributes
from jitgraph.api.importing.spellings import current_type
from jitgraph.graph.graph import Graph
from jitgraph.ops import op_defs
from jitgraph.ops.record import RECORDS
from jitgraph.ops.signature import Signature


class Source:
    def __init__(self, graph: Graph, graph_def: Any, op_list: Any = None) -> None:
        self.graph = graph
        self.producer: int = graph_def.versions.producer
        self.decoder = attributes.Decoder()
        self.functions = {function.signature.name: function for function in graph_def.library.function}
        self.custom_gradients = {each.function_name: each.gradient_func for each in graph_def.library.gradient}
        self.op_defs = {definition.name: definition for definition in (op_list.op if op_list else ())}
        self.signature = functools.cache(self._signature)
        self.defaults = functools.cache(self._defaults)

    def _definition(self, op_type: str) -> Any:
        return self.functions[op_type].signature if op_type in self.functions else self.op_defs.get(op_type)

    def _signature(self, op_type: str) -> Signature | None:
        """That of the record, or else the one that the file gives."""
        if record := RECORDS.get(current_type(op_type)):
            return record.signature
        with contextlib.suppress(TypeError):
            if definition := self._definition(op_type):
                return op_defs.arguments_of(definition)
        return None

    def _defaults(self, op_type: str) -> dict[str, Any]:
        """The defaults of the attributes, as the file's producer had them."""
        found = {}
        for attr in definition.attr if (definition := self._definition(op_type)) else ():
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                if attr.HasField("default_value"):
                    found[attr.name] = self.decoder.value(attr.default_value)
        return found

    def keep_definitions(self, node: Any) -> None:
        """Leaves with the graph what it needs to export a node that stays as the file had it."""
        if node.op in self.op_defs:
            self.graph.imported_op_defs.setdefault(node.op, self.op_defs[node.op])
        pending = self.callees(node)
        while pending:
            name = pending.pop()
            if name not in self.graph.imported_functions:
                function = self.graph.imported_functions[name] = self.functions[name]
                pending += [callee for inner in function.node_def for callee in self.callees(inner)]

    def callees(self, node: Any) -> list[str]:
        """The file's functions that a node names."""
        names = [node.op, *(name for attr in node.attr.values() for name in attributes.functions_named(attr))]
        return [name for name in names if name in self.functions]
