"""Reductions, norms and matrix products. The expected values, names and errors are TensorFlow 1.15's."""

import numpy as np
import pytest
from numpy import inf, nan

import jitgraph as tf


def run(session, function, value, dtype=np.float32):
    x = tf.placeholder(dtype)
    return session.run(function(x), {x: value})


def test_nodes(fresh_graph):
    x = tf.placeholder(tf.float32, [None, 2])
    tf.reduce_mean(x)
    tf.reduce_sum(x, reduction_indices=1, keep_dims=True)
    tf.argmax(x, dimension=1)
    names = ["Const", "Mean", "Sum/reduction_indices", "Sum", "ArgMax/dimension", "ArgMax"]
    assert [op.name for op in fresh_graph.get_operations()[1:]] == names


def test_static_shapes():
    x, axis = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.int32, [])
    assert tf.reduce_sum(x, -2).shape.sizes == (2,)
    assert tf.reduce_sum(x, []).shape.sizes == (None, 2)
    assert tf.reduce_sum(x, axis).shape.sizes is None
    assert tf.reduce_sum(x, axis, keepdims=True).shape.sizes == (None, None)
    assert tf.reduce_sum(tf.placeholder(tf.float32)).shape.sizes == ()
    assert tf.argmax(x, axis).shape.sizes == (None,)
    assert tf.matmul(tf.zeros([3, 1, 2, 5]), tf.zeros([4, 6, 5]), transpose_b=True).shape.sizes == (3, 4, 2, 6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.reduce_sum(x, 2), "Invalid reduction dimension 2"),
        (lambda x: tf.reduce_sum(x, 0, reduction_indices=0), "Cannot specify both"),
        (lambda x: tf.argmax(x, 2), r"must be in the range \[-2, 2\)"),
        (lambda x: tf.matmul(x, x), "Dimensions must be equal, but are 3 and 2"),
        (lambda x: tf.matmul(x, [1.0, 2, 3]), "Shape must be rank 2 but is rank 1"),
        (lambda x: tf.norm(x, "fro"), "must be a supported vector norm"),
    ],
)
def test_build_errors(build, message):
    with pytest.raises(ValueError, match=message):
        build(tf.placeholder(tf.float32, [2, 3]))


@pytest.mark.parametrize(
    ("function", "value", "expected"),
    [
        (tf.reduce_max, [], -inf),
        (tf.reduce_min, [], inf),
        (tf.reduce_mean, [], nan),
        (tf.reduce_max, [1, nan, 2], nan),
        (lambda x: tf.reduce_sum(x, [1, -1]), [[1, 2]], [3]),
        (tf.argmax, [1, nan, 3, 3], 2),
        (tf.argmin, [nan, 1, 3], 1),
        (tf.argmax, [nan, -inf], 0),
        (lambda x: tf.reduce_logsumexp(x, 1), [[-inf, -inf], [inf, 1], [1000, 1000]], [-inf, inf, 1000.6932]),
        (tf.math.reduce_std, [1, 5], 2),
        (tf.count_nonzero, [0, nan, 2], 2),
        (tf.norm, [[3], [-4]], 5),
        (lambda x: tf.norm(x, 3, axis=1), [[3, -4, 5]], [6]),
        (lambda x: tf.norm(x, 1, axis=(0, 1)), [[1, -2], [3, 4]], 6),
        (lambda x: tf.norm(x, inf, axis=(0, 1)), [[1, -2], [3, 4]], 7),
        (lambda x: tf.linalg.matvec(x, [1.0, 2]), [[1, -2], [3, 4]], [-3, 11]),
    ],
)
def test_values(session, function, value, expected):
    np.testing.assert_allclose(run(session, function, value), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"), [([-3, -4], np.int32, -3), ([], np.int32, 0), ([200, 200], np.uint8, 72)]
)
def test_integer_means_wrap_and_truncate(session, value, dtype, expected):
    assert run(session, tf.reduce_mean, value, dtype) == expected


def test_long_sums_do_not_drift(session):
    sums = run(session, lambda x: tf.reduce_sum(x, 0), np.full((200_000, 2), 0.1))
    np.testing.assert_allclose(sums, 20_000, rtol=1e-4)


@pytest.mark.parametrize(
    ("function", "value", "message"),
    [
        (tf.argmax, np.zeros((0, 2)), r"Reduction axis 0 is empty in shape \[0,2\]"),
        (tf.argmax, 1, "Expected dimension in the range"),
        (lambda x: tf.reduce_sum(x, 2), [[1]], "Invalid reduction dimension"),
        (lambda x: tf.matmul(x, x), [[1, 2]], "Matrix size-incompatible"),
    ],
)
def test_run_time_errors(session, function, value, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(session, function, value)


@pytest.mark.parametrize("shape", [None, [None, None], [2, 3]])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (tf.reduce_mean, [[1 / 3] * 3, [2 / 3] * 3]),
        (tf.reduce_max, [[0.5, 0, 0.5], [0, 0, 2]]),
        (tf.reduce_prod, [[0, 4, 0], [0, 0, 0]]),
    ],
)
def test_gradients_with_ties_and_zeros(session, shape, function, expected):
    x = tf.placeholder(tf.float32, shape)
    (grad,) = tf.gradients(function(x, -1) * [1, 2], x)
    np.testing.assert_allclose(session.run(grad, {x: [[2, 0, 2], [0, 0, 1]]}), expected, rtol=1e-6)


def test_second_derivatives_of_a_product_see_through_zeros(session):
    def mixed(x):
        (first,) = tf.gradients(tf.reduce_prod(x), x)
        return tf.gradients(first, x, grad_ys=tf.constant([1.0, 0, 0]))[0]

    assert run(session, mixed, [2, 0, 3]).tolist() == [0, 3, 0]
    assert run(session, mixed, [0, 0, 3]).tolist() == [0, 3, 0]
