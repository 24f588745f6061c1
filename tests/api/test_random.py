"""Random ops give the numbers that TensorFlow 1.15 gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitgraph as tf

# The first and the last of 1001 numbers, in the first and in the second run, for the seeds 1234 and 7.
ENDS = {
    ("uniform", "float16"): [[0.23828125, 0.59277344], [0.60449219, 0.74414062]],
    ("uniform", "float32"): [[0.79702616, 0.40021884], [0.63056695, 0.85482717]],
    ("uniform", "float64"): [[0.37620938207948, 0.115293335804496], [0.0445356432857666, 0.41381205900521]],
    ("normal", "float16"): [[0.24780273, -1.3085938], [0.42333984, 0.5546875]],
    ("normal", "float32"): [[0.2478372, -1.3085771], [0.42338282, 0.55448347]],
    ("normal", "float64"): [[-1.39555038978913, -1.76752965435213], [-1.15881480202992, 0.562452365117262]],
    ("truncated_normal", "float16"): [[0.24780273, -0.47216797], [0.42333984, 0.11456299]],
    ("truncated_normal", "float32"): [[0.2478372, -0.4722214], [0.42338282, 0.11458065]],
    ("truncated_normal", "float64"): [[-1.39555038978913, 0.131258021329072], [-1.15881480202992, 0.425947914043632]],
}


@pytest.fixture(autouse=True)
def graph_seed(fresh_graph):
    tf.set_random_seed(1234)


def twice(session, x, feed_dict=None):
    return np.array([session.run(x, feed_dict) for _ in range(2)])


@pytest.mark.parametrize("distribution", ["uniform", "normal", "truncated_normal"])
@pytest.mark.parametrize("dtype, tolerance", [("float32", 2e-6), ("float64", 1e-13)])
def test_floats(session, distribution, dtype, tolerance):
    shape = tf.placeholder(tf.int32, [1])
    drawn = twice(session, getattr(tf.random, distribution)(shape, dtype=dtype, seed=7), {shape: [1001]})
    assert drawn.dtype == dtype
    assert_allclose(drawn[:, [0, -1]], ENDS[distribution, dtype], rtol=0, atol=tolerance)


@pytest.mark.parametrize("distribution", ["uniform", "normal", "truncated_normal"])
def test_half_precision(distribution):
    with tf.Session(mode="interpret") as session:
        drawn = twice(session, getattr(tf.random, distribution)([1001], dtype=tf.float16, seed=7))
    assert_array_equal(drawn[:, [0, -1]], np.float16(ENDS[distribution, "float16"]))


@pytest.mark.parametrize(
    "dtype, low, high, expected",
    [
        ("int32", -4, 9, [[-1, 5, 3], [0, 0, 1]]),
        ("int32", -(2**31), 2**31 - 1, [[-689568524, -1593332483, 1772890323], [-1108848761, 1313610343, -781309899]]),
        (
            "int64",
            -5,
            2**40,
            [[1088073817747, 308853247257, 1065939180425], [443352666880, 147343724193, 697813984205]],
        ),
    ],
)
def test_integers(session, dtype, low, high, expected):
    assert_array_equal(twice(session, tf.random_uniform([3], low, high, dtype, seed=7)), expected)


def test_shuffle_and_crop(session):
    shuffled = tf.random_shuffle(np.arange(7), seed=7)
    cropped = tf.random_crop(np.arange(42).reshape(6, 7), [1, 2], seed=7)
    assert_array_equal(twice(session, shuffled), [[1, 4, 3, 6, 5, 0, 2], [1, 5, 4, 2, 6, 0, 3]])
    assert_array_equal(twice(session, cropped), [[[3, 4]], [[30, 31]]])


def test_a_crop_must_fit(session):
    image = tf.placeholder(tf.float32, [None])
    with pytest.raises(tf.errors.InvalidArgumentError, match="random_crop"):
        session.run(tf.random_crop(image, [4]), {image: [1, 2, 3]})


def test_truncation_holds_for_many_numbers(session):
    drawn = session.run(tf.truncated_normal([100_000], mean=1, stddev=0.5))
    assert 0 < drawn.min() < 0.01 and 1.99 < drawn.max() < 2
    assert drawn.std() == pytest.approx(0.44, abs=0.005)


def test_seeds(fresh_graph):
    tf.constant(1)
    assert [tf.get_seed(seed) for seed in (None, -1, 2**40)] == [(1234, 1), (1234, 2147483646), (1234, 512)]
    tf.set_random_seed(0)
    assert tf.get_seed(0) == (0, 2147483647)
    tf.set_random_seed(None)
    assert [tf.get_seed(None), tf.get_seed(5)] == [(None, None), (87654321, 5)]


def test_unseeded_ops_differ(session):
    tf.set_random_seed(None)
    first, second = session.run([tf.random_uniform([8]), tf.random_uniform([8])])
    assert not np.array_equal(first, second)


def test_nodes(fresh_graph):
    x = tf.random_normal([2, tf.placeholder(tf.int32, [])])
    assert (x.name, x.op.type, x.shape.as_list()) == ("random_normal:0", "Add", [2, None])
    before = len(fresh_graph.get_operations())
    tf.random_uniform([], name="u")
    names = [op.name for op in fresh_graph.get_operations()[before:]]
    assert names == ["u/shape", "u/min", "u/max", "u/RandomUniform", "u/sub", "u/mul", "u"]


def test_bad_requests(session):
    with pytest.raises(ValueError, match="Must specify maxval"):
        tf.random_uniform([1], dtype=tf.int32)
    with pytest.raises(ValueError, match="must be rank 1"):
        tf.random_normal(3)
    size = tf.placeholder(tf.int32, [])
    empty_range = tf.random_uniform([size], 3, 3, tf.int32)
    assert session.run(empty_range, {size: 0}).shape == (0,)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Need minval < maxval, got 3 >= 3"):
        session.run(empty_range, {size: 1})
    with pytest.raises(tf.errors.InvalidArgumentError, match="Dimension -1 must be >= 0"):
        session.run(tf.random_normal([size, size]), {size: -1})
