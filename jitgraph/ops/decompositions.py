"""Matrix decompositions. They are LAPACK's work, through NumPy, which also chooses the signs of the vectors."""

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.matrices import adjoint, lower_half, product, square_sizes
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.sizes import check_least_rank
from jitgraph.ops.solvers import NOT_POSITIVE_DEFINITE, TYPES, lapack, square
from jitgraph.ops.unary import real_only

_OMITTED = (0,)  # The shape of the vectors that were not asked for.


def _matrix_sizes(matrices: Tensor) -> tuple[tuple[int | None, ...], int | None, int | None, int | None]:
    """The batch, the rows, the columns, and the lesser of those two, for a known rank."""
    *batch, rows, columns = matrices.shape.with_rank_at_least(2).as_list()
    return tuple(batch), rows, columns, None if rows is None or columns is None else min(rows, columns)


def _refuse_spare_columns(op: Operation) -> None:
    """The columns that complete a basis are arbitrary, and so have no gradient."""
    rows, columns = op.inputs[0].shape[-2].value, op.inputs[0].shape[-1].value
    if op.attrs["full_matrices"] and (rows is None or rows != columns):
        raise NotImplementedError(f"The gradient of '{op.name}' with full_matrices=True needs square matrices")


def _over_gaps(numerators: Tensor, values: Tensor) -> Tensor:
    """Divides the element at `i, j` by `values[j] - values[i]`, or makes it zero if those are equal."""
    return raw.DivNoNan(numerators, values[..., None, :] - values[..., None])


def _skew(x: Tensor) -> Tensor:
    return x - adjoint(x)


# Cholesky.


def _cholesky_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Symmetric, as in TensorFlow, although the op reads only the lower triangle."""
    factor = op.outputs[0]
    inner = raw.MatrixTriangularSolve(factor, lower_half(product(factor, grad, True)), adjoint=True)
    outer = raw.MatrixTriangularSolve(factor, adjoint(inner), adjoint=True)
    return (outer + adjoint(outer)) * 0.5


define(
    f"Cholesky(input: T) -> output: T; {TYPES}",
    shape=lambda x: square_sizes(x.shape.sizes),
    reference=lambda x: lapack(np.linalg.cholesky, NOT_POSITIVE_DEFINITE, square(x)),
    gradient=_cholesky_gradient,
)


# QR.


def _qr_shapes(matrices: Tensor, *, full_matrices: bool) -> list[Sizes]:
    if matrices.shape.rank is None:
        return [None, None]
    batch, rows, columns, shorter = _matrix_sizes(matrices)
    inner = rows if full_matrices else shorter
    return [(*batch, rows, inner), (*batch, inner, columns)]


def _qr(matrices: np.ndarray, *, full_matrices: bool) -> list[np.ndarray]:
    if matrices.ndim < 2:
        raise ValueError(f"Input tensor 0 must have rank >= 2, got {matrices.ndim}")
    return list(np.linalg.qr(matrices, "complete" if full_matrices else "reduced"))


@real_only
def _qr_gradient(op: Operation, for_q: Tensor, for_r: Tensor) -> Tensor:
    q, r = op.outputs
    _refuse_spare_columns(op)
    if not r.shape[-2].is_compatible_with(r.shape[-1]):
        raise NotImplementedError(f"The gradient of '{op.name}' needs at least as many rows as columns")
    within = product(q, for_q, True)
    rotation = raw.MatrixBandPart(_skew(within + product(r, for_r, False, True)), -1, 0)
    scaled = for_q + product(q, rotation - within)
    return product(q, for_r) + adjoint(raw.MatrixTriangularSolve(r, adjoint(scaled), lower=False))


define(
    f"Qr(input: T) -> q: T, r: T; {TYPES}; full_matrices: bool = False",
    shape=_qr_shapes,
    reference=_qr,
    gradient=_qr_gradient,
)


# Singular values.


def _svd_shapes(matrices: Tensor, *, compute_uv: bool, full_matrices: bool) -> list[Sizes]:
    if matrices.shape.rank is None:
        return [None, *[None if compute_uv else _OMITTED] * 2]
    batch, rows, columns, shorter = _matrix_sizes(matrices)
    vectors = [(*batch, size, size if full_matrices else shorter) for size in (rows, columns)]
    return [(*batch, shorter), *(vectors if compute_uv else [_OMITTED] * 2)]


def _svd(matrices: np.ndarray, *, compute_uv: bool, full_matrices: bool) -> list[np.ndarray]:
    check_least_rank(2, matrices)
    finite = np.isfinite(matrices).all((-2, -1))[..., None]  # LAPACK would refuse the whole batch.
    matrices = np.where(finite[..., None], matrices, 0)
    if not compute_uv:
        return [np.where(finite, np.linalg.svdvals(matrices), np.nan), np.zeros(_OMITTED), np.zeros(_OMITTED)]
    u, values, vh = np.linalg.svd(matrices, full_matrices)
    return [np.where(finite, values, np.nan), u, vh.mT.conj()]


def _svd_gradient(op: Operation, for_values: Tensor, for_u: Tensor, for_v: Tensor) -> Tensor:
    if op.attrs["compute_uv"]:
        return _svd_vectors_gradient(op, for_values, for_u, for_v)
    _, u, v = raw.Svd(op.inputs[0])
    return product(u * for_values[..., None, :], v, False, True)


@real_only
def _svd_vectors_gradient(op: Operation, for_values: Tensor, for_u: Tensor, for_v: Tensor) -> Tensor:
    _refuse_spare_columns(op)
    values, u, v = op.outputs
    across, down = values[..., None, :], values[..., None]
    within_u, within_v = product(u, for_u, True), product(v, for_v, True)
    rotation = _over_gaps(_skew(within_u) * across + down * _skew(within_v), values * values)
    beyond_u = raw.DivNoNan(for_u - product(u, within_u), across)
    beyond_v = raw.DivNoNan(for_v - product(v, within_v), across)
    left = product(u, rotation + raw.MatrixDiag(for_values)) + beyond_u
    return product(left, v, False, True) + product(u, beyond_v, False, True)


define(
    f"Svd(input: T) -> s: T, u: T, v: T; compute_uv: bool = True; full_matrices: bool = False; {TYPES}",
    shape=_svd_shapes,
    reference=_svd,
    gradient=_svd_gradient,
)


# Eigenvalues of self-adjoint matrices, of which only the lower triangle is read.


def _eigen_shapes(matrices: Tensor, *, compute_v: bool) -> list[Sizes]:
    sizes = square_sizes(matrices.shape.sizes)
    return [sizes and sizes[:-1], sizes if compute_v else _OMITTED]


def _eigen(matrices: np.ndarray, *, compute_v: bool) -> list[np.ndarray]:
    failure = "Self-adjoint eigen decomposition was not successful. The input might not be valid."
    if not np.isfinite(np.tril(square(matrices))).all():
        raise ValueError(failure)
    if compute_v:
        return list(lapack(np.linalg.eigh, failure, matrices))
    return [lapack(np.linalg.eigvalsh, failure, matrices), np.zeros(_OMITTED)]


def _eigen_gradient(op: Operation, for_values: Tensor, for_vectors: Tensor) -> Tensor:
    values, vectors = op.outputs if op.attrs["compute_v"] else raw.SelfAdjointEigV2(op.inputs[0])
    inner = raw.MatrixDiag(for_values)
    if op.attrs["compute_v"]:
        inner += _over_gaps(product(vectors, for_vectors, True), values)
    whole = product(vectors, product(inner, vectors, False, True))
    return lower_half(whole + adjoint(whole))


define(
    f"SelfAdjointEigV2(input: T) -> e: T, v: T; compute_v: bool = True; {TYPES}",
    shape=_eigen_shapes,
    reference=_eigen,
    gradient=_eigen_gradient,
)
