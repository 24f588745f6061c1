"""Ops that write tensors to checkpoints and read them back. Any of the reading ops reads either format."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.formats.bundle_writing import merge_bundles, write_bundle
from jitgraph.formats.checkpoints import open_checkpoint
from jitgraph.formats.slice_tables import write_slice_table
from jitgraph.formats.slices import Slice, decode_name
from jitgraph.formats.stored import Checkpoint, Saved, Selection
from jitgraph.graph.dtypes import DType
from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.sizes import shape_text
from jitgraph.ops.static import known_value

SAVES = frozenset({"SaveV2", "Save", "SaveSlices"})
RESTORES = frozenset({"RestoreV2", "Restore", "RestoreSlice"})


def _define_file_op(declaration: str, **rules: Any) -> None:
    define(declaration, gradient=no_gradient, host=True, **rules)


def _path(operand: np.ndarray) -> str:
    if operand.size != 1:
        raise ValueError(f"A checkpoint's path must be a scalar, not of shape {shape_text(operand.shape)}")
    path = os.fsdecode(operand.item())
    if "\0" in path:
        raise ValueError(f"{path!r} is not a valid path")
    return path


def _parts(names: np.ndarray, specs: np.ndarray | None, count: int) -> list[tuple[str, Slice | None]]:
    """The name of each tensor, and the slice of it that is meant unless all of it is."""
    specs = np.full(count, b"", object) if specs is None else specs
    if not names.size == specs.size == count:
        raise ValueError(f"Got {names.size} tensor names and {specs.size} slices for {count} tensors")
    slices = [Slice.parse(decode_name(spec)) if spec else None for spec in specs.flat]
    return list(zip(map(decode_name, names.flat), slices))


# Saving.


def _saved(
    names: np.ndarray, specs: np.ndarray | None, values: list[np.ndarray], types: Sequence[DType]
) -> list[Saved]:
    saved = []
    for (name, where), value, dtype in zip(_parts(names, specs, len(values)), values, types):
        if where and where.shape != value.shape:
            shapes = f"{shape_text(where.shape)}, but the tensor has {shape_text(value.shape)}"
            raise ValueError(f"The slice of {name} has the shape {shapes}")
        saved.append(Saved(name, where or Slice.whole(value.shape), dtype, value))
    return saved


def _merge(sources: np.ndarray, destination: np.ndarray, *, delete_old_dirs: bool) -> None:
    prefixes, prefix = [os.fsdecode(source) for source in sources.flat], _path(destination)
    merge_bundles(prefixes, prefix)
    for folder in set(map(os.path.dirname, prefixes)) if delete_old_dirs else ():
        with contextlib.suppress(OSError):  # One that still holds anything stays.
            os.rmdir(folder)


_define_file_op(
    "SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: *dtypes); dtypes: types",
    shape=lambda *_: [],
    reference=lambda path, names, specs, xs, *, dtypes: write_bundle(_path(path), _saved(names, specs, xs, dtypes)),
)
_define_file_op(
    "SaveSlices(filename: string, tensor_names: string, shapes_and_slices: string, data: *T); T: types",
    shape=lambda *_: [],
    reference=lambda path, names, specs, xs, *, T: write_slice_table(_path(path), _saved(names, specs, xs, T)),
)
_define_file_op(
    "Save(filename: string, tensor_names: string, data: *T); T: types",
    shape=lambda *_: [],
    reference=lambda path, names, xs, *, T: write_slice_table(_path(path), _saved(names, None, xs, T)),
)
_define_file_op(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string); delete_old_dirs: bool = True",
    shape=lambda *_: [],
    reference=_merge,
)
_define_file_op(
    "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> filename: string",
    shape=lambda *_: (),
    reference=lambda base, shard, shards: b"%s-%05d-of-%05d" % (base.item(), shard.item(), shards.item()),
)
_define_file_op(
    "ShardedFilespec(basename: string, num_shards: int32) -> filename: string",
    shape=lambda *_: (),
    reference=lambda base, shards: b"%s-?????-of-%05d" % (base.item(), shards.item()),
)


# Restoring.


def select(
    operands: Sequence[np.ndarray], types: Sequence[DType], opener: Callable[[str], Checkpoint] = open_checkpoint
) -> list[Selection]:
    """Finds what a restoring op would give, without reading it yet."""
    path, names, *specs = operands
    checkpoint = opener(_path(path))
    selections = [checkpoint.select(*part) for part in _parts(names, specs[0] if specs else None, len(types))]
    for found, dtype in zip(selections, types):
        if found.dtype is not dtype:
            mismatch = f"expected dtype {dtype.name} does not equal original dtype {found.dtype.name}"
            raise ValueError(f"tensor_name = {found.name}; {mismatch}")
    return selections


def _restored_shapes(specs: Tensor, count: int) -> list[Sizes]:
    known = known_value(specs)
    if known is None:
        return [None] * count
    if known.size != count:
        raise ValueError(f"Got {known.size} slices for {count} tensors")
    return [Slice.parse(decode_name(spec)).shape if spec else None for spec in known.flat]


_define_file_op(
    "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> tensors: *dtypes; dtypes: types",
    shape=lambda path, names, specs, *, dtypes: _restored_shapes(specs, len(dtypes)),
    reference=lambda *operands, dtypes: [found.read() for found in select(operands, dtypes)],
)
_define_file_op(
    "RestoreSlice(file_pattern: string, tensor_name: string, shape_and_slice: string) -> tensor: dt; "
    "dt: type; preferred_shard: int = -1",
    shape=lambda path, name, spec: _restored_shapes(spec, 1),
    reference=lambda *operands, dt: select(operands, [dt])[0].read(),
)
_define_file_op(
    "Restore(file_pattern: string, tensor_name: string) -> tensor: dt; dt: type; preferred_shard: int = -1",
    shape=lambda path, name: None,
    reference=lambda *operands, dt: select(operands, [dt])[0].read(),
)
