"""Matrix products, alone and in batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.broadcasting import broadcast_sizes, broadcastable_shapes, unbroadcast
from jitgraph.ops.record import Rule, Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import shape_text
from jitgraph.ops.unary import holomorphic


def _flipped(shape: Sequence[Any], flip: bool) -> tuple[Any, ...]:
    """The shape with its last two sizes exchanged, if `flip`."""
    return (*shape[:-2], shape[-1], shape[-2]) if flip else tuple(shape)


def _matrix_sizes(x: Tensor, y: Tensor, flip_x: bool, flip_y: bool) -> tuple[int | None, int | None]:
    """The rows and columns of the product."""
    rows, depth = _flipped(x.shape.sizes or (None, None), flip_x)[-2:]
    other_depth, columns = _flipped(y.shape.sizes or (None, None), flip_y)[-2:]
    if None not in (depth, other_depth) and depth != other_depth:
        raise ValueError(f"Dimensions must be equal, but are {depth} and {other_depth}")
    return rows, columns


def _multiply(x: np.ndarray, y: np.ndarray, flip_x: bool, flip_y: bool) -> np.ndarray:
    left, right = x.mT if flip_x else x, y.mT if flip_y else y
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(f"Matrix size-incompatible: In[0]: {shape_text(x.shape)}, In[1]: {shape_text(y.shape)}")
    return np.matmul(left, right, dtype=np.float32 if x.dtype == np.float16 else x.dtype)


def _lower_product(b: Builder, x: Node, y: Node, flip_x: bool, flip_y: bool) -> Node:
    if x.ndim < 2 or y.ndim < 2:
        raise InvalidOperands("the factors must be matrices")
    x, y = b.transpose(x, _flipped(range(x.ndim), flip_x)), b.transpose(y, _flipped(range(y.ndim), flip_y))
    if y.ndim == 2:  # The batch is then just more rows.
        return b.dot(x, y)
    batch = b.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    return b.dot(b.broadcast_to(x, batch + x.shape[-2:]), b.broadcast_to(y, batch + y.shape[-2:]), batch=len(batch))


def _backward(multiply: Rule, grad: Tensor, x: Tensor, y: Tensor, flip_x: bool, flip_y: bool) -> list[Tensor]:
    """The gradients of both factors, given `multiply(left, right, flip_left, flip_right)`."""
    for_x = multiply(y, grad, flip_y, True) if flip_x else multiply(grad, y, False, not flip_y)
    for_y = multiply(grad, x, True, flip_x) if flip_y else multiply(x, grad, not flip_x, False)
    return [for_x, for_y]


def _sample(draw: Draw, batches: Sequence[tuple[int, ...]], flags: tuple[str, str]) -> Sample:
    rows, depth, columns = draw.shape(3, 3)
    flips = draw.flag(), draw.flag()
    shapes = batches[0] + (rows, depth), batches[1] + (depth, columns)
    return Sample(*map(draw.array, map(_flipped, shapes, flips)), **dict(zip(flags, flips)))


# One product.


def _single_shape(x: Tensor, y: Tensor, *, transpose_a: bool, transpose_b: bool) -> Sizes:
    for rank in x.shape.rank, y.shape.rank:
        if rank not in (None, 2):
            raise ValueError(f"Shape must be rank 2 but is rank {rank}")
    return _matrix_sizes(x, y, transpose_a, transpose_b)


def _single(x: np.ndarray, y: np.ndarray, *, transpose_a: bool, transpose_b: bool) -> np.ndarray:
    for k, factor in enumerate((x, y)):
        if factor.ndim != 2:
            raise ValueError(f"In[{k}] is not a matrix. Instead it has shape {shape_text(factor.shape)}")
    return _multiply(x, y, transpose_a, transpose_b)


def _lower_single(b: Builder, x: Node, y: Node, *, transpose_a: bool, transpose_b: bool) -> Node:
    if x.ndim != 2 or y.ndim != 2:
        raise InvalidOperands("the factors must be matrices")
    return _lower_product(b, x, y, transpose_a, transpose_b)


@holomorphic
def _single_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    def multiply(left: Tensor, right: Tensor, flip_left: bool, flip_right: bool) -> Tensor:
        return raw.MatMul(left, right, transpose_a=flip_left, transpose_b=flip_right)

    x, y = op.inputs
    return _backward(multiply, grad, x, y, op.attrs["transpose_a"], op.attrs["transpose_b"])


define(
    "MatMul(a: T, b: T) -> product: T; transpose_a: bool = False; transpose_b: bool = False; T: inexact|index",
    shape=_single_shape,
    reference=_single,
    lower=_lower_single,
    gradient=_single_gradient,
    sample=lambda draw: _sample(draw, [(), ()], ("transpose_a", "transpose_b")),
)


# Batches of products.


def _batched(name: str, broadcasts: bool) -> None:
    def shape(x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool) -> Sizes:
        for rank in x.shape.rank, y.shape.rank:
            if rank in (0, 1):
                raise ValueError(f"Shape must be at least rank 2 but is rank {rank}")
        matrix = _matrix_sizes(x, y, adj_x, adj_y)
        left, right = x.shape[:-2], y.shape[:-2]
        batch = broadcast_sizes(left.sizes, right.sizes) if broadcasts else left.merge_with(right).sizes
        return None if batch is None else batch + matrix

    def reference(x: np.ndarray, y: np.ndarray, *, adj_x: bool, adj_y: bool) -> np.ndarray:
        for k, factor in enumerate((x, y)):
            if factor.ndim < 2:
                raise ValueError(f"In[{k}] ndims must be >= 2: {factor.ndim}")
        left, right = x.shape[:-2], y.shape[:-2]
        stretches = all(m == n or 1 in (m, n) for m, n in zip(reversed(left), reversed(right)))
        if left != right and not (broadcasts and stretches):
            shapes = f"{shape_text(x.shape)} vs. {shape_text(y.shape)}"
            raise ValueError(f"In[0] and In[1] must have compatible batch dimensions: {shapes}")
        return _multiply(x.conj() if adj_x else x, y.conj() if adj_y else y, adj_x, adj_y)

    def lower(b: Builder, x: Node, y: Node, *, adj_x: bool, adj_y: bool) -> Node:
        return _lower_product(b, x, y if broadcasts else b.conform(y, x.shape[:-2] + y.shape[-2:]), adj_x, adj_y)

    def multiply(left: Tensor, right: Tensor, flip_left: bool, flip_right: bool) -> Tensor:
        return getattr(raw, name)(left, right, adj_x=flip_left, adj_y=flip_right)

    def gradient(op: Operation, grad: Tensor) -> list[Tensor]:
        x, y = op.inputs
        grads = _backward(multiply, grad, x, y, op.attrs["adj_x"], op.attrs["adj_y"])
        return [unbroadcast(grads[0], x), unbroadcast(grads[1], y)] if broadcasts else grads

    def sample(draw: Draw) -> Sample:
        left, right = (tuple(min(size, 3) for size in batch) for batch in broadcastable_shapes(draw, most_rank=2))
        return _sample(draw, [left, right if broadcasts else left], ("adj_x", "adj_y"))

    define(
        f"{name}(x: T, y: T) -> output: T; T: inexact|index; adj_x: bool = False; adj_y: bool = False",
        shape=shape,
        reference=reference,
        lower=lower,
        gradient=gradient,
        sample=sample,
    )


_batched("BatchMatMul", broadcasts=False)
_batched("BatchMatMulV2", broadcasts=True)
