"""Reads V2 checkpoints: a table, `prefix.index`, that says where in `prefix.data-*` each tensor's bytes are."""

import itertools
import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from jitgraph.formats.checksums import crc32c, mask
from jitgraph.formats.slices import Slice, decode_name, encode_name
from jitgraph.formats.stored import Checkpoint, Piece, Stored, check_version, checked_shape
from jitgraph.formats.tables import Table
from jitgraph.formats.untrusted import Source
from jitgraph.graph import dtypes, errors
from jitgraph.proto import messages

CHUNK_BYTES = 256 << 10  # Small enough to be in the cache still when its checksum is taken.


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def data_path(prefix: str, shard: int, shards: int) -> str:
    return f"{prefix}.data-{shard:05d}-of-{shards:05d}"


def lengths_crc(lengths: list[int]) -> int:
    """The checksum of a string tensor starts with that of its lengths, taken as words."""
    return crc32c(b"".join(length.to_bytes(8 if length >> 32 else 4, "little") for length in lengths))


class Bundle(Checkpoint):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        table = Table(index_path(prefix))
        self._index = index = table.source
        self._data: dict[int, Source] = {}

        encoded = dict(table.items())
        if b"" not in encoded:
            raise index.damaged("it has no header")
        header = index.parse(messages.BundleHeaderProto, encoded.pop(b""))
        check_version(index, header.version)
        if header.endianness != header.LITTLE:
            raise errors.UnimplementedError(None, None, f"{index.path} is big-endian, which is not supported")
        self.shards: int = header.num_shards
        self.entries = {key: index.parse(messages.BundleEntryProto, value) for key, value in encoded.items()}
        for key, entry in self.entries.items():
            if not key.startswith(b"\0"):  # Those are the keys of slices.
                self._declare(index, decode_name(key), entry.dtype, entry.shape, entry.slices)

    def _piece(self, tensor: Stored, where: Slice) -> Piece:
        name, entry = tensor.name, self.entries[encode_name(tensor.name)]
        if entry.slices:
            entry = self.entries.get(where.key(name))
        if entry is None or entry.dtype != tensor.datatype_enum:
            raise self._index.damaged(f"a slice of {name} is missing")

        count = math.prod(where.shape)
        is_text = tensor.dtype is dtypes.string
        right_size = entry.size >= count + 4 if is_text else entry.size == count * tensor.dtype.size
        if not right_size or checked_shape(self._index, name, entry.shape) != where.shape:
            raise self._index.damaged(f"the size of {name} does not match its shape")
        source = self._shard(entry.shard_id)
        source.check_holds(entry.offset, entry.size)
        return (_Strings if is_text else _Numbers)(name, where, source, entry)

    def _shard(self, number: int) -> Source:
        if not 0 <= number < self.shards:
            raise self._index.damaged(f"it has no shard {number}")
        if number not in self._data:
            self._data[number] = Source(data_path(self.path, number, self.shards))
        return self._data[number]


@dataclass
class _Bytes(Piece):
    name: str
    where: Slice
    source: Source
    entry: Any

    def _check(self, crc: int) -> None:
        if mask(crc) != self.entry.crc32c:
            raise self.source.damaged(f"Checksum does not match for {self.name}")


class _Numbers(_Bytes):
    def verify(self) -> None:
        buffer = np.empty(min(self.entry.size, CHUNK_BYTES), np.uint8)
        self._fill([buffer[: self.entry.size - start] for start in range(0, self.entry.size, CHUNK_BYTES)])

    def read_into(self, out: np.ndarray) -> None:
        memory = out.reshape(-1).view(np.uint8)
        self._fill([memory[start : start + CHUNK_BYTES] for start in range(0, self.entry.size, CHUNK_BYTES)])

    def _fill(self, chunks: list[np.ndarray]) -> None:
        crc = 0
        for number, chunk in enumerate(chunks):
            self.source.read_into(self.entry.offset + number * CHUNK_BYTES, chunk)
            crc = crc32c(chunk, crc)
        self._check(crc)


class _Strings(_Bytes):
    """All the lengths, their checksum, and then all the bytes."""

    def verify(self) -> None:
        self._strings()

    def read_into(self, out: np.ndarray) -> None:
        out.reshape(-1)[:] = self._strings()

    def _strings(self) -> list[bytes]:
        data = self.source.read(self.entry.offset, self.entry.size)
        lengths, position = self.source.varints(data, 0, math.prod(self.where.shape))
        bounds = list(itertools.accumulate(lengths, initial=position + 4))
        if bounds[-1] != len(data) or struct.unpack_from("<I", data, position)[0] != mask(crc := lengths_crc(lengths)):
            raise self.source.damaged(f"the lengths of the strings of {self.name} are wrong")
        self._check(crc32c(memoryview(data)[position:], crc))
        return [data[start:end] for start, end in itertools.pairwise(bounds)]
