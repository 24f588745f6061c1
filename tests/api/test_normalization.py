"""Fused batch normalisation and local response normalisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jitgraph as tf

IMAGES = np.arange(8, dtype=np.float32).reshape(2, 1, 2, 2)


def test_training_returns_the_corrected_variance(session):
    x = tf.placeholder(tf.float32, [None, 1, None, 2])
    outputs = tf.nn.fused_batch_norm(x, [1.0, 2], [0.0, 1])
    assert outputs[0].name == "FusedBatchNormV3:0"
    y, mean, variance = session.run(outputs, {x: IMAGES})
    assert_allclose(y, (IMAGES - [3, 4]) / np.sqrt(5.001) * [1, 2] + [0, 1], rtol=1e-5)
    assert_allclose([mean, variance], [[3, 4], [20 / 3, 20 / 3]], rtol=1e-6)
    assert session.run(outputs[2], {x: IMAGES[:1, :, :1]}).tolist() == [0, 0]
    assert np.isnan(session.run(outputs[1:], {x: IMAGES[:0]})).all()


@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_two_orders_of_gradients_match_the_plain_ops(session, data_format, is_training):
    rng = np.random.default_rng(0)
    x, scale, offset = inputs = [tf.placeholder(tf.float32, shape) for shape in ([None, 3, 2, 4], [4], [4])]
    feeds = dict(zip(inputs, (rng.normal(size=shape) for shape in ([2, 3, 2, 4], 4, 4))))
    estimates = () if is_training else (np.float32([1, 0, -1, 2]), np.float32([1, 2, 3, 4]))
    mean = tf.reduce_mean(x, [0, 1, 2])
    statistics = estimates or (mean, tf.reduce_mean(tf.square(x - mean), [0, 1, 2]))
    plain = tf.nn.batch_normalization(x, *statistics, offset, scale, 0.001)
    order = ["NHWC".index(letter) for letter in data_format]
    fused, _, _ = tf.nn.fused_batch_norm(
        tf.transpose(x, order), scale, offset, *estimates, data_format=data_format, is_training=is_training
    )

    def derivatives(y):
        first = tf.gradients(tf.sin(y), inputs)
        return [y, *first, *tf.gradients([tf.sin(grad) for grad in first], inputs)]

    results = session.run([derivatives(fused), derivatives(tf.transpose(plain, order))], feeds)
    for actual, expected in zip(*results):
        assert_allclose(actual, expected, atol=1e-3)


def test_no_gradient_flows_through_the_statistics(session):
    x = tf.placeholder(tf.float32, IMAGES.shape)
    _, mean, variance = tf.nn.fused_batch_norm(x, [1.0, 2], [0.0, 1])
    assert not session.run(tf.gradients([mean, variance], x)[0], {x: IMAGES}).any()


def test_batch_norm_checks_its_arguments(session):
    tiny, _, _ = tf.nn.fused_batch_norm(IMAGES, [1.0, 1], [0.0, 0], epsilon=0)
    assert tiny.op.get_attr("epsilon") == np.float32(1.001e-5)
    with pytest.raises(ValueError, match="must be None"):
        tf.nn.fused_batch_norm(IMAGES, [1.0, 1], [0.0, 0], [0.0, 0], [1.0, 1])
    scale = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 elements"):
        session.run(tf.nn.fused_batch_norm(IMAGES, scale, scale), {scale: [1, 2, 3]})


def test_global_normalization_may_skip_the_scale(session):
    results = [tf.nn.batch_norm_with_global_normalization([5.0], 1.0, 3.0, 1.0, 9.0, 1.0, on) for on in (False, True)]
    assert_allclose(session.run(results), [[3], [19]])


def test_local_response_windows_stop_at_the_edges(session):
    x = tf.placeholder(tf.float32, [1, 1, 1, 3])
    y = session.run(tf.nn.lrn(x, 1), {x: [[[[1, 2, 3]]]]})
    assert_allclose(y.ravel(), [1, 2, 3] / np.sqrt([6, 15, 14]), rtol=1e-6)
