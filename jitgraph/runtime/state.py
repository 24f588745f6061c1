"""What a session owns: the values of its variables, and the streams of its random ops."""

from collections.abc import Callable

from jitgraph.graph.operation import Operation
from jitgraph.ir.aligned import aligned_copy
from jitgraph.ops.record import RECORDS, keywords
from jitgraph.ops.slot import Slot


class State:
    def __init__(self, on_move: Callable[[], None]) -> None:
        self.epoch = 0  # Addresses taken in an earlier epoch may be stale.
        self._on_move = on_move
        self._slots: dict[Operation, Slot] = {}

    def slot(self, op: Operation) -> Slot:
        """The slot of an operation whose record has a `state`."""
        if op not in self._slots:
            rule = RECORDS[op.type].state
            assert rule is not None
            first = rule(**{name: op.attrs[name] for name in keywords(rule)})
            slot = Slot(op.name, self._moved)
            slot.declared_shape = op.attrs["shape"].sizes if "shape" in op.attrs else None
            slot.array = None if first is None else aligned_copy(first)
            self._slots.setdefault(op, slot)
        return self._slots[op]

    def copy(self) -> "State":
        twin = State(on_move=lambda: None)
        for op, slot in list(self._slots.items()):
            if slot.array is not None:
                twin.slot(op).assign(slot.array)
        return twin

    def clear(self) -> None:
        self._slots.clear()

    def _moved(self) -> None:
        self.epoch += 1
        self._on_move()
