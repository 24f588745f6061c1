"""V1 checkpoints: one table for each shard, with a list of its contents and then each slice as a message."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from jitgraph.formats import atomic
from jitgraph.formats.bundle_writing import remove_bundle
from jitgraph.formats.slices import Slice
from jitgraph.formats.stored import FORMAT_VERSION, Checkpoint, Piece, Saved, Stored, check_savable, check_version
from jitgraph.formats.tables import MOST_EXPANSION, Table, write_table
from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.shapes import TensorShape
from jitgraph.proto import messages

MOST_SLICE_BYTES = 2**31 - 1024  # A slice is one message.

# The list of a TensorProto that holds each type, and the type of that list's items. The rest are in `int_val`.
_VALUE_LISTS = {
    dtypes.float16: ("half_val", np.uint16),
    dtypes.bfloat16: ("half_val", np.uint16),
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.bool: ("bool_val", np.bool),
    dtypes.string: ("string_val", np.object_),
}


def _value_list(dtype: DType) -> tuple[str, Any]:
    return _VALUE_LISTS.get(dtype, ("int_val", dtype.numpy[0] if dtype.is_quantized else dtype.numpy))


class SliceTables(Checkpoint):
    def __init__(self, pattern: str, paths: list[str]) -> None:
        super().__init__(pattern)
        self._tables: dict[tuple[str, Slice], Table] = {}
        for table in map(Table, paths):
            source = table.source
            contents = source.parse(messages.SavedTensorSlices, table.get(b"") or b"")
            if not contents.HasField("meta"):
                raise source.damaged("it has no list of tensors. The path of a V2 checkpoint ends before '.index'")
            check_version(source, contents.meta.versions)
            for tensor in contents.meta.tensor:
                for where in self._declare(source, tensor.name, tensor.type, tensor.shape, tensor.slice):
                    self._tables[tensor.name, where] = table

    def _piece(self, tensor: Stored, where: Slice) -> Piece:
        table = self._tables[tensor.name, where]
        if math.prod(where.shape) > MOST_EXPANSION * table.source.size:
            raise table.source.damaged(f"it is too small to hold {tensor.name}")
        return _Values(tensor, where, table)


@dataclass
class _Values(Piece):
    tensor: Stored
    where: Slice
    table: Table

    def verify(self) -> None:
        self._values()

    def read_into(self, out: np.ndarray) -> None:
        out.reshape(-1)[:] = self._values()

    def _values(self) -> np.ndarray:
        source, name, dtype = self.table.source, self.tensor.name, self.tensor.dtype
        saved = source.parse(messages.SavedTensorSlices, self.table.get(self.where.key(name)) or b"")
        field, item_type = _value_list(dtype)
        items = getattr(saved.data.data, field)
        if len(items) != math.prod(self.where.shape) * (2 if dtype.is_complex else 1):
            raise source.damaged(f"the size of {name} does not match its shape")
        try:
            values = np.fromiter(items, item_type, len(items))
        except OverflowError:
            raise source.damaged(f"{name} has a value that is no {dtype.name}") from None
        return values if dtype is dtypes.string else values.view(dtype.numpy)


def write_slice_table(path: str, values: list[Saved]) -> None:
    """Writes one shard."""
    check_savable(values)
    tensors: dict[str, Any] = {}
    for name, where, dtype, value in values:
        if value.nbytes > MOST_SLICE_BYTES:
            raise ValueError(f"{name} is too large for a V1 checkpoint")
        shape = TensorShape(where.full_shape).as_proto()
        tensor = tensors.setdefault(name, messages.SavedSliceMeta(name=name, shape=shape, type=dtype.as_datatype_enum))
        tensor.slice.append(where.to_proto())
    contents = messages.SavedTensorSlices(meta={"tensor": tensors.values(), "versions": {"producer": FORMAT_VERSION}})

    by_key = {saved.where.key(saved.name): saved for saved in values}
    slices = ((key, _encode(by_key[key])) for key in sorted(by_key))
    with atomic.replacing(path) as file:
        write_table(file, itertools.chain([(b"", contents.SerializeToString())], slices))
    remove_bundle(path)  # An older V2 checkpoint of the same name would be read in its place.


def _encode(saved: Saved) -> bytes:
    field, item_type = _value_list(saved.dtype)
    items = saved.value.ravel() if saved.dtype is dtypes.string else saved.value.ravel().view(item_type)
    data = {"name": saved.name, "slice": saved.where.to_proto(), "data": {field: items.tolist()}}
    return messages.SavedTensorSlices(data=data).SerializeToString()
