"""Ops that have neither a sample nor a public function, and so come only from files."""

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.ops import raw


def test_top_k_with_an_attribute(session):
    x = tf.placeholder(tf.float32, [3])
    values, positions = raw.TopK(x, k=2)
    results = session.run([values, positions, *tf.gradients(values, x)], {x: [2, 1, 3]})
    assert [result.tolist() for result in results] == [[3, 2], [2, 0], [1, 0, 1]]


@pytest.mark.parametrize(("scales", "expected"), [(True, 13), (False, 5)])
def test_global_normalization(session, scales, expected):
    x = tf.placeholder(tf.float32, [1, 1, 1, 1])
    y = raw.BatchNormWithGlobalNormalization(
        x, [1], [3], [3], [5], variance_epsilon=1, scale_after_normalization=scales
    )
    assert session.run(y, {x: [[[[5]]]]}).item() == expected


def test_ngrams(session):
    style = {"separator": " ", "left_pad": "<", "right_pad": ">", "preserve_short_sequences": False}
    ngrams, splits = session.run(raw.StringNGrams(["a", "b", "c"], [0, 2, 3], ngram_widths=[2], pad_width=1, **style))
    assert (ngrams.tolist(), splits.tolist()) == ([b"< a", b"a b", b"b >", b"< c", b"c >"], [0, 3, 5])


def test_ragged_tensors(session):
    splits = np.int64([0, 2, 2, 3])
    dense = raw.RaggedTensorToTensor([-1, 3], [1, 2, 3], 9, [splits], row_partition_types=["ROW_SPLITS"])
    assert session.run(dense).tolist() == [[1, 2, 9], [9, 9, 9], [3, 9, 9]]
    indices, _, shape = session.run(raw.RaggedTensorToSparse([splits], [1, 2, 3]))
    assert (indices.tolist(), shape.tolist()) == ([[0, 0], [0, 1], [2, 0]], [3, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid splits"):
        session.run(raw.RaggedTensorToSparse([splits], [1, 2]))


def test_ragged_rows(session):
    ranges = raw.RaggedRange([0, 5, 9], [2, 5, 4], [1, 1, -2])
    assert [x.tolist() for x in session.run(ranges)] == [[0, 2, 2, 5], [0, 1, 9, 7, 5]]
    gathered = raw.RaggedGather(ranges[:1], ranges[1], [2, 1, 0], OUTPUT_RAGGED_RANK=1)
    assert [x.tolist() for x in session.run(gathered)] == [[0, 3, 3, 5], [9, 7, 5, 0, 1]]
    assert session.run(raw.DenseBincount([0, 2, 2, 7], 3, np.zeros(0, np.int32))).tolist() == [1, 0, 2]
