"""Grouping rows by id. The values and error phrases are TensorFlow's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitgraph as tf


def test_unique_keeps_the_order_of_appearance_at_any_length(session):
    x = tf.placeholder(tf.int64, [None])
    found = tf.unique_with_counts(x)
    for length in (0, 1, 7, 300):
        values = np.random.default_rng(length).integers(-9, 9, length).tolist()
        y, idx, count = session.run(found, {x: values})
        assert y.tolist() == list(dict.fromkeys(values))
        assert y[idx].tolist() == values
        assert count.tolist() == [values.count(value) for value in y]


def test_unique_joins_zeros_and_parts_nans(session):
    x = tf.placeholder(tf.float32, [4])
    found = session.run(tf.unique(x), {x: [0.0, -0.0, np.nan, np.nan]})
    assert_array_equal(found.y, [0, np.nan, np.nan])
    assert found.idx.tolist() == [0, 0, 1, 2]


def test_segments_without_rows(session):
    assert session.run(tf.unsorted_segment_min([1, 2], [0, 0], 2)).tolist() == [1, 2**31 - 1]
    assert session.run(tf.unsorted_segment_mean([[1.0], [2]], [0, 0], 2)).tolist() == [[1.5], [0]]
    assert_allclose(session.run(tf.math.unsorted_segment_sqrt_n([1.0, 2, 9], [0, 0, -1], 2)), [2.1213205, 0])
    assert session.run(tf.segment_max([-1.0, -np.inf], [0, 2])).tolist() == [-1, 0, -np.inf]
    assert session.run(tf.segment_prod([3, 2], [0, 2])).tolist() == [3, 1, 2]
    assert session.run(tf.segment_mean([-1, -2, 4], [0, 0, 2])).tolist() == [-1, 0, 4]
    assert session.run(tf.sparse_segment_mean([1.0, 2], [0, 1], [1, 1], num_segments=3)).tolist() == [0, 1.5, 0]


def test_gradients_at_ties_and_zeros(session):
    x, ids = tf.constant([2.0, 2, 0, 3, 0, 0, 5]), [0, 0, 1, 1, 2, 2, -1]
    of_max, of_product = (tf.gradients(f(x, ids, 3), x)[0] for f in (tf.unsorted_segment_max, tf.unsorted_segment_prod))
    assert session.run(of_max).tolist() == [0.5, 0.5, 0, 1, 0.5, 0.5, 0]
    assert session.run(of_product).tolist() == [2, 2, 3, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("build", "ids", "phrase"),
    [
        (lambda ids: tf.segment_sum([1, 2], ids), [1, 0], "segment ids are not increasing"),
        (lambda ids: tf.segment_sum([1, 2], ids), [-2, -1], "segment ids must be >= 0"),
        (lambda ids: tf.sparse_segment_sum([1.0, 2], ids, [0, 0]), [0, 2], r"indices\[1\] == 2 out of range \[0, 2\)"),
        (lambda ids: tf.sparse_segment_sum([1.0], [0, 0], ids, num_segments=2), [0, 2], "must be < num_segments"),
        (lambda ids: tf.dynamic_partition([1, 2], ids, 2), [0, 2], r"partitions\[1\] = 2 is not in \[0, 2\)"),
        (tf.bincount, [1, -1], "must be non-negative"),
    ],
)
def test_bad_ids(session, build, ids, phrase):
    fed = tf.placeholder(tf.int32, [None])
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        session.run(build(fed), {fed: ids})


def test_bincount(session):
    x = tf.placeholder(tf.int32, [None])
    counts = [tf.bincount(x), tf.bincount(x, minlength=2, maxlength=4), tf.bincount(x, weights=tf.to_float(x))]
    assert [c.tolist() for c in session.run(counts, {x: [1, 1, 4]})] == [[0, 2, 0, 0, 1], [0, 2, 0, 0], [0, 2, 0, 0, 4]]
    assert [c.tolist() for c in session.run(counts, {x: []})] == [[], [0, 0], []]


def test_stitch_undoes_partition(session):
    x = tf.placeholder(tf.float32, [None, 2])
    sides = tf.cast(x[:, 0] > 0, tf.int32)
    low, high = tf.dynamic_partition(x, sides, 2)
    y = tf.dynamic_stitch(tf.dynamic_partition(tf.range(tf.shape(x)[0]), sides, 2), [-low, 2 * high])
    (grad,) = tf.gradients(y, x)
    for rows in (0, 1, 5, 40):
        value = np.random.default_rng(rows).normal(size=(rows, 2)).astype(np.float32)
        slopes = np.where(value[:, :1] > 0, 2, -1) * np.ones(2)
        assert_array_equal(session.run([y, grad], {x: value}), [value * slopes, slopes])


@pytest.mark.parametrize("strategy", ["mod", "div"])
def test_lookup_in_shards(session, strategy):
    table = np.arange(22, dtype=np.float32).reshape(11, 2)
    owned = [np.arange(k, 11, 3) for k in range(3)] if strategy == "mod" else np.array_split(np.arange(11), 3)
    shards = [tf.constant(table[rows]) for rows in owned]
    ids = tf.placeholder(tf.int64, [None, 4])
    found = tf.nn.embedding_lookup(shards, ids, strategy)
    assert found.shape.as_list() == [None, 4, 2]
    grads = [tf.convert_to_tensor(grad) for grad in tf.gradients(found, shards)]
    wanted = np.array([[10, 0, 3, 4], [8, 7, 3, 9], [1, 2, 5, 6]])
    rows, uses = session.run([found, grads], {ids: wanted})
    assert_array_equal(rows, table[wanted])
    assert [use[:, 0].tolist() for use in uses] == [np.bincount(wanted.ravel())[rows].tolist() for rows in owned]


@pytest.mark.parametrize(
    ("combiner", "plain", "weighted"),
    [("sum", [11, 1], [34, 2]), (None, [5.5, 1], [34 / 7, 1]), ("sqrtn", [11 / 2**0.5, 1], [34 / 5, 1])],
)
def test_lookup_of_bags(session, combiner, plain, weighted):
    table, places = tf.constant([[1.0], [5], [10]]), [[0, 0], [0, 1], [1, 0]]
    ids, weights = tf.sparse_placeholder(tf.int64), tf.SparseTensor(places, [3.0, 4, 2], [2, 2])
    bags = [tf.nn.embedding_lookup_sparse(table, ids, w, combiner=combiner)[:, 0] for w in (None, weights)]
    assert_allclose(session.run(bags, {ids: (places, [2, 0, 0], [2, 2])}), [plain, weighted], rtol=1e-6)
    assert isinstance(tf.gradients(bags, table)[0], tf.IndexedSlices)
