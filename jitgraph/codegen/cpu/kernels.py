"""Finds machine code: in this process, on disk, or by compiling it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from jitgraph.codegen import disk
from jitgraph.codegen.cache import Recent
from jitgraph.codegen.cpu import jit
from jitgraph.codegen.cpu.nests import NestSchedule
from jitgraph.codegen.cpu.products import ProductSchedule
from jitgraph.codegen.cpu.routines import RoutineSchedule
from jitgraph.codegen.cpu.target import Target
from jitgraph.codegen.llvm import I64, POINTER, VOID, Function, Module
from jitgraph.codegen.loops import Kernel, Routine
from jitgraph.ir.dims import Dim

MOST_FUNCTIONS = 2048  # Beyond those that live executables use.
_NAME = "kernel"


class Schedule(Protocol):
    """How a kernel runs on a CPU. Both counts are in terms of the kernel's sizes."""

    tasks: Dim
    work: Dim  # Roughly in cycles.

    def write(self, fn: Function) -> None:
        """Writes `fn(arguments, begin, end)`, which does the tasks from `begin` up to `end`."""


class Code:
    """A native function, which is made only once its address is wanted."""

    def __init__(self, key: str, write: Callable[[Module, str], None], target: Target) -> None:
        self.key = key
        self._write = write
        self._target = target
        self._library: jit.Library | None = None

    def module(self) -> Module:
        self._write(module := self._target.module(), _NAME)
        return module

    def address(self, counts: Counter[str]) -> int:
        with jit.LOCK:
            self._library = self._library or link(self.key, self.module, [_NAME], self._target, counts)
        return self._library.addresses[_NAME]


class KernelCode(Code):
    def __init__(self, kernel: Kernel | Routine, target: Target) -> None:
        super().__init__(str(kernel), self.write, target)
        self.schedule: Schedule
        if isinstance(kernel, Routine):
            self.schedule = RoutineSchedule(kernel, target)
        else:
            self.schedule = ProductSchedule(kernel, target) if kernel.product else NestSchedule(kernel, target)

    def write(self, module: Module, name: str, inlined: bool = False) -> None:
        self.schedule.write(module.function(name, VOID, [POINTER, I64, I64], inlined))


_kernels: Recent[tuple[Kernel | Routine, Target], KernelCode] = Recent(MOST_FUNCTIONS)
_loops: Recent[tuple[str, Target], Code] = Recent(MOST_FUNCTIONS)


def code_of(kernel: Kernel | Routine, target: Target) -> KernelCode:
    return _kernels.get((kernel, target), lambda: KernelCode(kernel, target))


def inlined(key: str, write: Callable[[Module, str], None], target: Target) -> Code:
    return _loops.get((key, target), lambda: Code(key, write, target))


def link(
    key: str, write: Callable[[], Module], names: Sequence[str], target: Target, counts: Counter[str]
) -> jit.Library:
    """`key` must tell apart all the modules that `write` could give. `counts` notes "loaded" or "generated"."""
    key = f"{target.triple} {target.cpu} {sorted(target.features)}\n{key}"
    code = disk.load(key)
    counts["generated" if code is None else "loaded"] += 1
    if code is None:
        code = jit.object_code(str(write()), target)
        disk.save(key, code)
    return jit.Library(code, names)
