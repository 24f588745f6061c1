"""Graphs that are hard to export. Each model returns its runs, as pairs of fetches and feeds, in order."""

import functools
import io

import numpy as np
import pytest

import jitgraph as tf
from tests.api import test_control_flow
from tests.api.test_control_flow import gradients, loop

MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def random(*shape):
    return np.random.default_rng(shape).uniform(0.2, 1, shape)


def derivatives(function):
    x, w = tf.placeholder(tf.float64, [None, 3]), tf.placeholder(tf.float64, [3, 3])
    feed = {x: random(4, 3), w: random(3, 3) - 0.6}
    y = tf.reduce_sum(tf.sin(function(x, w)))
    first = gradients(y, feed)
    second = gradients(tf.add_n([tf.reduce_sum(tf.square(grad)) for grad in first]), feed)
    return [([y, *first], feed), (second, feed)]


def overwritten(x, w):
    start = tf.TensorArray(x.dtype, 2, clear_after_read=False).write(0, x)
    return loop(3, lambda i, a: [a.write(0, tf.sin(tf.matmul(a.read(0), w)))], [start])[0].stack()


def loop_in_branch_in_loop(x, w):
    def step(i, h):
        return [tf.cond(i > 0, lambda: loop(i, lambda j, g: [tf.sin(tf.matmul(g, w))], [h])[0], lambda: h * x)]

    return loop(3, step, [x])[0]


def never_runs(x, w):
    return loop(tf.shape(x)[0] - 4, lambda i, h: [h + tf.gather(x, [i]) * tf.gather(w, [i])], [x * w[0]])[0]


for _function in (*test_control_flow.NATIVE, overwritten, loop_in_branch_in_loop, never_runs):
    MODELS[_function.__name__] = functools.partial(derivatives, _function)


def assignments(use_resource):
    count, seen = (tf.Variable(0, use_resource=use_resource) for _ in range(2))
    flag, times = tf.placeholder(tf.bool), tf.placeholder(tf.int32, [])
    reset = count.assign(100)

    def add(amount):
        with tf.control_dependencies([reset]):
            amount = tf.identity(amount)
        return tf.identity(count.assign_add(amount))

    def step(i, total):
        with tf.control_dependencies([seen.assign_add(1)]):  # It reads nothing of the iteration.
            return [total + tf.cond(flag, lambda: loop(2, lambda j, _: [add(1)], [0])[0], lambda: add(10))]

    with tf.control_dependencies([seen.assign(1000)]):
        (total,) = loop(times, step, [0])
    with tf.control_dependencies([total]):
        fetches = [total, seen.read_value()]
    feeds = [{flag: value, times: n} for value, n in ((True, 3), (False, 2), ([True], 0))]
    return [([tf.global_variables_initializer()], {}), *((fetches, feed) for feed in feeds)]


def initial_values(use_resource):
    first = tf.Variable([1.0, 2.0], use_resource=use_resource)
    second = tf.Variable(first.initialized_value() * 2, use_resource=use_resource)
    steps = second.initializer, tf.group(first.assign([5.0, 6.0])), second.initializer
    value = tf.identity(second)
    return [run for step in steps for run in (([step], {}), ([value], {}))]


@model
def training():
    """An RNN over sequences of several lengths, a cond, and Adam."""
    x, lengths = tf.placeholder(tf.float32, [None, None, 3]), tf.placeholder(tf.int32, [None])
    flag = tf.placeholder(tf.bool, [])
    with tf.variable_scope("model", initializer=lambda shape, **_: start(shape)):
        outputs, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(4), x, lengths, dtype=tf.float32)
        w = tf.get_variable("w", [4, 4])
    y = tf.cond(flag, lambda: tf.tanh(tf.matmul(state.h, w)), lambda: tf.reduce_mean(outputs, 1))
    loss = tf.reduce_mean(tf.square(y - 1))
    train = tf.train.AdamOptimizer(0.05).minimize(loss, tf.train.get_or_create_global_step())
    feeds = [{x: random(2, 3 + k, 3), lengths: [2, 3 + k], flag: k % 2 == 0} for k in range(4)]
    return [([tf.global_variables_initializer()], {}), *(([loss, y, train], feed) for feed in feeds)]


def start(shape):
    return (random(*map(int, shape)) - 0.6).astype(np.float32)


for _function in assignments, initial_values:
    MODELS[_function.__name__] = functools.partial(_function, False)
    MODELS[f"{_function.__name__}_of_resources"] = functools.partial(_function, True)


@model
def only_what_is_wanted():
    unfed, x = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
    _, a = tf.cond(x > 0, lambda: (unfed, x * 2), lambda: (unfed, x))
    _, b = tf.while_loop(lambda u, b: b < 10, lambda u, b: (u + 1, b * a), [unfed, x], maximum_iterations=3)
    return [([a, b], {x: value}) for value in (1.0, -1.0)]


@model
def doubling():
    x = tf.placeholder(tf.float32, [])
    y = loop(2, lambda i, h: [tf.cond(h > 0, lambda: x + x, lambda: h + h)], [x])[0]
    return [([y], {x: value}) for value in (1.0, -1.0)]


@model
def gradients_by_name():
    x = tf.placeholder(tf.float32, [])
    y = tf.cond(x > 0, lambda: x * x, lambda: -x)
    z = loop(3, lambda i, h: [h * x], [1.0])[0]
    grads = [tf.gradients(each, x, colocate_gradients_with_ops=True)[0] for each in (y, z)]
    return [([*grads, tf.group(*grads)], {x: value}) for value in (3.0, -2.0)]


def with_gradients(function, *shapes):
    feed = {tf.placeholder(tf.float32, [None] * len(shape)): random(*shape) - 0.6 for shape in shapes}
    y = function(*feed)
    return [([y, *gradients(tf.reduce_sum(tf.sin(y)), feed)], feed)]


@model
def dilated():
    def convolve(x, w):
        x = tf.nn.conv2d(x, w, [1, 2, 3, 1], "SAME", dilations=[1, 3, 2, 1])
        x = tf.nn.conv2d(x, w, 1, [[0, 0], [3, 1], [0, 4], [0, 0]], dilations=[1, 2, 2, 1])
        return tf.nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME", rate=[2, 3])

    return with_gradients(convolve, (2, 9, 11, 2), (3, 2, 2, 2))


@model
def channels_first():
    def convolve(x, w):
        x = tf.nn.conv2d(x, w, [1, 1, 2, 1], "VALID", data_format="NCHW", dilations=[1, 1, 1, 2])
        x = tf.nn.fused_batch_norm(x, [1.0, 2.0], [0.0, 1.0], data_format="NCHW")[0]
        x = tf.nn.max_pool(x, [1, 1, 2, 3], [1, 1, 1, 2], "SAME", data_format="NCHW")
        return tf.nn.avg_pool(x, [1, 1, 2, 1], [1, 1, 1, 1], "VALID", data_format="NCHW")

    return with_gradients(convolve, (2, 2, 9, 8), (3, 2, 2, 2))


@model
def custom_gradient():
    @tf.custom_gradient
    def clipped(x):
        return x * x, lambda grad: tf.clip_by_value(grad, -0.1, 0.1)

    return with_gradients(clipped, (3,))


@model
def image_of_any_format():
    contents = tf.placeholder(tf.string, [])
    image = tf.image.decode_image(contents, expand_animations=False)
    return [([image], {contents: encoded(kind)}) for kind in ("PNG", "GIF", "BMP")]


def encoded(kind):
    file = io.BytesIO()
    pytest.importorskip("PIL.Image").fromarray((random(2, 4, 3) * 255).astype(np.uint8)).save(file, kind)
    return file.getvalue()
