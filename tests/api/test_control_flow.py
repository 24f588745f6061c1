import os
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitgraph as tf

RNG = np.random.default_rng(0)


def loop(count, body, state, **options):
    """`body(i, *state)`, so many times."""
    return tf.while_loop(lambda i, *_: i < count, lambda i, *s: (i + 1, *body(i, *s)), [0, *state], **options)[1:]


def recurrence(x, w):
    return loop(tf.shape(x)[0], lambda i, h: [tf.tanh(tf.matmul(h, w) + x[i])], [x[:2]])[0]


def until_large(x, w):
    return tf.while_loop(lambda h: tf.reduce_sum(h * h) < 200, lambda h: h * 1.5 + tf.sin(tf.matmul(h, w)) / 9, [x])


def nested(x, w):
    def outer(i, h):
        return [tf.sin(loop(i + 1, lambda j, g: [tf.tanh(tf.matmul(g, w)) + x[j]], [h])[0])]

    return loop(3, outer, [x])[0]


def branch_in_loop(x, w):
    def step(i, h):
        return [tf.cond(tf.equal(i % 2, 0), lambda: tf.tanh(tf.matmul(h, w)), lambda: tf.sin(h) * x)]

    return loop(4, step, [x])[0]


def loop_in_branch(x, w):
    return tf.cond(tf.reduce_sum(x * x) > 0, lambda: recurrence(x, w), lambda: tf.exp(x[:2]))


def branches_of_different_shapes(x, w):
    return tf.cond(tf.reduce_sum(x * x) > 0, lambda: tf.sin(tf.matmul(x, w)), lambda: tf.square(x[:1]))


def arrays(x, w):
    inputs = tf.TensorArray(x.dtype, tf.shape(x)[0]).unstack(x)

    def step(i, h, out):
        h = tf.tanh(tf.matmul(h, w) + inputs.read(i))
        return h, out.write(i, h)

    return loop(tf.shape(x)[0], step, [w, tf.TensorArray(x.dtype, tf.shape(x)[0])])[1].stack()


def array_that_reads_itself(x, w):
    start = tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False).write(0, x).write(1, x * x)
    (out,) = loop(3, lambda i, a: [a.write(i + 2, tf.sin(a.read(i) + tf.matmul(a.read(i + 1), w)))], [start])
    return out.gather([4, 2])


def ragged_array(x, w):
    start = tf.TensorArray(x.dtype, 3, infer_shape=False)
    (out,) = loop(3, lambda i, a: [a.write(i, tf.sin(tf.matmul(x[: i + 1], w)))], [start])
    return out.concat()


def split_and_scatter(x, w):
    pieces = tf.TensorArray(x.dtype, 2, infer_shape=False).split(tf.sin(x), [1, tf.shape(x)[0] - 1])
    rows = tf.TensorArray(x.dtype, 4).scatter([3, 0, 1], tf.square(w))
    return tf.reduce_sum(pieces.read(1), 0) * rows.stack() * pieces.read(0)


def growing(x, w):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    step = lambda i, h: [tf.concat([h, tf.tanh(tf.matmul(h[-1:], w) + tf.reduce_mean(h, 0))], 0)]  # noqa: E731
    return loop(3, step, [x], shape_invariants=shapes)[0]


def lookups(x, w):
    return loop(3, lambda i, h: [tf.sin(h + tf.gather(w, [i, 0]))], [x[:2]])[0]


NATIVE = [
    recurrence,
    until_large,
    branch_in_loop,
    loop_in_branch,
    branches_of_different_shapes,
    arrays,
    array_that_reads_itself,
    ragged_array,
    split_and_scatter,
    growing,
    lookups,
    nested,
]


def build(model):
    x, w = tf.placeholder(tf.float64, [None, 3]), tf.placeholder(tf.float64, [3, 3])
    feed = {x: RNG.uniform(0.2, 1, (4, 3)), w: RNG.uniform(-1, 1, (3, 3))}
    return tf.reduce_sum(tf.sin(model(x, w))), feed


def gradients(y, feed):
    return [tf.convert_to_tensor(grad) for grad in tf.gradients(y, list(feed))]


@pytest.mark.parametrize("model", NATIVE)
def test_first_and_second_derivatives_match_finite_differences(session, model):
    y, feed = build(model)
    first = gradients(y, feed)
    size = tf.add_n([tf.reduce_sum(tf.square(grad)) for grad in first])
    values, grads = [y, size], [first, gradients(size, feed)]
    direction = {x: RNG.normal(size=value.shape) for x, value in feed.items()}
    with tf.Session(mode="interpret") as oracle:
        ends = [oracle.run(values, {x: feed[x] + h * direction[x] for x in feed}) for h in (1e-6, -1e-6)]
    for above, below, grad in zip(*ends, grads):
        slope = sum(np.sum(g * d) for g, d in zip(session.run(grad, feed), direction.values()))
        assert_allclose(slope, (above - below) / 2e-6, rtol=1e-5)


@pytest.mark.parametrize("model", NATIVE)
def test_runs_whole_in_native_code_at_any_size(model):
    y, feed = build(model)
    fetches = [y, *gradients(y, feed)]
    x = next(iter(feed))
    with tf.Session(mode="strict") as native, tf.Session(mode="interpret") as oracle:
        assert native.explain(fetches, feed).fallbacks == []
        for rows in (4, 5, 6, 7, 9):
            feed[x] = RNG.uniform(0.2, 1, (rows, 3))
            for got, wanted in zip(native.run(fetches, feed), oracle.run(fetches, feed)):
                assert_allclose(got, wanted, rtol=1e-9, atol=1e-12)
        assert native.stats.compilations <= 4


def test_gradient_reuses_random_numbers_and_does_not_repeat_assignments(session):
    x, steps = tf.placeholder(tf.float32, [50]), tf.Variable(0)

    def step(i, h):
        with tf.control_dependencies([tf.assign_add(steps, 1)]):
            return [tf.nn.dropout(h, rate=0.2)]

    (y,) = loop(3, step, [x])
    session.run(steps.initializer)
    value, grad = session.run([y, tf.gradients(y, x)[0]], {x: np.ones(50)})
    assert_allclose(grad, value, rtol=1e-6)
    assert 0 < np.count_nonzero(value) < 50 and session.run(steps) == 3


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_are_made_read_and_trained_inside(session, use_resource):
    def step(i, h):
        return [h * tf.get_variable("w", [], initializer=tf.constant_initializer(2), use_resource=use_resource)]

    (y,) = loop(3, step, [1.0])
    train = tf.train.GradientDescentOptimizer(0.125).minimize(y)
    session.run(tf.global_variables_initializer())
    assert session.run([y, train])[0] == 8
    assert session.run(y) == 0.125


def test_lookups_keep_their_gradient_sparse(session):
    table = tf.Variable(np.ones((5, 2), np.float32))
    (y,) = loop(2, lambda i, h: [h + tf.cond(i > 0, lambda: tf.gather(table, [i]), lambda: h)], [tf.ones([1, 2])])
    session.run(table.initializer)
    values, indices, shape = session.run(tf.gradients(y, table)[0])
    assert (values.tolist(), indices.tolist(), shape.tolist()) == ([[1, 1]], [1], [5, 2])


def test_only_wanted_results_are_computed(session):
    unfed, count = tf.placeholder(tf.float32, []), tf.Variable(0)
    a, _ = tf.cond(tf.constant(True), lambda: (1.0, unfed), lambda: (2.0, unfed))
    b, _ = loop(3, lambda i, b, c: [b + 1, c + tf.assign_add(count, 1)], [0, 0])
    session.run(count.initializer)
    assert session.run([a, b, count]) == [1, 3, 0]


def test_branches_may_be_operations(session):
    v, flag = tf.Variable(0), tf.placeholder(tf.bool)
    maybe = tf.cond(flag, lambda: tf.group(tf.assign_add(v, 5)), tf.no_op)
    session.run(v.initializer)
    for value in (True, False, True):
        session.run(maybe.op, {flag: value})
    assert session.run(v) == 10


def test_operands_that_do_not_fit_fail_only_in_the_branch_taken(session):
    x, flag = tf.placeholder(tf.float32), tf.placeholder(tf.bool, [])
    y = tf.cond(flag, lambda: x + [1.0, 2.0], lambda: x)
    assert session.run(y, {x: [1, 2, 3], flag: False}).tolist() == [1, 2, 3]
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(y, {x: [1, 2, 3], flag: True})


def test_maximum_iterations_and_loops_that_never_run(session):
    most = tf.placeholder(tf.int32, [])
    doubled = tf.while_loop(lambda x: x < 100, lambda x: x * 2, [1], maximum_iterations=most)
    (y,) = loop(most, lambda i, h: [h * h], [x := tf.constant(3.0)])
    fetches = [doubled, y, tf.gradients(y, x)[0]]
    assert [session.run(fetches, {most: n}) for n in (0, 2, -1)] == [[1, 3, 1], [4, 81, 108], [1, 3, 1]]
    assert session.run(doubled, {most: 50}) == 128


def test_mistakes_are_named_when_the_graph_is_built():
    with pytest.raises(ValueError, match="shape_invariants"):
        loop(2, lambda i, h: [tf.concat([h, h], 0)], [tf.ones([2])])
    with pytest.raises(ValueError, match="same type"):
        tf.cond(tf.constant(True), lambda: 1, lambda: 1.0)
    leaked = []
    loop(2, lambda i, h: leaked.append(h + 1) or [h], [1.0])
    with pytest.raises(ValueError, match="inside a cond or a while loop"):
        leaked[0] * 2
    with tf.Session() as session, pytest.raises(ValueError, match="not fetchable"):
        session.run(leaked[0])


def test_array_indices_are_checked(session):
    index = tf.placeholder(tf.int32, [])
    array = tf.TensorArray(tf.float32, 3).write(0, [1.0, 2.0])
    assert_array_equal(session.run(array.stack()), [[1, 2], [0, 0], [0, 0]])
    for fetch in (array.read(index), array.write(index, [0.0, 0.0]).stack()):
        for bad in (-1, 3):
            with pytest.raises(tf.errors.InvalidArgumentError):
                session.run(fetch, {index: bad})


def test_gather_needs_only_its_own_elements_to_agree(session):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, [1.0]).write(1, x := tf.constant([2.0, 3.0]))
    picked = array.gather([1, 1])
    assert [value.tolist() for value in session.run([picked, tf.gradients(picked, x)[0]])] == [[[2, 3]] * 2, [2, 2]]


def test_only_a_lone_tensor_is_unwrapped(session):
    lone = tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0])
    pair = tf.while_loop(lambda p: p[0] < 3, lambda p: [(p[0] + 1, p[1] * 2)], [(0, 1)])
    assert session.run([lone, pair]) == [3, [(3, 8)]]


def test_host_work_inside_a_loop_leaves_the_rest_native():
    seen = []

    def step(i, h):
        with tf.control_dependencies([tf.py_func(lambda value: seen.append(value) or value, [h], tf.float32)]):
            return [h * h + 1]

    x = tf.placeholder(tf.float32, [])
    (y,) = loop(3, step, [x])
    with tf.Session(mode="strict") as session:
        assert session.run([y, tf.gradients(y, x)[0]], {x: 1}) == [26, 80]
        assert seen == [1, 2, 5] and session.stats.compilations > 0


def endless():
    start = tf.placeholder(tf.float32, [])
    return start, tf.while_loop(lambda x: x > 0, lambda x: tf.abs(tf.sin(x)) + 1, [start])


@pytest.mark.parametrize("mode", ["interpret", "strict"])
def test_the_configured_timeout_stops_a_loop(mode):
    start, y = endless()
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=50), mode=mode) as session:
        for _ in range(2):
            with pytest.raises(tf.errors.DeadlineExceededError):
                session.run(y, {start: 1})
            assert session.run(y, {start: -1}) == -1


def test_ctrl_c_stops_a_loop(session):
    start, y = endless()
    session.run(y, {start: -1})
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            session.run(y, {start: 1})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert session.run(y, {start: -1}) == -1
