"""Writes functions.pb.gz and functions.json beside this file. Run it with TensorFlow 2."""

import gzip
import json
from pathlib import Path

import numpy as np
import tensorflow as tf


def build(x, n, w, total):
    def rnn():
        rows = tf.shape(x)[0]
        inputs = tf.TensorArray(tf.float32, size=rows).unstack(x)

        def step(i, h, states):
            h = tf.tanh(h @ w + inputs.read(i))
            return i + 1, h, states.write(i, h)

        first = [0, tf.zeros([1, 3]), tf.TensorArray(tf.float32, size=rows)]
        return tf.while_loop(lambda i, *_: i < rows, step, first)[2].stack()

    def count():
        total.assign(0)
        for i in tf.range(n):
            if tf.equal(i % 2, 0):
                total.assign_add(i)
            else:
                total.assign_add(100)
        return total.read_value()

    def grow():
        items = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 3])
        items = items.write(0, x)
        for i in tf.range(n):
            items = items.write(i + 1, x[:1] * tf.cast(i, tf.float32))
        return items.concat()

    def scatter():
        items = tf.TensorArray(tf.float32, size=4, element_shape=[3]).scatter([2, 0], x[:2])
        return items.gather([0, 1, 2]) + items.read(3)

    def rnn_gradients():
        captured = tf.compat.v1.get_default_graph().capture(x)
        return tf.concat(tf.gradients(tf.reduce_sum(rnn() ** 2), [captured, w]), 0)

    def cond_gradient():
        y = tf.identity(x)
        return tf.gradients(tf.cond(n > 1, lambda: tf.sin(y) * y, lambda: tf.exp(y)), y)[0]

    def case():
        return tf.switch_case(n - 1, [lambda: x + 1, lambda: x @ w, lambda: -x])

    functions = rnn, count, grow, scatter, rnn_gradients, cond_gradient, case
    return {f.__name__: tf.identity(tf.function(f)(), name=f.__name__) for f in functions}


def main():
    v1, random = tf.compat.v1, np.random.RandomState(0)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, n = v1.placeholder(tf.float32, [None, 3], name="x"), v1.placeholder(tf.int32, [], name="n")
        w, total = tf.Variable(random.randn(3, 3).astype("f") / 2, name="w"), tf.Variable(0, name="total")
        outputs = build(x, n, w, total)
        session.run(v1.variables_initializer([w, total], name="init"))
        runs = []
        for steps in 0, 1, 2, 5:
            rows = random.randn(3, 3).round(2).tolist()
            answers = {name: value.tolist() for name, value in session.run(outputs, {x: rows, n: steps}).items()}
            runs.append({"x": rows, "n": steps, "answers": answers})
    folder = Path(__file__).parent
    (folder / "functions.pb.gz").write_bytes(gzip.compress(graph.as_graph_def().SerializeToString(), mtime=0))
    (folder / "functions.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main()
