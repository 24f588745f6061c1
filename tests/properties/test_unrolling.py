"""Nested branches and loops, and their gradients, equal the same computation written out without them.

Both engines run the gradient graph that a region builds, so comparing them cannot show that it is the right one.
"""

import copy

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import jitgraph as tf
from tests.properties.case import Case, Recipe
from tests.properties.regions import MOST_ITERATIONS, NESTED_MOVES, PLAIN_MOVES, Body, drop_at_random, small


class Pure(Body):
    moves = [move for move in PLAIN_MOVES if move is not drop_at_random]  # noqa: RUF012


class Unrolled(Pure):
    def cond(self, predicate, then, otherwise):
        return tf.where_v2(predicate, then(), otherwise())

    def while_loop(self, proceed, body, state, invariants):
        choices, state = self.c.random.getstate(), list(map(tf.convert_to_tensor, state))
        for _ in range(MOST_ITERATIONS):
            self.c.random.setstate(choices)
            counter, goes_on = self.counter, proceed(*state)
            state = [tf.where_v2(goes_on, new, old) for new, old in zip(body(*state), state)]
            self.counter = counter
        return state


def value_and_gradients(kind, random, mode):
    with tf.Graph().as_default():
        c = Case(random, Recipe([], sizes=(1, 2, 3, 5), runs=1))
        x = c.feed("float64", c.shape(c.integer(0, 2)))
        y = c.choice(NESTED_MOVES)(kind(c, x), small(x))
        slopes = tf.gradients(y * y + y, [value.tensor for value in c.values], unconnected_gradients="zero")
        return c.outcomes(mode, [y, *slopes], [])[0]


@given(random=st.randoms(use_true_random=True))
def test_regions_equal_their_unrolled_form(random):
    expected = value_and_gradients(Unrolled, copy.deepcopy(random), "interpret")
    for got, wanted in zip(value_and_gradients(Pure, random, "strict"), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-12, strict=True)
