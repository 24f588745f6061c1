"""Convolutions: plain, dilated, transposed and depthwise. Dilated ones use their op's `dilations`."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitgraph.api.arguments import either_spelling
from jitgraph.api.arrays import expand_dims, shape
from jitgraph.api.nn.windows import OneRow, check_not_both, format_for, per_axis
from jitgraph.api.slicing import concat
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


def _window(rank: int, strides: Any, padding: Any, data_format: str | None, dilations: Any) -> dict[str, Any]:
    """The attributes of a convolution's op."""
    attrs = {
        "strides": per_axis("strides", strides, rank, data_format),
        "dilations": per_axis("dilations", dilations, rank, data_format),
        "data_format": data_format,
        "padding": padding,
    }
    if isinstance(padding, list | tuple):
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in padding):
            raise ValueError(f"When padding is a list, each element must be a list/tuple of size 2. Got: {padding}")
        attrs |= {"padding": "EXPLICIT", "explicit_paddings": [amount for pair in padding for amount in pair]}
    return attrs


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    """Slides `filters`, `[width, inputs, outputs]`, along a batch of sequences."""
    value = either_spelling("input", input, "value", value)
    with name_scope(name, "conv1d", [value, filters]) as scope:
        row = OneRow(data_format)
        strides, dilations = row.per_axis("stride", stride), row.per_axis("dilations", dilations)

        def convolve(images: Tensor) -> Tensor:
            weights = expand_dims(filters, 0)
            return conv2d(images, weights, strides, padding, use_cudnn_on_gpu, row.data_format, dilations, scope)

        return row.apply(convolve, value)


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """Slides `filter`, `[height, width, inputs, outputs]`, over a batch of images."""
    filter = either_spelling("filters", filters, "filter", filter)
    attrs = _window(2, strides, padding, data_format, dilations)
    return raw.Conv2D(input, filter, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv3d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """Slides `filter`, `[depth, height, width, inputs, outputs]`, over a batch of volumes."""
    filter = either_spelling("filters", filters, "filter", filter)
    return raw.Conv3D(input, filter, name=name, **_window(3, strides, padding, data_format, dilations))


def convolution(
    input: Any,
    filter: Any,
    padding: Any,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, by the rank of the operands."""
    filter = either_spelling("filters", filters, "filter", filter)
    dilations = either_spelling("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, filter]) as scope:
        rank = _spatial_rank(input, filter)
        data_format = format_for(rank, data_format)
        strides = per_axis("strides", strides, rank, data_format)
        dilations = per_axis("dilations", dilations, rank, data_format)
        check_not_both(strides, dilations)
        convolve: Any = (conv1d, conv2d, conv3d)[rank - 1]
        return convolve(input, filter, strides, padding, data_format=data_format, dilations=dilations, name=scope)


def _spatial_rank(*operands: Any) -> int:
    for operand in operands:
        static = getattr(operand, "shape", None)
        rank = static.rank if isinstance(static, TensorShape) else np.ndim(operand)
        if rank is not None:
            return rank - 2
    raise ValueError("rank of input or filter must be known")


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: str, name: str | None = None) -> Tensor:
    """A convolution whose taps are `rate` pixels apart."""
    return convolution(value, filters, padding, dilation_rate=np.broadcast_to(rate, 2), name=name)


# Gradients, and transposed convolutions, which are gradients for the input.


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    filter = either_spelling("filters", filters, "filter", filter)
    attrs = _window(2, strides, padding, data_format, dilations) | {"use_cudnn_on_gpu": use_cudnn_on_gpu}
    return raw.Conv2DBackpropInput(input_sizes, filter, out_backprop, name=name, **attrs)


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _window(2, strides, padding, data_format, dilations) | {"use_cudnn_on_gpu": use_cudnn_on_gpu}
    return raw.Conv2DBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def conv3d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _window(3, strides, padding, data_format, dilations)
    return raw.Conv3DBackpropFilterV2(input, filter_sizes, out_backprop, name=name, **attrs)


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d` on an input of `output_shape`."""
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        row = OneRow(data_format)
        strides, dilations = row.per_axis("stride", strides), row.per_axis("dilations", dilations)
        sizes = output_shape if isinstance(output_shape, Tensor) else list(output_shape)

        def transpose(images: Tensor) -> Tensor:
            weights = expand_dims(filters, 0)
            image_sizes = concat([sizes[: row.axis], [1], sizes[row.axis :]], 0)
            attrs = _window(2, strides, padding, row.data_format, dilations)
            return raw.Conv2DBackpropInput(image_sizes, weights, images, name=scope, **attrs)

        return row.apply(transpose, input)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of `conv2d` on an input of `output_shape`."""
    value = either_spelling("input", input, "value", value)
    filter = either_spelling("filters", filters, "filter", filter)
    with name_scope(name, "conv2d_transpose", [value, filter, output_shape]) as scope:
        attrs = _window(2, strides, padding, data_format, dilations)
        return raw.Conv2DBackpropInput(output_shape, filter, value, name=scope, **attrs)


def conv3d_transpose(
    value: Any,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of `conv3d` on an input of `output_shape`."""
    value = either_spelling("input", input, "value", value)
    filter = either_spelling("filters", filters, "filter", filter)
    with name_scope(name, "conv3d_transpose", [value, filter, output_shape]) as scope:
        attrs = _window(3, strides, padding, data_format, dilations)
        return raw.Conv3DBackpropInputV2(output_shape, filter, value, name=scope, **attrs)


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution` on an input of `output_shape`."""
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        rank = _spatial_rank(input, filters)
        data_format = format_for(rank, data_format)
        transpose: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[rank - 1]
        return transpose(input, filters, output_shape, strides, padding, data_format, dilations=dilations, name=scope)


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """The transpose of `atrous_conv2d` on an input of `output_shape`."""
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        value, filters = convert_to_tensor(value, name="value"), convert_to_tensor(filters, name="filters")
        return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate)


# Depthwise convolutions.


def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    return raw.DepthwiseConv2dNative(input, filter, name=name, **_window(2, strides, padding, data_format, dilations))


def depthwise_conv2d_native_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _window(2, strides, padding, data_format, dilations)
    return raw.DepthwiseConv2dNativeBackpropInput(input_sizes, filter, out_backprop, name=name, **attrs)


def depthwise_conv2d_native_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _window(2, strides, padding, data_format, dilations)
    return raw.DepthwiseConv2dNativeBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Convolves each channel apart. `filter` is `[height, width, inputs, outputs of each]`."""
    rate = either_spelling("dilations", dilations, "rate", rate)
    with name_scope(name, "depthwise", [input, filter]) as scope:
        input, filter = convert_to_tensor(input, name="tensor_in"), convert_to_tensor(filter, name="filter_in")
        return _depthwise(input, filter, strides, padding, rate, data_format, scope)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """A depthwise convolution, and then one of 1 by 1 that mixes the channels."""
    rate = either_spelling("dilations", dilations, "rate", rate)
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        depthwise_filter = convert_to_tensor(depthwise_filter, name="depthwise_filter")
        pointwise_filter = convert_to_tensor(pointwise_filter, name="pointwise_filter")
        pointwise_filter.shape.assert_is_compatible_with([1, 1, None, None])
        apart = _depthwise(input, depthwise_filter, strides, padding, rate, data_format, "depthwise")
        return conv2d(apart, pointwise_filter, 1, "VALID", data_format=data_format, name=scope)


def _depthwise(
    x: Tensor, filter: Tensor, strides: Any, padding: str, rate: Any, data_format: str | None, name: str
) -> Tensor:
    attrs = _window(2, strides, padding, data_format, rate)
    check_not_both(attrs["strides"], attrs["dilations"])
    # Nothing reads these. TensorFlow adds them, and the default seeds of later random ops count ops.
    shape(filter)
    convert_to_tensor([1, 1] if rate is None else list(map(int, np.ravel(rate))), name="dilation_rate")
    return raw.DepthwiseConv2dNative(x, filter, name=name, **attrs)
