"""Trains a small network to read handwritten digits, then times a training step, compiled and interpreted.

It is an ordinary TensorFlow 1 program, but for the import and the `mode` of its sessions.
"""

import argparse
import timeit

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import jitgraph as tf

PIXELS, CLASSES, BATCH = 64, 10, 32


def dense(x, units, name):
    with tf.variable_scope(name):
        weights = tf.get_variable("weights", [x.shape[1], units])
        biases = tf.get_variable("biases", [units], initializer=tf.zeros_initializer())
        return tf.matmul(x, weights) + biases


class Classifier:
    def __init__(self):
        self.images = tf.placeholder(tf.float32, [None, PIXELS])
        self.labels = tf.placeholder(tf.int64, [None])

        hidden = tf.nn.relu(dense(self.images, 64, "first"))
        hidden = tf.nn.relu(dense(hidden, 32, "second"))
        logits = dense(hidden, CLASSES, "output")

        self.loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=self.labels, logits=logits))
        self.train = tf.train.AdamOptimizer(0.003).minimize(self.loss)
        is_right = tf.equal(tf.argmax(logits, 1), self.labels)
        self.accuracy = tf.reduce_mean(tf.cast(is_right, tf.float32))

    def feed(self, images, labels):
        return {self.images: images, self.labels: labels}


def train(session, model, images, labels, steps):
    rng = np.random.default_rng(0)
    progress = trange(steps, desc="Training", unit="step")
    for step in progress:
        batch = rng.integers(len(images), size=BATCH)
        loss, _ = session.run([model.loss, model.train], model.feed(images[batch], labels[batch]))
        if step % 100 == 0:
            progress.set_postfix(loss=f"{loss:.4f}", refresh=False)


def seconds_a_step(model, feed, mode):
    """The best of a few rounds, so that the round that compiles does not count."""
    with tf.Session(mode=mode) as session:
        session.run(tf.global_variables_initializer())
        rounds = timeit.repeat(lambda: session.run([model.loss, model.train], feed), number=50, repeat=5)
    return min(rounds) / 50


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000, help="training steps (default: %(default)s)")
    steps = parser.parse_args().steps

    digits = load_digits()
    images, test_images, labels, test_labels = train_test_split(
        (digits.data / 16).astype(np.float32), digits.target, random_state=0
    )

    tf.set_random_seed(0)
    model = Classifier()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        train(session, model, images, labels, steps)
        accuracy = session.run(model.accuracy, model.feed(test_images, test_labels))
    print(f"Held-out accuracy: {accuracy:.1%} of {len(test_labels)} digits")

    feed = model.feed(images[:BATCH], labels[:BATCH])
    compiled = seconds_a_step(model, feed, "jit")
    interpreted = seconds_a_step(model, feed, "interpret")
    print(f"A training step, compiled:    {compiled * 1e6:7.1f} us")
    print(f"A training step, interpreted: {interpreted * 1e6:7.1f} us ({interpreted / compiled:.1f} times as long)")


if __name__ == "__main__":
    main()
