"""Subscripts, joining and splitting. The expected values, names and errors are TensorFlow 1.15's."""

import numpy as np
import pytest

import jitgraph as tf

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
KEYS = np.s_[
    -1, (1, 2, 3), np.s_[:, 1:], np.s_[..., None, ::-1], np.s_[None, 0, ..., -2], np.s_[5:], np.s_[:, 9:-9:-2], ()
]  # fmt: skip


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_subscripts_are_numpys(session, key):
    x = tf.placeholder(tf.float32, CUBE.shape)
    assert x[key].shape.as_list() == list(CUBE[key].shape)
    assert session.run(x[key], {x: CUBE}).tolist() == CUBE[key].tolist()


def test_bounds_may_be_computed_from_data(session):
    x, position = tf.placeholder(tf.float32, [None, 3, 4]), tf.placeholder(tf.float32, [])
    n = tf.cast(position, tf.int32)
    sliced = [x[:, n], x[..., n:], x[..., :n:-1]]
    for k in (-3, -1, 0, 2):
        results = session.run(sliced, {x: CUBE, position: k})
        assert [r.tolist() for r in results] == [CUBE[:, k].tolist(), CUBE[..., k:].tolist(), CUBE[..., :k:-1].tolist()]
    with pytest.raises(tf.errors.InvalidArgumentError, match="slice index 3 of dimension 1 out of bounds"):
        session.run(sliced, {x: CUBE, position: 3})


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: tf.concat([["a"], ["b", "c"]], -1), [b"a", b"b", b"c"]),
        (lambda: tf.stack([[1, 2], [3, 4]], 1), [[1, 3], [2, 4]]),
        (lambda: tf.convert_to_tensor([[tf.constant(1), 2], [3, 4]], tf.float32), [[1, 2], [3, 4]]),
        (lambda: tf.unstack([[1, 2], [3, 4]], axis=1)[1], [2, 4]),
        (lambda: tf.split([1, 2, 3, 4], 2)[1], [3, 4]),
        (lambda: tf.split([1, 2, 3, 4], [1, -1, 1])[1], [2, 3]),
        (lambda: tf.slice([[1, 2], [3, 4]], [1, 0], [1, -1]), [[3, 4]]),
        (lambda: tf.pad([1], [[1, 2]], constant_values=9), [9, 1, 9, 9]),
        (lambda: tf.pad(["a"], [[1, 0]]), [b"", b"a"]),
        (lambda: tf.tile([[1, 2]], [2, 2]), [[1, 2, 1, 2]] * 2),
        (lambda: tf.reverse([[1, 2], [3, 4]], [-1]), [[2, 1], [4, 3]]),
        (lambda: tf.diag([1, 2]), [[1, 0], [0, 2]]),
    ],
)
def test_values(session, build, expected):
    assert session.run(build()).tolist() == expected


def test_lists_that_hold_tensors_are_packed():
    packed = tf.convert_to_tensor([[tf.constant(1), 2], [3, 4]])
    assert [op.name for op in packed.graph.get_operations()[1:]] == ["packed/0/1", "packed/0", "packed/1_1", "packed"]
    with pytest.raises(TypeError, match="Cannot convert a list containing a tensor of dtype"):
        tf.convert_to_tensor([tf.constant(1), tf.constant(1.0)])


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda x: x[1.5], TypeError, "are valid indices"),
        (lambda x: x[:, 3], ValueError, "slice index 3 of dimension 1 out of bounds"),
        (lambda x: x[0, 0, 0], ValueError, "Index out of range"),
        (lambda x: tf.unstack(x), ValueError, "Cannot infer num"),
        (lambda x: tf.split(x, 2, 1), ValueError, "evenly divisible by 2 but is 3"),
        (lambda x: tf.concat([x, tf.zeros([1, 2])], 0), ValueError, "must be equal, but are 3 and 2"),
        (lambda x: tf.pad(x, [[0, 0], [-1, 0]]), ValueError, "Paddings must be non-negative"),
    ],
)
def test_errors_while_building(build, error, message):
    with pytest.raises(error, match=message):
        build(tf.placeholder(tf.float32, [None, 3]))


def test_errors_while_running(session):
    x = tf.placeholder(tf.float32, [None, None])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Dimensions of inputs should match"):
        session.run(tf.concat([x, tf.zeros([1, 2])], 0), {x: np.zeros((1, 3))})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Expected size\[1\] in \[0, 2\], but got 3"):
        session.run(tf.slice(x, [0, 1], [1, 3]), {x: np.zeros((1, 3))})


def test_unused_pieces_have_a_zero_gradient(session):
    x = tf.placeholder(tf.float32, [None])
    (grad,) = tf.gradients(tf.split(x, 2)[1], x)
    assert session.run(grad, {x: np.ones(4)}).tolist() == [0, 0, 1, 1]
