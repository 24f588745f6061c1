"""The parts of complex numbers. A real tensor counts as one with no imaginary part."""

from typing import Any

from jitgraph.api import arrays
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.complex_numbers import complex_type

__all__ = ["angle", "complex", "conj", "imag", "real"]


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Complex", [real, imag]) as scope:
        real, imag = convert_to_tensor(real, name="real"), convert_to_tensor(imag, name="imag")
        return raw.Complex(real, imag, Tout=complex_type(real.dtype), name=scope)


def real(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Real", [input]) as scope:
        z = convert_to_tensor(input, name="input")
        return raw.Real(z, Tout=z.dtype.real_dtype, name=scope) if z.dtype.is_complex else z


def imag(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Imag", [input]) as scope:
        z = convert_to_tensor(input, name="input")
        return raw.Imag(z, Tout=z.dtype.real_dtype, name=scope) if z.dtype.is_complex else arrays.zeros_like(z)


def angle(input: Any, name: str | None = None) -> Tensor:
    """The argument, between -pi and pi. As in TensorFlow 1, that of a real tensor is zero even where it is negative."""
    with name_scope(name, "Angle", [input]) as scope:
        z = convert_to_tensor(input, name="input")
        return raw.Angle(z, Tout=z.dtype.real_dtype, name=scope) if z.dtype.is_complex else arrays.zeros_like(z)


def conj(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Conj", [x]) as scope:
        z = convert_to_tensor(x, name="x")
        if not (z.dtype.is_complex or z.dtype.is_floating or z.dtype.is_integer):
            raise TypeError(f"Expected numeric or variant tensor, got dtype {z.dtype!r}")
        return raw.Conj(z, name=scope) if z.dtype.is_complex else z
