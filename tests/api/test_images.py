"""Resizing, moving blocks, and reading axes in another order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitgraph as tf


@pytest.mark.parametrize(
    ("options", "bilinear", "nearest"),
    [
        ({}, [0, 3, 6, 6], [0, 0, 6, 6]),
        ({"align_corners": True}, [0, 2, 4, 6], [0, 0, 6, 6]),
        ({"half_pixel_centers": True}, [0, 1.5, 4.5, 6], [0, 0, 6, 6]),
    ],
)
def test_resizing_a_row(session, options, bilinear, nearest):
    x = tf.placeholder(tf.uint8, [None, None, None, 1])
    resized = [resize(x, [1, 4], **options) for resize in (tf.image.resize_bilinear, tf.image.resize_nearest_neighbor)]
    assert [y.dtype for y in resized] == [tf.float32, tf.uint8]
    assert_allclose(np.squeeze(session.run(resized, {x: [[[[0], [6]]]]})), [bilinear, nearest], rtol=1e-6)


def test_resize_images():
    batch = tf.placeholder(tf.float32, [None, 5, 12, 3])
    assert tf.image.resize_images(batch, [2, 3]).name == "resize/ResizeBilinear:0"
    assert tf.image.resize(batch, [5, 12]) is batch
    assert tf.image.resize(batch[0], [8, 8], preserve_aspect_ratio=True).shape == [3, 8, 3]
    assert tf.image.resize(batch, [2, 2], tf.image.ResizeMethod.BICUBIC).op.type == "ResizeBicubic"
    with pytest.raises(ValueError, match="3 or 4 dimensions"):
        tf.image.resize(batch[0, 0], [2, 2])


def test_both_layouts_order_the_depth_alike(session):
    images = np.arange(48).reshape(1, 4, 4, 3)
    x = tf.placeholder(tf.int32, [None, 4, 4, 3])
    last = tf.space_to_depth(x, 2)
    first = tf.space_to_depth(tf.transpose(x, [0, 3, 1, 2]), 2, data_format="NCHW")
    last, first, back = session.run([last, first, tf.depth_to_space(first, 2, data_format="NCHW")], {x: images})
    assert_array_equal(last[0, 0, 0], images[0, :2, :2].ravel())
    assert_array_equal(first, last.transpose(0, 3, 1, 2))
    assert_array_equal(back, images.transpose(0, 3, 1, 2))


def test_required_paddings_make_whole_blocks(session):
    x = tf.placeholder(tf.int32, [1, None])
    paddings, crops = tf.required_space_to_batch_paddings(tf.shape(x)[1:], [2], [[1, 0]])
    batch = tf.space_to_batch_nd(x, [2], paddings)
    results = session.run([batch, tf.batch_to_space_nd(batch, [2], crops)], {x: [[1, 2, 3, 4]]})
    assert [result.tolist() for result in results] == [[[0, 2, 4], [1, 3, 0]], [[0, 1, 2, 3, 4]]]


def test_reordering(session):
    x = tf.placeholder(tf.int32, [2, 3])
    results = [
        tf.reverse_sequence(x, [2, 3], seq_dim=1),
        tf.roll(x, -4, 1),
        tf.pad(x, [[0, 0], [2, 1]], "reflect"),
        tf.pad(x, [[0, 0], [2, 1]], "SYMMETRIC"),
    ]
    rows = [result[0].tolist() for result in session.run(results, {x: [[1, 2, 3], [4, 5, 6]]})]
    assert rows == [[2, 1, 3], [2, 3, 1], [3, 2, 1, 2, 3, 2], [2, 1, 1, 2, 3, 3]]


@pytest.mark.parametrize(
    ("build", "numbers", "message"),
    [
        (lambda x, n: tf.reverse_sequence(x, n, 1), [3, 0], r"seq_lens\(0\) > input.dims\(1\)"),
        (lambda x, n: tf.reverse_sequence(x, n, 1), [0, -1], r"seq_lens\(1\) < 0"),
        (lambda x, n: tf.roll(x, 1, n), 2, "axis 2 is out of range"),
        (lambda x, n: tf.pad(x, n, "REFLECT"), [[2, 0], [0, 0]], "less than the dimension size"),
        (lambda x, n: tf.matrix_band_part(x, n, n), 3, "num_lower must be negative or less"),
        (lambda x, n: tf.space_to_batch_nd(x, [3], n), [[0, 0]], "divisible"),
        (lambda x, n: tf.batch_to_space_nd(x, [2], n), [[3, 2]], "must be non-negative"),
        (lambda x, n: tf.image.resize_bilinear(x[None, ..., None], n), [0, 1], "output dimensions must be positive"),
    ],
)
def test_bad_numbers(session, build, numbers, message):
    x, n = tf.placeholder(tf.float32, [2, 2]), tf.placeholder(tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(build(x, n), {x: np.ones((2, 2)), n: numbers})
