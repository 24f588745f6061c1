"""What a session owns: the values of its variables, and the streams of its random ops."""

import copy
from collections.abc import Callable, Hashable

from jitgraph.graph.operation import Operation
from jitgraph.ir.aligned import aligned_copy
from jitgraph.ops.lookups import shared_identity
from jitgraph.ops.record import RECORDS, keywords
from jitgraph.ops.slot import Slot


class State:
    def __init__(self, on_move: Callable[[], None]) -> None:
        self.epoch = 0  # Addresses taken in an earlier epoch may be stale.
        self._on_move = on_move
        self._slots: dict[Operation, Slot] = {}
        self._shared: dict[Hashable, Slot] = {}

    def slot(self, op: Operation) -> Slot:
        """The slot of an operation whose record has a `state`."""
        if op not in self._slots:
            rule = RECORDS[op.type].state
            assert rule is not None
            first = rule(**{name: op.attrs[name] for name in keywords(rule)})
            slot = Slot(op.name, self._moved)
            slot.declared_shape = op.attrs["shape"].sizes if "shape" in op.attrs else None
            slot.array = None if first is None else aligned_copy(first)
            identity = shared_identity(op)
            self._slots.setdefault(op, self._shared.setdefault(identity, slot) if identity else slot)
        return self._slots[op]

    def copy(self) -> "State":
        twin = State(on_move=lambda: None)
        for op, slot in list(self._slots.items()):
            if slot.array is not None:
                twin.slot(op).assign(copy.deepcopy(slot.array) if slot.array.dtype == object else slot.array)
        return twin

    def clear(self) -> None:
        self._slots.clear()
        self._shared.clear()

    def _moved(self) -> None:
        self.epoch += 1
        self._on_move()
