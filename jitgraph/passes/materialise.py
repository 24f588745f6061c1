"""Adds the copies that memory needs.

Index maps cost nothing inside a kernel, but everything else needs its operands laid out in memory. And the value read
from a cell is the cell's own memory, so it must be copied if it is still wanted after the cell is written.
"""

from jitgraph.ir.primitives import COMPUTED_IN_KERNELS, INDEX_MAPS, REGIONS, UPDATES, Prim
from jitgraph.ir.program import Block, Cell, Node, Program, cells_used, operands
from jitgraph.passes.rewrite import Rewriter, altered

MOST_VIEWS = 2  # In a row, with reshapes between. Their indices can double in size with each.
_NOT_STORED = frozenset({Prim.VIEW, Prim.IOTA, Prim.DIM})


def materialise(program: Program) -> Program:
    return _Materialiser(_overwritten_reads(program.body)).run(program)


def is_stored(x: Node) -> bool:
    """Whether the elements of `x` lie in memory in order."""
    while x.prim is Prim.RESHAPE:
        x = x.inputs[0]
    return x.prim not in _NOT_STORED


def _views_in(x: Node) -> int:
    return (x.prim is Prim.VIEW) + _views_in(x.inputs[0]) if x.prim in INDEX_MAPS else 0


class _Materialiser(Rewriter):
    def __init__(self, overwritten: set[Node]) -> None:
        super().__init__()
        self._overwritten = overwritten

    def replace(self, node: Node) -> Node | None:
        if node in self._overwritten:
            return self._copy(self.keep(node))
        if node.prim is Prim.VIEW and _views_in(node.inputs[0]) >= MOST_VIEWS:
            inputs: tuple[Node, ...] = (self._copy(node.inputs[0]),)
        elif node.prim is Prim.DOT:
            inputs = tuple(map(self._strided, node.inputs))
        elif node.prim in UPDATES:
            inputs = self._stored(node.inputs[0]), *node.inputs[1:]
        elif node.prim in COMPUTED_IN_KERNELS or node.prim in INDEX_MAPS:
            return None
        else:
            inputs = tuple(map(self._stored, node.inputs))
        return None if inputs == node.inputs else self.keep(altered(node, inputs))

    def _copy(self, x: Node) -> Node:
        return self.b.apply(Prim.COPY, x)

    def _stored(self, x: Node) -> Node:
        return x if is_stored(x) else self._copy(x)

    def _strided(self, x: Node) -> Node:
        """`x`, such that each of its axes has a stride."""
        if x.prim is not Prim.VIEW:
            return self._stored(x)
        return x if is_stored(x.inputs[0]) else self.b.append(altered(x, (self._copy(x.inputs[0]),)))


def _overwritten_reads(block: Block) -> set[Node]:
    current: dict[Cell, list[Node]] = {}
    stale: set[Node] = set()
    found: set[Node] = set()

    def overwrite(cell: Cell) -> None:
        stale.update(current.pop(cell, ()))

    for node in block:
        if node.prim in REGIONS:
            for cell in cells_used(node, Prim.WRITE):
                overwrite(cell)
            found = found.union(*map(_overwritten_reads, node.blocks))
        if stale and node.prim not in INDEX_MAPS:
            found.update(x.root for x in operands(node) if x.root in stale)
        if node.prim is Prim.READ:
            current.setdefault(node.attr, []).append(node)
        elif node.prim is Prim.WRITE:
            overwrite(node.attr)
    return found
