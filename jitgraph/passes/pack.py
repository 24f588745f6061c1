"""Lays the right operand of a product out as its kernel reads it, where one copy serves for much work.

The columns are cut into strips one cache line wide, and each strip is stored whole. A constant is packed now, and a
value that a loop or many products share is packed once in each run. Other products pack block by block as they go.
"""

from collections import Counter

import numpy as np

from jitgraph.ir import dims
from jitgraph.ir.aligned import LINE_BYTES, aligned_copy
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Block, Node, Program
from jitgraph.passes.rewrite import Rewriter

MANY_PRODUCTS = 4
MANY_ROWS = 1024
SMALL_OPERAND = 256 << 10  # In bytes: it stays in the cache while the rows stream past.


def pack(program: Program) -> Program:
    return _Packer(_worth_packing(program.body)).run(program)


def _worth_packing(body: Block) -> set[Node]:
    reuse: Counter[Node] = Counter()
    loop_depth: dict[Node, int] = {}

    def survey(block: Block, depth: int) -> None:
        for node in block:
            loop_depth[node] = depth
            for inner in node.blocks:
                survey(inner, depth + (node.prim is Prim.WHILE))
            if node.prim is Prim.DOT and _can_pack(node):
                right = node.inputs[1]
                rows_stream = dims.estimate(dims.product(node.shape[:-1])) >= MANY_ROWS
                is_clear = right.prim is Prim.CONSTANT or loop_depth[right] < depth
                reuse[right] += (
                    MANY_PRODUCTS if is_clear or (rows_stream and dims.estimate(right.nbytes) <= SMALL_OPERAND) else 1
                )

    survey(body, 0)
    return {right for right, count in reuse.items() if count >= MANY_PRODUCTS}


def _can_pack(dot: Node) -> bool:
    """A narrow operand is as good as packed already, unless it is transposed."""
    right = dot.inputs[1]
    if dot.attr.batch or dot.dtype.itemsize < 4 or dims.symbols_of(*right.shape):
        return False
    return right.prim is Prim.VIEW or dims.estimate(right.shape[-1]) * dot.dtype.itemsize > 2 * LINE_BYTES


class _Packer(Rewriter):
    def __init__(self, chosen: set[Node]) -> None:
        super().__init__()
        self._chosen = chosen
        self._packed: dict[Node, Node] = {}

    def replace(self, node: Node) -> Node | None:
        is_chosen = self.original in self._chosen
        if node.prim is Prim.DOT and node.inputs[1] in self._packed and _can_pack(node):
            inputs = node.inputs[0], self._packed[node.inputs[1]]
            node = self.b.emit(Prim.DOT, inputs, node.attr._replace(packed=True), node.dtype, node.shape)
        else:
            node = self.keep(node)
        if is_chosen:
            self._packed[node] = _strips(self.b, node)
        return node


def _strips(b: Builder, x: Node) -> Node:
    """From `[*depth, columns]` to `[strips, *depth, columns in a strip]`, padded with zeros."""
    width = LINE_BYTES // x.dtype.itemsize
    *depth, columns = map(dims.estimate, x.shape)
    strips = -(-columns // width)
    order = [len(depth), *range(len(depth)), len(depth) + 1]
    if x.prim is Prim.CONSTANT:
        padded = np.pad(x.attr, [(0, 0)] * len(depth) + [(0, strips * width - columns)])
        return b.constant(aligned_copy(padded.reshape(*depth, strips, width).transpose(order)))
    if columns % width:
        x = b.insert(b.full((*depth, strips * width), 0, x.dtype), x, (0,) * x.ndim)
    return b.apply(Prim.COPY, b.transpose(b.relabel(x, (*depth, strips, width)), order))
