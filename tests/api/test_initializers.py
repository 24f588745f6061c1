"""Initialisers give the numbers that TensorFlow 1.15 gives."""

import numpy as np
import pytest

import jitgraph as tf

init = tf.initializers


@pytest.mark.parametrize(
    ("initializer", "first_row"),
    [
        (init.constant([1, 2]), [1, 2, 2]),
        (init.identity(2.0), [2, 0, 0]),
        (init.random_uniform(), [0.77879, 0.80120, 0.72437]),
        (init.random_normal(), [-0.67086, 0.22357, 0.79727]),
        (init.truncated_normal(), [-0.67086, 0.22357, 0.79727]),
        (init.uniform_unit_scaling(), [0.68288, 0.73778, 0.54960]),
        (init.variance_scaling(2, "fan_out", "normal"), [-0.62271, 0.20753, 0.74005]),
        (init.variance_scaling(2, "fan_avg", "untruncated_normal"), [-0.60004, 0.19997, 0.71310]),
        (init.glorot_normal(), [-0.48235, 0.16075, 0.57324]),
        (init.he_uniform(), [0.96574, 1.04338, 0.77726]),
        (init.lecun_normal(), [-0.53929, 0.17972, 0.64091]),
        (init.orthogonal(), [-0.52894, 0.62860, 0.57016]),
    ],
)
def test_values_under_a_graph_seed(session, initializer, first_row):
    tf.set_random_seed(1)
    w = tf.get_variable("w", [2, 3], initializer=initializer)
    session.run(w.initializer)
    np.testing.assert_allclose(session.run(w)[0], first_row, atol=1e-5)


def test_config_round_trips():
    config = init.he_normal(seed=3).get_config()
    assert config == {"scale": 2.0, "mode": "fan_in", "distribution": "truncated_normal", "seed": 3, "dtype": "float32"}
    assert init.variance_scaling.from_config(config).get_config() == config


def test_bad_arguments():
    with pytest.raises(ValueError, match="Invalid `mode`"):
        init.variance_scaling(mode="sideways")
    with pytest.raises(ValueError, match="floating point"):
        init.random_normal(dtype=tf.int32)
    with pytest.raises(ValueError, match="at least two-dimensional"):
        init.orthogonal()([3])
    with pytest.raises(TypeError, match="Invalid type for initial value"):
        init.constant(tf.constant(1))
