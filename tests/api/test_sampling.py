"""The seeded numbers are those of TensorFlow 1.15."""

import numpy as np
import pytest

import jitgraph as tf


def test_multinomial(session):
    tf.set_random_seed(1)
    logits = tf.placeholder(tf.float32, [None, 4])
    draws = tf.multinomial(logits, 5, seed=2)
    feed = {logits: [[0, 1, 2, -np.inf], [1, np.nan, 1, 1], [-np.inf] * 4]}
    assert draws.shape.as_list() == [None, 5]
    assert session.run(draws, feed).tolist() == [[1, 2, 1, 1, 2], [3, 2, 2, 3, 0], [4] * 5]
    assert session.run(draws, feed).tolist() == [[1, 2, 1, 0, 2], [0, 0, 2, 2, 3], [4] * 5]
    assert session.run(tf.random.categorical(logits, 1, tf.int32), feed).dtype == np.int32


@pytest.mark.parametrize(
    ("kind", "unique", "first", "second", "counts"),
    [
        ("uniform", True, [9, 6, 7, 1, 3, 8], [7, 0, 2, 6, 8, 3], [0.6, 0.6]),
        ("log_uniform", False, [0, 1, 1, 0, 8, 6], [4, 0, 5, 1, 9, 0], [1.734389, 0.29471606]),
        ("log_uniform", True, [0, 1, 8, 6, 2, 3], [4, 0, 5, 1, 9, 3], [0.9347411, 0.33164358]),
    ],
)
def test_candidate_samplers(session, kind, unique, first, second, counts):
    tf.set_random_seed(1)
    classes = tf.placeholder(tf.int64, [None, 1])
    sampler = getattr(tf.nn, f"{kind}_candidate_sampler")(classes, 1, 6, unique, 10, seed=2)
    runs = [session.run(sampler, {classes: [[0], [7]]}) for _ in range(2)]
    assert [run.sampled_candidates.tolist() for run in runs] == [first, second]
    np.testing.assert_allclose(runs[0].true_expected_count.ravel(), counts, rtol=1e-5)


def test_fixed_unigrams_from_a_list_or_a_file(session, tmp_path):
    tf.set_random_seed(1)
    (tmp_path / "words").write_text("".join(f"word,{count}\n" for count in range(1, 8)))
    for source in {"unigrams": range(1, 8)}, {"vocab_file": str(tmp_path / "words")}:
        options = {"num_reserved_ids": 1, "distortion": 0.75, "seed": 2, **source}
        sampled, counts, _ = session.run(tf.nn.fixed_unigram_candidate_sampler([[0], [7]], 1, 4, True, 8, **options))
        assert sampled.tolist() == [3, 5, 2, 7]
        np.testing.assert_allclose(counts, [[0], [0.82951206]], rtol=1e-5)


def test_unique_candidates_may_fill_the_range_but_not_exceed_it(session):
    sampled = session.run(tf.nn.log_uniform_candidate_sampler([[0]], 1, 40, True, 40, seed=1)[0])
    assert sorted(sampled) == session.run(tf.nn.all_candidate_sampler([[0]], 1, 40, True)[0]).tolist()
    with pytest.raises(tf.errors.InvalidArgumentError, match="range is too small"):
        session.run(tf.nn.uniform_candidate_sampler([[0]], 1, 6, True, 5))


def test_accidental_hits(session):
    sampled = tf.placeholder(tf.int64, [None])
    hits = session.run(tf.nn.compute_accidental_hits([[1, 2], [3, 3], [9, 1]], sampled, 2), {sampled: [3, 1, 3, 2]})
    assert (hits.indices.tolist(), hits.ids.tolist()) == ([0, 0, 1, 1, 2], [1, 3, 2, 2, 1])
    assert (hits.weights == np.finfo(np.float32).min).all()


def test_sampling_every_class_gives_the_full_losses(session):
    rng = np.random.default_rng(0)
    weights, biases, inputs = (rng.normal(size=shape).astype(np.float32) for shape in [(5, 3), 5, (2, 3)])
    labels, x = np.array([[4], [1]]), tf.placeholder(tf.float32, [None, 3])
    arguments = weights, biases, labels, x, 5, 5, 1, tf.nn.all_candidate_sampler(labels, 1, 5, True)
    softmax, nce = session.run([tf.nn.sampled_softmax_loss(*arguments), tf.nn.nce_loss(*arguments)], {x: inputs})
    logits = inputs @ weights.T + biases
    true = np.take_along_axis(logits, labels, 1).ravel()
    np.testing.assert_allclose(softmax, np.log(np.exp(logits).sum(1)) - true, rtol=1e-5)
    np.testing.assert_allclose(nce, np.logaddexp(0, logits).sum(1) + np.logaddexp(0, -true), rtol=1e-5)


@pytest.mark.parametrize("loss_of", [tf.nn.nce_loss, tf.nn.sampled_softmax_loss])
def test_sampled_losses_train_with_sparse_gradients(session, loss_of):
    tf.set_random_seed(1)
    words = tf.placeholder(tf.int32, [None])
    table, weights = (tf.Variable(tf.random_normal([50, 8], stddev=0.3)) for _ in range(2))
    labels = tf.expand_dims(words + 1, 1)
    loss = tf.reduce_mean(loss_of(weights, tf.Variable(tf.zeros([50])), labels, tf.gather(table, words), 10, 50))
    optimizer = tf.train.GradientDescentOptimizer(0.5)
    pairs = optimizer.compute_gradients(loss)
    assert all(isinstance(grad, tf.IndexedSlices) for grad, _ in pairs)
    step = optimizer.apply_gradients(pairs)
    session.run(tf.global_variables_initializer())
    losses = [session.run([loss, step], {words: np.arange(4 + k % 4)})[0] for k in range(120)]
    assert np.mean(losses[-20:]) < np.mean(losses[:5]) / 2
