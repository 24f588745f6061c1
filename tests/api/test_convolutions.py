"""Convolutions and pools. Names, shapes, edge values and errors are those that TensorFlow 1.15 gives."""

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.runtime.variants import Variants

nn = tf.nn


def fed(*shape):
    return tf.placeholder(tf.float32, shape)


def ones(*shape):
    return np.ones(shape, np.float32)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    ("build", "name", "shape"),
    [
        (lambda: nn.conv1d(fed(2, 8, 3), ones(3, 3, 4), 2, "SAME"), "conv1d/Squeeze", [2, 4, 4]),
        (lambda: nn.conv1d(fed(2, 3, 8), ones(3, 3, 5), 2, "SAME", data_format="NCW"), "conv1d/Squeeze", [2, 5, 4]),
        (
            lambda: nn.conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 4), 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
            "Conv2D",
            [2, 5, 4, 4],
        ),
        (lambda: nn.conv2d(tf.placeholder("float32"), ones(3, 3, 2, 4), 1, "VALID"), "Conv2D", [None, None, None, 4]),
        (lambda: nn.convolution(fed(2, 8, 8, 8, 3), ones(3, 3, 3, 3, 4), "SAME"), "convolution", [2, 8, 8, 8, 4]),
        (lambda: nn.atrous_conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 4), 1, "SAME"), "convolution", [2, 8, 8, 4]),
        (lambda: nn.conv1d_transpose(fed(2, 4, 4), ones(3, 3, 4), [2, 8, 3], 2), "conv1d_transpose/Squeeze", [2, 8, 3]),
        (lambda: nn.conv_transpose(fed(2, 4, 4, 4), ones(3, 3, 3, 4), [2, 8, 8, 3], 2), "conv_transpose", [2, 8, 8, 3]),
        (
            lambda: nn.conv3d_transpose(fed(2, 4, 4, 4, 4), ones(3, 3, 3, 3, 4), [2, 8, 8, 8, 3], 2),
            "conv3d_transpose",
            [2, 8, 8, 8, 3],
        ),
        (lambda: nn.depthwise_conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 2), [1] * 4, "SAME"), "depthwise", [2, 8, 8, 6]),
        (lambda: nn.max_pool(fed(2, 8, 8, 3), 2, 2, "SAME"), "MaxPool", [2, 4, 4, 3]),
        (lambda: nn.max_pool_v2(fed(2, 8, 3), 2, 2, "SAME"), "MaxPool1d/Squeeze", [2, 4, 3]),
        (lambda: nn.max_pool3d(fed(2, 8, 8, 8, 3), 2, 2, "SAME"), "MaxPool3D", [2, 4, 4, 4, 3]),
        (lambda: nn.avg_pool_v2(fed(2, 8, 8, 3), 2, 2, "SAME"), "AvgPool", [2, 4, 4, 3]),
        (lambda: nn.pool(fed(2, 8, 3), [2], "AVG", "SAME"), "avg_pool/Squeeze", [2, 8, 3]),
    ],
)
def test_names_and_shapes(build, name, shape):
    result = build()
    assert (result.op.name, result.shape.as_list()) == (name, shape)


def test_separable_conv2d_adds_the_ops_that_tensorflow_adds(fresh_graph):
    nn.separable_conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 2), ones(1, 1, 6, 4), [1] * 4, "SAME")
    inner = ["depthwise_filter", "pointwise_filter", "Shape", "dilation_rate", "depthwise"]
    names = [op.name for op in fresh_graph.get_operations()[1:]]
    assert names == [f"separable_conv2d/{name}" for name in inner] + ["separable_conv2d"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 4), [1, 2, 3], "SAME"), "should be of length 1, 2 or 4"),
        (lambda: nn.conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 4), 1, "same"), "passed string 'same'"),
        (lambda: nn.conv2d(fed(2, 8, 8, 3), ones(3, 3, 3, 4), 0, "SAME"), "must be > 0"),
        (lambda: nn.conv2d(fed(2, 8, 8, 3), ones(3, 3, 2, 4), 1, "SAME"), "not a multiple of input depth"),
        (lambda: nn.conv2d(fed(2, 2, 8, 3), ones(3, 3, 3, 4), 1, "VALID"), "subtracting 3 from 2"),
        (lambda: nn.convolution(fed(2, 8, 3), ones(3, 3, 4), "SAME", [2], [2]), "strides > 1 not supported"),
        (lambda: nn.max_pool(fed(2, 2, 2, 2), [2, 1, 1, 1], 1, "SAME"), "batch"),
    ],
)
def test_errors_while_building(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_errors_while_running(session):
    x = tf.placeholder(tf.float32)
    y = nn.conv2d(x, ones(3, 3, 3, 4), 1, "VALID")
    assert session.run(y, {x: ones(2, 2, 8, 3)}).shape == (2, 0, 6, 4)
    for shape, message in [((2, 1, 8, 3), "would be negative"), ((8, 8, 3), "4-dimensional"), ((1, 8, 8, 2), "depth")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(y, {x: ones(*shape)})
    with pytest.raises(tf.errors.UnimplementedError, match="grouped"):
        session.run(y, {x: ones(1, 8, 8, 6)})
    with pytest.raises(tf.errors.InvalidArgumentError, match="Size of out_backprop doesn't match computed"):
        session.run(nn.conv2d_transpose(x, ones(3, 3, 3, 4), [2, 9, 8, 3], 2), {x: ones(2, 4, 4, 4)})


def test_dilation_is_a_filter_with_holes(session):
    x, weights, holed = counting(1, 7, 6, 2), counting(2, 2, 2, 2), np.zeros((3, 3, 2, 2), np.float32)
    holed[::2, ::2] = weights
    pairs = [
        (nn.atrous_conv2d(x, weights, 2, "SAME"), nn.conv2d(x, holed, 1, "SAME")),
        (nn.atrous_conv2d_transpose(x, weights, x.shape, 2, "SAME"), nn.conv2d_transpose(x, holed, x.shape, 1)),
        (nn.depthwise_conv2d(x, weights, [1] * 4, "VALID", [2, 2]), nn.depthwise_conv2d(x, holed, [1] * 4, "VALID")),
    ]
    for dilated, plain in session.run(pairs):
        np.testing.assert_array_equal(dilated, plain)


def test_dilated_pools(session):
    pools = [nn.pool(counting(1, 6, 1), [2], kind, "VALID", [3]) for kind in ("MAX", "AVG")]
    assert [x.ravel().tolist() for x in session.run(pools)] == [[3, 4, 5], [1.5, 2.5, 3.5]]


def test_max_pool_passes_over_nan(session):
    x = fed(1, 6, 1)
    values = np.reshape([np.nan, 1, 1, np.nan, -np.inf, -np.inf], (1, 6, 1))
    pooled = session.run(nn.max_pool1d(x, 2, 2, "SAME"), {x: values})
    assert pooled.ravel().tolist() == [1, 1, np.finfo(np.float32).min]


@pytest.mark.parametrize("value", [3, -np.inf])
@pytest.mark.parametrize(("size", "stride", "expected"), [(2, 2, [1, 0, 1, 0, 1]), (3, 1, [2, 1, 1, 1, 0])])
def test_the_first_maximum_gets_the_gradient(session, value, size, stride, expected):
    x = fed(1, 5, 1)
    (grad,) = tf.gradients(nn.max_pool1d(x, size, stride, "SAME"), x)
    assert session.run(grad, {x: np.full((1, 5, 1), value)}).ravel().tolist() == expected


@pytest.mark.parametrize("seed", range(12))
def test_one_compilation_serves_every_length(seed, monkeypatch):
    """The padding, and which taps fall on which elements, change with the length's remainder."""
    monkeypatch.setattr(Variants, "varies", lambda *_: True)
    rng = np.random.default_rng(seed)
    size, stride, dilation = rng.integers(1, [6, 5, 4]).tolist()
    padding = ("SAME", "VALID")[seed % 2]
    x, weights = fed(None, None, 2), tf.constant(rng.uniform(-1, 1, (size, 2, (3, 3, 9)[seed % 3])), tf.float32)
    ys = [
        nn.conv1d(x, weights, stride, padding, dilations=dilation),
        nn.max_pool1d(x, size, stride, padding),
        nn.avg_pool1d(x, size, size, padding),
    ]
    fetches = [*ys, *(tf.gradients(y * y, x)[0] for y in ys), tf.gradients(ys[0], weights)[0]]
    with tf.Session(mode="strict") as native, tf.Session(mode="interpret") as reference:
        for extra in range(2, 9):
            feeds = {x: rng.uniform(-1, 1, (2, (size - 1) * dilation + extra, 2))}
            for got, wanted in zip(native.run(fetches, feeds), reference.run(fetches, feeds)):
                np.testing.assert_allclose(got, wanted, atol=1e-4)
