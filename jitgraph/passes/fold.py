"""Computes now what does not depend on the run: constants, arithmetic on shapes, and branches on either."""

import numpy as np

from jitgraph.ir import dims, known
from jitgraph.ir.primitives import EFFECTS, INDEX_MAPS, Prim
from jitgraph.ir.program import Node, Program
from jitgraph.passes.rewrite import Rewriter

SMALL = 64  # So many elements are always worth storing. A larger constant must not outgrow those it came from.
LARGEST = 1 << 31


def fold(program: Program) -> Program:
    return _Folder().run(program)


class _Folder(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._values: dict[Node, np.ndarray] = {}
        self._stored: dict[Node, int] = {}  # How many elements of constants each value is made from.

    def replace(self, node: Node) -> Node | None:
        if node.prim is Prim.CONSTANT:
            self._values[node], self._stored[node] = node.attr, node.attr.size
            return None
        if node.prim in EFFECTS:
            return self._decide(node)
        if node.prim is Prim.EMPTY or not all(x in self._values for x in node.inputs):
            return None
        size, stored = node.size, sum(self._stored[x] for x in node.inputs)
        worth_storing = isinstance(size, int) and size <= max(stored, SMALL)
        if not worth_storing and node.prim not in INDEX_MAPS:
            return None
        value = known.compute(node, [self._values[x] for x in node.inputs]) if self._is_cheap(node) else None
        if value is None:
            return None
        result = self._store(node, value) if worth_storing else self.keep(node)
        self._values[result], self._stored[result] = value, value.size if worth_storing else stored
        return result

    def _is_cheap(self, node: Node) -> bool:
        """A broadcast takes no memory, but reshaping it would, and reducing it takes time."""
        if dims.estimate(node.size) > LARGEST:
            return False
        return node.prim is not Prim.RESHAPE or self._values[node.inputs[0]].flags.c_contiguous

    def _store(self, node: Node, value: np.ndarray) -> Node:
        if value.dtype != object:
            return self.b.constant(value, node.dtype)
        return self.b.relabel(self.b.dims(value.ravel().tolist(), node.dtype), node.shape)

    def _decide(self, node: Node) -> Node | None:
        if node.prim not in (Prim.CHECK, Prim.IF) or node.inputs[0] not in self._values:
            return None
        holds = bool(self._values[node.inputs[0]])
        if node.prim is Prim.IF:
            self.splice(node.attr[0] if holds else node.attr[1])
        return node if holds or node.prim is Prim.IF else None
