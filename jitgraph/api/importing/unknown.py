"""The outputs of an op whose signature nobody gave, deduced from its attributes and from the nodes that read it."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jitgraph.api.importing import attributes
from jitgraph.api.importing.source import Source
from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.ops.signature import REQUIRED

Uses = dict[int, DType | None]  # The outputs of a node that are read, and the types that their readers expect.

_LIST_ATTRS = ("Tout", "output_types", "component_types", "dtypes", "OUT_TYPE", "T")
_TYPE_ATTRS = ("out_type", "output_type", "output_dtype", "Tout", "dtype", "T", "shape_type")
_HANDS_ON = frozenset({"Switch", "RefSwitch", "Merge", "RefMerge", "Enter", "RefEnter", "Exit", "NextIteration"})


def find_uses(nodes: Iterable[Any], source: Source, named: Iterable[str]) -> dict[str, Uses]:
    """How each node is read: by these nodes, and by whoever asked for the `named` tensors."""
    uses: dict[str, Uses] = defaultdict(dict)

    def note(tensor: str, dtype: DType | None) -> None:
        name, _, port = tensor.partition(":")
        if not port or port.isdecimal():
            uses[name][int(port or 0)] = uses[name].get(int(port or 0)) or dtype

    for node in nodes:
        inputs = [text for text in node.input if not text.startswith("^")]
        for text, dtype in zip(inputs, _expected(node, len(inputs), source)):
            note(text, dtype)
    for text in named:
        note(text, None)
    return uses


def _expected(node: Any, count: int, source: Source) -> Sequence[DType | None]:
    attrs = dict(source.defaults(node.op))
    for name, attr in node.attr.items():
        with contextlib.suppress(TypeError):
            if attr.WhichOneof("value") in ("type", "i") or attr.list.type:
                attrs[name] = source.decoder.value(attr)
    known: Sequence[Any] = ()
    if signature := source.signature(node.op):
        attrs = {name: each.default for name, each in signature.attrs.items() if each.default is not REQUIRED} | attrs
        for argument in signature.inputs:
            types = attributes.types_of([argument], attrs, count)
            if types is None and argument.is_list:
                break
            known = [*known, *(types if types is not None else [None])]
    elif node.op in _HANDS_ON:
        known = [attrs.get("T"), dtypes.bool] if node.op.endswith("Switch") else [attrs.get("T")] * count
    elif isinstance(listed := attrs.get("Tin", attrs.get("T")), tuple):
        known = [*[None] * (count - len(listed)), *listed]
    return [dtype if isinstance(dtype, DType) else None for dtype in known] + [None] * (count - len(known))


def output_types(node: Any, attrs: Mapping[str, Any], uses: Uses) -> list[DType]:
    """There is at least one output, unless the file recorded that there is none."""
    listed = next((attrs[name] for name in _LIST_ATTRS if _are_types(attrs.get(name))), ())
    usual = next((attrs[name] for name in _TYPE_ATTRS if isinstance(attrs.get(name), DType)), dtypes.float32)
    if "shared_name" in attrs:  # A queue, a table or an iterator; its types are those of what it holds.
        listed, usual = (), dtypes.resource
    elif node.op.removesuffix("V2").endswith("Dataset"):
        listed, usual = (), dtypes.variant
    recorded = len(node.attr["_output_shapes"].list.shape) if "_output_shapes" in node.attr else len(listed) or 1
    count = max(recorded, max(uses, default=-1) + 1)
    if count > attributes.MAX_OUTPUTS:
        raise ValueError(f"Node '{node.name}' would have {count} outputs; the limit is {attributes.MAX_OUTPUTS}")
    return [uses.get(port) or (listed[port] if port < len(listed) else usual) for port in range(count)]


def _are_types(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], DType)
