import numpy as np
import pytest

import jitgraph as tf


def test_hessians(session):
    x, w = tf.placeholder(tf.float64, [None]), tf.Variable([[1.0, 2.0]], dtype=tf.float64)
    both = tf.hessians(tf.reduce_prod(x) + tf.reduce_sum(w**3), [x, w])
    session.run(w.initializer)
    of_x, of_w = session.run(both, {x: [2, 0, 5]})
    assert of_x.tolist() == [[0, 5, 0], [5, 0, 2], [0, 2, 0]]
    np.testing.assert_allclose(of_w, np.diag([6, 12]).reshape(1, 2, 1, 2))


def test_a_linear_function_has_no_curvature(session):
    x = tf.placeholder(tf.float32, [2])
    assert session.run(tf.hessians(3 * x, x), {x: [1, 2]})[0].tolist() == [[0, 0], [0, 0]]
    with pytest.raises(ValueError, match="None values not supported"):
        tf.hessians(tf.constant(1.0), x)
