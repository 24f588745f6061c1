import gzip
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jitgraph as tf
from jitgraph.formats.checksums import masked_crc32c

COMPRESSIONS = ["", "GZIP", "ZLIB"]
FROM_TENSORFLOW = bytes.fromhex("0300000000000000b099490e6162636e57f121000000000000000029039807d8ea82a2")


def write(path, records, options=None):
    with tf.io.TFRecordWriter(path, options) as writer:
        for record in records:
            writer.write(record)
    return path.read_bytes()


def read(path, options=None):
    return list(tf.python_io.tf_record_iterator(path, options))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("记录 files") / "data.tfrecord"


@pytest.mark.parametrize("compression, unpack", [("", bytes), ("GZIP", gzip.decompress), ("ZLIB", zlib.decompress)])
def test_the_bytes_are_tensorflows(path, compression, unpack):
    assert unpack(write(path, [b"abc", b""], compression)) == FROM_TENSORFLOW


@given(st.lists(st.binary(max_size=300)), st.sampled_from(COMPRESSIONS))
def test_round_trip(path, records, compression):
    write(path, records, compression)
    assert read(path, tf.io.TFRecordOptions(compression)) == records


@pytest.mark.parametrize("compression", [0, 1, 2])
def test_records_longer_than_the_buffers(path, compression):
    records = [np.random.default_rng(0).bytes(200_000), bytes(17 << 20), b"end"]
    write(path, records, tf.io.TFRecordOptions(compression, compression_level=1))
    assert read(path, compression) == records


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_no_changed_byte_changes_a_record(path, compression):
    rng = np.random.default_rng(1)
    records = [rng.bytes(size) for size in (5, 0, 40)]
    whole = write(path, records, compression)
    unnoticed = 0
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= int(rng.integers(1, 256))
        path.write_bytes(damaged)
        try:
            assert read(path, compression) == records
            unnoticed += 1
        except tf.errors.DataLossError as error:
            assert str(path) in error.message
    assert unnoticed <= (8 if compression else 0)  # A gzip header's date, say, means nothing.


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_cut_inside_a_record_is_noticed(path, compression):
    whole = write(path, [b"the only record"], compression)
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(tf.errors.DataLossError, match="truncated record"):
            read(path, compression)


def test_records_before_the_damage_are_read(path):
    path.write_bytes(write(path, [b"abc", b"defg"])[:-1])
    records = tf.io.tf_record_iterator(path)
    assert next(records) == b"abc"
    with pytest.raises(tf.errors.DataLossError, match="truncated record at 19"):
        next(records)


@pytest.mark.parametrize("length, complaint", [(1 << 30, "truncated"), (1 << 62, "above the limit")])
def test_a_declared_length_is_not_allocated(path, length, complaint):
    declared = struct.pack("<Q", length)
    path.write_bytes(declared + struct.pack("<I", masked_crc32c(declared)) + b"little")
    tracemalloc.start()
    with pytest.raises(tf.errors.DataLossError, match=complaint):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 25


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_writer_that_is_never_closed(path, compression):
    writer = tf.io.TFRecordWriter(path, compression)
    writer.write(b"first")
    writer.flush()
    assert read(path, compression) == [b"first"]
    writer.write(b"second")
    del writer
    assert read(path, compression) == [b"first", b"second"]


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_files_can_be_joined(path, compression):
    path.write_bytes(write(path, [b"a"], compression) + write(path, [b"b"], compression))
    assert read(path, compression) == [b"a", b"b"]


def test_misuse(path):
    with pytest.raises(ValueError, match="Not a valid compression_type"):
        tf.io.TFRecordOptions("BZIP")
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        read(path.with_name("absent"))
    with tf.io.TFRecordWriter(path) as writer, pytest.raises(TypeError, match="expected bytes"):
        writer.write("text")
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"late")
