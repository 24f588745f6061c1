"""Looks into checkpoints without a session, and starts variables from what they hold."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from jitgraph.api.scope_store import scope_store
from jitgraph.api.train.checkpoint_state import latest_checkpoint
from jitgraph.api.train.saver_graph import CPU, assign_restored, saved_part
from jitgraph.api.variable_classes import Variable
from jitgraph.formats.atomic import AnyPath
from jitgraph.formats.checkpoints import open_checkpoint
from jitgraph.formats.slices import decode_name, encode_name
from jitgraph.graph.dtypes import DType
from jitgraph.graph.scopes import device, init_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.ops import raw
from jitgraph.proto import messages


class CheckpointReader:
    """The tensors of a checkpoint of either format, by name."""

    def __init__(self, filepattern: AnyPath) -> None:
        self._checkpoint = open_checkpoint(os.fsdecode(filepattern))
        self._tensors = self._checkpoint.tensors

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return _as_name(tensor_str) in self._tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        value = self._checkpoint.select(_as_name(tensor_str)).read()
        return value if value.ndim else value[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(tensor.shape) for name, tensor in self._tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: tensor.dtype for name, tensor in self._tensors.items()}

    def debug_string(self) -> bytes:
        """A line for each tensor, with its type and shape."""
        lines = []
        for name, tensor in self._tensors.items():
            type_name = messages.DataType.Name(tensor.dtype.as_datatype_enum)
            lines.append(f"{name} ({type_name}) [{','.join(map(str, tensor.shape))}]\n")
        return encode_name("".join(lines))


def _as_name(name: str | bytes) -> str:
    return decode_name(name) if isinstance(name, bytes) else name


def NewCheckpointReader(filepattern: AnyPath) -> CheckpointReader:
    return CheckpointReader(filepattern)


def _checkpoint_path(ckpt_dir_or_file: AnyPath) -> str:
    given = os.fsdecode(ckpt_dir_or_file)
    path = latest_checkpoint(given) if os.path.isdir(given) else given
    if path is None:
        raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in given directory {given}")
    return path


def load_checkpoint(ckpt_dir_or_file: AnyPath) -> CheckpointReader:
    """A reader of a checkpoint, or of the latest one in a folder."""
    return CheckpointReader(_checkpoint_path(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: AnyPath, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: AnyPath) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor, sorted by name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def init_from_checkpoint(ckpt_dir_or_file: AnyPath, assignment_map: Mapping[str, Any]) -> None:
    """Replaces the initialisers of variables with reads from a checkpoint.

    The map goes from a key to a variable, its name or the list of its slices, or from "saved_scope/" to "scope/".
    """
    path = _checkpoint_path(ckpt_dir_or_file)
    shapes = CheckpointReader(path).get_variable_to_shape_map()
    pairs = [pair for key in sorted(assignment_map) for pair in _assignments(key, assignment_map[key])]
    for key, variable in pairs:
        if key not in shapes:
            raise ValueError(f"Tensor {key} is not found in {os.fsdecode(ckpt_dir_or_file)} checkpoint")
        info = variable._save_slice_info
        shape = TensorShape(info.full_shape) if info else variable.shape
        if not shape.is_compatible_with(shapes[key]):
            raise ValueError(
                f"Shape of variable {variable.name} ({shape}) doesn't match with shape of tensor {key} "
                f"({shapes[key]}) from checkpoint reader."
            )
    for key, variable in pairs:
        _start_from(path, key, variable)


def _assignments(key: str, target: Any) -> Iterator[tuple[str, Variable]]:
    """The keys and variables that one entry of an assignment map stands for."""
    known = scope_store().variables
    if not isinstance(target, str):
        for variable in target if isinstance(target, list | tuple) else [target]:
            if not isinstance(variable, Variable):
                raise TypeError(f"{key} must map to a variable, a name or a scope, not to {variable!r}")
            yield key, variable
    elif target in known:
        yield key, known[target]
    else:
        scope = target.rpartition("/")[0]
        if not key.endswith("/"):
            raise ValueError(
                f"Assignment map with scope only name {scope} should map to scope only {key}. "
                "Should be 'scope/': 'other_scope/'."
            )
        prefix, saved_prefix = f"{scope}/" if scope else "", "" if key == "/" else key
        for name in sorted(known):
            if name.startswith(prefix):
                yield saved_prefix + name.removeprefix(prefix), known[name]


def _start_from(path: str, key: str, variable: Variable) -> None:
    part = saved_part(key, variable)
    with variable.graph.as_default(), init_scope(), device(variable.device), device(CPU):
        (value,) = raw.RestoreV2(
            os.fsencode(path), [key], [part.slice_spec], dtypes=[part.dtype], name="checkpoint_initializer"
        )
        value.set_shape(variable.shape)
        variable.initializer = assign_restored(part.variable, value, reshape=False)
    variable.initial_value = value
