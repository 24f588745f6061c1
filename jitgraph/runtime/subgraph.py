"""The part of a graph that one signature needs, in the one order that both engines follow."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from jitgraph.graph import dtypes, errors
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.program import NUMERIC_TYPES
from jitgraph.ops.record import RECORDS


class Subgraph:
    """The operations that compute `fetches` and run `targets`, cut off at `feeds`.

    Constants and the tensors that stand for variables are resolved here, once, so no engine runs their operations.
    """

    def __init__(self, feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation]) -> None:
        self.feeds = feeds
        self.fetches = fetches
        self.constants: dict[Tensor, np.ndarray] = {}
        self.variables: dict[Tensor, Operation] = {}
        self.fed = set(feeds)
        self.needed = self._prune([*(x.op for x in fetches if x not in self.fed), *targets])
        working = {op for op in self.needed if not self._resolve(op)}
        self.ops = [op for op in self._order() if op in working]

    def is_computed(self, tensor: Tensor) -> bool:
        """Whether `tensor` gets its value from running its operation."""
        return tensor not in self.fed and tensor not in self.constants and tensor not in self.variables

    def written(self, op: Operation) -> list[Operation]:
        """The variables that `op` changes."""
        record = RECORDS[op.type]
        return [self.variables[op.inputs[k]] for k in sorted(record.variable_inputs)] if record.updates else []

    def only_initializes(self) -> bool:
        updates = [(op, variable) for op in self.ops for variable in self.written(op)]
        return bool(updates) and not self.fetches and all(op.name == f"{v.name}/Assign" for op, v in updates)

    def value_types(self, op: Operation) -> list[dtypes.DType]:
        """The types that `op` computes with."""
        takes_text = RECORDS[op.type].takes_text
        tensors = [x for x in (*op.inputs, *op.outputs) if not (takes_text and x in self.constants)]
        return [self.variables[x].attrs["dtype"] if x in self.variables else x.dtype for x in tensors]

    def obstacle(self, op: Operation) -> str | None:
        """Why `op` can never be native code, if so."""
        if RECORDS[op.type].lower is None:
            return f"{op.type} has no lowering"
        foreign = next((dtype for dtype in self.value_types(op) if dtype.numpy not in NUMERIC_TYPES), None)
        return foreign and f"there is no native code for {foreign.name}"

    def _predecessors(self, op: Operation) -> list[Operation]:
        return [x.op for x in op.inputs if x not in self.fed] + op.control_inputs

    def _prune(self, roots: Iterable[Operation]) -> list[Operation]:
        needed = set(roots)
        stack = list(needed)
        while stack:
            for earlier in self._predecessors(stack.pop()):
                if earlier not in needed:
                    needed.add(earlier)
                    stack.append(earlier)
        return sorted(needed, key=lambda op: op.id)

    def _resolve(self, op: Operation) -> bool:
        """Notes which outputs of `op` are constants or variables, and returns whether that is all that it does."""
        if op.type == "NoOp":
            return True
        record = RECORDS[op.type]
        if any(op.inputs[k] not in self.variables for k in record.variable_inputs):
            raise errors.InvalidArgumentError(None, op, f"{op.name} needs a variable itself, but that is fed")
        if not op.outputs:
            return False
        output = op.outputs[0]
        fed = output in self.fed
        if op.type == "Placeholder" and not fed:
            shape = f" and shape {output.shape}" if output.shape.sizes else ""
            message = f"You must feed a value for placeholder tensor '{op.name}' with dtype {output.dtype.name}{shape}"
            raise errors.InvalidArgumentError(None, op, message)
        if op.type == "Const" and not fed:
            self.constants[output] = op.attrs["value"]
        declares = record.state is not None and record.signature.outputs[0].is_variable
        forwards = bool(op.inputs) and op.inputs[0] in self.variables and _forwards_variable(op)
        if (declares or forwards) and not fed:
            self.variables[output] = op if declares else self.variables[op.inputs[0]]
        return op.type in ("Const", "Placeholder") or declares or (forwards and not record.updates)

    def _order(self) -> list[Operation]:
        """Follows the edges; then puts readers before writers; then keeps native and interpreted work together."""
        successors: dict[Operation, list[Operation]] = defaultdict(list)
        waiting = {}
        for op in self.needed:
            predecessors = self._predecessors(op)
            waiting[op] = len(predecessors)
            for earlier in predecessors:
                successors[earlier].append(op)
        later_writers = self._writers_after_readers()
        readers_left: dict[Operation, int] = defaultdict(int)
        for writers in later_writers.values():
            for writer in writers:
                readers_left[writer] += 1

        ready: tuple[list[tuple[int, Operation]], ...] = ([], [])  # Native, and interpreted.
        held: set[Operation] = set()  # Writers that wait for readers alone.

        def offer(op: Operation) -> None:
            if readers_left.get(op):
                held.add(op)
            else:
                held.discard(op)
                heapq.heappush(ready[self.obstacle(op) is not None], (op.id, op))

        for op in self.needed:
            if not waiting[op]:
                offer(op)
        order: list[Operation] = []
        side = 1
        while len(order) < len(self.needed):
            if not ready[side] and not ready[side := 1 - side]:  # The wishes form a cycle, as in a swap.
                oldest = min(held, key=lambda op: op.id)
                readers_left[oldest] = 0
                offer(oldest)
                continue
            order.append(op := heapq.heappop(ready[side])[1])
            for writer in later_writers.get(op, ()):
                if readers_left[writer]:
                    readers_left[writer] -= 1
                    if writer in held:
                        offer(writer)
            for later in successors[op]:
                waiting[later] -= 1
                if not waiting[later]:
                    offer(later)
        return order

    def _writers_after_readers(self) -> dict[Operation, list[Operation]]:
        """For each reader of a variable, the writers of it that no edge puts first."""
        bits: dict[Operation, int] = {}
        writers: dict[Operation, list[Operation]] = defaultdict(list)
        ancestors: dict[Operation, int] = {}  # As a set of the writers' bits.
        for op in self.needed:
            for variable in self.written(op):
                writers[variable].append(op)
                bits.setdefault(op, 1 << len(bits))
            ancestors[op] = bits.get(op, 0)
            for earlier in self._predecessors(op):
                ancestors[op] |= ancestors[earlier]
        wishes = {}
        for op in self.needed if writers else ():
            read = {self.variables[x] for x in op.inputs if x in self.variables}.difference(self.written(op))
            if read:
                wishes[op] = [writer for v in read for writer in writers[v] if not ancestors[op] & bits[writer]]
        return wishes


def _forwards_variable(op: Operation) -> bool:
    """Whether the output of `op` stands for the same variable as its first input."""
    dtype = op.outputs[0].dtype
    # A reference variable's own snapshot shares its memory in TensorFlow, so it sees later writes.
    snapshot = op.type == "Identity" and op.name == f"{op.inputs[0].op.name}/read"
    return dtype.is_ref or dtype is dtypes.resource or snapshot
