"""The verifier rejects malformed programs, and the builder operands that do not fit."""

import numpy as np
import pytest

from jitgraph.ir.affine import Affine
from jitgraph.ir.facts import InvalidOperands, Unsupported
from jitgraph.ir.primitives import Prim, Reduction
from jitgraph.ir.printer import program_text
from jitgraph.ir.program import BOOL, Program, Role
from jitgraph.ir.verify import Malformed, verify
from tests.ir.programs import Sample

ILL_TYPED = {
    "shapes differ": lambda b, x: b.emit(Prim.ADD, (x, b.feed(4)), None, x.dtype, x.shape),
    "types differ": lambda b, x: x + b.feed(3, dtype="f8"),
    "wrong result": lambda b, x: b.emit(Prim.NEG, (x,), None, BOOL, x.shape),
    "exp of integers": lambda b, x: b.apply(Prim.EXP, b.cast(x, "i4")),
    "shift of floats": lambda b, x: x << x,
    "sum of bools": lambda b, x: (x < x) + (x < x),
    "select by floats": lambda b, x: b.select(x, x, x),
    "bitcast to another width": lambda b, x: b.bitcast(x, "i8"),
    "view of another rank": lambda b, x: b.emit(Prim.VIEW, (x,), Affine.identity(2), x.dtype, (3, 1)),
    "logical reduction of floats": lambda b, x: b.emit(Prim.REDUCE, (x,), Reduction(Prim.OR, (0,)), x.dtype, ()),
    "gather by floats": lambda b, x: b.gather(x, x),
    "scatter by floats": lambda b, x: b.scatter(x, x, x),
    "write to a feed": lambda b, x: b.write(x.attr, x),
    "write of another type": lambda b, x: b.write(b.cell(Role.LOCAL, "i4", (3,)), x),
    "branch on a vector": lambda b, x: b.branch(x < x, [], []),
}


@pytest.mark.parametrize("name", ILL_TYPED)
def test_ill_typed_nodes(name):
    b = Sample()
    ILL_TYPED[name](b, b.feed(3))
    with pytest.raises(Malformed, match="does not fit"):
        verify(b.finish())


def test_use_before_definition():
    b = Sample()
    b.fetch(-b.feed(3))
    verify(b.finish())
    with pytest.raises(Malformed, match="not defined"):
        verify(Program(b.finish().body[::-1]))


@pytest.mark.parametrize("escaping", ["value", "symbol"])
def test_nothing_escapes_its_region(escaping):
    b = Sample()
    with b.block() as inside:
        value = b.given(3)
        size = b.count(value)
    b.branch(b.given(True), inside, [])
    b.fetch(value if escaping == "value" else b.iota([size]))
    with pytest.raises(Malformed, match=f"uses a {escaping}"):
        verify(b.finish())


@pytest.mark.parametrize(
    "build",
    [
        lambda b, x: x + b.feed(2),
        lambda b, x: b.reshape(x, (5,)),
        lambda b, x: b.transpose(x, (0, 0)),
        lambda b, x: b.dot(x, x),
        lambda b, x: b.concat([x, b.feed(2, 4)], 0),
        lambda b, x: b.reduce(Prim.ADD, x, [2]),
    ],
)
def test_operands_that_cannot_fit(build):
    b = Sample()
    with pytest.raises(InvalidOperands):
        build(b, b.feed(2, 3))


def test_a_type_without_native_code():
    with pytest.raises(Unsupported, match="float16"):
        Sample().constant(1, np.float16)


@pytest.mark.parametrize(("count", "expected"), [(6, [[0, 1, 2], [3, 4, 5]]), (5, "number of elements")])
def test_a_size_from_data_is_checked_in_the_run(count, expected):
    b = Sample()
    b.fetch(b.reshape(b.iota([b.count(b.given(count))]), (2, 3)))
    result = b.evaluated().fetches[0].tolist()
    assert result == expected or expected in result
    b.check_native()


def test_programs_print_with_their_sources():
    b = Sample()
    x = b.feed(2, 3)
    b.source = 0
    b.reduce(Prim.MAX, x, [1])
    lines = [" ".join(line.split()) for line in program_text(b.finish(), ["peak"]).splitlines()]
    assert lines == ["%0: f32[2, 3] = read feed0", "%1: f32[2] = reduce %0 max over [1] # peak"]
