"""The kernel that fills an array with Philox's random words, a vector of counters at a time."""

from jitgraph.codegen.cpu.frame import first_lanes, kernel_function
from jitgraph.codegen.cpu.target import Target
from jitgraph.codegen.llvm import POINTER, U64, Module
from jitgraph.ir import dims
from jitgraph.ir.dims import Dim, Symbol
from jitgraph.ir.numerics import PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS

ROWS = Symbol("rows")
_ROWS_IN_TASK = 256
_LOW = 0xFFFFFFFF


class PhiloxSchedule:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.tasks: Dim = dims.ceildiv(dims.as_dim(ROWS), _ROWS_IN_TASK)
        self.work: Dim = dims.as_dim(ROWS) * 8

    def write(self) -> Module:
        fn = kernel_function(self._target)
        arguments, begin, end = fn.parameters
        result = arguments.load(POINTER)
        key, high, low = (arguments.at(k).load(POINTER).load(U64) for k in (1, 2, 3))
        rows, step = arguments[4], arguments[5].to(U64)
        lanes = self._target.vector_bytes // 4  # Each word has 64 bits of room, for the products; so two registers.
        with fn.loop(begin * _ROWS_IN_TASK, (end * _ROWS_IN_TASK).min(rows), lanes) as row:
            counter = low + (row.to(U64) + fn.vector(range(lanes), U64)) * step
            words = [counter, counter >> 32, high.splat(lanes), (high >> 32).splat(lanes)]
            keys = [key, key >> 32]
            for _ in range(PHILOX_ROUNDS):
                first, second = (words[0] & _LOW) * PHILOX_MULTIPLIERS[0], (words[2] & _LOW) * PHILOX_MULTIPLIERS[1]
                words = [(second >> 32) ^ words[1] ^ keys[0], second, (first >> 32) ^ words[3] ^ keys[1], first]
                keys = [part + increment for part, increment in zip(keys, PHILOX_KEY_STEPS)]
            front, back = (words[0] & _LOW) | (words[1] << 32), (words[2] & _LOW) | (words[3] << 32)
            interleaved = front.shuffle([k // 2 + lanes * (k % 2) for k in range(2 * lanes)], back)
            result.at(2 * row).store(interleaved, first_lanes(2 * (rows - row), 2 * lanes, fn))
        return fn.module
