"""Programs whose time goes to building and compiling: `python -m bench.short_programs KIND PROGRAM SIZE`.

Each takes the API, a session, a seeded generator and a size, and returns values that the engines must agree on.
"""

import json
import sys
import time

import numpy as np

from bench import apis
from bench.workloads import cross_entropy, dense, normal, weight

INPUTS, HIDDEN, CLASSES = 16, 64, 10


def new_argmax(tf, session, rng, steps):
    x = tf.placeholder(tf.float32, [None, INPUTS])
    y = tf.nn.softmax(dense(tf, rng, tf.nn.relu(dense(tf, rng, x, HIDDEN)), CLASSES))
    session.run(tf.global_variables_initializer())
    return [session.run(tf.argmax(y, 1), {x: normal(rng, 32, INPUTS)}).sum() for _ in range(steps)]


def new_assign(tf, session, rng, steps):
    variable = weight(tf, rng, INPUTS, HIDDEN)
    session.run(tf.global_variables_initializer())
    return [session.run(tf.assign(variable, normal(rng, INPUTS, HIDDEN))).sum() for _ in range(steps)]


def lstm_cell(tf, rng):
    kernel = tf.constant_initializer(normal(rng, INPUTS + HIDDEN, 4 * HIDDEN) / 12)
    return tf.nn.rnn_cell.LSTMCell(HIDDEN, initializer=kernel)


def classifier(tf, rng, features):
    """The labels' placeholder, the loss and the training op."""
    labels = tf.placeholder(tf.int32, [None])
    loss = cross_entropy(tf, dense(tf, rng, features, CLASSES), labels)
    return labels, loss, tf.train.AdamOptimizer(1e-4).minimize(loss)


def changing_shapes(tf, session, rng, steps):
    x = tf.placeholder(tf.float32, [None, None, INPUTS])
    _, state = tf.nn.dynamic_rnn(lstm_cell(tf, rng), x, dtype=tf.float32)
    labels, loss, train = classifier(tf, rng, state.h)
    session.run(tf.global_variables_initializer())

    shapes = [(batch, length) for batch in range(1, 65) for length in range(5, 51)]
    losses = []
    for batch, length in rng.permutation(shapes)[:steps]:
        feed = {x: normal(rng, batch, length, INPUTS), labels: rng.integers(CLASSES, size=batch)}
        losses.append(session.run([loss, train], feed)[0])
    return losses


def unrolled_lstm(tf, session, rng, length, batch=32):
    x = tf.placeholder(tf.float32, [None, length, INPUTS])
    outputs, _ = tf.nn.static_rnn(lstm_cell(tf, rng), tf.unstack(x, axis=1), dtype=tf.float32)
    labels, loss, train = classifier(tf, rng, outputs[-1])
    session.run(tf.global_variables_initializer())
    feed = {x: normal(rng, batch, length, INPUTS), labels: rng.integers(CLASSES, size=batch)}
    return session.run([loss, train], feed)[:1]


PROGRAMS = {program.__name__: program for program in (new_argmax, new_assign, changing_shapes, unrolled_lstm)}


def main(kind, name, size):
    tf, open_session = apis.load(kind)
    report = {"after_import": 0.0, "values": []}
    if name != "import":
        start = time.perf_counter()
        session = open_session()
        values = PROGRAMS[name](tf, session, np.random.default_rng(0), int(size))
        report.update(after_import=time.perf_counter() - start, values=[float(value) for value in values])
        if kind == "jit":
            report["compilations"] = session.stats.compilations
    print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
