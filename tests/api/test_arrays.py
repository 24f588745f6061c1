"""Shapes, fills and plumbing. The expected values, names and errors are TensorFlow 1.15's."""

import numpy as np
import pytest

import jitgraph as tf


def names():
    return [(op.name, op.type) for op in tf.get_default_graph().get_operations()]


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: tf.zeros([2], tf.string), [b"", b""]),
        (lambda: tf.ones([tf.constant(2), 1], tf.bool), [[True], [True]]),
        (lambda: tf.zeros(3), [0, 0, 0]),
        (lambda: tf.ones_like([[7, 8]], tf.float32), [[1, 1]]),
        (lambda: tf.eye(2, 3), [[1, 0, 0], [0, 1, 0]]),
        (lambda: tf.eye(tf.constant(2), batch_shape=[1]), [[[1, 0], [0, 1]]]),
        (lambda: tf.range(1, 2.5), [1, 2]),
        (lambda: tf.range(5, 0, -2), [5, 3, 1]),
        (lambda: tf.linspace(0.0, 1.0, 3), [0, 0.5, 1]),
        (lambda: tf.meshgrid([1, 2], [3, 4, 5])[1], [[3, 3], [4, 4], [5, 5]]),
        (lambda: tf.matrix_transpose([[[1, 2]]]), [[[1], [2]]]),
        (lambda: tf.squeeze([[[1], [2]]], 0), [[1], [2]]),
        (lambda: tf.bitcast([258], tf.uint8), [[2, 1, 0, 0]]),
    ],
)
def test_values(session, build, expected):
    assert session.run(build()).tolist() == expected


def test_only_small_static_fills_are_constants():
    tf.zeros([999])
    tf.ones([1000])
    assert names() == [("zeros", "Const"), ("ones/shape_as_tensor", "Const"), ("ones/Const", "Const"), ("ones", "Fill")]


def test_shapes_are_known_in_part():
    """A little more is known here than in TensorFlow."""
    x = tf.placeholder(tf.float32, [None, 3])
    n = tf.placeholder(tf.int32, [])
    assert tf.zeros(tf.shape(x)).shape.as_list() == [None, 3]
    assert tf.reshape(x, tf.concat([tf.shape(x)[1:], [n, 2]], 0)).shape.as_list() == [3, None, 2]
    assert tf.fill([tf.shape(x)[1] * 2], 0).shape.as_list() == [6]
    assert tf.reshape(x, tf.cast(tf.shape(x), tf.int64)).shape.as_list() == [None, 3]


def test_a_long_chain_of_arithmetic_is_not_followed_to_its_end():
    size = tf.placeholder(tf.int32, [])
    for _ in range(1500):
        size = tf.maximum(size, size)
    assert tf.fill([size, 2], 0).shape.as_list() == [None, 2]


def test_a_value_that_was_relied_on_cannot_be_fed():
    graph, sizes, widths = tf.get_default_graph(), tf.constant([2]), tf.constant([[1, 1]])
    tf.pad(tf.zeros(sizes), widths)
    assert graph.is_feedable(sizes)
    assert not graph.is_feedable(widths)
    assert tf.get_static_value(sizes).tolist() == [2]
    assert not graph.is_feedable(sizes)
    assert tf.get_static_value(tf.placeholder_with_default(1, [])) is None


def test_flattening_serves_every_batch_size(session):
    x = tf.placeholder(tf.float32, [None, 2, 3])
    flat = tf.reshape(x, [tf.shape(x)[0], -1])
    for batch in (2, 5, 7, 1, 0):
        assert session.run(flat, {x: np.zeros((batch, 2, 3))}).shape == (batch, 6)


def test_a_reshape_must_keep_the_elements(session):
    with pytest.raises(ValueError, match=r"Cannot reshape a tensor with 6 elements to shape \[4\]"):
        tf.reshape(tf.zeros([6]), [4])
    x = tf.placeholder(tf.float32, [None])
    with pytest.raises(tf.errors.InvalidArgumentError, match="6 values, but the requested shape requires a multiple"):
        session.run(tf.reshape(x, [-1, 4]), {x: np.zeros(6)})


def test_a_range_must_step_towards_its_limit(session):
    limit = tf.placeholder(tf.int32, [])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Requires start <= limit when delta > 0: 0/-1"):
        session.run(tf.range(limit), {limit: -1})


def test_group_and_tuple_wait_for_their_members():
    x, y = tf.constant(1), tf.constant(2)
    assert set(tf.group([x, [y.op]]).control_inputs) == {x.op, y.op}
    first, missing, _ = tf.tuple([x, None, y])
    assert (first.name, missing) == ("tuple/control_dependency:0", None)
    assert set(first.op.control_inputs[0].control_inputs) == {x.op, y.op}
    with pytest.raises(TypeError, match="expected Tensor arguments"):
        tf.group(None)
