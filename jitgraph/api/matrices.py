"""Linear algebra on batches of matrices, which lie along the last two axes."""

from typing import Any, NamedTuple

from jitgraph.api import arrays
from jitgraph.api.complex_numbers import real
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw

__all__ = [
    "cholesky",
    "cholesky_solve",
    "cross",
    "matrix_band_part",
    "matrix_determinant",
    "matrix_diag",
    "matrix_diag_part",
    "matrix_inverse",
    "matrix_set_diag",
    "matrix_solve",
    "matrix_solve_ls",
    "matrix_triangular_solve",
    "qr",
    "self_adjoint_eig",
    "self_adjoint_eigvals",
    "svd",
    "trace",
]


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


class LogMatrixDeterminant(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


def _main_diagonal_only(k: Any, *others: Any) -> None:
    if not isinstance(k, int) or k != 0 or not all(others):
        raise NotImplementedError("Only the main diagonal is supported, with the default sizes and padding.")


def matrix_diag(
    diagonal: Any, name: str | None = "diag", k: Any = 0, num_rows: Any = -1, num_cols: Any = -1, padding_value: Any = 0
) -> Tensor:
    """Square matrices that are zero but for their diagonals."""
    _main_diagonal_only(k, num_rows == -1, num_cols == -1, padding_value == 0)
    return raw.MatrixDiag(diagonal, name=name)


def matrix_diag_part(input: Any, name: str | None = "diag_part", k: Any = 0, padding_value: Any = 0) -> Tensor:
    """The diagonal of each matrix. One diagonal never needs `padding_value`."""
    _main_diagonal_only(k)
    return raw.MatrixDiagPart(input, name=name)


def matrix_set_diag(input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0) -> Tensor:
    _main_diagonal_only(k)
    return raw.MatrixSetDiag(input, diagonal, name=name)


def matrix_band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Keeps so many diagonals below and above the main one, or all for a negative number, and zeroes the rest."""
    return raw.MatrixBandPart(input, num_lower, num_upper, name=name)


def trace(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Trace", [x]) as scope:
        return raw.Sum(matrix_diag_part(convert_to_tensor(x, name="x")), [-1], name=scope)


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    return raw.Cross(a, b, name=name)


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose."""
    with name_scope(name, "adjoint", [matrix]):
        return arrays.matrix_transpose(convert_to_tensor(matrix, name="matrix"), conjugate=True)


def matrix_inverse(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    return raw.MatrixInverse(input, adjoint=adjoint, name=name)


def matrix_determinant(input: Any, name: str | None = None) -> Tensor:
    return raw.MatrixDeterminant(input, name=name)


def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    """The determinant's sign, and the logarithm of its magnitude."""
    return LogMatrixDeterminant(*raw.LogMatrixDeterminant(input, name=name))


def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of positive definite matrices."""
    with name_scope(name, "logdet", [matrix]):
        return 2.0 * raw.Sum(raw.Log(real(matrix_diag_part(cholesky(matrix)))), [-1])


def matrix_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The `x` for which `matrix @ x` is `rhs`."""
    return raw.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def matrix_triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Like `matrix_solve`, but reads only one triangle of `matrix`."""
    return raw.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def matrix_solve_ls(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """Least squares. Without `fast`, the matrix may have any rank, and as in TensorFlow there is no regularizer."""
    return raw.MatrixSolveLs(matrix, rhs, l2_regularizer, fast=fast, name=name)


def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangle `L` for which `L @ adjoint(L)` is `input`."""
    return raw.Cholesky(input, name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """`matrix_solve`, given the matrix's Cholesky factor."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    """Orthonormal columns and an upper triangle, whose product is `input`."""
    return Qr(*raw.Qr(input, full_matrices=full_matrices, name=name))


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """`s, u, v`, for which `u @ diag(s) @ adjoint(v)` is `tensor`; or only `s`, which is in descending order."""
    values, u, v = raw.Svd(tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name)
    return (real(values), u, v) if compute_uv else real(values)


def self_adjoint_eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The eigenvalues in ascending order, and the eigenvectors as columns."""
    values, vectors = raw.SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def self_adjoint_eigvals(tensor: Any, name: str | None = None) -> Tensor:
    return raw.SelfAdjointEigV2(tensor, compute_v=False, name=name)[0]
