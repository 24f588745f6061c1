"""Symbolic sizes behave as the integers that they stand for."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jitgraph.ir import dims
from jitgraph.ir.affine import Affine
from jitgraph.ir.dims import Symbol
from jitgraph.ir.facts import Facts, Undecidable

thorough = settings(max_examples=8 * settings().max_examples)

N, M, ANY = Symbol("n", 2), Symbol("m", 0), Symbol("any", -math.inf)
n, m = dims.as_dim(N), dims.as_dim(M)
INDEX = Symbol("i", 0, limit=n)
i = dims.as_dim(INDEX)

OPERATIONS = {
    operator.add: operator.add,
    operator.sub: operator.sub,
    operator.mul: operator.mul,
    operator.floordiv: dims.floordiv,
    operator.mod: lambda a, b: a - b * dims.floordiv(a, b),
    max: dims.maximum,
    min: dims.minimum,
}
formulas = st.recursive(
    st.sampled_from([N, M, ANY, INDEX]) | st.integers(-4, 12),
    lambda inner: st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner),
    max_leaves=8,
)


@st.composite
def assignments(draw):
    size = draw(st.integers(2, 9))
    return {N: size, M: draw(st.integers(0, 9)), ANY: draw(st.integers(-9, 9)), INDEX: draw(st.integers(0, size - 1))}


def both(formula, values):
    """A formula as a dim and as a number. It skips each division by zero."""
    if not isinstance(formula, tuple):
        return (formula, formula) if isinstance(formula, int) else (dims.as_dim(formula), values[formula])
    operation, (left, a), (right, b) = formula[0], both(formula[1], values), both(formula[2], values)
    if b == 0 and operation in (operator.floordiv, operator.mod):
        return left, a
    return OPERATIONS[operation](left, right), operation(a, b)


@thorough
@given(formulas, assignments())
def test_arithmetic_and_what_is_deduced_from_it_agree_with_integers(formula, values):
    dim, number = both(formula, values)
    assert dims.substitute(dim, values) == number
    low, high = dims.bounds(dim)
    assert low <= number <= high
    assert number >= 0 or not dims.surely_nonnegative(dim)
    slope = dims.coefficient(dim, ANY)
    if slope is not None:
        assert dims.substitute(dim, values | {ANY: values[ANY] + 1}) == number + dims.substitute(slope, values)


@thorough
@given(formulas, formulas, assignments())
def test_an_exact_quotient_multiplies_back(first, second, values):
    (dividend, a), (divisor, b) = both(first, values), both(second, values)
    quotient = dims.exact_quotient(dividend, divisor)
    assert quotient is None or dims.substitute(quotient, values) * b == a


def test_equal_polynomials_have_one_form():
    assert (n + 1) * (n - 1) == n * n - 1
    assert hash(n * m + 2) == hash(2 + m * n)
    assert type(n - n) is int
    assert (6 * n * m) // (2 * n) == 3 * m
    assert dims.maximum(n, m) == dims.maximum(m, n)


def test_limits_take_a_flat_position_apart():
    assert ((m * n + i) // n, (m * n + i) % n) == (m, i)
    assert dims.surely_nonnegative(n - 1 - i)
    assert not dims.surely_nonnegative(n - 2 - i)


def test_a_symbolic_size_has_no_truth_value():
    with pytest.raises(TypeError, match="run time"):
        bool(n)


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [((6, 4), (2, 12), (2, 3, 4)), ((n * 4,), (n, 4), (n, 4)), ((2, 3), (3, 2), None), ((n, m), (m, n), None)],
)
def test_refining_two_shapes(first, second, common):
    assert dims.refine(first, second) == dims.refine(second, first) == common


def test_only_answers_that_rest_on_this_run_become_guards():
    facts = Facts()
    symbol = facts.symbol(least=2, hint=5)
    size = dims.as_dim(symbol)
    assert facts.less(1, size)
    assert not facts.guards
    assert facts.less(size, 8)
    assert not facts.equal(size, 3)
    served = [k for k in range(2, 12) if all(dims.substitute(guard, {symbol: k}) >= 0 for guard in facts.guards)]
    assert served == [2, 4, 5, 6, 7]


def test_a_size_that_the_program_computes_decides_nothing():
    facts = Facts()
    late = dims.as_dim(facts.symbol(least=0))
    for question in (lambda: facts.less(late, 3), lambda: facts.equal(late, 1), lambda: facts.static(late)):
        with pytest.raises(Undecidable):
            question()
    assert facts.minimum(late, 3) == dims.minimum(late, 3)
    assert not facts.guards


def test_index_maps_compose():
    inner, outer = Affine((1, 9), ((1, -2), None, (0, 3))), Affine((2, 0, 1), ((2, 1), (0, -1), (0, 2), (1, 1)))
    for index in np.ndindex(2, 2, 2, 2):
        assert inner.after(outer)(index) == inner(outer(index))
