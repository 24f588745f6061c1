"""Moves out of each loop what is the same in all its iterations.

No primitive can fail, so that is harmless even if the loop never runs. But a node with a size that the program computes
stays where it is, behind the requirements that make it safe.
"""

from jitgraph.ir.primitives import EFFECTS, Prim
from jitgraph.ir.program import Block, Node, Program, cells_used
from jitgraph.passes.rewrite import with_blocks


def hoist(program: Program) -> Program:
    return Program(_hoist(program.body))


def _hoist(block: Block) -> Block:
    result: Block = []
    for node in block:
        blocks = [_hoist(inner) for inner in node.blocks]
        if node.prim is Prim.WHILE:
            invariant, blocks[0] = _split(node, blocks[0])
            result += invariant
        result.append(with_blocks(node, blocks) if blocks else node)
    return result


def _split(loop: Node, body: Block) -> tuple[Block, Block]:
    written = cells_used(loop, Prim.WRITE)
    changing: dict[Node, None] = {}
    for node in body:
        is_pure = node.attr not in written if node.prim is Prim.READ else node.prim not in EFFECTS
        is_late = any(symbol.hint is None for x in (node, *node.inputs) for symbol in x.symbols())
        if not is_pure or is_late or node.prim is Prim.EMPTY or any(x in changing for x in node.inputs):
            changing[node] = None
    return [node for node in body if node not in changing], list(changing)
