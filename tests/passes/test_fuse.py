"""Which nodes share a kernel. Every program here also runs natively."""

import pytest

from jitgraph.ir.primitives import COMPUTED_IN_KERNELS, Prim
from jitgraph.passes.fuse import MOST_MEMBERS
from jitgraph.passes.pipeline import PASSES
from tests.ir.programs import Sample, kernels


def fused(b):
    program = b.after(*PASSES)
    assert all(node.kernel for node in program.body if node.prim in COMPUTED_IN_KERNELS)
    b.check_native()
    return kernels(program)


def total(b, x, *axes):
    return b.reduce(Prim.ADD, x, axes, keepdims=True)


def flipped(b, x):
    return b.transpose(x, (1, 0))


CASES = {
    "a chain": (1, lambda b, x: [abs(x * x - 3) + x]),
    "through a reshape": (1, lambda b, x: [-b.reshape(x * x, (3, 12))]),
    "through a transpose": (1, lambda b, x: [flipped(b, x * x) + x]),
    "into a reduction": (1, lambda b, x: [total(b, x * x, 1)]),
    "siblings": (1, lambda b, x: [x + 2, x * x]),
    "reductions alike": (1, lambda b, x: [total(b, x, 1), total(b, x * x, 1)]),
    "an epilogue": (1, lambda b, x: [b.apply(Prim.MAX, b.dot(x, x) + b.feed(6), 0)]),
    "a gather": (1, lambda b, x: [b.gather(x, b.given([5, 0, 0])) * 3]),
    "reductions unlike": (2, lambda b, x: [total(b, x, 0), total(b, x, 1)]),
    "out of a reduction": (2, lambda b, x: [x - total(b, x, 1)]),
    "into a product": (2, lambda b, x: [b.dot(x * x, x)]),
    "two products": (2, lambda b, x: [b.dot(x, x) + b.dot(x, flipped(b, x))]),
    "a value read in two ways": (2, lambda b, x: [(square := x * x) + flipped(b, square)]),
    "out of a broadcast": (2, lambda b, x: [x + abs(b.feed(6))]),
    "round a reduction": (2, lambda b, x: [(square := x * x) - total(b, square, 0)]),
}


@pytest.mark.parametrize("name", CASES)
def test_number_of_kernels(name):
    count, build = CASES[name]
    b = Sample()
    for result in build(b, b.feed(6, 6)):
        b.fetch(result)
    assert len(fused(b)) == count


def test_only_what_others_need_reaches_memory():
    b = Sample()
    x = b.feed(b.symbol(7), 3)
    b.fetch(abs(x * x - x))
    (kernel,) = fused(b)
    assert ([node.prim for node in kernel.outputs], len(kernel.operands)) == ([Prim.ABS], 1)


def test_a_long_chain_is_cut():
    b = Sample()
    y = x = b.feed(5)
    for _ in range(150):
        y = abs(y) - x
    b.fetch(y)
    sizes = [len(kernel.members) for kernel in fused(b)]
    assert sum(sizes) == 300
    assert max(sizes) <= MOST_MEMBERS
    assert len(sizes) < 6


@pytest.mark.parametrize("ok", [False, True])
def test_an_update_does_not_move_above_a_check(ok):
    b = Sample()
    cell = b.variable(6)
    x = b.read(cell) + 1
    b.check((x < 9) & b.given(ok), lambda: "failed")
    b.write(cell, x * 3)
    assert len(fused(b)) >= 2
