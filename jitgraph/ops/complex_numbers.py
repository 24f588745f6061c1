"""Making complex numbers and taking them apart, in NumPy.

The gradient of a complex tensor has that of the real part as its real part, and likewise for the imaginary one.
"""

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.broadcasting import broadcast_sizes, check_broadcast, unbroadcast
from jitgraph.ops.record import Rule, define, same_shape


def complex_type(real: DType) -> DType:
    return dtypes.complex128 if real.base_dtype is dtypes.float64 else dtypes.complex64


def _complex(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    check_broadcast(real.shape, imag.shape)
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real, 1j))
    result.real, result.imag = real, imag  # Arithmetic would turn an infinite part into NaNs.
    return result


def _complex_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    (real, imag), dtype = op.inputs, op.attrs["T"]
    return [unbroadcast(raw.Real(grad, Tout=dtype), real, imag), unbroadcast(raw.Imag(grad, Tout=dtype), imag, real)]


define(
    "Complex(real: T, imag: T) -> out: Tout; T: float32 | float64 = float32; Tout: complex = complex64",
    shape=lambda real, imag: broadcast_sizes(real.shape.sizes, imag.shape.sizes),
    reference=_complex,
    gradient=_complex_gradient,
)
define(
    "Conj(input: T) -> output: T; T: complex = complex64",
    shape=same_shape,
    reference=np.conjugate,
    gradient=lambda op, grad: raw.Conj(grad),
)


def _real_valued(head: str, reference: Rule, backward: Rule) -> None:
    """`backward(grad, z, y)` gets the gradient, the input and the result, all as complex tensors."""

    def gradient(op: Operation, grad: Tensor) -> Tensor:
        grad, y = (raw.Cast(x, DstT=op.attrs["T"]) for x in (grad, op.outputs[0]))
        return backward(grad, op.inputs[0], y)

    declaration = f"{head}; T: complex = complex64; Tout: float32 | float64 = float32"
    define(declaration, shape=same_shape, reference=reference, gradient=gradient)


_real_valued("Real(input: T) -> output: Tout", lambda z: z.real, lambda grad, z, y: grad)
_real_valued("Imag(input: T) -> output: Tout", lambda z: z.imag, lambda grad, z, y: grad * 1j)
_real_valued("ComplexAbs(x: T) -> y: Tout", np.abs, lambda grad, z, y: raw.DivNoNan(grad * z, y))
_real_valued("Angle(input: T) -> output: Tout", lambda z: np.angle(z), lambda grad, z, y: grad * 1j / raw.Conj(z))
