"""Gathering, scattering and choosing. The expected values and errors are TensorFlow 1.15's."""

import numpy as np
import pytest

import jitgraph as tf

TABLE = [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: tf.gather(TABLE, [2, 0]), [[5, 6], [1, 2]]),
        (lambda: tf.gather(TABLE, 1, axis=-1), [2, 4, 6]),
        (lambda: tf.gather(TABLE, [[1], [0], [1]], batch_dims=1), [[2], [3], [6]]),
        (lambda: tf.gather(["a", "b"], [1]), [b"b"]),
        (lambda: tf.gather_nd(TABLE, [[2, 0], [0, 1]]), [5, 2]),
        (lambda: tf.scatter_nd([[2], [2]], [1, 5], [3]), [0, 0, 6]),
        (lambda: tf.unsorted_segment_sum(TABLE, [1, -1, 1], 2), [[0, 0], [6, 8]]),
        (lambda: tf.dynamic_stitch([[0, 1], [1]], [[7, 8], [9]]), [7, 9]),
        (lambda: tf.one_hot([1, -1, 2], 2), [[0, 1], [0, 0], [0, 0]]),
        (lambda: tf.one_hot([1], 2, "on", "off", axis=0), [[b"off"], [b"on"]]),
        (lambda: tf.where([True, False], [[1, 2], [3, 4]], [[0, 0], [0, 0]]), [[1, 2], [0, 0]]),
        (lambda: tf.where_v2([True, False], [[1, 2], [3, 4]], 0), [[1, 0], [3, 0]]),
        (lambda: tf.boolean_mask(TABLE, [False, True], axis=1), [[2], [4], [6]]),
        (lambda: tf.sequence_mask([1, 2]), [[True, False], [True, True]]),
    ],
)
def test_values(session, build, expected):
    assert session.run(build()).tolist() == expected


def test_where_finds_any_number_of_elements(session):
    x = tf.placeholder(tf.float32, [None, 7])
    found = tf.where(x > 0.5)
    for rows in (3, 50, 1, 0):
        values = np.random.default_rng(rows).random((rows, 7), np.float32)
        assert session.run(found, {x: values}).tolist() == np.argwhere(values > 0.5).tolist()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda i: tf.gather(TABLE, i), r"indices\[1\] = 3 is not in \[0, 3\)"),
        (lambda i: tf.gather(TABLE, -i[1]), r"indices = -3 is not in \[0, 3\)"),
        (lambda i: tf.gather_nd(TABLE, [i]), r"indices\[0\] = \[0, 3\] does not index into param shape \[3,2\]"),
        (lambda i: tf.scatter_nd(i[:, None], [1, 1], [3]), r"indices\[1\] = \[3\] does not index into shape \[3\]"),
        (lambda i: tf.unsorted_segment_sum([1, 1], i, 3), r"segment_ids\[1\] = 3 is out of range \[0, 3\)"),
    ],
)
def test_indices_are_checked(session, build, message):
    indices = tf.placeholder(tf.int32, [2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(build(indices), {indices: [0, 3]})


def test_the_gradient_of_rows_is_sparse(session):
    table = tf.constant(TABLE, tf.float32)
    (grad,) = tf.gradients(tf.gather(table, [[2, 0, 2]]), table)
    assert isinstance(grad, tf.IndexedSlices)
    assert session.run(grad.indices).tolist() == [2, 0, 2]
    assert session.run(tf.convert_to_tensor(grad)).tolist() == [[1, 1], [0, 0], [2, 2]]
