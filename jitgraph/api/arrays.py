"""Placeholders, ops that only pass values on or order other ops, shapes, and tensors made from a shape."""

import builtins
from typing import Any

import numpy as np

from jitgraph.api.arguments import either_spelling
from jitgraph.graph import dtypes, nest
from jitgraph.graph.convert import constant, convert_to_tensor, is_tensor
from jitgraph.graph.dtypes import DType
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.scopes import control_dependencies, name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.sparse_tensor import SparseTensor
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.broadcasting import broadcast_sizes
from jitgraph.ops.static import constant_value

__all__ = [
    "bitcast",
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "ensure_shape",
    "expand_dims",
    "eye",
    "fill",
    "get_static_value",
    "group",
    "identity",
    "identity_n",
    "invert_permutation",
    "linspace",
    "matrix_transpose",
    "meshgrid",
    "no_op",
    "ones",
    "ones_like",
    "placeholder",
    "placeholder_with_default",
    "range",
    "rank",
    "reshape",
    "shape",
    "shape_n",
    "size",
    "squeeze",
    "stop_gradient",
    "transpose",
    "tuple",
    "zeros",
    "zeros_like",
]

_FEWEST_FILLED = 1000  # Fewer equal elements than this are stored as a constant.
_RANGE_TYPES = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]  # From the narrowest.


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor that each run must feed."""
    return raw.Placeholder(dtype=dtype, shape=TensorShape(shape), name=name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A tensor that has the value of `input` unless it is fed."""
    return raw.PlaceholderWithDefault(input, shape=TensorShape(shape), name=name)


def identity(input: Any, name: str | None = None) -> Tensor:
    return raw.Identity(input, name=name)


def identity_n(input: Any, name: str | None = None) -> list[Tensor]:
    return raw.IdentityN(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """The same value, which gradients treat as a constant."""
    return raw.StopGradient(input, name=name)


def no_op(name: str | None = None) -> Operation:
    return raw.NoOp(name=name)


def group(*inputs: Any, **kwargs: Any) -> Operation:
    """An operation that is done when all of `inputs` are."""
    name = kwargs.pop("name", None)
    if kwargs:
        raise ValueError(f"Unknown keyword arguments: {', '.join(kwargs)}")
    members = nest.flatten(inputs)
    for member in members:
        if not hasattr(member, "device"):
            raise TypeError(f"Expected tf.group() expected Tensor arguments not '{member}' with type '{type(member)}'")
    with name_scope(name, "group_deps", members) as scope, control_dependencies(members):
        return no_op(scope)


def tuple(tensors: Any, name: str | None = None, control_inputs: Any = None) -> list[Any]:
    """The same values, none of which is ready until all of them and `control_inputs` are."""
    with name_scope(name, "tuple", tensors):
        values = [x if x is None or isinstance(x, Operation) or is_tensor(x) else constant(x) for x in tensors]
        awaited = [x if isinstance(x, Operation) else x.op for x in [*values, *(control_inputs or ())] if x is not None]
        if not awaited:
            raise ValueError(f"Must have at least one Tensor: {tensors}")
        gate = group(*sorted(set(awaited), key=lambda op: op.id))
        return [None if x is None else with_dependencies([gate], x) for x in values]


def with_dependencies(dependencies: list[Any], value: Any, name: str | None = None) -> Any:
    """`value`, once `dependencies` have run."""
    if isinstance(value, Operation):
        with control_dependencies(dependencies):
            return group(value, name=name)
    with name_scope(name, "control_dependency", [*dependencies, value]) as scope, control_dependencies(dependencies):
        if isinstance(value, IndexedSlices):
            return IndexedSlices(identity(value.values, scope), value.indices, value.dense_shape)
        return identity(value, scope)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The tensor's value if it is known without a run, or else None. With `partial`, unknown elements are None."""
    if not is_tensor(tensor):
        return tensor
    return constant_value(tensor, partial) if isinstance(tensor, Tensor) else None


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    with name_scope(name, "Shape", [input]) as scope:
        if isinstance(input, SparseTensor):
            return raw.Cast(input.dense_shape, DstT=out_type)
        input = convert_to_tensor(input)
        if input.shape.is_fully_defined():
            return constant(input.shape.as_list(), out_type, name=scope)
        return raw.Shape(input, out_type=out_type, name=scope)


def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    return raw.ShapeN(input, out_type=out_type, name=name)


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The number of elements."""
    with name_scope(name, "Size", [input]) as scope:
        if isinstance(input, SparseTensor):
            return raw.Prod(raw.Cast(input.dense_shape, DstT=out_type), 0, name=scope)
        input = convert_to_tensor(input)
        if input.shape.is_fully_defined():
            return constant(input.shape.num_elements(), out_type, name=scope)
        return raw.Size(input, out_type=out_type, name=scope)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    with name_scope(name, "Rank", [input]) as scope:
        if isinstance(input, SparseTensor):
            return raw.Size(input.dense_shape, name=scope)
        input = convert_to_tensor(input)
        if input.shape.rank is not None:
            return constant(input.shape.rank, dtypes.int32, name=scope)
        return raw.Rank(input, name=scope)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same value with a better known shape, which each run checks."""
    return raw.EnsureShape(x, shape=TensorShape(shape), name=name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape, in which one size may be -1 for whatever fits."""
    return raw.Reshape(tensor, shape, name=name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """Inserts an axis of size 1."""
    axis = either_spelling("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("Must specify an axis argument to tf.expand_dims()")
    return raw.ExpandDims(input, axis, name=name)


def squeeze(input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    """Removes the given axes of size 1, or else all of them."""
    axis = either_spelling("axis", axis, "squeeze_dims", squeeze_dims)
    return raw.Squeeze(input, squeeze_dims=[axis] if np.isscalar(axis) else axis, name=name)


def transpose(a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False) -> Tensor:
    """Puts axis `perm[i]` at position `i`. By default the axes are reversed."""
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a, name="a")
        if conjugate and a.dtype.is_complex:
            a = raw.Conj(a)
        if perm is None and a.shape.rank is None:
            axes = raw.Rank(a)
            perm = (axes - 1) - raw.Range(0, axes, 1)
        elif perm is None:
            perm = np.arange(len(a.shape), dtype=np.int32)[::-1]
        return raw.Transpose(a, perm, name=scope)


def matrix_transpose(a: Any, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swaps the last two axes."""
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        if a.shape.rank is None:
            axes = raw.Rank(a)
            perm = raw.ConcatV2([raw.Range(0, axes - 2, 1), [axes - 1, axes - 2]], 0, name="concat")
        elif a.shape.rank < 2:
            raise ValueError(f"Argument 'a' should be a (batch) matrix, with rank >= 2.  Found: {a.shape}")
        else:
            perm = [*builtins.range(a.shape.rank - 2), a.shape.rank - 1, a.shape.rank - 2]
        return transpose(a, perm, conjugate=conjugate)


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    return raw.InvertPermutation(x, name=name)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    return raw.BroadcastTo(input, shape, name=name)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape that two shapes, given as tensors, broadcast to."""
    return raw.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    """The shape that two static shapes broadcast to."""
    return TensorShape(broadcast_sizes(shape_x.sizes, shape_y.sizes))


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes, read as another type."""
    return raw.Bitcast(input, type=type, name=name)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor of the shape `dims`, with `value` everywhere."""
    return raw.Fill(dims, value, name=name)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "zeros", [shape]) as scope:
        return _repeat("" if dtype is dtypes.string else False, shape, dtype, scope)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    with name_scope(name, "ones", [shape]) as scope:
        return _repeat(True, shape, dtypes.as_dtype(dtype).base_dtype, scope)


def _repeat(value: Any, shape: Any, dtype: DType, scope: str) -> Tensor:
    if isinstance(shape, list | builtins.tuple) and any(map(is_tensor, shape)):
        _compare_count(shape)
    elif not is_tensor(shape):
        is_scalar = not hasattr(shape, "__len__")
        shape = TensorShape(shape)
        count = shape.num_elements()
        if count is not None and count < _FEWEST_FILLED and not is_scalar:
            return constant(value, dtype, shape, scope)
    shape = convert_to_tensor(shape, None if is_tensor(shape) else dtypes.int32)
    if shape.shape.rank in (None, 0):
        shape = reshape(shape, [-1])
    return fill(shape, constant(value, dtype), scope)


def _compare_count(sizes: Any) -> None:
    """TensorFlow leaves these unused ops behind, and the seeds of later random ops depend on the number of ops."""
    count, *rest = sizes
    try:
        for factor in rest:
            count = count * factor
        count.__lt__(_FEWEST_FILLED)
    except (TypeError, ValueError):
        pass  # Sizes of mixed types, which are converted later.


def zeros_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    with name_scope(name, "zeros_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        dtype = dtypes.as_dtype(tensor.dtype if dtype is None else dtype).base_dtype
        if optimize and tensor.shape.is_fully_defined():
            return zeros(tensor.shape, dtype, scope)
        if dtype is not tensor.dtype.base_dtype:
            return zeros(raw.Shape(tensor), dtype, scope)
        return raw.ZerosLike(tensor, name=scope)


def ones_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    with name_scope(name, "ones_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        sizes = shape(tensor) if optimize else raw.Shape(tensor)
        return ones(sizes, tensor.dtype if dtype is None else dtype, scope)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a batch of them."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        batch = [] if batch_shape is None else batch_shape
        columns = num_rows if num_columns is None else num_columns
        if any(map(is_tensor, (num_rows, columns, batch))):
            length = raw.Minimum(num_rows, columns)
            batch = convert_to_tensor(batch, dtypes.int32, "shape")
        else:
            length, batch = min(num_rows, columns), list(batch)

        def batched(*sizes: Any) -> Any:
            return raw.ConcatV2([batch, sizes], 0, name="concat") if is_tensor(batch) else [*batch, *sizes]

        diagonal = ones(batched(length), dtype)
        if columns is num_rows or columns == num_rows:
            return raw.MatrixDiag(diagonal, name="diag")
        return raw.MatrixSetDiag(zeros(batched(num_rows, columns), dtype), diagonal, name="set_diag")


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range") -> Tensor:
    """Like Python's `range`, for floats too. Without `dtype`, the widest type among the arguments is taken."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        named = {"start": start, "limit": limit, "delta": delta}
        operands = [convert_to_tensor(value, dtype, key) for key, value in named.items()]
        types = [x.dtype.base_dtype for x in operands]
        if all(each in _RANGE_TYPES for each in types):
            widest = max(types, key=_RANGE_TYPES.index)
            operands = [x if each is widest else raw.Cast(x, DstT=widest) for x, each in zip(operands, types)]
        return raw.Range(*operands, name=scope)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    """`num` evenly spaced values, both ends included."""
    return raw.LinSpace(start, stop, num, name=name)


def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    """The coordinates of each point of a grid. `indexing` is "xy", which swaps the first two axes, or "ij"."""
    indexing, name = kwargs.pop("indexing", "xy"), kwargs.pop("name", "meshgrid")
    if kwargs:
        raise TypeError(f"'{next(iter(kwargs))}' is an invalid keyword argument for this function")
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing parameter must be either 'xy' or 'ij'")
    with name_scope(name, "meshgrid", args):
        axes = list(builtins.range(len(args)))
        if indexing == "xy":
            axes[:2] = axes[:2][::-1]
        lines = [convert_to_tensor(x) for x in args]
        sizes = [size(lines[axis]) for axis in axes]
        spread = [reshape(x, [-1 if axis == k else 1 for axis in axes]) for k, x in enumerate(lines)]
        return [broadcast_to(x, sizes) for x in spread]
