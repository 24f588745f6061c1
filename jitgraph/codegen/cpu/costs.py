"""Rough costs in cycles, for choosing schedules and for deciding when threads pay."""

from jitgraph.codegen.loops import Kernel, Source
from jitgraph.codegen.maths import FUNCTIONS
from jitgraph.ir.primitives import Prim

_SLOW = dict.fromkeys(FUNCTIONS, 16.0) | dict.fromkeys((Prim.DIV, Prim.SQRT), 10.0)
_SLOW |= dict.fromkeys((Prim.REM, Prim.FLOORDIV, Prim.MOD), 60.0)
_MOVE = 3.0  # A vector to or from the second-level cache.
_HEAVY = 20


def body_cost(kernel: Kernel) -> float:
    """Of one vector."""
    loads = sum(instruction.op is Source.LOAD for instruction in kernel.body)
    arithmetic = sum(_SLOW.get(op, 0.5) for op, *_ in kernel.body if isinstance(op, Prim))
    return _MOVE * (loads + sum(not store.combine for store in kernel.stores)) + arithmetic + 1


def is_heavy(kernel: Kernel) -> bool:
    """Whether the body is long enough that a second copy of it would cost more to compile than it saves."""
    return body_cost(kernel) >= _HEAVY
