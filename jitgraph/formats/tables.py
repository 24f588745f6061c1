"""LevelDB's sorted table, which holds a V1 checkpoint and the index of a V2 one.

A table is blocks of sorted entries, a block that lists those blocks, and a footer that points to the list.
"""

import bisect
import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from jitgraph.formats.checksums import crc32c, mask, masked_crc32c
from jitgraph.formats.untrusted import Source, damaged, varint

MOST_EXPANSION = 32  # Snappy shrinks a block at most 22 times, and shared prefixes shrink its keys 16 times.

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_TRAILER = struct.Struct("<BI")  # After each block: its compression, and a checksum that covers that too.
_PLAIN, _SNAPPY = 0, 1
_BLOCK_BYTES = 256 << 10
_RESTART_INTERVAL = 16  # Every so many keys, one is written whole.

Entry = tuple[bytes, bytes]


class Table:
    """Reads a table, a block at a time."""

    def __init__(self, path: str) -> None:
        if os.path.isdir(path):
            raise damaged(path, "it is a directory, not a table file")
        self.source = source = Source(path)
        footer = source.read(max(source.size - _FOOTER_BYTES, 0), _FOOTER_BYTES)
        if not footer.endswith(_MAGIC):
            raise source.damaged("it is truncated, or not an sstable (bad magic number)")
        (_, _, offset, size), _ = source.varints(footer, 0, 4)

        index = self._block(offset, size)
        self._last_keys = list(index)
        self._places = [source.varints(place, 0, 2)[0] for place in index.values()]
        if any(start + size > following for (start, size), (following, _) in zip(self._places, self._places[1:])):
            raise source.damaged("its blocks overlap")
        self._latest: tuple[int, dict[bytes, bytes]] = (-1, {})

    def get(self, key: bytes) -> bytes | None:
        number = bisect.bisect_left(self._last_keys, key)
        if number == len(self._places):
            return None
        latest = self._latest
        if latest[0] != number:
            latest = self._latest = number, self._block(*self._places[number])
        return latest[1].get(key)

    def items(self) -> Iterator[Entry]:
        for offset, size in self._places:
            yield from self._block(offset, size).items()

    def _block(self, offset: int, size: int) -> dict[bytes, bytes]:
        stored = self.source.read(offset, size + _TRAILER.size)
        compression, checksum = _TRAILER.unpack_from(stored, size)
        if masked_crc32c(memoryview(stored)[: size + 1]) != checksum:
            raise self.source.damaged("block checksum mismatch")
        if compression not in (_PLAIN, _SNAPPY):
            raise self.source.damaged(f"a block has the unknown compression {compression}")
        return self._entries(self._decompress(stored[:size]) if compression == _SNAPPY else stored[:size])

    def _decompress(self, block: bytes) -> bytes:
        import cramjam

        (size,), _ = self.source.varints(block, 0, 1)
        if size > MOST_EXPANSION * len(block):
            raise self.source.damaged(f"a compressed block of {len(block)} bytes cannot hold {size}")
        try:
            return bytes(cramjam.snappy.decompress_raw(block))
        except cramjam.DecompressionError:
            raise self.source.damaged("a block does not decompress") from None

    def _entries(self, block: bytes) -> dict[bytes, bytes]:
        restarts = int.from_bytes(block[-4:], "little")
        end = len(block) - 4 * (restarts + 1)
        if end < 0:
            raise self.source.damaged("a block is too short")
        entries, key, position = {}, b"", 0
        room_for_keys = MOST_EXPANSION * len(block)
        while position < end:
            (shared, unshared, value_size), position = self.source.varints(block, position, 3)
            value_start = position + unshared
            room_for_keys -= shared + unshared
            if shared > len(key) or value_start + value_size > end or room_for_keys < 0:
                raise self.source.damaged("an entry does not fit its block")
            key = key[:shared] + block[position:value_start]
            position = value_start + value_size
            entries[key] = block[value_start:position]
        return entries


def write_table(file: BinaryIO, entries: Iterable[Entry]) -> None:
    """Writes entries, which come sorted by key, to an empty file."""
    index = [(block[-1][0], _write_block(file, block)) for block in _in_blocks(entries)]
    places = _write_block(file, []) + _write_block(file, index)  # The empty block would list filters.
    file.write(places.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC)


def _in_blocks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    block, size = [], 0
    for key, value in entries:
        block.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def _write_block(file: BinaryIO, entries: list[Entry]) -> bytes:
    """Returns the block's offset and size, encoded."""
    block, restarts, previous = bytearray(), [0], b""
    for number, (key, value) in enumerate(entries):
        if number and number % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = _shared_length(previous, key)
        block += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:]
        block += value
        previous = key
    block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))

    place = varint(file.tell()) + varint(len(block))
    file.write(block)
    file.write(_TRAILER.pack(_PLAIN, mask(crc32c(bytes([_PLAIN]), crc32c(block)))))
    return place


def _shared_length(first: bytes, second: bytes) -> int:
    differences = (position for position, (a, b) in enumerate(zip(first, second)) if a != b)
    return next(differences, min(len(first), len(second)))
