"""Inverses, determinants and linear systems, for batches of matrices. They are LAPACK's work, through NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.matrices import adjoint, conjugate, product, square_sizes
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, merged
from jitgraph.ops.unary import real_only

TYPES = "T: float32 | float64 | complex"
NOT_POSITIVE_DEFINITE = "Cholesky decomposition was not successful. The input might not be valid."
_SINGULAR = "Input matrix is not invertible."


def lapack(function: Callable[..., Any], failure: str, *operands: np.ndarray) -> Any:
    """Calls a function of `np.linalg`, and words its failure as TensorFlow does."""
    try:
        return function(*operands)
    except np.linalg.LinAlgError:
        raise ValueError(failure) from None


def square(matrices: np.ndarray, adjoint: bool = False) -> np.ndarray:
    """For references: the matrices, which must be square, or their adjoints."""
    square_sizes(matrices.shape)
    return matrices.mT.conj() if adjoint else matrices


def draw_matrices(draw: Draw, rows: int | None = None, columns: int | None = None) -> np.ndarray:
    """Well-conditioned matrices, by default square."""
    rows = rows or draw.integer(1, 4)
    shape = (*draw.choice(((), (2,), (1, 3))), rows, columns or rows)
    return draw.array(shape, -0.5, 0.5) + 3 * np.eye(*shape[-2:], dtype=draw.dtype)


def _inverse_gradient(op: Operation, grad: Tensor) -> Tensor:
    inverse, flipped = op.outputs[0], op.attrs["adjoint"]
    return -product(inverse, product(grad, inverse, flipped, not flipped), not flipped)


define(
    f"MatrixInverse(input: T) -> output: T; adjoint: bool = False; {TYPES}",
    shape=lambda x: square_sizes(x.shape.sizes),
    reference=lambda x, *, adjoint: lapack(np.linalg.inv, "Input is not invertible.", square(x, adjoint)),
    gradient=_inverse_gradient,
    sample=lambda draw: Sample(draw_matrices(draw), adjoint=draw.flag()),
)


# Determinants.


def _batch_shape(x: Tensor) -> Sizes:
    sizes = square_sizes(x.shape.sizes)
    return sizes and sizes[:-2]


def _log_determinant_gradient(op: Operation, grad: Tensor) -> Tensor:
    return grad[..., None, None] * raw.MatrixInverse(op.inputs[0], adjoint=True)


define(
    f"MatrixDeterminant(input: T) -> output: T; {TYPES}",
    shape=_batch_shape,
    reference=lambda x: np.linalg.det(square(x)),
    gradient=lambda op, grad: _log_determinant_gradient(op, grad * conjugate(op.outputs[0])),
    sample=lambda draw: Sample(draw_matrices(draw)),
)
define(
    f"LogMatrixDeterminant(input: T) -> sign: T, log_abs_determinant: T; {TYPES}",
    shape=lambda x: [_batch_shape(x)] * 2,
    reference=lambda x: list(np.linalg.slogdet(square(x))),
    gradient=real_only(lambda op, _, grad: _log_determinant_gradient(op, grad)),
    sample=lambda draw: Sample(draw_matrices(draw) * draw.choice((1, -1))),
)


# Linear systems.


def _solution_sizes(matrix: Sizes, rhs: Sizes) -> Sizes:
    if matrix is None or rhs is None:
        return None
    if min(len(matrix), len(rhs)) < 2:
        raise ValueError(f"Shape must be at least rank 2 but is rank {min(len(matrix), len(rhs))}")
    try:
        batch = (merged(matrix[:-1], rhs[:-1]) or ())[:-1]
    except ValueError as error:
        raise ValueError(f"Input matrix and rhs are incompatible. {error}") from None
    return (*batch, matrix[-1], rhs[-1])


def _solution_shape(matrix: Tensor, rhs: Tensor) -> Sizes:
    return _solution_sizes(square_sizes(matrix.shape.sizes), rhs.shape.sizes)


def _solve(matrix: np.ndarray, rhs: np.ndarray, *, adjoint: bool) -> np.ndarray:
    _solution_sizes(matrix.shape, rhs.shape)
    return lapack(np.linalg.solve, _SINGULAR, square(matrix, adjoint), rhs)


def _solve_triangular(matrix: np.ndarray, rhs: np.ndarray, *, lower: bool, adjoint: bool) -> np.ndarray:
    """NumPy has no triangular solver, but its general one finds nothing to eliminate in an upper triangle."""
    _solution_sizes(matrix.shape, rhs.shape)
    triangle = square(np.tril(matrix) if lower else np.triu(matrix), adjoint)
    step = 1 if lower == adjoint else -1
    return lapack(np.linalg.solve, _SINGULAR, triangle[..., ::step, ::step], rhs[..., ::step, :])[..., ::step, :]


def _for_matrix(op: Operation, for_rhs: Tensor) -> Tensor:
    factors = (op.outputs[0], for_rhs) if op.attrs["adjoint"] else (for_rhs, op.outputs[0])
    return -product(*factors, adjoint_right=True)


def _solve_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    for_rhs = raw.MatrixSolve(op.inputs[0], grad, adjoint=not op.attrs["adjoint"])
    return [_for_matrix(op, for_rhs), for_rhs]


def _triangular_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    lower = op.attrs["lower"]
    for_rhs = raw.MatrixTriangularSolve(op.inputs[0], grad, lower=lower, adjoint=not op.attrs["adjoint"])
    return [raw.MatrixBandPart(_for_matrix(op, for_rhs), *((-1, 0) if lower else (0, -1))), for_rhs]


def _draw_system(draw: Draw, *sizes: int) -> tuple[np.ndarray, np.ndarray]:
    matrix = draw_matrices(draw, *sizes)
    return matrix, draw.array((*matrix.shape[:-1], draw.integer(1, 3)))


define(
    f"MatrixSolve(matrix: T, rhs: T) -> output: T; adjoint: bool = False; {TYPES}",
    shape=_solution_shape,
    reference=_solve,
    gradient=_solve_gradient,
    sample=lambda draw: Sample(*_draw_system(draw), adjoint=draw.flag()),
)
define(
    f"MatrixTriangularSolve(matrix: T, rhs: T) -> output: T; lower: bool = True; adjoint: bool = False; {TYPES}",
    shape=_solution_shape,
    reference=_solve_triangular,
    gradient=_triangular_gradient,
    sample=lambda draw: Sample(*_draw_system(draw), lower=draw.flag(), adjoint=draw.flag()),
)


# Least squares.


def _least_squares_shape(matrix: Tensor, rhs: Tensor, ridge: Tensor) -> Sizes:
    check_rank(0, ridge)
    check_least_rank(2, matrix)
    return _solution_sizes(matrix.shape.sizes, rhs.shape.sizes)


def _least_squares(matrix: np.ndarray, rhs: np.ndarray, ridge: np.ndarray, *, fast: bool) -> np.ndarray:
    """The fast way solves the normal equations. The other finds the shortest solution, and has no use for `ridge`."""
    check_rank(0, ridge)
    _solution_sizes(matrix.shape, rhs.shape)
    if ridge < 0:
        raise ValueError("l2_regularizer must be >= 0.")
    if not fast:
        return lapack(np.linalg.pinv, _SINGULAR, matrix) @ rhs if matrix.size else matrix.mT @ rhs
    flipped, tall = matrix.mT.conj(), matrix.shape[-2] >= matrix.shape[-1]
    gram = flipped @ matrix if tall else matrix @ flipped
    gram = gram + ridge * np.eye(gram.shape[-1])
    if tall:
        return lapack(np.linalg.solve, NOT_POSITIVE_DEFINITE, gram, flipped @ rhs)
    return flipped @ lapack(np.linalg.solve, NOT_POSITIVE_DEFINITE, gram, rhs)


def _solve_normal(gram: Tensor, ridge: Tensor, values: Tensor) -> Tensor:
    diagonal = raw.MatrixDiagPart(gram) + raw.Cast(ridge, DstT=gram.dtype)
    return raw.MatrixSolve(raw.MatrixSetDiag(gram, diagonal), values)


def _least_squares_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    (matrix, rhs, ridge), solution = op.inputs, op.outputs[0]
    if not op.attrs["fast"]:
        raise ValueError("Gradient not defined for fast=False")
    for_rhs = raw.MatrixSolveLs(adjoint(matrix), grad, ridge)

    def if_tall(ridge: Tensor) -> list[Tensor]:
        damped = _solve_normal(product(matrix, matrix, True), ridge, grad)
        return [product(rhs - product(matrix, solution), damped, False, True), _total(damped * conjugate(solution))]

    def if_wide(ridge: Tensor) -> list[Tensor]:
        damped = _solve_normal(product(matrix, matrix, False, True), ridge, rhs)
        return [
            product(damped, grad - product(matrix, for_rhs, True), False, True),
            _total(for_rhs * conjugate(damped)),
        ]

    if matrix.shape[-2:].is_fully_defined():
        residual, shrinkage = (if_tall if matrix.shape[-2] >= matrix.shape[-1] else if_wide)(ridge)
    else:  # Both forms run. The wrong one would be singular, so it gets a ridge that outweighs the matrix.
        sizes = raw.Shape(matrix)
        tall, heavy = sizes[-2] >= sizes[-1], 1 + raw.Cast(_total(matrix * conjugate(matrix)), DstT=ridge.dtype)
        forms = zip(if_tall(raw.Select(tall, ridge, heavy)), if_wide(raw.Select(tall, heavy, ridge)))
        residual, shrinkage = (raw.Select(tall, *pair) for pair in forms)
    return [residual - product(for_rhs, solution, False, True), for_rhs, -raw.Cast(shrinkage, DstT=ridge.dtype)]


def _total(x: Tensor) -> Tensor:
    return raw.Sum(raw.Reshape(x, [-1]), 0)


define(
    f"MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64) -> output: T; {TYPES}; fast: bool = True",
    shape=_least_squares_shape,
    reference=_least_squares,
    gradient=_least_squares_gradient,
    sample=lambda draw: Sample(
        *_draw_system(draw, draw.integer(1, 4), draw.integer(1, 4)), draw.array((), 0.1, 1, float)
    ),
)
