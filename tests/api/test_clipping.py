"""Clipping by value and by norm."""

import numpy as np
import pytest

import jitgraph as tf


def test_clip_by_value(session):
    x = tf.constant([-2.0, 0.5, 3])
    clipped = tf.clip_by_value(x, 0, 1)
    assert (clipped.name, clipped.op.type) == ("clip_by_value:0", "Maximum")
    assert session.run(clipped).tolist() == [0, 0.5, 1]
    assert session.run(tf.gradients(clipped, x)[0]).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="not compatible"):
        tf.clip_by_value(1.0, x, 1)


def test_clip_by_norm_leaves_short_rows_and_zeros(session):
    x = tf.constant([[6.0, 8], [0.3, 0.4], [0, 0]])
    clipped = tf.clip_by_norm(x, 5, axes=[1])
    np.testing.assert_allclose(session.run(clipped), [[3, 4], [0.3, 0.4], [0, 0]], rtol=1e-6)
    assert session.run(tf.gradients(clipped, x)[0])[2].tolist() == [1, 1]


def test_clip_by_average_norm(session):
    np.testing.assert_allclose(session.run(tf.clip_by_average_norm([6.0, 8], 2.5)), [3, 4], rtol=1e-6)


def test_clip_by_global_norm_keeps_gaps_and_slices(session):
    slices = tf.IndexedSlices(tf.constant([8.0]), tf.constant([2]))
    (dense, gap, sparse), norm = tf.clip_by_global_norm([tf.constant([6.0]), None, slices], 5)
    assert gap is None
    assert sparse.indices is slices.indices
    assert dense.name == "clip_by_global_norm/clip_by_global_norm/_0:0"
    np.testing.assert_allclose(np.hstack(session.run([dense, sparse.values, norm])), [3, 4, 10], rtol=1e-6)


def test_an_infinite_global_norm_spoils_every_element(session):
    (clipped,), _ = tf.clip_by_global_norm([tf.constant([np.inf, 1])], 1.0)
    assert np.isnan(session.run(clipped)).all()
