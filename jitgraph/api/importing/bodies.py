"""A function's body, spelt as the nodes of a graph are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jitgraph.api.importing import attributes
from jitgraph.api.importing.attributes import Unsupported
from jitgraph.api.importing.source import Source
from jitgraph.proto import messages

# The outputs of ops that have several, and no record.
_OUTPUT_NAMES = {
    "Switch": ("output_false", "output_true"),
    "Merge": ("output", "value_index"),
    "TensorArrayV3": ("handle", "flow"),
    "TensorArrayGradV3": ("grad_handle", "flow_out"),
    "TensorArrayConcatV3": ("value", "lengths"),
    "TensorListPopBack": ("output_handle", "tensor"),
    "TensorListConcat": ("tensor", "lengths"),
    "TensorListConcatV2": ("tensor", "lengths"),
}


@dataclass(frozen=True)
class Body:
    name: str
    arguments: list[str]  # Tensor names, as are the results.
    nodes: list[Any]
    results: list[str]
    control_results: list[str]  # Node names.

    def unchanged_arguments(self) -> set[int]:
        """The positions at which it returns what it was given."""
        copies = {f"{node.name}:0": node.input[0] for node in self.nodes if node.op == "Identity" and node.input}
        unchanged = set()
        for position, (argument, result) in enumerate(zip(self.arguments, self.results)):
            seen = set()
            while result in copies and result not in seen:
                seen.add(result)
                result = copies[result]
            if result == argument:
                unchanged.add(position)
        return unchanged


def instantiate(source: Source, name: str, attrs: Mapping[str, Any]) -> Body:
    """The body of a function, with `attrs` (messages) in place of its placeholders."""
    if name not in source.functions:
        raise ValueError(f"the function '{name}' is not in the file's library")
    function = source.functions[name]
    signature = function.signature
    if any(arg.number_attr or arg.type_list_attr for arg in (*signature.input_arg, *signature.output_arg)):
        raise Unsupported(f"the function '{name}' takes or gives a list")
    values = {attr.name: attr.default_value for attr in signature.attr if attr.HasField("default_value")} | dict(attrs)
    nodes = [_bound(node, values) for node in function.node_def]
    arguments = [arg.name for arg in signature.input_arg]
    # A node may share its name with an argument, and no node's name has a space.
    tensors = _Tensors(source, nodes, {argument: f"argument {k}:0" for k, argument in enumerate(arguments)})
    for node in nodes:
        node.input[:] = [spelt for text in node.input if (spelt := tensors.spell(text))]
    if missing := [arg.name for arg in signature.output_arg if arg.name not in function.ret]:
        raise ValueError(f"the function '{name}' does not return its output '{missing[0]}'")
    results = [tensors.spell(function.ret[arg.name]) for arg in signature.output_arg]
    return Body(name, list(tensors.arguments.values()), nodes, results, sorted(function.control_ret.values()))


def _bound(node: Any, values: Mapping[str, Any]) -> Any:
    twin = messages.NodeDef()
    twin.CopyFrom(node)
    pending = list(twin.attr.values())
    while pending:
        attr = pending.pop()
        if attr.placeholder in values:
            attr.CopyFrom(values[attr.placeholder])
        elif attr.HasField("func") or attr.list.func:
            pending += [inner for each in (attr.func, *attr.list.func) for inner in each.attr.values()]
    return twin


class _Tensors:
    """In a function, a tensor is "argument" or "node:output_name:index"."""

    def __init__(self, source: Source, nodes: list[Any], arguments: dict[str, str]) -> None:
        self.arguments = arguments
        self._source = source
        self._nodes = {node.name: node for node in nodes}
        self._starts: dict[str, dict[str, int]] = {}

    def spell(self, text: str) -> str:
        """Its name in a graph. Waiting for an argument needs no input at all."""
        if text.startswith("^"):
            return "" if text[1:] in self.arguments and text[1:] not in self._nodes else text
        name, *rest = text.split(":")
        if name in self.arguments and rest in ([], ["0"]):
            return self.arguments[name]
        if name not in self._nodes or len(rest) != 2 or not rest[1].isdecimal():
            raise ValueError(f"a function reads '{text}', which it does not have")
        if name not in self._starts:
            self._starts[name] = self._find_starts(self._nodes[name])
        starts = self._starts[name]
        # Of an op that nobody describes, the outputs are numbered as they are met.
        return f"{name}:{starts.setdefault(rest[0], len(starts)) + int(rest[1])}"

    def _find_starts(self, node: Any) -> dict[str, int]:
        signature = self._source.signature(node.op)
        if signature is None:
            return {name: k for k, name in enumerate(_OUTPUT_NAMES.get(node.op, ()))}
        starts, position = {}, 0
        for argument in signature.outputs:
            starts[argument.name] = position
            attr = node.attr.get(argument.count_attr or argument.type_attr or "") if argument.is_list else None
            length = 0 if attr is None else attr.i or len(attr.list.type)
            position += min(length, attributes.MAX_OUTPUTS) if argument.is_list else 1
        return starts
