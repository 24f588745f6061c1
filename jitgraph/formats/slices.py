"""Slices: the boxes in which checkpoints keep a partitioned variable, and their three spellings."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from jitgraph.proto import messages

Shape = tuple[int, ...]

_WHOLE_AXIS = (0, -1)
_SPEC = re.compile(r"((?:\d+ +)+)((?:-|\d+,\d+)(?::(?:-|\d+,\d+))*)")


@dataclass(frozen=True)
class Slice:
    full_shape: Shape
    extents: tuple[tuple[int, int], ...]  # A start and a length for each axis, or `_WHOLE_AXIS`.

    @staticmethod
    def whole(shape: Shape) -> Slice:
        return Slice(shape, (_WHOLE_AXIS,) * len(shape))

    @staticmethod
    def parse(spec: str) -> Slice:
        """From an op's operand: "10 4 2,3:-" is rows 2 to 4 of a 10 by 4 matrix."""
        if not (match := _SPEC.fullmatch(spec)):
            raise ValueError(f"Malformed shape and slice specification: {spec!r}")
        pairs = [axis.partition(",") for axis in match[2].split(":")]
        extents = tuple((int(start), int(length)) if length else _WHOLE_AXIS for start, _, length in pairs)
        parsed = Slice(tuple(map(int, match[1].split())), extents)
        if not parsed.fits:
            raise ValueError(f"The slice does not fit its shape in {spec!r}")
        return parsed

    @staticmethod
    def from_proto(full_shape: Shape, proto: Any) -> Slice:
        extents = [(axis.start, axis.length) if axis.HasField("length") else _WHOLE_AXIS for axis in proto.extent]
        return Slice(full_shape, tuple(extents))

    def to_proto(self) -> Any:
        extents = [{} if axis == _WHOLE_AXIS else {"start": axis[0], "length": axis[1]} for axis in self.extents]
        return messages.TensorSliceProto(extent=extents)

    def key(self, name: str) -> bytes:
        """Where a table keeps this slice of a tensor. Keys sort by name and then by position."""
        escaped = b"\xff\0".join(run.replace(b"\0", b"\0\xff") for run in encode_name(name).split(b"\xff"))
        rank = bytes([1, len(self.extents)]) if self.extents else b"\0"
        return b"\0" + escaped + b"\0\1" + rank + b"".join(_sortable(n) for axis in self.extents for n in axis)

    @property
    def starts(self) -> Shape:
        return tuple(start for start, _ in self.extents)

    @property
    def shape(self) -> Shape:
        return tuple(size if axis == _WHOLE_AXIS else axis[1] for axis, size in zip(self.extents, self.full_shape))

    @property
    def fits(self) -> bool:
        axes = zip(self.starts, self.shape, self.full_shape)
        inside = all(0 <= start <= start + length <= size for start, length, size in axes)
        return inside and len(self.extents) == len(self.full_shape)

    def intersection(self, other: Slice) -> Slice:
        extents = []
        for start, length, other_start, other_length in zip(self.starts, self.shape, other.starts, other.shape):
            first, end = max(start, other_start), min(start + length, other_start + other_length)
            extents.append((first, max(end - first, 0)))
        return Slice(self.full_shape, tuple(extents))

    def index_in(self, outer: Slice) -> tuple[Any, ...]:
        """What selects this slice, as a view, from an array that holds `outer`."""
        axes = zip(self.starts, self.shape, outer.starts)
        return (*(slice(start - origin, start - origin + length) for start, length, origin in axes), ...)


def encode_name(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def decode_name(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _sortable(number: int) -> bytes:
    """Big-endian, after as many ones as it has bytes. A negative number is the complement of a positive one."""
    if number < 0:
        return bytes(byte ^ 0xFF for byte in _sortable(~number))
    size = number.bit_length() // 7 + 1
    return (((1 << size) - 1) << 7 * size | number).to_bytes(size, "big")
