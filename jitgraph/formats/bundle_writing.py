"""Writes V2 checkpoints, so that at every moment a prefix names either the whole old bundle or the whole new one."""

import contextlib
import glob
import os
import shutil
import struct
from typing import Any, BinaryIO

import numpy as np

from jitgraph.formats import atomic
from jitgraph.formats.bundles import CHUNK_BYTES, Bundle, data_path, index_path, lengths_crc
from jitgraph.formats.checksums import crc32c, mask
from jitgraph.formats.slices import decode_name, encode_name
from jitgraph.formats.stored import FORMAT_VERSION, Saved, check_savable
from jitgraph.formats.tables import Table, write_table
from jitgraph.formats.untrusted import varint
from jitgraph.graph import dtypes, errors
from jitgraph.graph.shapes import TensorShape
from jitgraph.proto import messages

Entries = dict[bytes, Any]


def write_bundle(prefix: str, values: list[Saved]) -> None:
    """Writes a bundle of one shard. Like TensorFlow, it creates the innermost folder if need be."""
    check_savable(values)
    temporary = atomic.temporary_name(prefix)
    entries: Entries = {}
    try:
        with atomic.op_errors(prefix):
            if not os.path.isdir(folder := os.path.dirname(prefix) or os.curdir):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(folder)
            with open(temporary, "xb") as file:
                for saved in values:
                    _add(entries, file, saved)
            _publish(prefix, [temporary], entries)
    finally:
        atomic.discard(temporary)


def merge_bundles(sources: list[str], prefix: str) -> None:
    """Makes one bundle of several, whose data files become its shards."""
    if os.path.abspath(prefix) in map(os.path.abspath, sources):
        raise ValueError(f"{prefix} cannot be both merged and the result")
    shards: dict[str, int] = {}
    entries: Entries = {}
    for bundle in map(Bundle, sources):
        for key, entry in bundle.entries.items():
            if not entry.slices:
                entry.shard_id = shards.setdefault(data_path(bundle.path, entry.shard_id, bundle.shards), len(shards))
            earlier: Any = entries.setdefault(key, entry)
            if earlier is not entry:
                if not (earlier.slices and entry.slices) or (earlier.dtype, earlier.shape) != (
                    entry.dtype,
                    entry.shape,
                ):
                    raise ValueError(f"Duplicate tensor keyed by {decode_name(key)!r} encountered, when merging")
                earlier.slices.extend(entry.slices)
    with atomic.op_errors(prefix):
        _publish(prefix, list(shards), entries)
    for source in sources:
        remove_bundle(source)


def remove_bundle(prefix: str) -> None:
    """The index goes first, so that what is left never passes for a checkpoint."""
    for path in (index_path(prefix), *_data_files(prefix)):
        with atomic.op_errors(path), contextlib.suppress(FileNotFoundError):
            os.remove(path)


def _add(entries: Entries, file: BinaryIO, saved: Saved) -> None:
    name, where, dtype, value = saved

    def entry(shape: tuple[int, ...], **fields: int) -> Any:
        return messages.BundleEntryProto(dtype=dtype.as_datatype_enum, shape=TensorShape(shape).as_proto(), **fields)

    key = encode_name(name)
    if where.shape != where.full_shape:
        if key not in entries:
            entries[key] = entry(where.full_shape)
        entries[key].slices.append(where.to_proto())
        key = where.key(name)
    offset = file.tell()
    crc = _write_strings(file, value) if dtype is dtypes.string else _write_numbers(file, value)
    entries[key] = entry(value.shape, offset=offset, size=file.tell() - offset, crc32c=mask(crc))


def _write_numbers(file: BinaryIO, value: np.ndarray) -> int:
    memory = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    buffer = np.empty(min(len(memory), CHUNK_BYTES), np.uint8)
    crc = 0
    for start in range(0, len(memory), CHUNK_BYTES):
        # Another thread may be training this variable, and the checksum must be that of what is written.
        chunk = buffer[: len(memory) - start]
        chunk[:] = memory[start : start + CHUNK_BYTES]
        crc = crc32c(chunk, crc)
        file.write(chunk.data)
    return crc


def _write_strings(file: BinaryIO, value: np.ndarray) -> int:
    strings = list(value.flat)
    lengths = [len(string) for string in strings]
    file.write(b"".join(map(varint, lengths)))
    crc = lengths_crc(lengths)
    for chunk in (struct.pack("<I", mask(crc)), *strings):
        crc = crc32c(chunk, crc)
        file.write(chunk)
    return crc


def _publish(prefix: str, files: list[str], entries: Entries) -> None:
    """Moves finished data files into place, and replaces the index, which is the moment that the bundle changes.

    Data files are named for the number of shards. Where the old index uses the same names, the new bundle first
    appears with one shard more, which holds nothing. That frees the names.
    """
    count = len(files)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_discard_unused_data, prefix)
        if _shards_of(prefix) == count:
            interim = _install(prefix, files, entries, count + 1)
            files = [atomic.temporary_name(prefix) for _ in interim]
            for path, second_name in zip(interim, files):
                cleanup.callback(atomic.discard, second_name)
                _link(path, second_name)
        _install(prefix, files, entries, count)


def _install(prefix: str, files: list[str], entries: Entries, shards: int) -> list[str]:
    paths = [data_path(prefix, number, shards) for number in range(len(files))]
    header = messages.BundleHeaderProto(num_shards=shards, version={"producer": FORMAT_VERSION})
    with atomic.replacing(index_path(prefix)) as index:
        write_table(index, sorted((key, entry.SerializeToString()) for key, entry in {b"": header, **entries}.items()))
        index.flush()  # A full disk should show before anything moves.
        for file, path in zip(files, paths):
            os.replace(file, path)
    return paths


def _link(path: str, second_name: str) -> None:
    try:
        os.link(path, second_name)
    except OSError:  # Not every file system has links.
        with open(path, "rb") as original, open(second_name, "xb") as copy:
            shutil.copyfileobj(original, copy)


def _discard_unused_data(prefix: str) -> None:
    if (shards := _shards_of(prefix)) is not None:
        for path in _data_files(prefix):
            if not path.endswith(f"-of-{shards:05d}"):
                atomic.discard(path)


def _shards_of(prefix: str) -> int | None:
    """How many shards the bundle now at `prefix` has, if there is one."""
    try:
        table = Table(index_path(prefix))
        return table.source.parse(messages.BundleHeaderProto, table.get(b"") or b"").num_shards
    except (errors.NotFoundError, errors.DataLossError):
        return None


def _data_files(prefix: str) -> list[str]:
    return glob.glob(f"{glob.escape(prefix)}.data-{'[0-9]' * 5}-of-{'[0-9]' * 5}")
