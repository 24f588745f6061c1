"""From LLVM IR to machine code in this process. LLVM is loaded on first use."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any

from jitgraph.codegen.cpu.target import Target

LOCK = threading.RLock()  # Threads that want one function at once get one copy of it.
_library_numbers = itertools.count()


@functools.cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    return binding


@functools.cache
def _machine(target: Target) -> Any:
    features = ",".join(f"+{name}" for name in sorted(target.features))
    if target.is_x86:  # A CPU's name implies features that a hypervisor may have switched off.
        features += "".join(f",-{name}" for name in ("avx", "avx2", "fma", "avx512f") if name not in target.features)
    family = _llvm().Target.from_triple(target.triple)
    return family.create_target_machine(target.cpu, features, opt=2, reloc="pic", codemodel="small", jit=False)


def _optimised(text: str, target: Target) -> Any:
    """The IR is already vectorised and scheduled, so only the passes that tidy up after its writer pay."""
    llvm, machine = _llvm(), _machine(target)
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    if "alwaysinline" in text:
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_jump_threading_pass()
        passes.add_global_dead_code_eliminate_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


def object_code(text: str, target: Target) -> bytes:
    return _machine(target).emit_object(_optimised(text, target))


def assembly(text: str, target: Target) -> str:
    return _machine(target).emit_assembly(_optimised(text, target))


@functools.cache
def _engine() -> Any:
    return _llvm().create_lljit_compiler()


class Library:
    """Object code, linked. Its functions can run for as long as this object lives."""

    def __init__(self, code: bytes, names: Sequence[str]) -> None:
        builder = _llvm().JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            builder.export_symbol(name)
        self._tracker = builder.link(_engine(), f"library{next(_library_numbers)}")
        self.addresses: dict[str, int] = {name: self._tracker[name] for name in names}
