import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import jitgraph as tf

LARGEST = sys.float_info.max


def values(session, summary):
    return tf.Summary.FromString(session.run(summary)).value


def events(folder):
    return [event for path in sorted(folder.iterdir()) for event in tf.train.summary_iterator(path)]


def test_tags_and_collections(session):
    assert tf.summary.merge_all() is None
    with tf.name_scope("o"):
        tf.summary.scalar("a b", 1.5)
        tf.summary.scalar("a b", 2, family="f")
        tf.summary.histogram("/h", [1.0])
        tf.summary.image("i", tf.zeros([2, 1, 1, 1]))
        tf.summary.image("i", tf.zeros([2, 1, 1, 1]), max_outputs=1)
        tf.summary.text("t", tf.constant("损失"))
        apart = tf.summary.scalar("apart", 0, collections=["other"])
    merged = tf.summary.merge_all()
    assert (merged.name, tf.get_collection("other")) == ("Merge/MergeSummary:0", [apart])
    found = values(session, merged)
    assert [x.tag for x in found] == ["o/a_b", "f/o/f/a_b", "o/h", "o/i/image/0", "o/i/image/1", "o/i_1/image", "o/t"]
    assert [x.simple_value for x in found[:2]] == [1.5, 2]
    assert (found[-1].metadata.plugin_data.plugin_name, found[-1].tensor.string_val) == ("text", ["损失".encode()])


def test_histogram_buckets(session):
    histogram = values(session, tf.summary.histogram("h", [0, 0, -1, 5, 5.25]))[0].histo
    assert (histogram.min, histogram.max, histogram.num, histogram.sum) == (-1, 5.25, 5, 9.25)
    assert histogram.bucket == [0, 1, 0, 2, 0, 1, 1, 0]
    assert histogram.bucket_limit[:4] == [-1.0089710279437536, -0.917246389039776, 0, 1e-12]
    assert histogram.bucket_limit[4:] == [4.636194617418625, 5.099814079160488, 5.609795487076537, LARGEST]
    empty = values(session, tf.summary.histogram("e", tf.zeros([0])))[0].histo
    assert (empty.min, empty.bucket_limit, empty.bucket) == (LARGEST, [LARGEST], [0])


@pytest.mark.parametrize(
    "row, red",
    [
        (np.float32([0, 0.5, 2]), [0, 63, 255]),
        (np.float32([-1, 0.3, 2]), [64, 147, 255]),
        (np.float32([np.nan, 1, 3]), [255, 85, 255]),
        (np.float32([1e-7, 0, 0]), [0, 0, 0]),
        (np.uint8([1, 2, 3]), [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_image_scaling(row, red, channels):
    batch = tf.constant(np.repeat(row.reshape(1, 1, 3, 1), channels, axis=3))
    image = values(tf.Session(), tf.summary.image("i", batch))[0].image
    assert (image.height, image.width, image.colorspace) == (1, 3, channels)
    assert np.array(Image.open(io.BytesIO(image.encoded_image_string))).reshape(3, channels)[:, 0].tolist() == red


@pytest.mark.parametrize(
    "build, complaint",
    [
        (lambda: tf.summary.scalar("s", [1.0]), "not the same shape"),
        (lambda: tf.summary.histogram("h", [np.nan]), "Nan in summary histogram for: h"),
        (lambda: tf.summary.image("i", tf.zeros([1, 1, 1, 2])), "last dim 1, 3, or 4"),
        (lambda: tf.summary.merge([tf.summary.scalar("s", 1)] * 2), "Duplicate tag s"),
        (lambda: tf.summary.merge([b"\xff"]), "Could not parse"),
    ],
)
def test_bad_values(session, build, complaint):
    with pytest.raises(tf.errors.InvalidArgumentError, match=complaint):
        session.run(build())


def test_a_file_holds_every_kind_of_event(tmp_path, fresh_graph):
    text = tf.Session().run(tf.summary.text("t", tf.constant("x")))
    with tf.summary.FileWriter(tmp_path / "日志 1", fresh_graph, filename_suffix=".x") as writer:
        writer.add_summary(text, np.int64(1))
        writer.add_summary(text, 2)
        writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), 3)
        writer.add_run_metadata(tf.RunMetadata(), "run")
        with pytest.raises(ValueError, match="already used"):
            writer.add_run_metadata(tf.RunMetadata(), "run")
    version, graph, first, second, log, run = events(tmp_path / "日志 1")
    assert version.file_version == "brain.Event:2"
    assert "t" in [node.name for node in tf.GraphDef.FromString(graph.graph_def).node]
    assert [(x.step, x.summary.value[0].HasField("metadata")) for x in (first, second)] == [(1, True), (2, False)]
    assert (log.session_log.status, run.tagged_run_metadata.tag) == (tf.SessionLog.START, "run")


def test_reopening_starts_a_later_file(tmp_path):
    writer = tf.summary.FileWriter(tmp_path)
    writer.add_event(tf.Event(step=1))
    writer.close()
    with pytest.warns(UserWarning, match="closed FileWriter"):
        writer.add_event(tf.Event(step=2))
    writer.reopen()
    writer.add_event(tf.Event(step=3))
    assert [event.step for event in events(tmp_path)] == [0, 1, 0, 3]


def test_the_cache_shares_writers(tmp_path):
    writer = tf.summary.FileWriterCache.get(tmp_path)
    assert tf.summary.FileWriterCache.get(str(tmp_path)) is writer
    tf.summary.FileWriterCache.clear()
    assert tf.summary.FileWriterCache.get(tmp_path) is not writer
    tf.summary.FileWriterCache.clear()


def test_an_abrupt_exit_loses_nothing(tmp_path):
    program = (
        "import os, sys, jitgraph as tf; w = tf.summary.FileWriter(sys.argv[1]); w.add_summary(b'', 7); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert [event.step for event in events(tmp_path)] == [0, 7]


@given(st.lists(st.tuples(st.text(), st.floats(width=32, allow_nan=False), st.integers(0, 2**62))), st.randoms())
def test_round_trip_and_damage(tmp_path_factory, points, random):
    folder = tmp_path_factory.mktemp("events")
    with tf.summary.FileWriter(folder) as writer:
        for tag, value, step in points:
            writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag=tag, simple_value=value)]), step)
    assert [(x.tag, x.simple_value, event.step) for event in events(folder) for x in event.summary.value] == points

    (path,) = folder.iterdir()
    damaged = bytearray(path.read_bytes())
    damaged[random.randint(0, 30)] ^= random.randint(1, 255)
    path.write_bytes(damaged)
    with pytest.raises(tf.errors.DataLossError, match=path.name):
        events(folder)


def test_summaries_between_layers_leave_one_native_segment():
    x = y = tf.placeholder(tf.float32, [3])
    for activation in tf.tanh, tf.exp, tf.sigmoid:
        y = activation(y)
        tf.summary.histogram("layer", y)
        tf.summary.scalar("mean", tf.reduce_mean(y))
    session = tf.Session(mode="strict")
    merged, _ = session.run([tf.summary.merge_all(), y], {x: [1, 2, 3]})
    assert (len(tf.Summary.FromString(merged).value), session.stats.compilations) == (6, 1)
