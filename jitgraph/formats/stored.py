"""What both checkpoint formats share: named tensors, each kept in one or more slices."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jitgraph.formats.slices import Shape, Slice
from jitgraph.formats.untrusted import Source, damaged
from jitgraph.graph import dtypes, errors
from jitgraph.graph.dtypes import DType

MOST_AXES = 64  # NumPy's limit.
MOST_SLICES = 10_000  # Of one tensor.
MOST_ELEMENTS = 1 << 56
FORMAT_VERSION = 1


class Saved(NamedTuple):
    """A value to write: the part `where` of the tensor `name`."""

    name: str
    where: Slice
    dtype: DType
    value: np.ndarray


class Piece:
    """One slice in a file. By the time that it exists, the file is known to be large enough for it."""

    where: Slice

    def verify(self) -> None:
        """Raises whatever `read_into` would, in little memory."""
        raise NotImplementedError

    def read_into(self, out: np.ndarray) -> None:
        """Fills a contiguous array of the slice's shape."""
        raise NotImplementedError


@dataclass
class Stored:
    """What a checkpoint says of one tensor."""

    name: str
    datatype_enum: int
    shape: Shape
    slices: list[Slice] = field(default_factory=list)

    @property
    def dtype(self) -> DType:
        try:
            return DType(self.datatype_enum).base_dtype
        except TypeError:
            message = f"{self.name} has the unsupported type number {self.datatype_enum}"
            raise errors.UnimplementedError(None, None, message) from None

    @functools.cached_property
    def slices_overlap(self) -> bool:
        if len(self.slices) < 2:
            return False
        starts = np.array([part.starts for part in self.slices], np.int64)
        ends = starts + np.array([part.shape for part in self.slices], np.int64)
        return any(
            (np.maximum(starts[:k], starts[k]) < np.minimum(ends[:k], ends[k])).all(axis=1).any()
            for k in range(1, len(starts))
        )


@dataclass
class Selection:
    """A part of a tensor, found but not yet read."""

    name: str
    dtype: DType
    where: Slice
    pieces: list[Piece]

    def verify(self) -> None:
        for piece in self.pieces:
            piece.verify()

    def read(self) -> np.ndarray:
        self.read_into(out := np.empty(self.where.shape, self.dtype.numpy))
        return out

    def read_into(self, out: np.ndarray) -> None:
        """Fills a contiguous array that has as many elements."""
        out = out.reshape(self.where.shape)
        for piece in self.pieces:
            common = piece.where.intersection(self.where)
            target = out[common.index_in(self.where)]
            if common.shape == piece.where.shape and target.flags.c_contiguous:
                piece.read_into(target)
            else:
                piece.read_into(whole := np.empty(piece.where.shape, out.dtype))
                target[...] = whole[common.index_in(piece.where)]


class Checkpoint:
    """An open checkpoint of either format."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.tensors: dict[str, Stored] = {}

    def select(self, name: str, where: Slice | None = None) -> Selection:
        """Finds a tensor, or a part of it, and checks that the files have room for it."""
        if name not in self.tensors:
            raise errors.NotFoundError(None, None, f"Key {name} not found in checkpoint {self.path}")
        tensor = self.tensors[name]
        if not tensor.dtype.is_numpy_compatible:
            raise errors.UnimplementedError(None, None, f"{name} is a {tensor.dtype.name}, which cannot be restored")
        where = where or Slice.whole(tensor.shape)
        if where.full_shape != tensor.shape:
            shapes = f"{list(where.full_shape)} does not match the shape stored in checkpoint: {list(tensor.shape)}"
            raise errors.InvalidArgumentError(None, None, f"tensor_name = {name}; shape in shape_and_slice {shapes}")
        if tensor.slices_overlap:
            raise damaged(self.path, f"the slices of {name} overlap")

        shares = {part: math.prod(part.intersection(where).shape) for part in tensor.slices}
        if sum(shares.values()) != math.prod(where.shape):
            raise errors.NotFoundError(None, None, f"Some slices of {name} were not found in checkpoint {self.path}")
        return Selection(name, tensor.dtype, where, [self._piece(tensor, part) for part in shares if shares[part]])

    def _piece(self, tensor: Stored, where: Slice) -> Piece:
        raise NotImplementedError

    def _declare(self, source: Source, name: str, datatype_enum: int, shape: Any, slices: Any) -> list[Slice]:
        """Notes a tensor and some of its slices, from their messages. Without `slices`, it is in one piece."""
        sizes = checked_shape(source, name, shape)
        tensor = self.tensors.setdefault(name, Stored(name, datatype_enum, sizes))
        if (tensor.datatype_enum, tensor.shape) != (datatype_enum, sizes):
            raise source.damaged(f"{name} has another type or shape elsewhere in the checkpoint")
        if len(tensor.slices) + len(slices) > MOST_SLICES:
            raise source.damaged(f"{name} has more than {MOST_SLICES} slices")
        parts = [Slice.from_proto(sizes, proto) for proto in slices] or [Slice.whole(sizes)]
        if not all(part.fits for part in parts):
            raise source.damaged(f"a slice of {name} lies outside it")
        tensor.slices += parts
        return parts


def checked_shape(source: Source, name: str, proto: Any) -> Shape:
    sizes = tuple(dim.size for dim in proto.dim)
    if len(sizes) > MOST_AXES or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > MOST_ELEMENTS:
        raise source.damaged(f"{name} has an impossible shape")
    return sizes


def check_version(source: Source, versions: Any) -> None:
    if versions.min_consumer > FORMAT_VERSION or FORMAT_VERSION in versions.bad_consumers:
        raise errors.UnimplementedError(None, None, f"{source.path} needs a newer version of the checkpoint format")


def check_savable(values: list[Saved]) -> None:
    """Refuses what could be written but not read back."""
    tensors: dict[str, Stored] = {}
    for name, where, dtype, _ in values:
        if not name or name.startswith("\0"):
            raise ValueError(f"{name!r} cannot name a tensor in a checkpoint")
        if dtype in (dtypes.resource, dtypes.variant):
            raise errors.UnimplementedError(None, None, f"{name} is a {dtype.name}, which cannot be saved")
        tensor = tensors.setdefault(name, Stored(name, dtype.as_datatype_enum, where.full_shape))
        if (tensor.dtype, tensor.shape) != (dtype, where.full_shape):
            raise ValueError(f"Adding duplicate key: {name}, with another type or shape")
        tensor.slices.append(where)
    for name, tensor in tensors.items():
        if len(tensor.slices) > MOST_SLICES:
            raise ValueError(f"{name} has more than {MOST_SLICES} slices")
        if tensor.slices_overlap or len(set(tensor.slices)) < len(tensor.slices):
            raise ValueError(f"Adding duplicate key: {name}, or slices of it that overlap")
