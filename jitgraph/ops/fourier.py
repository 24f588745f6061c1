"""Discrete Fourier transforms over the last one, two or three axes, in NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.sizes import check_least_rank, merged
from jitgraph.ops.static import constant_shape

SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def spectrum_sizes(lengths: Sequence[int | None]) -> tuple[Any, ...]:
    """A real signal's spectrum is symmetric, so only half of the last axis is kept."""
    *outer, last = lengths
    return (*outer, last and last // 2 + 1)


def _count(lengths: Tensor, dtype: DType) -> Tensor:
    return raw.Cast(raw.Prod(lengths, 0), DstT=dtype)


def _padded_to(x: Tensor, shape: Tensor) -> Tensor:
    return raw.Pad(x, raw.Pack([raw.ZerosLike(shape), shape - raw.Shape(x)], axis=1))


def _complex_transform(rank: int, inverse: bool) -> None:
    name, opposite = (prefix + SUFFIXES[rank] for prefix in (("IFFT", "FFT") if inverse else ("FFT", "IFFT")))

    def shape(x: Tensor) -> Sizes:
        check_least_rank(rank, x)
        return x.shape.sizes

    def reference(x: np.ndarray) -> np.ndarray:
        check_least_rank(rank, x)
        return (np.fft.ifftn if inverse else np.fft.fftn)(x, axes=range(-rank, 0)) if x.size else x

    def gradient(op: Operation, grad: Tensor) -> Tensor:
        count, back = _count(raw.Shape(grad)[-rank:], grad.dtype), getattr(raw, opposite)(grad)
        return back / count if inverse else back * count

    declaration = f"{name}(input: Tcomplex) -> output: Tcomplex; Tcomplex: complex = complex64"
    define(declaration, shape=shape, reference=reference, gradient=gradient)


def _real_transform(rank: int, inverse: bool) -> None:
    def shape(x: Tensor, fft_length: Tensor) -> Sizes:
        check_least_rank(rank, x)
        lengths = merged((None,) * rank, constant_shape(fft_length)) or ()
        return x.shape.sizes and (*x.shape.sizes[:-rank], *(lengths if inverse else spectrum_sizes(lengths)))

    def reference(x: np.ndarray, fft_length: np.ndarray) -> np.ndarray:
        check_least_rank(rank, x)
        if fft_length.shape != (rank,) or (fft_length < 0).any():
            raise ValueError(f"fft_length must have shape [{rank}], and no negative elements")
        lengths = fft_length.tolist()
        needed, given = (spectrum_sizes(lengths), lengths) if inverse else (lengths, spectrum_sizes(lengths))
        for axis, least in enumerate(needed, x.ndim - rank):
            if 0 < x.shape[axis] < least:
                raise ValueError(
                    f"Input dimension {axis} must have length of at least {least} but got: {x.shape[axis]}"
                )
        if not x.size or 0 in lengths:
            return np.zeros((*x.shape[:-rank], *given), np.float32)
        return (np.fft.irfftn if inverse else np.fft.rfftn)(x, lengths, range(-rank, 0))

    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        x, lengths = op.inputs
        used = (_irfft_backward if inverse else _rfft_backward)(grad, lengths, SUFFIXES[rank])
        return [_padded_to(used, raw.Shape(x)), None]

    name, source, target = ("IRFFT", "complex64", "float32") if inverse else ("RFFT", "float32", "complex64")
    declaration = f"{name}{SUFFIXES[rank]}(input: {source}, fft_length: int32) -> output: {target}"
    define(declaration, shape=shape, reference=reference, gradient=gradient)


def _rfft_backward(grad: Tensor, lengths: Tensor, suffix: str) -> Tensor:
    whole = _padded_to(grad, raw.ConcatV2([raw.Shape(grad)[:-1], lengths[-1:]], 0))
    return raw.Real(getattr(raw, f"IFFT{suffix}")(whole)) * _count(lengths, dtypes.float32)


def _irfft_backward(grad: Tensor, lengths: Tensor, suffix: str) -> Tensor:
    """Each frequency stands for its mirror image too, unless it is its own."""
    last = lengths[-1]
    mirrored = raw.NotEqual(2 * raw.Range(0, last // 2 + 1, 1) % last, 0)
    weights = (1 + raw.Cast(mirrored, DstT=dtypes.float32)) / _count(lengths, dtypes.float32)
    return getattr(raw, f"RFFT{suffix}")(grad, lengths) * raw.Cast(weights, DstT=dtypes.complex64)


for _rank in SUFFIXES:
    for _inverse in False, True:
        _complex_transform(_rank, _inverse)
        _real_transform(_rank, _inverse)
