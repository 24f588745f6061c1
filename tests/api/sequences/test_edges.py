"""What the recorded programs leave out: bookkeeping, empty input, and errors."""

import numpy as np
import pytest

import jitgraph as tf
from tests.api.sequences import programs

cells = tf.nn.rnn_cell


def floats(*shape):
    return tf.placeholder(tf.float32, shape)


def test_cells_list_their_weights():
    stack, nested = programs.stack_of_cells(tf), programs.nested_cell(tf)
    tf.nn.static_rnn(stack, [floats(1, 2)] * 2, dtype=tf.float32)
    assert stack.trainable_variables == tf.trainable_variables()[-6:]  # A wrapper lists none.
    nested({"a": floats(1, 2), "b": floats(1, 2)}, nested.zero_state(1, tf.float32))
    assert [weight.op.name for weight in nested.weights] == ["two_way_cell/gain", "two_way_cell/shift"]


def test_initial_states_have_the_shape_of_the_batch():
    cell = cells.LSTMCell(3, num_proj=2)
    state = cell.get_initial_state(floats(5, 1))
    assert (state.c.shape, state.h.shape, state.dtype) == ([5, 3], [5, 2], tf.float32)
    assert state.h.name == "LSTMCellZeroState/zeros_1:0"
    assert cell.zero_state(tf.placeholder(tf.int32, []), tf.float64).c.shape.as_list() == [None, 3]


def test_a_state_can_be_fed_back(session):
    cell, x = cells.MultiRNNCell([cells.BasicLSTMCell(2)]), floats(1, None, 2)
    first = cell.zero_state(1, tf.float32)
    _, last = tf.nn.dynamic_rnn(cell, x, initial_state=first)
    session.run(tf.global_variables_initializer())
    data = programs.numbers([1, 4, 2], 0)
    halfway = session.run(last, {x: data[:, :2]})
    resumed = session.run(last, {x: data[:, 2:], first: halfway})
    np.testing.assert_allclose(resumed[0].h, session.run(last, {x: data})[0].h, rtol=1e-5)


def test_dropout_in_a_loop_draws_a_mask_for_each_step(session):
    tf.set_random_seed(0)
    cell = cells.DropoutWrapper(cells.BasicRNNCell(64), output_keep_prob=0.5)
    outputs, _ = tf.nn.dynamic_rnn(cell, tf.ones([1, 2, 1]), dtype=tf.float32)
    session.run(tf.global_variables_initializer())
    first, second = session.run(outputs)[0] == 0
    assert 16 < np.sum(first != second) < 48


def test_lengths_must_fit_the_batch(session):
    lengths = tf.placeholder(tf.int32)
    outputs, _ = tf.nn.dynamic_rnn(cells.GRUCell(1), tf.ones([2, 3, 1]), lengths, dtype=tf.float32)
    session.run(tf.global_variables_initializer())
    for wrong in ([1, 2, 3], [1]):
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(outputs, {lengths: wrong})


def test_loops_over_no_rows(session):
    x = floats(None, 2)
    zeros = tf.zeros([2])
    fetches = tf.map_fn(tf.square, x), tf.scan(tf.add, x, zeros), tf.foldr(tf.add, x, zeros + 1)
    mapped, scanned, folded = session.run(fetches, {x: np.zeros([0, 2])})
    assert (mapped.shape, scanned.shape, folded.tolist()) == ((0, 2), (0, 2), [1, 1])


def test_case_checks_its_predicates(session):
    n = tf.placeholder(tf.int32, [])
    result = tf.case([(n > 0, lambda: n + 1), (n > 5, lambda: n + 2), (n < 0, lambda: n + 3)], exclusive=True)
    assert session.run(result, {n: 1}) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than 1 conditions"):
        session.run(result, {n: 6})
    with pytest.raises(tf.errors.InvalidArgumentError, match="None of conditions"):
        session.run(result, {n: 0})


def test_only_the_chosen_branch_runs(session):
    count, n = tf.Variable(0, use_resource=True), tf.placeholder(tf.int32, [])
    result = tf.switch_case(n, [lambda step=step: tf.assign_add(count, step) for step in (1, 10, 100)])
    session.run(count.initializer)
    assert [session.run(result, {n: index}) for index in (1, 0, -1)] == [10, 11, 111]


def unroll(inputs, **options):
    return tf.nn.static_rnn(cells.GRUCell(2), inputs, **options)


def loop(inputs, **options):
    return tf.nn.dynamic_rnn(cells.GRUCell(2), inputs, **options)


@pytest.mark.parametrize(
    ("build", "error", "phrase"),
    [
        (lambda: tf.nn.static_rnn(len, [floats(1, 2)]), TypeError, "is not an RNNCell"),
        (lambda: unroll(floats(1, 2)), TypeError, "inputs must be a sequence"),
        (lambda: unroll([]), ValueError, "inputs must not be empty"),
        (lambda: unroll([floats(1, 2)]), ValueError, "dtype must be"),
        (lambda: unroll([floats(1, None)], dtype=tf.float32), ValueError, "accessible via shape inference"),
        (lambda: loop(floats(1, 2), dtype=tf.float32), ValueError, "rank at least 3"),
        (lambda: loop(floats(1, 2, 3), dtype=tf.float32, sequence_length=2), ValueError, "must be a vector"),
        (lambda: cells.GRUCell(2)(floats(1, 2, 3), floats(1, 2)), ValueError, "expected ndim=2"),
        (lambda: cells.MultiRNNCell([]), ValueError, "at least one cell"),
        (lambda: cells.MultiRNNCell([cells.LSTMCell(1)], False), ValueError, "state_is_tuple is not set"),
        (lambda: cells.DropoutWrapper(cells.GRUCell(1), 2.0), ValueError, "between 0 and 1"),
        (lambda: cells.DropoutWrapper(cells.GRUCell(1), variational_recurrent=True), ValueError, "dtype must be"),
        (lambda: tf.map_fn(tf.square, floats()), ValueError, "not a scalar"),
        (lambda: tf.map_fn(lambda x: (x, x), floats(2)), ValueError, "same nested structure"),
        (lambda: tf.scan(None, floats(2)), TypeError, "must be callable"),
        (lambda: tf.case([(True, tf.no_op)]), TypeError, "pred must be a Tensor"),
        (lambda: tf.switch_case(tf.constant(0), {1: tf.no_op}), ValueError, "contiguous range"),
    ],
)
def test_bad_arguments(build, error, phrase):
    with pytest.raises(error, match=phrase):
        build()
