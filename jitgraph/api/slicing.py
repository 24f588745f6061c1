"""Joining tensors, and cutting, padding and repeating them."""

from typing import Any

import numpy as np

from jitgraph.api import arrays
from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor, is_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import Dimension
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.static import constant_value

__all__ = [
    "concat",
    "diag",
    "diag_part",
    "newaxis",
    "pad",
    "reverse",
    "slice",
    "split",
    "stack",
    "strided_slice",
    "tile",
    "unstack",
]

newaxis = None


def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """Joins tensors along an axis that they have."""
    if not isinstance(values, list | tuple):
        values = [values]
    if len(values) != 1:
        return raw.ConcatV2(values, axis, name=name)
    with name_scope(name, "concat", values):
        convert_to_tensor(axis, dtypes.int32, "concat_dim").shape.assert_has_rank(0)
        return arrays.identity(values[0], name)


def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Joins tensors of one shape along a new axis."""
    if axis == 0:
        try:
            return convert_to_tensor(values, name=name)
        except (TypeError, ValueError):
            pass  # The op converts each value on its own, and says what is wrong with it.
    convert_to_tensor(values[0], name=name)  # Takes the name, as in TensorFlow.
    return raw.Pack(values, axis=axis, name=name)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    """The tensors that `stack` would join into `value`."""
    if num is None:
        value = convert_to_tensor(value)
        rank = value.shape.rank
        if rank is not None and not -rank <= axis < rank:
            raise ValueError(f"axis = {axis} not in [{-rank}, {rank})")
        num = value.shape[axis].value
    if num is None:
        raise ValueError(f"Cannot infer num from shape {value.shape}")
    return raw.Unpack(value, num=num, axis=axis, name=name)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    """Cuts an axis into so many equal pieces, or into pieces of the given sizes, of which one may be -1."""
    sizes = convert_to_tensor(num_or_size_splits)
    if isinstance(num_or_size_splits, int | np.integer | Dimension):
        return raw.Split(axis, value, num_split=num_or_size_splits, name=name)
    if sizes.shape.rank == 0:
        raise ValueError(f"Rank-0 tensors are not supported as the num_or_size_splits argument: {sizes}")
    if num is None and (num := sizes.shape[0].value) is None:
        raise ValueError(f"Cannot infer num from shape {sizes.shape}")
    return raw.SplitV(value, sizes, axis, num_split=num, name=name)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The box at `begin`. A size of -1 takes the rest of its axis."""
    return raw.Slice(input_, begin, size, name=name)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """What a subscript does. Bit `i` of each mask describes entry `i` of the vectors."""
    if var is not None:
        raise NotImplementedError("Assigning to a slice of a variable is not supported.")
    return raw.StridedSlice(
        input_,
        begin,
        end,
        arrays.ones_like(begin) if strides is None else strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
        name=name,
    )


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    """Puts `paddings[axis][0]` elements before each axis, and `paddings[axis][1]` after it."""
    if mode.upper() in ("REFLECT", "SYMMETRIC"):
        result = raw.MirrorPad(tensor, paddings, mode=mode.upper(), name=name)
    elif mode.upper() != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}")
    elif is_tensor(constant_values) or np.ndim(constant_values) or constant_values != 0:
        result = raw.PadV2(tensor, paddings, constant_values, name=name)
    else:
        result = raw.Pad(tensor, paddings, name=name)
    constant_value(result.op.inputs[1], partial=True)  # The static shape rests on it, so it may no longer be fed.
    return result


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats the whole tensor `multiples[axis]` times along each axis."""
    return raw.Tile(input, multiples, name=name)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Mirrors each of the axes in the vector `axis`."""
    return raw.ReverseV2(tensor, axis, name=name)


def diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, zero but for `diagonal`."""
    return raw.Diag(diagonal, name=name)


def diag_part(input: Any, name: str | None = None) -> Tensor:
    return raw.DiagPart(input, name=name)
