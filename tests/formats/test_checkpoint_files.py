"""Each checkpoint format round-trips, reads what TensorFlow wrote, and notices damage to any byte."""

import contextlib
import os
import struct
import tempfile
from itertools import pairwise
from pathlib import Path

import cramjam
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from jitgraph.formats import bundles, tables
from jitgraph.formats.bundle_writing import merge_bundles, write_bundle
from jitgraph.formats.checkpoints import open_checkpoint
from jitgraph.formats.checksums import crc32c, masked_crc32c
from jitgraph.formats.slice_tables import write_slice_table
from jitgraph.formats.slices import Slice
from jitgraph.formats.stored import Saved
from jitgraph.formats.tables import Table, write_table
from jitgraph.formats.untrusted import varint
from jitgraph.graph import dtypes, errors
from jitgraph.proto import messages

FROM_TENSORFLOW = Path(__file__).with_name("checkpoints_from_tensorflow")
NUMBERS = "float16 float32 float64 complex64 complex128 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
OPAQUE = "bfloat16 qint8 quint8 qint16 quint16 qint32"
WRITERS = pytest.mark.parametrize("write", [write_bundle, write_slice_table])


def whole(name, value):
    value = np.asarray(value)
    return Saved(name, Slice.whole(value.shape), dtypes.as_dtype(value.dtype), value)


def part(name, full, spec):
    where = Slice.parse(spec)
    return Saved(name, where, dtypes.as_dtype(full.dtype), full[where.index_in(Slice.whole(full.shape))])


def contents(path):
    checkpoint = open_checkpoint(str(path))
    return {name: checkpoint.select(name).read().tolist() for name in checkpoint.tensors}


def save_table(path, entries):
    with open(path, "wb") as file:
        write_table(file, sorted(entries.items()))


@st.composite
def tensors(draw):
    dtype = dtypes.as_dtype(draw(st.sampled_from(f"string {NUMBERS} {OPAQUE}".split())))
    shape = draw(arrays.array_shapes(min_dims=0, min_side=0, max_side=4))
    if dtype is dtypes.string:
        return dtype, draw(arrays.arrays(object, shape, elements=st.binary(max_size=200)))
    elements = {"allow_nan": False} if dtype.numpy.kind in "fc" else None
    return dtype, draw(arrays.arrays(dtype.numpy, shape, elements=elements))


def test_checksum_of_any_buffer():
    assert {crc32c(kind(b"123456789")) for kind in (bytes, bytearray, memoryview)} == {0xE3069283}
    assert crc32c(b"6789", crc32c(b"12345")) == 0xE3069283


@given(st.dictionaries(st.binary(max_size=5), st.binary(max_size=40), max_size=60), st.sampled_from([1, 100, 10**6]))
def test_table_round_trip(entries, block_bytes):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BLOCK_BYTES", block_bytes)
        save_table(f"{folder}/t", entries)
        table = Table(f"{folder}/t")
        assert list(table.items()) == sorted(entries.items())
        assert {key: table.get(key) for key in entries} == entries
        assert table.get(b"\1 absent") is table.get(b"\xff" * 6) is None


def save_compressed(path, compressed):
    """A table whose one block is `compressed`, and ends with the key "k"."""
    with open(path, "wb") as file:
        file.write(compressed + b"\1" + struct.pack("<I", masked_crc32c(compressed + b"\1")))
        places = tables._write_block(file, []) + tables._write_block(file, [(b"k", b"\0" + varint(len(compressed)))])
        file.write(places.ljust(40, b"\0") + tables._MAGIC)
    return Table(str(path))


def test_snappy_blocks(tmp_path):
    block = b"\0\1" + varint(50_000) + b"k" + b"v" * 50_000 + struct.pack("<2I", 0, 1)
    assert save_compressed(tmp_path / "t", bytes(cramjam.snappy.compress_raw(block))).get(b"k") == b"v" * 50_000
    for bad, reason in [(varint(2**31) + b"\0a", "cannot hold"), (b"\x20\xff\xff\xff", "does not decompress")]:
        with pytest.raises(errors.DataLossError, match=reason):
            save_compressed(tmp_path / "t", bad).get(b"k")


@WRITERS
@given(st.dictionaries(st.text(min_size=1).filter(lambda name: name[0] != "\0"), tensors(), max_size=8))
def test_round_trip(write, values):
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/m", [Saved(name, Slice.whole(x.shape), dtype, x) for name, (dtype, x) in values.items()])
        checkpoint = open_checkpoint(f"{folder}/m")
        assert checkpoint.tensors.keys() == values.keys()
        for name, (dtype, expected) in values.items():
            found = checkpoint.select(name)
            found.verify()
            assert (found.dtype, found.where.shape, found.read().tolist()) == (dtype, expected.shape, expected.tolist())


def test_tensor_of_several_chunks(tmp_path):
    value = np.random.default_rng(0).random(bundles.CHUNK_BYTES // 3)
    write_bundle(str(tmp_path / "m"), [whole("a", [1]), whole("b", value)])
    found = open_checkpoint(str(tmp_path / "m")).select("b")
    found.verify()
    assert (found.read() == value).all()


@WRITERS
@given(st.sets(st.integers(1, 199), max_size=4), st.integers(0, 200), st.integers(0, 200))
def test_any_slice_can_be_read_from_any_partition(write, cuts, a, b):
    full, bounds = np.arange(600).reshape(3, 200), [0, *sorted(cuts), 200]
    wanted = Slice.parse(f"3 200 1,2:{min(a, b)},{abs(a - b)}")
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/m", [part("x", full, f"3 200 -:{lo},{hi - lo}") for lo, hi in pairwise(bounds)])
        checkpoint = open_checkpoint(f"{folder}/m")
        assert (checkpoint.select("x").read() == full).all()
        assert checkpoint.select("x", wanted).read().tolist() == full[1:, min(a, b) : max(a, b)].tolist()


@WRITERS
def test_missing_and_overlapping_slices(write, tmp_path):
    full, path = np.arange(4), str(tmp_path / "m")
    write(path, [part("x", full, "4 0,2")])
    with pytest.raises(errors.NotFoundError, match="slices of x"):
        contents(path)
    with pytest.raises(ValueError, match="overlap"):
        write(path, [part("x", full, "4 0,2"), part("x", full, "4 1,2")])


def test_either_format_replaces_the_other(tmp_path):
    for step, write in enumerate([write_bundle, write_slice_table, write_bundle]):
        write(str(tmp_path / "m"), [whole("step", step)])
        assert contents(tmp_path / "m") == {"step": step}


def test_merged_shards(tmp_path):
    full, sources = np.arange(4), [str(tmp_path / name) for name in "ab"]
    for step in range(2):
        write_bundle(sources[0], [part("x", full, "4 0,1"), whole("y", step)])
        write_bundle(sources[1], [part("x", full, "4 1,3")])
        merge_bundles(sources, str(tmp_path / "m"))
        assert contents(tmp_path / "m") == {"x": [0, 1, 2, 3], "y": step}
        assert sorted(os.listdir(tmp_path)) == ["m.data-00000-of-00002", "m.data-00001-of-00002", "m.index"]


@pytest.mark.parametrize("path", ["v1-?????-of-00003", "v2"])
def test_files_from_tensorflow(path):
    assert contents(FROM_TENSORFLOW / path) == {
        "double": [[0, 1, 2], [3, 4, 5]],
        "text": [b"ab", b"", b"\0\xff" * 100],
        "scalar": 7,
        "complex": [1 + 2j],
        "bool": [True, False],
        "half": [0.5, -2],
        "byte": [-3, 4],
        "sliced": np.arange(300).reshape(2, 150).tolist(),
    }


def save_sample(write, path):
    full = np.arange(4, dtype=np.float32)
    write(str(path), [whole("s", np.array([b"ab", b"c"], object)), part("x", full, "4 0,1"), part("x", full, "4 1,3")])
    return contents(path)


@WRITERS
def test_damage_to_any_byte_is_noticed_or_harmless(write, tmp_path):
    expected = save_sample(write, tmp_path / "m")
    random = np.random.default_rng(0)
    for file in list(tmp_path.iterdir()):
        good = file.read_bytes()
        for position in range(len(good)):
            changed = bytearray(good)
            changed[position] ^= random.integers(1, 256)
            file.write_bytes(changed)
            try:
                assert contents(tmp_path / "m") == expected
                assert ".data" not in file.name
            except errors.DataLossError as error:
                assert str(file) in error.message

            file.write_bytes(good[:position])
            with pytest.raises(errors.DataLossError, match=file.name):
                contents(tmp_path / "m")
        file.write_bytes(good)


@pytest.mark.parametrize(("write", "name"), [(write_bundle, "m.index"), (write_slice_table, "m")])
def test_nonsense_behind_valid_checksums_raises_only_op_errors(write, name, tmp_path):
    save_sample(write, tmp_path / "m")
    entries = dict(Table(str(tmp_path / name)).items())
    random, read = np.random.default_rng(1), 0
    for key, value in entries.items():
        for position in [*range(len(value))] * 3:
            changed = bytearray(value)
            changed[position] = random.integers(256)
            save_table(tmp_path / name, entries | {key: bytes(changed)})
            with contextlib.suppress(errors.OpError):
                contents(tmp_path / "m")
                read += 1
    assert read < sum(map(len, entries.values())) * 2


@pytest.mark.parametrize(
    ("dtype", "count", "size"), [("DT_FLOAT", 2**40, 2**42), ("DT_FLOAT", 2**40, 4), ("DT_STRING", 2**40, 8)]
)
def test_sizes_are_checked_before_allocating(dtype, count, size, tmp_path):
    write_bundle(str(tmp_path / "m"), [whole("x", 1.0)])
    entry = messages.BundleEntryProto(dtype=dtype, shape={"dim": [{"size": count}]}, size=size)
    entries = dict(Table(str(tmp_path / "m.index")).items())
    save_table(tmp_path / "m.index", entries | {b"x": entry.SerializeToString()})
    with pytest.raises(errors.DataLossError):
        open_checkpoint(str(tmp_path / "m")).select("x")
