"""Python's operators on tensors and variables, and the functions behind those that choose among several ops."""

from collections.abc import Callable
from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.operand import Operand
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


def absolute(x: Any, name: str | None = None) -> Tensor:
    """The magnitude of each element, which is real for a complex one."""
    with name_scope(name, "Abs", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        return raw.ComplexAbs(x, Tout=x.dtype.real_dtype, name=scope) if x.dtype.is_complex else raw.Abs(x, name=scope)


def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Divides as Python 3 does: integers become floats that are wide enough to hold them."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y")
        dtype = x.dtype.base_dtype
        if y.dtype.base_dtype is not dtype:
            raise TypeError(f"x and y must have the same dtype, got {dtype!r} != {y.dtype.base_dtype!r}")
        if dtype.is_integer:
            wide = dtypes.float32 if dtype.size <= 2 else dtypes.float64
            x, y = raw.Cast(x, DstT=wide), raw.Cast(y, DstT=wide)
        return raw.RealDiv(x, y, name=scope)


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Divides as Python 2 does: the quotient of integers is rounded down."""
    with name_scope(name, "div", [x, y]) as scope:
        x = convert_to_tensor(x, name="x")
        y = convert_to_tensor(y, x.dtype.base_dtype, name="y")
        return (raw.FloorDiv if x.dtype.is_integer else raw.RealDiv)(x, y, name=scope)


def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    return raw.LogicalAnd(raw.LogicalOr(x, y), raw.LogicalNot(raw.LogicalAnd(x, y)), name=name)


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiplies matrices, or batches of them that broadcast. The hints about sparsity do not affect the result."""
    with name_scope(name, "MatMul", [a, b]) as scope:
        if transpose_a and adjoint_a:
            raise ValueError("Only one of transpose_a and adjoint_a can be True.")
        if transpose_b and adjoint_b:
            raise ValueError("Only one of transpose_b and adjoint_b can be True.")
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
        conjugates = a.dtype.is_complex and (adjoint_a or adjoint_b)
        if a.shape.rank in (1, 2) and b.shape.rank in (1, 2) and not conjugates:
            return raw.MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b, name=scope)
        if a.dtype.is_complex and (transpose_a or transpose_b):
            raise NotImplementedError("matmul cannot transpose complex factors in a batch, or beside an adjoint")
        return raw.BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=scope)


def _add(x: Tensor, y: Tensor, name: str) -> Tensor:
    return (raw.Add if x.dtype.base_dtype is dtypes.string else raw.AddV2)(x, y, name=name)


def _builder(op_type: str) -> Callable[..., Tensor]:
    """Like `raw.OpType`, but the op need not be defined yet."""
    return lambda *operands, name=None: getattr(raw, op_type)(*operands, name=name)


def _install(operator: str, build: Callable[..., Tensor]) -> None:
    """Installs an operator and its reflection. The other operand takes the tensor's type if it can."""

    def forward(x: Operand, y: Any) -> Tensor:
        with name_scope(None, operator, [x, y]) as scope:
            left = convert_to_tensor(x, name="x")
            try:
                right = convert_to_tensor(y, dtype_hint=left.dtype.base_dtype, name="y")
            except TypeError:
                if hasattr(type(y), f"__r{operator}__"):
                    return NotImplemented
                raise
            return build(left, right, name=scope)

    def reflected(y: Operand, x: Any) -> Tensor:
        with name_scope(None, operator, [x, y]) as scope:
            right = convert_to_tensor(y, name="y")
            return build(convert_to_tensor(x, right.dtype.base_dtype, name="x"), right, name=scope)

    setattr(Operand, f"__{operator}__", forward)
    setattr(Operand, f"__r{operator}__", reflected)


_install("add", _add)
_install("sub", _builder("Sub"))
_install("mul", _builder("Mul"))
_install("div", div)
_install("truediv", truediv)
_install("floordiv", _builder("FloorDiv"))
_install("mod", _builder("FloorMod"))
_install("pow", _builder("Pow"))
_install("matmul", matmul)
_install("and", _builder("LogicalAnd"))
_install("or", _builder("LogicalOr"))
_install("xor", logical_xor)

Operand.__abs__ = absolute  # type: ignore[method-assign]

# These need no reflection, and their nodes keep the name of the op type.
_PLAIN = {
    "neg": "Neg",
    "invert": "LogicalNot",
    "lt": "Less",
    "le": "LessEqual",
    "gt": "Greater",
    "ge": "GreaterEqual",
}
for _operator, _op_type in _PLAIN.items():
    setattr(Operand, f"__{_operator}__", _builder(_op_type))
