"""Products of matrices and vectors."""

from typing import Any

from jitgraph.api import arrays
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops.operators import matmul

__all__ = ["matmul"]


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiplies the matrices `a` by the vectors `b`."""
    with name_scope(name, "MatVec", [a, b]):
        columns = matmul(a, arrays.expand_dims(b, -1), transpose_a, False, adjoint_a, False, a_is_sparse, b_is_sparse)
        return arrays.squeeze(columns, -1)
