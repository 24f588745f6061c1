"""Checks that a program is well formed, so that a faulty lowering or pass is caught where it happens."""

from jitgraph.ir.dims import Symbol
from jitgraph.ir.primitives import COMPARISONS, FLOAT_ONLY, INTEGER_ONLY, LOGICAL, POINTWISE, Prim
from jitgraph.ir.program import BOOL, INDEX, Block, Cell, Node, Program, Role

_ON_BOOL = LOGICAL | {Prim.COPY, Prim.CAST, Prim.EQ, Prim.NE, Prim.SELECT}


class Malformed(Exception):
    """A fault in the compiler, never in the user's graph."""


def verify(program: Program) -> None:
    _verify_block(program.body, set())


def _verify_block(block: Block, visible: set[Node | Symbol]) -> None:
    for node in block:
        if not visible.issuperset(node.inputs):
            raise Malformed(f"{node} uses a value that is not defined before it")
        if any(symbol.hint is None and symbol not in visible for symbol in node.symbols()):
            raise Malformed(f"{node} uses a symbol that is not bound before it")
        if not _well_typed(node):
            raise Malformed(f"{node} does not fit its inputs {node.inputs}")
        visible.update(node.binds())
        for inner in node.blocks:
            _verify_block(inner, visible)
        visible.add(node)
    for node in block:
        visible.difference_update([node, *node.binds()])


def _well_typed(node: Node) -> bool:
    if node.prim in POINTWISE:
        return all(x.shape == node.shape for x in node.inputs) and _pointwise_types_fit(node)
    inputs = node.inputs
    match node.prim:
        case Prim.CONSTANT:
            return (node.attr.dtype, node.attr.shape) == (node.dtype, node.shape)
        case Prim.READ:
            return _holds(node.attr, node)
        case Prim.PHILOX:
            return all(x.dtype == "u8" and not x.shape for x in inputs)
        case Prim.RESHAPE | Prim.CONCAT | Prim.JOIN | Prim.DOT | Prim.GROW | Prim.SCAN:
            return all(x.dtype == node.dtype for x in inputs)
        case Prim.TOP | Prim.FIRST_EQUAL:
            return inputs[0].ndim == node.ndim and node.dtype == INDEX
        case Prim.VIEW:
            return (len(node.attr.starts), len(node.attr.walks)) == (inputs[0].ndim, node.ndim)
        case Prim.REDUCE:
            return inputs[0].dtype == node.dtype and (node.attr.combine in LOGICAL) == (node.dtype == BOOL)
        case Prim.GATHER:
            return inputs[0].dtype == node.dtype and inputs[1].dtype.kind in "iu"
        case Prim.SCATTER:
            return inputs[0].dtype == inputs[2].dtype == node.dtype and inputs[1].dtype.kind in "iu"
        case Prim.INSERT:
            ranks_fit = (len(node.attr.starts), len(node.attr.walks)) == (node.ndim, inputs[1].ndim)
            return ranks_fit and inputs[0].dtype == inputs[1].dtype == node.dtype
        case Prim.WRITE:
            return _holds(node.attr, inputs[0]) and node.attr.role is not Role.FEED
        case Prim.CHECK | Prim.IF:
            return inputs[0].dtype == BOOL and not inputs[0].shape
        case Prim.BIND:
            return inputs[0].dtype == INDEX and inputs[0].shape == (len(node.attr),)
    return not inputs


def _holds(cell: Cell, value: Node) -> bool:
    return cell.dtype == value.dtype and (cell.reshapes or cell.shape == value.shape)


def _pointwise_types_fit(node: Node) -> bool:
    types = [x.dtype for x in node.inputs]
    if node.prim is Prim.SELECT and types.pop(0) != BOOL:
        return False
    operand = types[0]
    if node.prim is Prim.BITCAST:
        return operand.itemsize == node.dtype.itemsize and BOOL not in (operand, node.dtype)
    kinds = "f" if node.prim in FLOAT_ONLY else "iu" if node.prim in INTEGER_ONLY | LOGICAL else "iuf"
    if operand.kind not in kinds and not (operand == BOOL and node.prim in _ON_BOOL):
        return False
    result = BOOL if node.prim in COMPARISONS else operand
    return all(dtype == operand for dtype in types) and (node.prim is Prim.CAST or node.dtype == result)
