import numpy as np
import pytest

import jitgraph as tf


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_adagrad_da(session, sparse, use_resource):
    slopes, step = np.float32([2, -1, 0.1]), tf.train.create_global_step()
    v = tf.Variable([5.0, 5.0, 5.0], use_resource=use_resource)
    loss = tf.reduce_sum((tf.gather(v, [0, 1, 2]) if sparse else v) * slopes)
    train = tf.train.AdagradDAOptimizer(0.5, step, 0.2, 0.3, 0.4).minimize(loss, step)
    session.run(tf.global_variables_initializer())
    for steps in 1, 2, 3:
        session.run(train)
        expected = -0.5 * steps * np.array([1.7, -0.7, 0]) / (0.2 * steps + np.sqrt(0.2 + steps * slopes**2))
        np.testing.assert_allclose(session.run(v), expected, rtol=1e-5)
