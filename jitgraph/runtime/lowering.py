"""From a segment of TensorFlow operations to a program of primitives, for the shapes of one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.facts import Facts, InvalidOperands, Undecidable, Unsupported
from jitgraph.ir.program import Cell, Interface, Node, Program, Role
from jitgraph.ops.record import RECORDS
from jitgraph.runtime.segment import Segment

Origin = tuple[str, int, int]  # A number of a run: ("size", input, axis) or ("value", input, element).


class Obstacle(Exception):
    """Lowering stopped at the segment's operation `position`."""

    def __init__(self, position: int, cause: Unsupported | Undecidable | InvalidOperands) -> None:
        super().__init__(position, cause)
        self.position = position
        self.cause = cause


def lower(
    segment: Segment,
    inputs: Sequence[np.ndarray],
    variables: Sequence[np.ndarray],
    varies: Callable[[Origin, int], bool],
) -> tuple[Program, Interface]:
    """`varies` says which numbers of this run are to be symbols, and not constants."""
    facts = Facts()
    symbols: dict[int, Dim] = {}

    def as_dim(origin: Origin, value: int) -> Dim:
        # Sizes 0 and 1 change what ops mean, so they keep code of their own. Equal sizes are taken to stay equal.
        if not varies(origin, value) or value < 2:
            return value
        if value not in symbols:
            symbols[value] = dims.as_dim(facts.symbol(least=2, hint=value))
        return symbols[value]

    def pin(cell: Cell) -> list[Dim]:
        return [as_dim(("value", cell.number, k), x) for k, x in enumerate(inputs[cell.number].ravel().tolist())]

    b = Builder(facts, pin)
    values = {}
    for number, (tensor, array) in enumerate(zip(segment.inputs, inputs)):
        shape = [as_dim(("size", number, axis), size) for axis, size in enumerate(array.shape)]
        values[tensor] = b.read(b.cell(Role.FEED, array.dtype, shape))
    cells = {op: b.cell(Role.VARIABLE, array.dtype, array.shape) for op, array in zip(segment.variables, variables)}

    lowering = _Lowering(b, segment, values, cells)
    for b.source, op in enumerate(segment.ops):
        try:
            lowering.add(op)
        except (Unsupported, Undecidable, InvalidOperands) as cause:
            raise Obstacle(b.source, cause) from None
    b.source = -1
    for tensor in segment.outputs:
        b.fetch(lowering.value(tensor))
    return b.finish(), b.interface()


class _Lowering:
    def __init__(self, b: Builder, segment: Segment, values: dict[Tensor, Node], cells: dict[Operation, Cell]) -> None:
        self._b = b
        self._subgraph = segment.subgraph
        self._values = values
        self._cells = cells

    def value(self, tensor: Tensor) -> Node:
        if tensor in self._subgraph.variables:
            return self._b.read(self._cells[self._subgraph.variables[tensor]])
        if tensor not in self._values:
            array = self._subgraph.constants[tensor]
            self._values[tensor] = array if array.dtype.hasobject else self._b.constant(array)
        return self._values[tensor]

    def add(self, op: Operation) -> None:
        record = RECORDS[op.type]
        assert record.lower is not None
        arguments: list[Any] = [
            self._cells[self._subgraph.variables[tensor]] if position in record.variable_inputs else self.value(tensor)
            for position, tensor in enumerate(op.inputs)
        ]
        own = [self._cells[op]] if record.state else []
        for tensor, result in zip(
            op.outputs, record.call(record.lower, op.attrs, arguments, self._b, *own), strict=True
        ):
            if self._subgraph.is_computed(tensor) and not tensor.dtype.is_ref:
                assert result.dtype == tensor.dtype.numpy, f"{op.type} lowers to {result.dtype}"
                self._values[tensor] = result
