"""Convolutions and pools, and their gradients, against naive loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jitgraph as tf

pytestmark = pytest.mark.usefixtures("each_isa")
randoms = st.randoms(use_true_random=True)
briefly = settings(max_examples=settings().max_examples // 3)


class Windows:
    """Random images, and a way to slide a window over them."""

    def __init__(self, random, dilates):
        self.data = np.random.default_rng(random.randrange(1000))
        self.dtype = random.choice(["f4", "f4", "f8"])
        self.padding = random.choice(["SAME", "VALID"])
        self.size = [random.randint(1, 4) for _ in range(2)]
        self.strides = [random.choice([1, 1, 2, 3]) for _ in range(2)]
        self.dilations = [random.choice([1, 1, 2, 3]) if dilates else 1 for _ in range(2)]
        self.spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations)]
        lengths = [random.randint(span if self.padding == "VALID" else 1, 14) for span in self.spans]
        self.images = self.array(random.randint(1, 3), *lengths, random.choice([1, 3, 8, 17, 40]))
        spare = [0, 0] if self.padding == "SAME" else [span - 1 for span in self.spans]
        self.counts = [-(-(n - lost) // stride) for n, lost, stride in zip(lengths, spare, self.strides)]

    def array(self, *shape):
        return self.data.integers(-4, 5, shape).astype(self.dtype)

    def taps(self):
        """Each position in the result, with each position in the window and the pixel under it, if there is one."""
        axes = []
        for k, length in enumerate(self.images.shape[1:3]):
            excess = (self.counts[k] - 1) * self.strides[k] + self.spans[k] - length
            before = max(excess, 0) // 2
            pairs = np.ndindex(self.counts[k], self.size[k])
            triples = [(out, tap, out * self.strides[k] + tap * self.dilations[k] - before) for out, tap in pairs]
            axes.append([triple for triple in triples if 0 <= triple[2] < length])
        return [tuple(zip(row, column)) for row, column in itertools.product(*axes)]


def native(build, arrays, upstream):
    """The result, and then its gradients."""
    with tf.Graph().as_default(), tf.Session(mode="strict") as session:
        *inputs, weights = placeholders = [tf.placeholder(x.dtype, x.shape) for x in (*arrays, upstream)]
        result = build(*inputs)
        feeds = dict(zip(placeholders, (*arrays, upstream)))
        return session.run([result, *tf.gradients(result, inputs, weights)], feeds)


@briefly
@given(random=randoms)
def test_convolutions(random):
    w = Windows(random, dilates=True)
    filters = w.array(*w.size, w.images.shape[3], random.choice([1, 2, 7, 16, 35]))
    upstream = w.array(len(w.images), *w.counts, filters.shape[3])
    expected = result, by_images, by_filters = [np.zeros_like(x) for x in (upstream, w.images, filters)]
    for out, tap, pixel in w.taps():
        result[:, *out] += w.images[:, *pixel] @ filters[tap]
        by_images[:, *pixel] += upstream[:, *out] @ filters[tap].T
        by_filters[tap] += w.images[:, *pixel].T @ upstream[:, *out]

    def build(images, filters):
        return tf.nn.conv2d(images, filters, [1, *w.strides, 1], w.padding, dilations=[1, *w.dilations, 1])

    for got, wanted in zip(native(build, [w.images, filters], upstream), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@briefly
@given(random=randoms)
def test_pools(random):
    w = Windows(random, dilates=False)
    images = w.data.permutation(w.images.size).reshape(w.images.shape).astype(w.dtype) - 100  # No ties.
    upstream = w.array(len(images), *w.counts, images.shape[3])
    peak, total, count = np.full_like(upstream, -np.inf), np.zeros_like(upstream), np.zeros_like(upstream)
    for out, _, pixel in w.taps():
        peak[:, *out] = np.maximum(peak[:, *out], images[:, *pixel])
        total[:, *out] += images[:, *pixel]
        count[:, *out] += 1
    by_peak, by_mean = np.zeros_like(images), np.zeros_like(images)
    for out, _, pixel in w.taps():
        by_peak[:, *pixel] += upstream[:, *out] * (images[:, *pixel] == peak[:, *out])
        by_mean[:, *pixel] += upstream[:, *out] / count[:, *out]

    for op, expected in [(tf.nn.max_pool, [peak, by_peak]), (tf.nn.avg_pool, [total / count, by_mean])]:
        results = native(lambda x, op=op: op(x, [1, *w.size, 1], [1, *w.strides, 1], w.padding), [images], upstream)
        for got, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-5, strict=True)
