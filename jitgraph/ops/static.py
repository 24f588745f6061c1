"""What is known about a tensor's value while the graph is built, so that shapes can follow from other tensors.

Small computations on constants and static shapes are carried out by the ops' references. A value that is known only
in part is an array of objects, with None for each unknown element.
"""

from __future__ import annotations

import numpy as np

from jitgraph.graph.errors import OpError
from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import RECORDS, Sizes

_DEEPEST = 32
_LARGEST = 1024  # In elements. Anything larger is data, and is not worth computing here.

# Ops that only move the elements of these inputs, and so can move unknown ones.
_MOVED_INPUTS = {"Pack": slice(None), "ConcatV2": slice(-1), "Concat": slice(1, None), "Split": slice(1, None)}
_MOVED_INPUTS |= dict.fromkeys(("Identity", "StopGradient", "Reshape", "ExpandDims", "Squeeze", "Transpose"), slice(1))
_MOVED_INPUTS |= dict.fromkeys(("Unpack", "SplitV", "Slice", "StridedSlice", "Tile", "ReverseV2", "GatherV2"), slice(1))

_COMPUTED = {
    *("Cast", "Fill", "ZerosLike", "OnesLike", "Range", "InvertPermutation", "BroadcastArgs", "DynamicStitch"),
    *("Add", "AddV2", "AddN", "Sub", "Mul", "Div", "RealDiv", "FloorDiv", "FloorMod", "Pow", "Maximum", "Minimum"),
    *("Neg", "Abs", "Square", "Sqrt", "Floor", "Ceil", "Round", "Sum", "Prod", "Max", "Min", "Select", "SelectV2"),
    *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "LogicalAnd", "LogicalOr", "LogicalNot"),
}

_Found = dict[Tensor, np.ndarray | None]


def constant_value(tensor: Tensor, partial: bool = False) -> np.ndarray | None:
    """The tensor's value, for a caller that builds it into the graph. What it rests on can no longer be fed."""
    found: _Found = {}
    value = _evaluate(tensor, found)
    if value is None or not (_is_whole(value) or (partial and _is_informative(value))):
        return None
    for source, known in found.items():
        if known is not None and known.size and _is_informative(known):
            tensor.graph.prevent_feeding(source)
    return value


def known_value(tensor: Tensor) -> np.ndarray | None:
    """The tensor's value, for shape rules. As in TensorFlow, they leave it feedable."""
    value = _evaluate(tensor, {})
    return value if value is not None and _is_whole(value) else None


def known_elements(tensor: Tensor) -> list[int | None] | None:
    """An integer tensor's elements with None for the unknown ones, or None if even their number is unknown."""
    value = _evaluate(tensor, {})
    return None if value is None or value.size > _LARGEST else value.ravel().tolist()


def known_scalar(tensor: Tensor) -> int | None:
    """The value of an operand that must be one integer, such as an axis."""
    if tensor.shape.num_elements() not in (None, 1):
        raise ValueError(f"Shape must be rank 0 but is rank {tensor.shape.rank}")
    value = known_value(tensor)
    return None if value is None else value.item()


def constant_shape(tensor: Tensor) -> Sizes:
    """The shape that an integer vector describes. A size of -1 counts as unknown."""
    if tensor.shape.rank not in (None, 1):
        raise ValueError(f"Shape must be rank 1 but is rank {tensor.shape.rank}")
    sizes = known_elements(tensor)
    if sizes is None:
        return None
    for size in sizes:
        if size is not None and size < -1:
            raise ValueError(f"Dimension {size} must be >= 0")
    return tuple(None if size == -1 else size for size in sizes)


def _is_whole(value: np.ndarray) -> bool:
    return value.dtype != object or all(element is not None for element in value.flat)


def _is_informative(value: np.ndarray) -> bool:
    return _is_whole(value) or any(element is not None for element in value.flat)


def _evaluate(tensor: Tensor, found: _Found, depth: int = 0) -> np.ndarray | None:
    if tensor.op.refusal:
        return None
    if tensor.op.type == "Const":
        found[tensor] = tensor.op.attrs["value"]
    elif tensor not in found:
        count = tensor.shape.num_elements()
        if count is None or count > _LARGEST:
            return None
        value = _compute(tensor, found, depth) if depth < _DEEPEST else None
        if value is None:
            value = np.full(tuple(map(int, tensor.shape)), None)
        found[tensor] = value.astype(tensor.dtype.base_dtype.numpy) if _is_whole(value) else value
    return found[tensor]


def _compute(tensor: Tensor, found: _Found, depth: int) -> np.ndarray | None:
    op = tensor.op
    match op.type:
        case "Shape" | "ShapeN":
            sizes = op.inputs[tensor.value_index].shape.sizes
            return None if sizes is None else np.array(sizes, object)
        case "Size":
            return np.array(op.inputs[0].shape.num_elements(), object)
        case "Rank":
            return np.array(op.inputs[0].shape.rank, object)
    if op.type not in _MOVED_INPUTS and op.type not in _COMPUTED:
        return None

    moved = range(len(op.inputs))[_MOVED_INPUTS.get(op.type, slice(0))]
    values = []
    for position, operand in enumerate(op.inputs):
        value = _evaluate(operand, found, depth + 1)
        if value is None:
            return None
        if position not in moved and not _is_whole(value):
            keeps_numbers = op.type == "Cast" and operand.dtype.is_integer and tensor.dtype.is_integer
            return value if keeps_numbers else None
        values.append(value)

    record = RECORDS[op.type]
    try:
        with np.errstate(all="ignore"):
            return np.asarray(record.call(record.reference, op.attrs, values)[tensor.value_index])
    except (ValueError, OpError):
        return None  # The run will report it, if the tensor is ever needed.
