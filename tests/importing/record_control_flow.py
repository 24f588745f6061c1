"""Writes control_flow.json.xz: graphs with control flow, and TensorFlow 1.15's answers. Run it with that Python."""

import base64
import json
import lzma
import os

import numpy as np
import tensorflow as tf

CASES = {}
FEEDS = [
    {"x:0": [[0.1, -0.4], [0.7, 0.2], [-0.3, 0.5]], "p:0": True, "q:0": False, "n:0": 3},
    {"x:0": [[0.3, 0.9], [-0.2, 0.1], [0.6, -0.8]], "p:0": False, "q:0": True, "n:0": 2},
    {"x:0": [[0.5, 0.2], [0.4, -0.1], [0.8, 0.3], [0.1, 0.6]], "p:0": True, "q:0": True, "n:0": 1},
]


def case(function):
    CASES[function.__name__] = function
    return function


def differentiated(y, x):
    return [y, tf.convert_to_tensor(tf.gradients(tf.reduce_sum(tf.sin(y)), x)[0])]


def repeat(n, x, step):
    return tf.while_loop(lambda i, v: i < n, lambda i, v: (i + 1, step(i, v)), [0, x])[1]


@case
def conds(x, p, q, n):
    a, b = tf.cond(p, lambda: (tf.exp(x), x * x[0]), lambda: (x, tf.tanh(x)))
    return differentiated(tf.cond(p, lambda: a * b, lambda: tf.sin(a + b)), x)


@case
def nested_conds(x, p, q, n):
    def inner(predicate):
        return lambda: tf.exp(tf.cond(predicate, lambda: tf.tanh(x * x), lambda: x + 1))

    return differentiated(tf.cond(p, inner(q), inner(p)), x)


@case
def assignments(x, p, q, n):
    results = []
    for use_resource in False, True:
        v = tf.Variable(1.0, use_resource=use_resource)
        chosen = tf.cond(p, lambda v=v: v.assign_add(2.0) + 0.5, lambda: tf.constant(0.0))
        with tf.control_dependencies([tf.cond(q, lambda v=v, c=chosen: tf.group(v.assign_add(c)), tf.no_op)]):
            results.append(repeat(n, chosen, lambda i, total, v=v: total + v.assign_add(total * 0 + 1)))
    return results


@case
def loop(x, p, q, n):
    return differentiated(repeat(n, x, lambda i, v: tf.tanh(v * x[0] + tf.cast(i, tf.float32))), x)


@case
def no_iterations(x, p, q, n):
    return differentiated(repeat(n - 2, x, lambda i, v: tf.tanh(v * x)), x)


@case
def uncounted_loop(x, p, q, n):
    return differentiated(tf.while_loop(lambda v: tf.reduce_sum(v * v) < 20, lambda v: v * 1.5 + x, [x]), x)


@case
def growing_loop(x, p, q, n):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 2])]
    y = tf.while_loop(
        lambda i, v: i < n, lambda i, v: (i + 1, tf.concat([v, v * v], 0)), [0, tf.ones([1, 2]) * x[0]], shapes
    )
    return differentiated(y[1], x)


@case
def nested_loops(x, p, q, n):
    return differentiated(repeat(n, x, lambda i, v: repeat(i + 1, v, lambda j, u: tf.sin(u * v + x[0]))), x)


@case
def cond_in_loop(x, p, q, n):
    def step(i, v):
        return tf.cond(i < 1, lambda: tf.sin(tf.exp(v)), lambda: tf.cond(p, lambda: v * x[0], lambda: v))

    return differentiated(repeat(n, x, step), x)


@case
def loop_in_cond(x, p, q, n):
    return differentiated(tf.cond(p, lambda: repeat(n, x, lambda i, v: tf.sin(v * x)), lambda: x * x), x)


@case
def loop_in_cond_in_loop(x, p, q, n):
    def step(i, v):
        return tf.cond(i > 0, lambda: repeat(2, v, lambda j, u: tf.sin(u * x)), lambda: v * v)

    return differentiated(repeat(n, x, step), x)


@case
def cond_in_condition(x, p, q, n):
    return tf.while_loop(
        lambda i: tf.cond(p, lambda: i < n, lambda: i < 5), lambda i: i + 2, [0], return_same_structure=True
    )


@case
def scans(x, p, q, n):
    return differentiated(tf.scan(lambda a, b: tf.tanh(a * b + b), tf.map_fn(lambda row: tf.map_fn(tf.exp, row), x)), x)


@case
def arrays(x, p, q, n):
    array = (
        tf.TensorArray(tf.float32, 1, dynamic_size=True, clear_after_read=False).write(0, x[0]).write(1, x[1] * x[0])
    )
    array = array.scatter([3, 2], x[:2] * 2)
    y = array.read(1) * array.read(1) + array.gather([3, 0, 3]) * tf.cast(array.size(), tf.float32)
    return differentiated(y, x)


@case
def pieces(x, p, q, n):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x[:3], [1, 2])
    joined = tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, array.read(1)).write(1, x * x).concat()
    return differentiated(joined, x)


@case
def gathers_in_loop(x, p, q, n):
    return differentiated(repeat(n, x[0], lambda i, v: v * tf.gather(x, i)), x)


@case
def old_arrays(x, p, q, n):
    """Wired as the V2 ops were, which TensorFlow 1.15 no longer builds. The test gives them their old names."""
    handle = tf.raw_ops.TensorArrayV3(size=n, dtype=tf.float32).handle
    flow = repeat(n, 0.0, lambda i, f: tf.raw_ops.TensorArrayWriteV3(handle=handle, index=i, value=x[i], flow_in=f))
    return [tf.raw_ops.TensorArrayGatherV3(handle=handle, indices=tf.range(n), flow_in=flow, dtype=tf.float32)]


@case
def training(x, p, q, n):
    initializer = tf.constant_initializer(np.sin(np.arange(12)))
    table = tf.get_variable("table", [2, 2], initializer=tf.constant_initializer([1, 0.5, -0.5, 1]))
    inputs = tf.stack([x @ table, x * x])
    cell = tf.nn.rnn_cell.LSTMCell(1, initializer=initializer)
    outputs, state = tf.nn.dynamic_rnn(cell, inputs, sequence_length=[n, 2], dtype=tf.float32)
    error = tf.cond(p, lambda: tf.square(outputs - 1), lambda: tf.abs(outputs * table[0, 0] - 1))
    loss = tf.reduce_mean(error) + tf.reduce_sum(state.c)
    average = tf.Variable(0.0)
    with tf.control_dependencies([average.assign_add(loss)]):  # As with batch normalisation's updates.
        step = tf.train.AdamOptimizer(0.1).minimize(loss)
    with tf.control_dependencies([step]):
        return [tf.identity(loss), average.read_value()]


def record(function):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x, n = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder(tf.int32, [], "n")
        fetches = function(x, tf.placeholder(tf.bool, [], "p"), tf.placeholder(tf.bool, [], "q"), n)
        session.run(tf.variables_initializer(tf.global_variables(), "initialize"))
        return {
            "graph": base64.b64encode(graph.as_graph_def().SerializeToString()).decode(),
            "fetches": [tensor.name for tensor in fetches],
            "runs": [[feeds, [value.tolist() for value in session.run(fetches, feeds)]] for feeds in FEEDS],
        }


if __name__ == "__main__":
    with lzma.open(os.path.join(os.path.dirname(__file__), "control_flow.json.xz"), "wt") as file:
        json.dump({name: record(function) for name, function in CASES.items()}, file)
