"""Spells out the outputs that an If or a While gives for free.

A loop gets a variable for its number of iterations, and one for each list that it records. A branch gets a stand-in
for each output that only the other has: nothing reads it, but a loop around it may record it.
"""

from __future__ import annotations

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.export.draft import Draft, Node, Value, Writer


def make_explicit(draft: Draft) -> None:
    for block in draft.blocks():
        for node in block.take_nodes():
            if node.blocks:
                (_complete_loop if node.type == "While" else _complete_branches)(Writer(draft, block, node), node)
            block.nodes.append(node)


def _complete_branches(w: Writer, node: Node) -> None:
    for branch in node.blocks:
        for output, result in zip(node.outputs, branch.results):
            if result is None:
                branch.results[output.index] = _stand_in(w.inside(branch), output)


def _stand_in(w: Writer, like: Value) -> Value:
    if like.dtype is dtypes.variant:
        return _empty_list(w)
    zero = np.array(b"" if like.dtype is dtypes.string else 0, like.dtype.numpy)
    return w.constant(np.broadcast_to(zero, [size or 0 for size in like.shape.sizes or ()]))


def _empty_list(w: Writer) -> Value:
    return w.op("ListCreate", [0], dtypes.variant)


def _complete_loop(w: Writer, loop: Node) -> None:
    condition, body = loop.blocks
    inner = w.inside(body)

    def add_variable(initial: Value) -> Value:
        loop.inputs.append(initial)
        w.inside(condition).add_parameter(initial.dtype)
        return inner.add_parameter(initial.dtype)

    counter = loop.attrs["counter"] = len(loop.inputs)
    index = add_variable(w.value(0))
    body.results[counter] = inner.like("Add", index, 1)
    for position in range(counter + 1, len(body.results)):
        items, item = add_variable(_empty_list(w)), body.results[position]
        attrs = {"T": item.dtype.base_dtype, "grows": True}
        body.results[position] = inner.op("ListWrite", [items, index, item], dtypes.variant, **attrs)
