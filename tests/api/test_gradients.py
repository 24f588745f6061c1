import numpy as np
import pytest

import jitgraph as tf


@tf.RegisterGradient("TripledInTest")
def tripled(op, grad):
    return 3 * grad


@tf.RegisterGradient("MisshapenInTest")
def misshapen(op, grad):
    return tf.ones([7])


def test_higher_orders(session):
    x = tf.placeholder(tf.float32, [])
    derivatives = [x * x * x]
    for _ in range(3):
        derivatives += tf.gradients(derivatives[-1], x)
    assert session.run(derivatives, {x: 2}) == [8, 12, 12, 6]


def test_ys_are_weighted_and_summed(session):
    x = tf.constant([1.0, 2.0])
    y = x * x
    grads = tf.gradients([y, 3 * y], [x, y], grad_ys=[[10.0, 100.0], None])
    np.testing.assert_array_equal(session.run(grads), [[26, 412], [13, 103]])


def test_stop_gradients_make_derivatives_partial(session):
    a = tf.constant(1.0)
    b = 2 * a
    assert session.run(tf.gradients(a + b, [a, b])) == [3, 1]
    assert session.run(tf.gradients(a + b, [a, b], stop_gradients=[a, b])) == [1, 1]


@pytest.mark.parametrize("use_resource", [False, True])
def test_unconnected_tensors_get_none_or_zeros(session, use_resource):
    w = tf.Variable([1.0, 2.0], use_resource=use_resource)
    ys = [tf.cast(tf.cast(w, tf.int32), tf.float32), tf.stop_gradient(w), tf.constant(1.0)]
    assert tf.gradients(ys, w) == [None]
    session.run(w.initializer)
    assert session.run(tf.gradients(ys, w, unconnected_gradients="zero")[0]).tolist() == [0, 0]


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_sum_is_sparse_only_if_all_its_terms_are(session, use_resource):
    w = tf.Variable([1.0, 2.0, 3.0], use_resource=use_resource)
    picks = [tf.gather(w, [2, 0]), tf.gather(tf.cast(w, tf.float64), np.array([2], np.int64))]
    session.run(w.initializer)
    (sparse,), (dense,) = tf.gradients(picks, w), tf.gradients([*picks, w], w)
    assert sorted(session.run(sparse.indices)) == [0, 2, 2]
    assert session.run(tf.convert_to_tensor(sparse)).tolist() == [1, 0, 2]
    assert session.run(dense).tolist() == [2, 1, 3]


def test_unused_outputs_count_as_zero(session):
    x = tf.constant([1.0, 2.0, 3.0])
    assert session.run(tf.gradients(tf.split(x, 3)[1], x)[0]).tolist() == [0, 1, 0]


def test_gradients_are_named_after_their_ops_and_shaped_like_their_tensors():
    x = tf.placeholder(tf.float32, [None, 3])
    (grad,) = tf.gradients(tf.multiply(x, 2.0, name="double"), x)
    assert grad.name.startswith("gradients/double_grad/")
    assert grad.shape.as_list() == [None, 3]


def test_depth_needs_no_recursion():
    x = y = tf.constant(1.0)
    for _ in range(3000):
        y = tf.identity(y)
    assert tf.gradients(y, x)[0].shape == []


def test_overrides_name_a_registered_rule_or_an_op(session, fresh_graph):
    x = tf.constant(1.5)
    with fresh_graph.gradient_override_map({"Identity": "TripledInTest", "Floor": "Identity"}):
        y = tf.floor(tf.identity(x))
    assert session.run([y, *tf.gradients(y, x)]) == [1, 3]


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        ("Missing", LookupError, "No gradient defined for operation 'y'"),
        ("MisshapenInTest", ValueError, "Incompatible shapes between op input and calculated input gradient"),
    ],
)
def test_a_bad_rule_is_reported(fresh_graph, rule, error, message):
    x = tf.constant([1.0])
    with fresh_graph.gradient_override_map({"Identity": rule}):
        y = tf.identity(x, name="y")
    with pytest.raises(error, match=message):
        tf.gradients(y, x)


def test_a_name_has_one_rule():
    with pytest.raises(KeyError, match="Registering two gradient"):
        tf.NoGradient("Identity")


def test_custom_gradient_replaces_the_bodys(session):
    @tf.custom_gradient
    def product(a, b):
        return a * b, lambda grad: (grad * a * a, None)

    a, b = tf.constant(3.0), tf.constant(5.0)
    y = product(a, b)
    first, none = tf.gradients(y, [a, b])
    assert none is None
    assert session.run([y, first, *tf.gradients(first, a)]) == [15, 9, 6]


@pytest.mark.parametrize("use_resource", [False, True])
def test_custom_gradient_covers_the_variables_that_it_reads(session, use_resource):
    w, outside = tf.Variable(2.0, use_resource=use_resource), tf.Variable(1.0)

    @tf.custom_gradient
    def scaled(x):
        return x * w, lambda grad, variables: (5 * grad, [7 * grad for _ in variables])

    grads = tf.gradients(scaled(outside), [outside, w])
    session.run(tf.global_variables_initializer())
    assert session.run(grads) == [5, 7]
    with pytest.raises(TypeError, match="must accept a keyword argument 'variables'"):
        tf.custom_gradient(lambda x: (x * w, lambda grad: grad))(1.0)
