"""Ops that read or set diagonals: of a whole tensor, or of each matrix in a batch."""

import math
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.affine import Affine
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, insist, merged, zeros_of


def _diagonal_sizes(sizes: Sizes) -> Any:
    if sizes is None:
        return None
    if len(sizes) < 2:
        raise ValueError(f"Shape must be at least rank 2 but is rank {len(sizes)}")
    rows, columns = sizes[-2:]
    return (*sizes[:-2], None if rows is None or columns is None else min(rows, columns))


def _set_diagonal_shape(x: Tensor, diagonal: Tensor) -> Sizes:
    merged(_diagonal_sizes(x.shape.sizes), diagonal.shape.sizes)
    return x.shape.sizes


def _set_diagonal(x: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    merged(_diagonal_sizes(x.shape), diagonal.shape)
    position = np.arange(diagonal.shape[-1])
    result = x.copy()
    result[..., position, position] = diagonal
    return result


def _lower_diagonal(b: Builder, x: Node) -> Node:
    insist(x.ndim >= 2, "a matrix has two axes")
    *batch, rows, columns = x.shape
    flat = b.reshape(x, (*batch, rows * columns))
    shape = (*batch, b.facts.minimum(rows, columns))
    if isinstance(columns, int):
        return b.slice(flat, (0,) * len(shape), shape, (1,) * len(batch) + (columns + 1,))
    return b.gather(flat, b.iota(shape[-1:]) * b.dim(columns + 1), len(batch))


def _lower_set_diagonal(b: Builder, x: Node, diagonal: Node) -> Node:
    insist(x.ndim >= 2, "a matrix has two axes")
    *batch, rows, columns = x.shape
    diagonal = b.conform(diagonal, (*batch, b.facts.minimum(rows, columns)))
    per_row = b.insert(b.full((*batch, rows), 0, x.dtype), diagonal, (0,) * diagonal.ndim)
    spread = b.view(per_row, x.shape, Affine((0,) * per_row.ndim, (*Affine.identity(per_row.ndim).walks, None)))
    return b.select(b.iota(x.shape, -2).eq(b.iota(x.shape, -1)), spread, x)


def _set_diagonal_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [raw.MatrixSetDiag(grad, raw.ZerosLike(op.inputs[1])), raw.MatrixDiagPart(grad)]


def _set_diagonal_sample(draw: Draw) -> Sample:
    x = draw.array(draw.shape(2))
    return Sample(x, draw.array(_diagonal_sizes(x.shape)))


def _matrix_diag_shape(diagonal: Tensor) -> Sizes:
    check_least_rank(1, diagonal)
    sizes = diagonal.shape.sizes
    return sizes and sizes + sizes[-1:]


def _matrix_diag(diagonal: np.ndarray) -> np.ndarray:
    return _set_diagonal(zeros_of(diagonal.shape + diagonal.shape[-1:], diagonal.dtype), diagonal)


def _lower_matrix_diag(b: Builder, diagonal: Node) -> Node:
    return _lower_set_diagonal(b, b.full(diagonal.shape + diagonal.shape[-1:], 0, diagonal.dtype), diagonal)


define(
    "MatrixSetDiag(input: T, diagonal: T) -> output: T; T: type",
    shape=_set_diagonal_shape,
    reference=_set_diagonal,
    lower=_lower_set_diagonal,
    gradient=_set_diagonal_gradient,
    sample=_set_diagonal_sample,
)
define(
    "MatrixDiag(diagonal: T) -> output: T; T: type",
    shape=_matrix_diag_shape,
    reference=_matrix_diag,
    lower=_lower_matrix_diag,
    gradient=lambda op, grad: raw.MatrixDiagPart(grad),
    sample=lambda draw: Sample(draw.array(draw.shape(1, 2))),
)
define(
    "MatrixDiagPart(input: T) -> diagonal: T; T: type",
    shape=lambda x: _diagonal_sizes(x.shape.sizes),
    reference=lambda x: np.diagonal(x, 0, -2, -1),
    lower=_lower_diagonal,
    gradient=lambda op, grad: raw.MatrixSetDiag(raw.ZerosLike(op.inputs[0]), grad),
    sample=lambda draw: Sample(draw.array(draw.shape(2))),
)


# A whole tensor is a square matrix, whose rows are indexed by the first half of its axes.


def _diag_shape(diagonal: Tensor) -> Sizes:
    check_least_rank(1, diagonal)
    sizes = diagonal.shape.sizes
    return sizes and sizes * 2


def _diag(diagonal: np.ndarray) -> np.ndarray:
    check_least_rank(1, diagonal)
    return np.diag(diagonal.ravel()).reshape(diagonal.shape * 2)


def _lower_diag(b: Builder, diagonal: Node) -> Node:
    insist(diagonal.ndim > 0, "a diagonal has at least one axis")
    return b.reshape(_lower_matrix_diag(b, b.reshape(diagonal, (diagonal.size,))), diagonal.shape * 2)


def _half(sizes: Sizes) -> Any:
    if sizes is None:
        return None
    if not sizes or len(sizes) % 2:
        raise ValueError(f"Input must have even and non-zero rank, but has rank {len(sizes)}")
    return merged(sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :])


def _diag_part(x: np.ndarray) -> np.ndarray:
    half = _half(x.shape)
    return x.reshape((math.prod(half),) * 2).diagonal().reshape(half)


def _lower_diag_part(b: Builder, x: Node) -> Node:
    insist(x.ndim > 0, "a scalar has no diagonal")
    half = x.shape[: x.ndim // 2]
    return b.reshape(_lower_diagonal(b, b.reshape(b.conform(x, half * 2), (dims.product(half),) * 2)), half)


define(
    "Diag(diagonal: T) -> output: T; T: inexact | index",
    shape=_diag_shape,
    reference=_diag,
    lower=_lower_diag,
    gradient=lambda op, grad: raw.DiagPart(grad),
    sample=lambda draw: Sample(draw.array(draw.choice(((1,), (7,), (2, 3), (0,))))),
)
define(
    "DiagPart(input: T) -> diagonal: T; T: inexact | index",
    shape=lambda x: _half(x.shape.sizes),
    reference=_diag_part,
    lower=_lower_diag_part,
    gradient=lambda op, grad: raw.Diag(grad),
    sample=lambda draw: Sample(draw.array(draw.choice(((1,), (7,), (2, 3), (0,))) * 2)),
)
