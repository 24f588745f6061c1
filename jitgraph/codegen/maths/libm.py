"""Calls the C library, one lane at a time, for the functions that are too rare to deserve vector code."""

from __future__ import annotations

from jitgraph.codegen.llvm import I32, Value


def call(name: str, *operands: Value) -> Value:
    """`name` is that of the float64 function."""
    return _each_lane(name + _suffix(operands[0]), operands[0].fn.unify(*operands))


def lgamma(x: Value) -> Value:
    """Plain `lgamma` writes the sign to a global, on which threads would race."""
    return _each_lane(f"lgamma{_suffix(x)}_r", [x], x.fn.allocate(I32))


def _suffix(x: Value) -> str:
    return "f" if x.type.bits == 32 else ""


def _each_lane(symbol: str, operands: list[Value], *shared: Value) -> Value:
    fn, type = operands[0].fn, operands[0].type
    element = type.widen(1)
    arrays = [fn.allocate(type) for _ in operands]
    for array, operand in zip(arrays, operands):
        array.store(operand)
    with fn.loop(0, type.lanes) as lane:
        slots = [array.at(lane, element) for array in arrays]
        slots[0].store(fn.call(symbol, element, *(slot.load(element) for slot in slots), *shared))
    return arrays[0].load(type)
