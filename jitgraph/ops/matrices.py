"""Bands of matrices and cross products, and the words in which gradients of linear algebra are written."""

from typing import Any

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist, merged, zeros_of


def product(left: Tensor, right: Tensor, adjoint_left: bool = False, adjoint_right: bool = False) -> Tensor:
    return raw.BatchMatMulV2(left, right, adj_x=adjoint_left, adj_y=adjoint_right)


def conjugate(x: Tensor) -> Tensor:
    return raw.Conj(x) if x.dtype.is_complex else x


def adjoint(x: Tensor) -> Tensor:
    rank = x.shape.rank
    if rank is not None:
        return raw.Transpose(conjugate(x), [*range(rank - 2), rank - 1, rank - 2])
    axes = raw.Range(0, raw.Rank(x), 1)
    return raw.Transpose(conjugate(x), raw.ConcatV2([axes[:-2], axes[-1:], axes[-2:-1]], 0))


def lower_half(x: Tensor) -> Tensor:
    """The triangle below the diagonal, and half of the diagonal."""
    return raw.MatrixSetDiag(raw.MatrixBandPart(x, -1, 0), raw.MatrixDiagPart(x) * 0.5)


def square_sizes(sizes: Sizes) -> Any:
    """The sizes of a batch of square matrices, from what is known of them."""
    if sizes is None:
        return None
    if len(sizes) < 2:
        raise ValueError(f"Shape must be at least rank 2 but is rank {len(sizes)}")
    rows, columns = sizes[-2:]
    if None not in (rows, columns) and rows != columns:
        raise ValueError(f"Input matrix must be square. Dimensions must be equal, but are {rows} and {columns}")
    return (*sizes[:-2], *[columns if rows is None else rows] * 2)


def _band_shape(x: Tensor, below: Tensor, above: Tensor) -> Sizes:
    return x.shape.sizes


def _band(x: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    check_least_rank(2, x)
    check_rank(0, below, above)
    if below > x.shape[-2] or above > x.shape[-1]:
        raise ValueError(_too_wide(below, above, *x.shape[-2:]))
    rows, columns = np.indices(x.shape[-2:])
    inside = ((below < 0) | (rows - columns <= below)) & ((above < 0) | (columns - rows <= above))
    return np.where(inside, x, zeros_of((), x.dtype))


def _too_wide(below: Any, above: Any, rows: Any, columns: Any) -> str:
    if below > rows:
        return f"num_lower must be negative or less or equal to number of rows ({rows}) got: {below}"
    return f"num_upper must be negative or less or equal to number of columns ({columns}) got: {above}"


def _lower_band(b: Builder, x: Node, below: Node, above: Node) -> Node:
    insist(x.ndim >= 2, "a matrix has two axes")
    below, above = (b.cast(b.conform(width, ()), INDEX) for width in (below, above))
    rows, columns = map(b.dim, x.shape[-2:])
    b.check((below <= rows) & (above <= columns), _too_wide, below, above, rows, columns)
    depth = b.iota(x.shape, -2) - b.iota(x.shape, -1)
    return b.select(((below < 0) | (depth <= below)) & ((above < 0) | (-depth <= above)), x, 0)


def _band_sample(draw: Draw) -> Sample:
    x = draw.array(draw.shape(2))
    return Sample(x, *(draw.array((), -1, min(size, 2), np.int64) for size in x.shape[-2:]))


define(
    "MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex) -> band: T; T: type; Tindex: index = int64",
    shape=_band_shape,
    reference=_band,
    lower=_lower_band,
    gradient=lambda op, grad: [raw.MatrixBandPart(grad, *op.inputs[1:]), None, None],
    sample=_band_sample,
)


def _cross_sizes(left: Sizes, right: Sizes) -> Sizes:
    sizes = merged(left, right)
    if sizes is not None and sizes[-1:] not in ((3,), (None,)):
        raise ValueError("Cross-products are only defined for 3-element vectors.")
    return sizes


def _cross(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    _cross_sizes(left.shape, right.shape)
    return np.cross(left, right)


def _lower_cross(b: Builder, left: Node, right: Node) -> Node:
    shape = (*left.shape[:-1], 3)
    u, v = ([b.narrow(b.conform(x, shape), len(shape) - 1, k, 1) for k in range(3)] for x in (left, right))
    return b.concat([u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))], -1)


define(
    "Cross(a: T, b: T) -> product: T; T: floating | index | int8 | int16 | uint8 | uint16",
    shape=lambda left, right: _cross_sizes(left.shape.sizes, right.shape.sizes),
    reference=_cross,
    lower=_lower_cross,
    gradient=lambda op, grad: [raw.Cross(op.inputs[1], grad), raw.Cross(grad, op.inputs[0])],
    sample=lambda draw: Sample(left := draw.array((*draw.shape(0, 2), 3)), draw.array(left.shape)),
)
