import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jitgraph as tf
from jitgraph.ops import raw


def ints(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def floats(*values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=values))


def strings(*values):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))


def example(**features):
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString(deterministic=True)


def listed(sparse):
    return [part.tolist() for part in sparse]


BATCH = [example(name=strings(b"a\0"), ids=ints(4, 5, 6, 7), xy=floats(3, 4)), example(name=strings(b""), ids=ints())]
FEATURES = {
    "name": tf.FixedLenFeature([], tf.string),
    "xy": tf.FixedLenFeature([2], tf.float32, [1, 2]),
    "ids": tf.VarLenFeature(tf.int64),
}


def test_a_batch(session):
    parsed = tf.parse_example(BATCH, FEATURES)
    assert (parsed["name"].name, parsed["xy"].shape) == ("ParseExample/ParseExample:3", [2, 2])
    values = session.run(parsed)
    assert values["name"].tolist() == [b"a\0", b""]
    assert values["xy"].tolist() == [[3, 4], [1, 2]]
    assert listed(values["ids"]) == [[[0, 0], [0, 1], [0, 2], [0, 3]], [4, 5, 6, 7], [2, 4]]


def test_one_example(session):
    values = session.run(tf.io.parse_single_example(BATCH[0], FEATURES))
    assert (values["name"], values["xy"].tolist()) == (b"a\0", [3, 4])
    assert listed(values["ids"]) == [[[0], [1], [2], [3]], [4, 5, 6, 7], [4]]


def test_sequences_in_a_batch_are_padded(session):
    features = {"ids": tf.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-1)}
    assert session.run(tf.parse_example(BATCH, features))["ids"].tolist() == [[[4, 5], [6, 7]], [[-1, -1], [-1, -1]]]
    assert session.run(tf.parse_example(tf.constant([], tf.string), features))["ids"].shape == (0, 0, 2)


@pytest.mark.parametrize("serialized, splits, xy", [(BATCH, [0, 4, 4], [[3, 4], [1, 2]]), (BATCH[0], [0, 4], [3, 4])])
def test_the_second_version_has_ragged_features(session, serialized, splits, xy):
    types = {"sparse_types": [], "ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32]}
    outputs = raw.ParseExampleV2(
        serialized, [], [], ["xy"], ["ids"], [[1.0, 2.0]], num_sparse=0, dense_shapes=[[2]], **types
    )
    assert listed(session.run(outputs)) == [xy, [4, 5, 6, 7], splits]


def test_a_sequence_example(session):
    lists = {"xy": {"feature": [floats(1, 2), floats(3, 4)]}, "ids": {"feature": [ints(), ints(8, 9)]}}
    sequence = tf.train.SequenceExample(context={"feature": {"n": ints(2)}}, feature_lists={"feature_list": lists})
    wanted = {
        "xy": tf.FixedLenSequenceFeature([2], tf.float32),
        "ids": tf.VarLenFeature(tf.int64),
        "absent": tf.FixedLenSequenceFeature([3], tf.string, allow_missing=True),
    }
    parsed = tf.parse_single_sequence_example(
        sequence.SerializeToString(deterministic=True), {"n": tf.FixedLenFeature([], tf.int64)}, wanted
    )
    context, steps = session.run(parsed)
    assert (context, steps["xy"].tolist(), steps["absent"].shape) == ({"n": 2}, [[1, 2], [3, 4]], (0, 3))
    assert listed(steps["ids"]) == [[[1, 0], [1, 1]], [8, 9], [2, 2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Feature list 'xy' is required"):
        session.run(tf.parse_single_sequence_example(b"", sequence_features=wanted))


@pytest.mark.parametrize(
    "feature, complaint",
    [
        (tf.FixedLenFeature([2], tf.float32), "Name: second, Feature: xy .* is required but could not be found"),
        (tf.FixedLenFeature([3], tf.float32), "Name: first, Key: xy, Index: 0. Number of float32 values != expected"),
        (tf.VarLenFeature(tf.int64), "Data types don't match"),
        (tf.FixedLenSequenceFeature([3], tf.float32, True), "not a multiple of stride length"),
    ],
)
def test_examples_that_do_not_fit(session, feature, complaint):
    with pytest.raises(tf.errors.InvalidArgumentError, match=complaint):
        session.run(tf.parse_example(BATCH, {"xy": feature}, example_names=["first", "second"]))


@pytest.mark.parametrize(
    "features, error, complaint",
    [
        ({}, ValueError, "Missing"),
        ({"a": tf.VarLenFeature(tf.int32)}, TypeError, "not in list of allowed values"),
        ({"a": tf.FixedLenFeature([None], tf.int64)}, ValueError, "need to be known"),
        ({"a": tf.FixedLenSequenceFeature([], tf.int64)}, ValueError, "requires allow_missing"),
    ],
)
def test_features_that_cannot_work(features, error, complaint):
    with pytest.raises(error, match=complaint):
        tf.parse_example(BATCH, features)


@given(st.lists(st.tuples(st.lists(st.integers(-(2**63), 2**63 - 1)), st.binary(), st.floats(width=32)), min_size=1))
def test_round_trip(rows):
    batch = [example(ids=ints(*ids), name=strings(name), xy=floats(x, 0)) for ids, name, x in rows]
    values = tf.Session(mode="interpret").run(tf.parse_example(batch, FEATURES))
    ids, names, xs = zip(*rows)
    assert values["name"].tolist() == list(names)
    assert_array_equal(values["xy"][:, 0], np.float32(xs))
    assert values["ids"].values.tolist() == [value for row in ids for value in row]
    assert values["ids"].indices.tolist() == [[i, j] for i, row in enumerate(ids) for j in range(len(row))]


def test_damaged_examples_parse_or_are_invalid(session):
    serialized = tf.placeholder(tf.string, [])
    parsed, rng, refused = tf.parse_single_example(serialized, FEATURES), np.random.default_rng(0), 0
    for _ in range(200):
        damaged = bytearray(BATCH[0])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        try:
            assert session.run(parsed, {serialized: bytes(damaged)})["xy"].shape == (2,)
        except tf.errors.InvalidArgumentError:
            refused += 1
    assert 0 < refused < 200


def test_decode_raw(session):
    assert session.run(tf.decode_raw([b"\1\0\0\0", b"\0\1\xff\xff"], tf.int16) + 1).tolist() == [[2, 1], [257, 0]]
    assert session.run(tf.io.decode_raw(b"\1\0", tf.uint16, little_endian=False)).tolist() == [256]
    assert session.run(tf.decode_raw([b""], tf.float32)).shape == (1, 0)
    for bad, complaint in ([b"ab", b"abcd"], "same size"), ([b"abc"], "not a multiple of 2"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=complaint):
            session.run(tf.decode_raw(bad, tf.int16))


def test_whole_files(session, tmp_path):
    path = tmp_path / "新 folder" / "file"
    contents = tf.read_file(path)
    with pytest.raises(tf.errors.NotFoundError, match="新 folder"):
        session.run(contents)
    for data in b"one\0", b"two":
        session.run(tf.write_file(path, data))
        assert session.run(contents) == data
