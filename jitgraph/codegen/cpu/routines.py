"""The kernels that are algorithms and not loop nests: random bits, running totals, ranking and finding duplicates.

The arguments of each are the address of its result, those of its inputs, and then its sizes.
"""

from collections.abc import Callable

from jitgraph.codegen import pointwise
from jitgraph.codegen.cpu.frame import first_lanes
from jitgraph.codegen.cpu.target import Target
from jitgraph.codegen.llvm import I64, POINTER, U64, Function, Type, Value, Variable
from jitgraph.codegen.loops import ROUTINE_SIZES, Routine
from jitgraph.ir import dims
from jitgraph.ir.dims import Dim
from jitgraph.ir.numerics import PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS
from jitgraph.ir.primitives import Prim

_PHILOX_ROWS_IN_TASK = 256
_LOW = 0xFFFFFFFF
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class RoutineSchedule:
    def __init__(self, routine: Routine, target: Target) -> None:
        self._routine = routine
        self._target = target
        first, second, third = map(dims.as_dim, ROUTINE_SIZES)
        costs: dict[Prim, tuple[Dim, Dim]] = {
            Prim.PHILOX: (dims.ceildiv(first, _PHILOX_ROWS_IN_TASK), 8 * first),
            Prim.SCAN: (first, 2 * first * second * third),
            Prim.TOP: (first, first * (3 * second + 100 * third)),
            Prim.FIRST_EQUAL: (1, 20 * first),
        }
        self.tasks, self.work = costs[routine.prim]

    def write(self, fn: Function) -> None:
        _WRITERS[self._routine.prim](fn, self._routine, self._target)


def _arguments(fn: Function, pointers: int, sizes: int) -> list[Value]:
    return [fn.parameters[0].at(k).load(POINTER if k < pointers else I64) for k in range(pointers + sizes)]


def _philox(fn: Function, routine: Routine, target: Target) -> None:
    result, *state, rows, step = _arguments(fn, 4, 2)
    key, high, low = (address.load(U64) for address in state)
    begin, end = (task * _PHILOX_ROWS_IN_TASK for task in fn.parameters[1:])
    lanes = target.vector_bytes // 4  # Each word has 64 bits of room, for the products, so it fills two registers.
    with fn.loop(begin, end.min(rows), lanes) as row:
        counter = low + (row.to(U64) + fn.vector(range(lanes), U64)) * step.to(U64)
        words = [counter, counter >> 32, high.splat(lanes), (high >> 32).splat(lanes)]
        keys = [key, key >> 32]
        for _ in range(PHILOX_ROUNDS):
            first, second = (words[0] & _LOW) * PHILOX_MULTIPLIERS[0], (words[2] & _LOW) * PHILOX_MULTIPLIERS[1]
            words = [(second >> 32) ^ words[1] ^ keys[0], second, (first >> 32) ^ words[3] ^ keys[1], first]
            keys = [part + increment for part, increment in zip(keys, PHILOX_KEY_STEPS)]
        front, back = (words[0] & _LOW) | (words[1] << 32), (words[2] & _LOW) | (words[3] << 32)
        interleaved = front.shuffle([k // 2 + lanes * (k % 2) for k in range(2 * lanes)], back)
        result.at(2 * row).store(interleaved, first_lanes(2 * (rows - row), 2 * lanes, fn))


def _scan(fn: Function, routine: Routine, target: Target) -> None:
    result, x, _, length, inner = _arguments(fn, 2, 3)
    element = Type.of(routine.dtype)
    assert routine.combine is not None
    with fn.loop(*fn.parameters[1:]) as outer:
        start = outer * length * inner
        with fn.loop(start, start + length.min(1) * inner) as k:
            result.at(k, element).store(x.at(k, element).load(element))
        with fn.loop(start + inner, start + length * inner) as k:
            before, term = result.at(k - inner, element).load(element), x.at(k, element).load(element)
            result.at(k, element).store(pointwise.combine(routine.combine, before, term))


def _top(fn: Function, routine: Routine, target: Target) -> None:
    """Keeps the best so far in a heap, in the result's own memory, with the worst of them at its root."""
    result, x, _, length, count = _arguments(fn, 2, 3)
    element = Type.of(routine.dtype)

    def is_worse(one: Value, other: Value) -> Value:
        a, b = row.at(one, element).load(element), row.at(other, element).load(element)
        less, greater = a < b, a > b
        if element.kind == "f":
            less, greater = less | (a.eq(a) & b.ne(b)), greater | (a.ne(a) & b.eq(b))
        return less | (~greater & (one > other))

    def sink(position: Value, root: Value, size: Value) -> None:
        hole = Variable(root)
        with fn.forever() as settled:
            left = 2 * hole.value + 1
            fn.jump_unless(left < size, settled)
            right = (left + 1).min(size - 1)
            child = is_worse(heap[right], heap[left]).select(right, left)
            fn.jump_unless(is_worse(heap[child], position), settled)
            heap[hole.value] = heap[child]
            hole.value = child
        heap[hole.value] = position

    with fn.when(count > 0), fn.loop(*fn.parameters[1:]) as task:
        row, heap = x.at(task * length, element), result.at(task * count)
        with fn.loop(0, count) as k:
            sink(count - 1 - k, count - 1 - k, count)
        with fn.loop(count, length) as position, fn.when(is_worse(heap[0], position), rare=True):
            sink(position, fn.value(0), count)
        with fn.loop(1, count) as k:
            last = heap[count - k]
            heap[count - k] = heap[0]
            sink(last, fn.value(0), count - k)


def _first_equal(fn: Function, routine: Routine, target: Target) -> None:
    """Open addressing, in the room after the answers."""
    result, x, length = _arguments(fn, 2, 1)
    element = Type.of(routine.dtype)
    table, size = result.at(length), 2 * length
    with fn.loop(0, size) as k:
        table[k] = -1
    with fn.loop(0, length) as position:
        value = x.at(position, element).load(element)
        wide = U64._replace(bits=128)
        bucket = Variable((((value.to(U64) * _GOLDEN_RATIO).to(wide) * size.to(wide)) >> 64).to(I64))
        with fn.forever() as found:
            with fn.when(table[bucket.value] < 0):
                table[bucket.value] = position
            result[position] = first = table[bucket.value]
            fn.jump_unless(x.at(first, element).load(element).ne(value), found)
            bucket.value = (bucket.value + 1).eq(size).select(0, bucket.value + 1)


_WRITERS: dict[Prim, Callable[[Function, Routine, Target], None]] = {
    Prim.PHILOX: _philox,
    Prim.SCAN: _scan,
    Prim.TOP: _top,
    Prim.FIRST_EQUAL: _first_equal,
}
