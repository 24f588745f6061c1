"""The steps of a plan: segments that the interpreter runs, and segments that are compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.codegen.executable import Executable
from jitgraph.graph import errors
from jitgraph.graph.operation import Operation
from jitgraph.ir.facts import InvalidOperands, Undecidable
from jitgraph.ops.record import RECORDS
from jitgraph.passes.pipeline import optimise
from jitgraph.runtime import deadline
from jitgraph.runtime.context import Context, Mode
from jitgraph.runtime.interpreter import interpret
from jitgraph.runtime.lowering import Obstacle, lower
from jitgraph.runtime.segment import Segment, chain
from jitgraph.runtime.variants import Variants

Entry = Callable[..., list[Any] | None]  # Native code. It returns None, having done nothing, for arrays not its own.


class HostStage:
    parts: Sequence[Stage] = ()

    def __init__(self, segment: Segment, context: Context, reasons: dict[Operation, str] | None = None) -> None:
        """`reasons` says why each operation is here, unless it is here by choice."""
        self.segment = segment
        self.reasons = reasons or {}
        self._context = context
        for op, reason in self.reasons.items() if context.mode is Mode.STRICT else ():
            if not (op.regions or RECORDS[op.type].host) and not any(
                t.numpy.hasobject for t in segment.subgraph.value_types(op)
            ):
                message = f"In strict mode, {op.name} ({op.type}) may not fall back to the interpreter: {reason}."
                raise errors.UnimplementedError(None, op, f"{message} Use the mode 'jit' to allow it.")

    def run(self, inputs: Sequence[Any]) -> list[Any] | None:
        return interpret(self.segment, self._context, inputs)


class NativeStage:
    def __init__(self, segment: Segment, context: Context) -> None:
        self.segment = segment
        self.parts: Sequence[Stage] = ()  # What runs in its place, if it turned out not to compile in one piece.
        self.latest: Executable | None = None
        self._context = context
        self._epoch = -1
        self._variables: list[np.ndarray] = []
        self._variants = Variants()
        self._entries: dict[tuple[Executable, tuple[int | None, ...]], Entry] = {}
        self._in_order = tuple(range(len(segment.outputs)))

    @property
    def is_ready(self) -> bool:
        """Whether `entry` has code for the variables where they are now."""
        return self.latest is not None and self._epoch == self._context.state.epoch and not self.parts

    def run(self, inputs: Sequence[Any]) -> list[Any] | None:
        """The segment's outputs, or None if `parts` have to run instead."""
        if self._epoch != self._context.state.epoch and not self._find_variables():
            return self._interpret(inputs)  # It initialises them, or says which one is missing.
        tried = self._variants.executables
        results = self._try(tried, inputs)
        if results is not None:
            return results
        if self._is_trivial() and not self._variants.ran_before:
            self._variants.ran_before = True
            return self._interpret(inputs)
        try:
            with self._variants.lock:
                if compiles := self._variants.executables is tried:
                    self._variants.add(executable := self._compile(inputs))
        except Obstacle as obstacle:
            if isinstance(obstacle.cause, InvalidOperands):
                return self._interpret_invalid(inputs, obstacle)
            self.split(obstacle)
            return None
        if not compiles:
            return self.run(inputs)
        results = self._try([executable], inputs, hit=False)
        assert results is not None, "an executable refused the run that it was compiled for"
        return results

    def entry(self, layout: tuple[int | None, ...], executable: Executable | None = None) -> Entry:
        """Native code, by default the latest to run. It returns a list with these outputs, or None, at each place."""
        executable = executable or self.latest
        assert executable is not None
        entry = self._entries.get((executable, layout))
        if entry is None:
            entry = executable.bind(self._variables, layout, self._context.workspace, _Reporter(self.segment.nodes))
            kept = {key: bound for key, bound in self._entries.items() if key[0] in self._variants.executables}
            self._entries = kept | {(executable, layout): entry}
        return entry

    def split(self, obstacle: Obstacle) -> None:
        """Cuts before the obstacle, so that what it needed to know arrives as an input, or else interprets it."""
        ops, position = self.segment.ops, obstacle.position
        falls_back = position == 0 or not isinstance(obstacle.cause, Undecidable)
        end = position + falls_back
        before, at, after = chain(
            self.segment.subgraph, [ops[:position], ops[position:end], ops[end:]], self.segment.outputs
        )
        reasons = {op: str(obstacle.cause) for op in at.ops}
        parts = (
            NativeStage(before, self._context),
            HostStage(at, self._context, reasons),
            NativeStage(after, self._context),
        )
        self.parts = [part for part in parts if part.segment.ops or part.segment.outputs]

    def _find_variables(self) -> bool:
        state = self._context.state
        epoch = state.epoch
        arrays = [array for op in self.segment.variables if (array := state.slot(op).array) is not None]
        if len(arrays) < len(self.segment.variables):
            return False
        key = self.segment.structure(), *((array.dtype, array.shape) for array in arrays)
        self._variants = self._context.variants.get(key, Variants)
        self._variables, self._entries, self.latest, self._epoch = arrays, {}, None, epoch
        return True

    def _try(self, executables: Sequence[Executable], inputs: Sequence[Any], hit: bool = True) -> list[Any] | None:
        for executable in executables:
            results = self.entry(self._in_order, executable)(*inputs)
            if results is not None:
                self.latest = executable
                self._context.stats.cache_hits += hit
                return results
        return None

    def _is_trivial(self) -> bool:
        """Whether it only copies variables or computes constants, which is not worth compiling for one run."""
        return not self.segment.ops or not (self.segment.inputs or self.segment.variables)

    def _compile(self, inputs: Sequence[np.ndarray]) -> Executable:
        program, interface = lower(self.segment, inputs, self._variables, self._variants.varies)
        try:
            executable = Executable(optimise(program), interface)
        except OverflowError:  # A size does not even fit a word.
            raise _Reporter(()).out_of_memory() from None
        stats = self._context.stats
        stats.compilations += 1
        stats.kernels_generated += executable.generated
        stats.kernels_loaded += executable.loaded
        return executable

    def _interpret(self, inputs: Sequence[Any]) -> list[Any]:
        return interpret(self.segment, self._context, inputs)

    def _interpret_invalid(self, inputs: Sequence[Any], obstacle: Obstacle) -> list[Any]:
        """The references raise TensorFlow's own errors. They succeed only where a variable changes its shape."""
        results = self._interpret(inputs)
        if self._context.mode is Mode.STRICT and self._epoch == self._context.state.epoch:
            op = self.segment.ops[obstacle.position]
            message = f"{op.name} ({op.type}) fell back to the interpreter: {obstacle.cause}"
            raise errors.UnimplementedError(None, op, message)
        return results


class _Reporter:
    """Turns what native code reports into TensorFlow's errors."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self._ops = ops

    def failed(self, source: int, reason: str | Exception) -> Exception:
        error = reason if isinstance(reason, errors.OpError) else errors.InvalidArgumentError(None, None, str(reason))
        error.op = self._ops[source]
        return error

    def out_of_memory(self) -> Exception:
        return errors.ResourceExhaustedError(None, None, "OOM when allocating the tensors of a run")

    def still_running(self, source: int) -> None:
        deadline.check(self._ops[source])


Stage = HostStage | NativeStage
