import numpy as np
import pytest

import jitgraph as tf


def test_top_k_keeps_ties_in_order(session):
    x, k = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.int32, [])
    top = tf.nn.top_k(x, k)
    for extra in range(3):
        found = session.run(top, {x: [[1, 5, 2, 5] + [0] * extra] * (extra + 2), k: extra + 2})
        assert found.values[-1].tolist() == [5, 5, 2, 1][: extra + 2]
        assert found.indices[-1].tolist() == [1, 3, 2, 0][: extra + 2]
    (slope,) = tf.gradients(top.values * [10.0, 20.0], x)
    assert session.run(slope, {x: [[1, 5, 2], [9, 0, 1]], k: 2}).tolist() == [[0, 10, 20], [10, 0, 20]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"at least k columns\. Had 2, needed 3"):
        session.run(top, {x: [[1, 2]], k: 3})
    with pytest.raises(tf.errors.InvalidArgumentError, match="Need k >= 0, got -1"):
        session.run(top, {x: [[1, 2]], k: -1})


def test_top_k_shapes():
    assert tf.math.top_k(tf.placeholder(tf.float32, [None, 5]), 2).indices.shape.as_list() == [None, 2]
    with pytest.raises(ValueError, match="last dimension >= k = 3 but is 2"):
        tf.nn.top_k([1.0, 2.0], 3)


@pytest.mark.parametrize("shape", [None, (2, 3, 4)])
@pytest.mark.parametrize("axis", [0, -2, 2])
def test_sorting(session, shape, axis):
    values = np.random.default_rng(0).choice([np.iinfo(np.int32).min, -1, 0, 7], (2, 3, 4))
    x = tf.placeholder(tf.int32, shape)
    up, down, order = session.run([tf.sort(x, axis), tf.sort(x, axis, "DESCENDING"), tf.argsort(x, axis)], {x: values})
    np.testing.assert_array_equal(up, np.sort(values, axis))
    np.testing.assert_array_equal(down, np.flip(up, axis))
    np.testing.assert_array_equal(order, np.argsort(values, axis, kind="stable"))


@pytest.mark.parametrize(
    ("exclusive", "reverse", "sums", "products"),
    [
        (False, False, [2, 5, 9], [2, 6, 24]),
        (True, False, [0, 2, 5], [1, 2, 6]),
        (False, True, [9, 7, 4], [24, 12, 4]),
        (True, True, [7, 4, 0], [12, 4, 1]),
    ],
)
def test_running_totals(session, exclusive, reverse, sums, products):
    x = tf.placeholder(tf.int32, [None])
    both = tf.stack([tf.cumsum(x, 0, exclusive, reverse), tf.cumprod(x, 0, exclusive, reverse)])
    assert session.run(both, {x: [2, 3, 4]}).tolist() == [sums, products]
    assert session.run(both, {x: []}).shape == (2, 0)


def test_gradients_of_products_are_exact_at_zeros(session):
    x = tf.placeholder(tf.float32, [4])
    (running,) = tf.gradients(tf.cumprod(x), x)
    (slope,) = tf.gradients(tf.reduce_prod(x), x)
    (curvature,) = tf.gradients(slope[1], x)
    assert session.run(running, {x: [2, 0, 3, 0]}).tolist() == [1, 8, 0, 0]
    assert session.run(slope, {x: [2, 0, 3, 5]}).tolist() == [0, 30, 0, 0]
    assert session.run(curvature, {x: [2, 0, 3, 0]}).tolist() == [0, 0, 0, 6]
    assert session.run(slope, {x: [2.0**-100, 2.0**-100, 1, 1]}).tolist() == [2.0**-100, 2.0**-100, 0, 0]
