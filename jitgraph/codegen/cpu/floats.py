"""The floating-point mode. As in TensorFlow, kernels treat subnormals as zero: they can be a hundred times slower."""

from jitgraph.codegen.cpu.target import Target
from jitgraph.codegen.llvm import I32, I64, VOID, Function, Value

_X86_FLUSH = 1 << 15 | 1 << 6  # For results, and for operands.
_ARM_FLUSH = 1 << 24


def flush_subnormals(fn: Function, target: Target) -> Value:
    """Returns the thread's mode before."""
    if target.is_x86:
        register = fn.allocate(I32)
        fn.call("llvm.x86.sse.stmxcsr", VOID, register)
        mode = register.load(I32).to(I64)
    else:
        mode = fn.call("llvm.aarch64.get.fpcr", I64)
    set_mode(mode | (_X86_FLUSH if target.is_x86 else _ARM_FLUSH), target)
    return mode


def set_mode(mode: Value, target: Target) -> None:
    fn = mode.fn
    if target.is_x86:
        register = fn.allocate(I32)
        register.store(mode.to(I32))
        fn.call("llvm.x86.sse.ldmxcsr", VOID, register)
    else:
        fn.call("llvm.aarch64.set.fpcr", VOID, mode)
