"""Finds a kernel's machine code: in this process, on disk, or by compiling it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from jitgraph.codegen import disk
from jitgraph.codegen.cache import Recent
from jitgraph.codegen.cpu import frame, jit
from jitgraph.codegen.cpu.nests import NestSchedule
from jitgraph.codegen.cpu.products import ProductSchedule
from jitgraph.codegen.cpu.routines import RoutineSchedule
from jitgraph.codegen.cpu.target import Target
from jitgraph.codegen.llvm import Module
from jitgraph.codegen.loops import Kernel, Routine
from jitgraph.ir.dims import Dim

MOST_KERNELS = 2048  # Beyond those that live executables use.


class Schedule(Protocol):
    """How a kernel runs on a CPU. Both counts are in terms of the kernel's sizes."""

    tasks: Dim
    work: Dim  # Roughly in cycles.

    def write(self) -> Module: ...


class Compiled(NamedTuple):
    tasks: Dim
    work: Dim
    address: int
    library: jit.Library


_loaded: Recent[tuple[Kernel | Routine, Target], Compiled] = Recent(MOST_KERNELS)


def schedule(kernel: Kernel | Routine, target: Target) -> Schedule:
    if isinstance(kernel, Routine):
        return RoutineSchedule(kernel, target)
    return ProductSchedule(kernel, target) if kernel.product else NestSchedule(kernel, target)


def compiled(kernel: Kernel | Routine, target: Target, counts: Counter[str]) -> Compiled:
    def load() -> Compiled:
        plan = schedule(kernel, target)
        library = link(str(kernel), plan.write, [frame.NAME], target, counts)
        return Compiled(plan.tasks, plan.work, library.addresses[frame.NAME], library)

    return _loaded.get((kernel, target), load)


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
