"""Elementwise maths, comparisons and casts. Within this module, `abs`, `pow` and `round` are TensorFlow's."""

from collections.abc import Callable, Sequence
from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.sparse_tensor import SparseTensor
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.operators import absolute, div, logical_xor, truediv

# fmt: off
__all__ = [
    "abs", "accumulate_n", "acos", "acosh", "add", "add_n", "asin", "asinh", "atan", "atan2", "atanh", "cast", "ceil",
    "cos", "cosh", "digamma", "div", "div_no_nan", "divide", "equal", "erf", "erfc", "exp", "expm1", "floor",
    "floor_div", "floordiv", "floormod", "greater", "greater_equal", "is_finite", "is_inf", "is_nan", "less",
    "less_equal", "lgamma", "log", "log1p", "log_sigmoid", "logical_and", "logical_not", "logical_or", "logical_xor",
    "maximum", "minimum", "mod", "multiply", "negative", "not_equal", "pow", "realdiv", "reciprocal", "rint", "round",
    "rsqrt", "saturate_cast", "scalar_mul", "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "squared_difference",
    "subtract", "tan", "tanh", "to_complex64", "to_complex128", "to_double", "to_float", "to_int32", "to_int64",
    "truediv", "truncatediv", "truncatemod",
]
# fmt: on


def _described(function: Callable[..., Tensor], name: str, doc: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def unary_function(public_name: str, op_type: str) -> Callable[..., Tensor]:
    """Makes the function `f(x, name=None)` that adds one op."""

    def function(x: Any, name: str | None = None) -> Tensor:
        return getattr(raw, op_type)(x, name=name)

    return _described(function, public_name, f"Applies {op_type} to each element of `x`.")


def binary_function(public_name: str, op_type: str, default_name: str | None = None) -> Callable[..., Tensor]:
    """Makes the function `f(x, y, name=None)` that adds one op."""

    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return getattr(raw, op_type)(x, y, name=name or default_name)

    return _described(function, public_name, f"Applies {op_type} to the elements of `x` and `y`, which broadcast.")


def _cast_function(public_name: str, dtype: dtypes.DType, default_name: str) -> Callable[..., Tensor]:
    def function(x: Any, name: str | None = default_name) -> Tensor:
        return cast(x, dtype, name)

    return _described(function, public_name, f"Casts `x` to {dtype.name}.")


abs = absolute
acos = unary_function("acos", "Acos")
acosh = unary_function("acosh", "Acosh")
asin = unary_function("asin", "Asin")
asinh = unary_function("asinh", "Asinh")
atan = unary_function("atan", "Atan")
atanh = unary_function("atanh", "Atanh")
ceil = unary_function("ceil", "Ceil")
cos = unary_function("cos", "Cos")
cosh = unary_function("cosh", "Cosh")
digamma = unary_function("digamma", "Digamma")
erf = unary_function("erf", "Erf")
erfc = unary_function("erfc", "Erfc")
exp = unary_function("exp", "Exp")
expm1 = unary_function("expm1", "Expm1")
floor = unary_function("floor", "Floor")
is_finite = unary_function("is_finite", "IsFinite")
is_inf = unary_function("is_inf", "IsInf")
is_nan = unary_function("is_nan", "IsNan")
lgamma = unary_function("lgamma", "Lgamma")
log = unary_function("log", "Log")
log1p = unary_function("log1p", "Log1p")
logical_not = unary_function("logical_not", "LogicalNot")
negative = unary_function("negative", "Neg")
reciprocal = unary_function("reciprocal", "Reciprocal")
rint = unary_function("rint", "Rint")
rsqrt = unary_function("rsqrt", "Rsqrt")
sigmoid = unary_function("sigmoid", "Sigmoid")
sign = unary_function("sign", "Sign")
sin = unary_function("sin", "Sin")
sinh = unary_function("sinh", "Sinh")
sqrt = unary_function("sqrt", "Sqrt")
square = unary_function("square", "Square")
tan = unary_function("tan", "Tan")
tanh = unary_function("tanh", "Tanh")

add = binary_function("add", "Add")
div_no_nan = binary_function("div_no_nan", "DivNoNan", "div_no_nan")
equal = binary_function("equal", "Equal")
floor_div = binary_function("floor_div", "FloorDiv")
floordiv = binary_function("floordiv", "FloorDiv", "floordiv")
floormod = binary_function("floormod", "FloorMod")
greater = binary_function("greater", "Greater")
greater_equal = binary_function("greater_equal", "GreaterEqual")
less = binary_function("less", "Less")
less_equal = binary_function("less_equal", "LessEqual")
logical_and = binary_function("logical_and", "LogicalAnd")
logical_or = binary_function("logical_or", "LogicalOr")
maximum = binary_function("maximum", "Maximum")
minimum = binary_function("minimum", "Minimum")
multiply = binary_function("multiply", "Mul")
multiply_no_nan = binary_function("multiply_no_nan", "MulNoNan", "multiply_no_nan")
not_equal = binary_function("not_equal", "NotEqual")
pow = binary_function("pow", "Pow")
realdiv = binary_function("realdiv", "RealDiv")
squared_difference = binary_function("squared_difference", "SquaredDifference")
subtract = binary_function("subtract", "Sub")
truncatediv = binary_function("truncatediv", "TruncateDiv")
truncatemod = binary_function("truncatemod", "TruncateMod")
xdivy = binary_function("xdivy", "Xdivy")
xlogy = binary_function("xlogy", "Xlogy")
mod = floormod

to_complex64 = _cast_function("to_complex64", dtypes.complex64, "ToComplex64")
to_complex128 = _cast_function("to_complex128", dtypes.complex128, "ToComplex128")
to_double = _cast_function("to_double", dtypes.float64, "ToDouble")
to_float = _cast_function("to_float", dtypes.float32, "ToFloat")
to_int32 = _cast_function("to_int32", dtypes.int32, "ToInt32")
to_int64 = _cast_function("to_int64", dtypes.int64, "ToInt64")


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of each point `(x, y)`, between -pi and pi."""
    return raw.Atan2(y, x, name=name)


def round(x: Any, name: str | None = None) -> Tensor:
    """Rounds to the nearest integer, and halves to the even one."""
    x = convert_to_tensor(x, name="x")
    return x if x.dtype.is_integer else raw.Round(x, name=name)


def divide(x: Any, y: Any, name: str | None = None) -> Any:
    """`x / y`, which for two plain numbers is a plain number."""
    return x / y if name is None else truediv(x, y, name)


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return raw.Neg(raw.Softplus(-convert_to_tensor(x, name="x")), name=scope)


def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    """`1 / x`, and zero where `x` is zero."""
    with name_scope(name, "reciprocal_no_nan", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        return raw.DivNoNan(convert_to_tensor(1, x.dtype.base_dtype, name="one"), x, name=scope)


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    """Scales a tensor, or indexed slices without making them dense."""
    scalar = convert_to_tensor(scalar, dtypes.as_dtype(x.dtype).base_dtype, name="scalar")
    if scalar.shape.rank != 0:
        raise ValueError(f"Only scalar multiply works, got shape {scalar.shape}")
    if isinstance(x, IndexedSlices):
        return IndexedSlices(raw.Mul(scalar, x.values, name=name), x.indices, x.dense_shape)
    return raw.Mul(scalar, x, name=name)


def _terms(inputs: Any) -> list[Tensor]:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError("inputs must be a list of at least one Tensor/IndexedSlices with the same dtype and shape")
    return [convert_to_tensor(term) for term in inputs]


def add_n(inputs: Sequence[Any], name: str | None = None) -> Tensor:
    """Adds tensors of one shape."""
    terms = _terms(inputs)
    if len(terms) > 1:
        return raw.AddN(terms, name=name)
    return raw.Identity(terms[0], name=name) if name else terms[0]


def accumulate_n(inputs: Sequence[Any], shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Tensor:
    """Like `add_n`, and checks the terms against `shape` and `tensor_dtype`."""
    terms = _terms(inputs)
    for term in terms:
        shape = term.shape.merge_with(shape)
    if tensor_dtype is not None and tensor_dtype != terms[0].dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but input is of type {terms[0].dtype}")
    return raw.AccumulateNV2(terms, shape=shape, name=name) if len(terms) > 1 else add_n(terms, name)


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Converts a tensor, dense or not, to another type. Floats become integers by dropping their fraction."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    if getattr(x, "dtype", None) is dtype:
        return x
    with name_scope(name, "Cast", [x]) as scope:
        if isinstance(x, IndexedSlices):
            return IndexedSlices(cast(x.values, dtype, scope), x.indices, x.dense_shape)
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, cast(x.values, dtype, scope), x.dense_shape)
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype is dtype else raw.Cast(x, DstT=dtype, name=scope)


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Like `cast`, but values are first clamped to the range of `dtype`."""
    with name_scope(name, "saturate_cast", [value]) as scope:
        value = convert_to_tensor(value, name="value")
        source, target = value.dtype.base_dtype, dtypes.as_dtype(dtype).base_dtype
        if float(source.min) < float(target.min):
            value = raw.Maximum(value, convert_to_tensor(target.min, source, name="min"))
        if float(source.max) > float(target.max):
            value = raw.Minimum(value, convert_to_tensor(target.max, source, name="max"))
        return cast(value, target, scope)
