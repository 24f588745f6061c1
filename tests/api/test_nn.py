"""`tf.nn`: values, nodes and errors as in TensorFlow 1.15."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import jitgraph as tf

SCORES = np.random.default_rng(0).uniform(-3, 3, (2, 3, 4))


class Feeds(dict):
    """Makes placeholders of unknown sizes, and remembers their values."""

    def __call__(self, value, dtype=None):
        value = np.asarray(value, dtype)
        placeholder = tf.placeholder(value.dtype, [None] * value.ndim)
        self[placeholder] = value
        return placeholder


@pytest.fixture
def fed():
    return Feeds()


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("relu", [nan, inf, 0, 0, 0, 7]),
        ("relu6", [nan, 6, 0, 0, 0, 6]),
        ("leaky_relu", [nan, inf, -inf, -4, 0, 7]),
        ("elu", [nan, inf, -1, -1, 0, 7]),
        ("selu", [nan, inf, -1.7580993, -1.7580993, 0, 7.354907]),
        ("softplus", [nan, inf, 0, 2.0611537e-9, 0.6931472, 7.0009117]),
        ("softsign", [nan, nan, nan, -0.95238096, 0, 0.875]),
    ],
)
def test_activations_at_the_edges(session, fed, name, expected):
    y = getattr(tf.nn, name)(fed([nan, inf, -inf, -20, 0, 7], "float32"))
    assert_allclose(session.run(y, fed), expected, rtol=1e-5)


def test_slopes_at_zero(session, fed):
    x = fed(0.0)
    losses = [f(x) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.selu, tf.nn.swish)]
    losses.append(tf.nn.sigmoid_cross_entropy_with_logits(labels=np.float64(1), logits=x))
    slopes = session.run([tf.gradients(loss, x)[0] for loss in losses], fed)
    assert_allclose(slopes, [0, 0, 0.2, 1, 1.050701, 0.5, -0.5], rtol=1e-6)


def test_bias_add(session, fed):
    x = fed(SCORES)
    first, last = tf.nn.bias_add(x, [1, 2, 3], "NCW"), tf.nn.bias_add(x, [1, 2, 3, 4])
    assert (first.shape.as_list(), last.shape.as_list()) == ([None, 3, None], [None, None, 4])
    assert_allclose(session.run([first, last], fed), [SCORES + [[1], [2], [3]], SCORES + [1, 2, 3, 4]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="as many biases"):
        session.run(tf.nn.bias_add(x, fed([1.0])), fed)
    with pytest.raises(ValueError, match="Dimensions must be equal, but are 4 and 2"):
        tf.nn.bias_add(SCORES, [1, 2])


@pytest.mark.parametrize("axis", [-3, -2, -1, 0, 1, 2])
def test_softmax_along_any_axis(session, fed, axis):
    x, expected = fed(SCORES + 1000), softmax(SCORES, axis)
    loss = tf.nn.softmax_cross_entropy_with_logits_v2(fed(expected), x, axis)
    assert_allclose(session.run(tf.nn.softmax(x, axis), fed), expected)
    assert_allclose(session.run(tf.nn.log_softmax(x, dim=axis), fed), np.log(expected))
    assert_allclose(session.run(loss, fed), -(expected * np.log(expected)).sum(axis))


def test_only_v2_sends_a_gradient_to_the_labels(fed):
    labels, logits = fed(softmax(SCORES)), fed(SCORES)
    old = tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    assert old.name == "softmax_cross_entropy_with_logits_sg/Reshape_2:0"
    assert tf.gradients(old, labels) == [None]
    assert tf.gradients(tf.nn.softmax_cross_entropy_with_logits_v2(labels, logits), labels) != [None]
    with pytest.raises(ValueError, match="named arguments"):
        tf.nn.softmax_cross_entropy_with_logits(logits, labels)


def test_sparse_cross_entropy(session, fed):
    labels = np.array([[0, 3, 1], [2, 2, 0]])
    logits = fed(SCORES)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=fed(labels), logits=logits)
    assert_allclose(session.run(loss, fed), -(np.eye(4)[labels] * np.log(softmax(SCORES))).sum(-1))
    transposed = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=fed(labels.T), logits=logits)
    with pytest.raises(tf.errors.InvalidArgumentError, match="labels_must_match_logits"):
        session.run(transposed, fed)


def test_sparse_cross_entropy_of_masked_classes(session, fed):
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[1, 0], logits=fed([[-inf, 0], [-inf, 0]]))
    assert_array_equal(session.run(loss, fed), [0, inf])


@pytest.mark.parametrize("label", [-1, 4, 2**32])
def test_a_label_out_of_range(session, fed, label):
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=fed([0, label, 1]), logits=fed(SCORES[0]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"label value of {label} .* range of \[0, 4\)"):
        session.run(loss, fed)


def test_second_derivative_of_the_sparse_cross_entropy(session, fed):
    logits, p = fed(SCORES[0, :1]), softmax(SCORES[0, 0])
    (slope,) = tf.gradients(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[2], logits=logits), logits)
    (row,) = tf.gradients(slope[0, 1], logits)
    assert_allclose(session.run(row, fed)[0], (np.diag(p) - np.outer(p, p))[1])


def test_elementwise_losses(session, fed):
    x, z = SCORES[0], softmax(SCORES[1])
    hit, miss = z * np.logaddexp(0, -x), (1 - z) * np.logaddexp(0, x)
    losses = [
        tf.nn.sigmoid_cross_entropy_with_logits(labels=fed(z), logits=fed(x)),
        tf.nn.weighted_cross_entropy_with_logits(targets=fed(z), logits=fed(x), pos_weight=3),
        tf.nn.log_poisson_loss(fed(z), fed(x), compute_full_loss=True),
    ]
    assert_allclose(session.run(losses, fed), [hit + miss, 3 * hit + miss, np.exp(x) - x * z])


def test_in_top_k(session, fed):
    scores = fed([[1, 1, 0], [nan, 1, 0], [1, 2, 3], [1, 2, 3], [1, 2, 3], [-inf, 1, 0]], "float32")
    hits = [tf.nn.in_top_k(scores, fed([1, 1, 1, 3, -1, 1]), k) for k in (1, 2)]
    assert_array_equal(session.run(hits, fed), [[1, 0, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0]])


def test_dropout_draws_tensorflows_masks(session):
    tf.set_random_seed(1234)
    x, keep_prob = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32)
    y = tf.nn.dropout(x, keep_prob)
    assert (y.name, y.shape.as_list()) == ("dropout/mul_1:0", [None, 4])
    runs = [session.run(y, {x: np.ones((2, 4)), keep_prob: p}) for p in (0.5, 0.5, 1)]
    assert_array_equal(runs, [[[2, 0, 0, 2], [2, 0, 2, 0]], [[2, 2, 0, 0], [0, 2, 0, 0]], np.ones((2, 4))])


def test_dropout_arguments(session, fed):
    x = fed(np.ones((64, 4)))
    rows = session.run(tf.nn.dropout(x, rate=0.75, noise_shape=[None, 1], seed=3), fed)
    assert np.unique(rows, axis=0).tolist() == [[0] * 4, [4] * 4]
    assert tf.nn.dropout(x, 1.0) is x
    with pytest.raises(ValueError, match=r"range \[0, 1\)"):
        tf.nn.dropout(x, 0)
    with pytest.raises(ValueError, match="both"):
        tf.nn.dropout(x, 0.5, rate=0.5)


def test_three_ways_to_moments(session, fed):
    x = fed(SCORES)
    ways = [
        tf.nn.moments(x, [0, 1]),
        tf.nn.weighted_moments(x, [0, 1], 2.0),
        tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0, -2], shift=np.float64(1))),
    ]
    assert_allclose(session.run(ways, fed), [[SCORES.mean((0, 1)), SCORES.var((0, 1))]] * 3)


def test_normalisation(session, fed):
    x = fed(SCORES)
    standard = tf.nn.batch_normalization(x, *tf.nn.moments(x, [2], keep_dims=True), 1, 3, 0)
    standard, unit = session.run([standard, tf.nn.l2_normalize(x, dim=1)], fed)
    assert_allclose([standard.mean(2), standard.std(2)], [np.ones((2, 3)), np.full((2, 3), 3)])
    assert_allclose(unit, SCORES / np.linalg.norm(SCORES, axis=1, keepdims=True))


def test_zero_fraction(session, fed):
    assert_array_equal(session.run([tf.nn.zero_fraction(fed(x)) for x in ([0, 1, 2, 3], [])], fed), [0.25, nan])


def test_embedding_lookup(session, fed):
    table = tf.Variable([[3.0, 4.0], [0.3, 0.4]])
    session.run(table.initializer)
    rows = tf.nn.embedding_lookup(table, fed([[1, 0]]), max_norm=1)
    assert_allclose(session.run(rows, fed), [[[0.3, 0.4], [0.6, 0.8]]], rtol=1e-6)
    assert isinstance(tf.gradients(rows, table)[0], tf.IndexedSlices)
