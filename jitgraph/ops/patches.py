"""ExtractImagePatches, which lays each window out along the channels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.record import Rule, Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.window_views import slides_over, take, windows
from jitgraph.ops.windows import Window


def _with_window(rule: Rule) -> Rule:
    def with_attrs(
        *operands: Any, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: bytes
    ) -> Any:
        return rule(Window.parse(2, strides, padding, dilations=rates, ksize=ksizes), *operands)

    return with_attrs


def _shape(window: Window, images: Tensor) -> Sizes:
    sizes = window.static_input(images.shape.sizes)
    return window.static_output(sizes, window.taps, None if sizes[-1] is None else sizes[-1] * math.prod(window.taps))


def _reference(window: Window, images: np.ndarray) -> np.ndarray:
    window.check_rank("input", images.shape)
    return np.concatenate(list(window.over(images.shape, window.taps).gather(images)), -1)


def _lower(window: Window, b: Builder, images: Node) -> Node:
    images = take(b, window, images)
    patches = windows(b, images, slides_over(b, window, images.shape, window.taps))
    return b.relabel(patches, (*patches.shape[:3], dims.product(patches.shape[3:])))


def _gradient(op: Operation, grad: Tensor) -> Tensor:
    """Takes patches of the pixels' numbers, to learn which pixel each part of `grad` belongs to."""
    shape = raw.Shape(op.inputs[0])
    batch, height, width, channels = raw.Unpack(shape, num=4)
    pixels = height * width
    numbers = raw.Reshape(raw.Range(1, pixels + 1, 1), raw.Pack([1, height, width, 1]))
    patches = raw.ExtractImagePatches(numbers, **{key: op.attrs[key] for key in op.attrs.keys() - {"T"}})
    owners = raw.Reshape(patches - 1, [-1])  # Padding becomes -1, which the sum leaves out.
    parts = raw.Transpose(raw.Reshape(grad, raw.Pack([batch, raw.Size(owners), channels])), [1, 0, 2])
    return raw.Reshape(raw.Transpose(raw.UnsortedSegmentSum(parts, owners, pixels), [1, 0, 2]), shape)


def _sample(draw: Draw) -> Sample:
    ksizes, strides, rates = ((1, draw.integer(1, most), draw.integer(1, most), 1) for most in (3, 3, 2))
    images = draw.array((draw.integer(1, 2), draw.integer(5, 8), draw.integer(5, 8), draw.choice((1, 3, 17))))
    return Sample(images, ksizes=ksizes, strides=strides, rates=rates, padding=draw.choice((b"SAME", b"VALID")))


define(
    "ExtractImagePatches(images: T) -> patches: T; ksizes: ints; strides: ints; rates: ints; T: real; padding: string",
    shape=_with_window(_shape),
    reference=_with_window(_reference),
    lower=_with_window(_lower),
    gradient=_gradient,
    sample=_sample,
)
