"""Sparse tensors, against the dense arrays that they stand for. Names and error phrases are TensorFlow's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitgraph as tf

DENSE = np.array([[0, 1, 0], [2, 0, 3]], np.float32)


def listed(dense):
    return tf.SparseTensorValue(np.argwhere(dense), dense[dense != 0], dense.shape)


def test_parts_must_agree():
    x = tf.SparseTensor.from_value(listed(DENSE))
    assert (x.indices.name, x.dtype, x.shape) == ("SparseTensor/indices:0", tf.float32, [2, 3])
    assert tf.sparse.reshape(x, [-1, 2]).shape == [3, 2]
    for indices, values, shape in (([[0, 0]], [1, 2], [2, 2]), ([[0, 0]], [1], [2]), ([0], [1], [2])):
        with pytest.raises(ValueError):
            tf.SparseTensor(indices, values, shape)
    with pytest.raises(ValueError, match="Cannot reshape a tensor with 6 elements"):
        tf.sparse.reshape(x, [4, 2])


@pytest.mark.parametrize("shape", [None, [None, 3], [2, 3]])
def test_is_fed_and_fetched(session, shape):
    x = tf.sparse_placeholder(tf.float32, shape, name="x")
    assert x.dense_shape.name == "x/shape:0"
    result = session.run({"half": x / 2}, {x: listed(DENSE)})["half"]
    assert isinstance(result, tf.SparseTensorValue)
    assert [part.tolist() for part in result] == [[[0, 1], [1, 0], [1, 2]], [0.5, 1, 1.5], [2, 3]]


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: x * [1.0, 2, 3], DENSE * [1, 2, 3]),
        (lambda x: x / [[1.0], [2]], DENSE / [[1], [2]]),
        (lambda x: tf.sparse_retain(x, [True, False, True]), DENSE * [0, 1, 1]),
        (tf.sparse_transpose, DENSE.T),
        (lambda x: tf.sparse_reshape(x, [-1, 1, 2]), DENSE.reshape(3, 1, 2)),
        (tf.sparse_softmax, [[0, 1, 0], [0.268941, 0, 0.731059]]),
        (lambda x: tf.sparse.from_dense(tf.sparse_add(-tf.ones([2, 3]), x)), DENSE - 1),
        (lambda x: tf.sparse_reduce_sum(x, -1, keepdims=True), [[1], [5]]),
        (tf.sparse_reduce_sum, 6),
    ],
)
def test_stands_for_the_dense_result(session, build, expected):
    x = tf.sparse_placeholder(tf.float32)
    y = build(x)
    dense = tf.sparse.to_dense(y) if isinstance(y, tf.SparseTensor) else y
    assert_allclose(session.run(dense, {x: listed(DENSE)}), expected, rtol=1e-5)


def test_is_measured_and_cast_like_a_tensor(session):
    x = tf.sparse_placeholder(tf.float32)
    shape, size, rank, whole = session.run([tf.shape(x), tf.size(x), tf.rank(x), tf.to_int32(x)], {x: listed(DENSE)})
    assert (shape.tolist(), size, rank, whole.values.dtype) == ([2, 3], 6, 2, np.int32)


def test_sorts_coordinates_of_a_huge_shape(session):
    x, far = tf.sparse_placeholder(tf.int32), 2**40
    result = session.run(tf.sparse_reorder(x), {x: ([[far, 0], [1, far], [1, 2]], [1, 2, 3], [far + 1] * 2)})
    assert result.values.tolist() == [3, 2, 1]


@pytest.mark.parametrize("adjoint_a", [False, True])
def test_product_and_its_gradients_at_any_size(session, adjoint_a):
    a, b = tf.sparse_placeholder(tf.float32), tf.placeholder(tf.float32, [None, 4])
    product = tf.sparse_tensor_dense_matmul(a, b, adjoint_a=adjoint_a)
    fetches = [product, *tf.gradients(product, [a.values, b])]
    rng = np.random.default_rng(0)
    for rows, depth, density in ((5, 7, 0.5), (30, 9, 0.2), (3, 2, 0)):
        left = (rng.integers(1, 5, (rows, depth)) * (rng.random((rows, depth)) < density)).astype(np.float32)
        right = rng.integers(-3, 4, (depth, 4))
        fed = listed(left.T if adjoint_a else left)
        result, of_values, of_b = session.run(fetches, {a: fed, b: right})
        assert_array_equal(result, left @ right)
        assert_array_equal(of_values, right.sum(1)[fed.indices[:, int(not adjoint_a)]])
        assert_array_equal(of_b, left.T @ np.ones((rows, 4)))


@pytest.mark.parametrize(
    ("build", "indices", "phrase"),
    [
        (lambda x: tf.sparse.matmul(x, tf.ones([3, 1])), [[0, 0], [0, 3]], r"k \(3\) from index\[1,1\] out of bounds"),
        (lambda x: tf.sparse.matmul(x, tf.ones([3, 1])), [[2, 0], [0, 1]], r"m \(2\) from index\[0,0\] out of bounds"),
        (lambda x: tf.sparse.matmul(x, tf.ones([4, 1])), [[0, 0], [0, 1]], "inner dimension does not match: 3 vs. 4"),
        (tf.sparse.to_dense, [[0, 1], [0, 0]], r"indices\[1\] = \[0,0\] is out of order"),
        (tf.sparse.to_dense, [[0, 1], [0, 1]], r"indices\[1\] = \[0,1\] is repeated"),
        (tf.sparse.to_dense, [[0, 1], [0, 3]], r"indices\[1\] = \[0,3\] is out of bounds"),
        (lambda x: x * tf.ones([2, 2, 3]), [[0, 0], [0, 1]], "broadcasts dense to sparse only"),
        (lambda x: tf.sparse.add(x, tf.ones([1, 3])), [[0, 0], [0, 1]], "no broadcasting is supported"),
        (lambda x: tf.sparse.reshape(x, [4, -1]), [[0, 0], [0, 1]], "Cannot reshape a tensor with 6 elements"),
    ],
)
def test_bad_operands(session, build, indices, phrase):
    x = tf.sparse_placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        session.run(build(x), {x: (indices, [1, 2], [2, 3])})


def test_strings_are_written_out():
    with tf.Session() as session:
        assert session.run(tf.sparse.to_dense(tf.SparseTensor([[0, 1]], ["a"], [1, 2]))).tolist() == [[b"", b"a"]]
