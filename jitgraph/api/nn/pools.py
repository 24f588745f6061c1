"""Max and average pools, and patches."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from jitgraph.api.arguments import either_spelling
from jitgraph.api.nn.windows import OneRow, check_not_both, format_for, per_axis
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw

__all__ = ["extract_image_patches"]


def _pool(
    op_type: str, rank: int, x: Any, ksize: Any, strides: Any, padding: str, data_format: str | None, name: str | None
) -> Tensor:
    """Adds a pool of `op_type`, "MaxPool" or "AvgPool", over `rank` spatial axes."""
    with name_scope(name, op_type + ("3D" if rank == 3 else ""), [x]) as scope:
        add = functools.partial(getattr(raw, op_type + "3D" * (rank == 3)), padding=padding, name=scope)
        if rank == 1:
            row = OneRow(data_format)
            ksize, strides = row.per_axis("ksize", ksize), row.per_axis("strides", strides)
            return row.apply(lambda images: add(images, ksize=ksize, strides=strides, data_format=row.data_format), x)
        ksize, strides = per_axis("ksize", ksize, rank, data_format), per_axis("strides", strides, rank, data_format)
        return add(convert_to_tensor(x, name="input"), ksize=ksize, strides=strides, data_format=data_format)


def _spatial_rank(x: Tensor, data_format: str | None) -> int:
    if x.shape.rank is not None:
        return x.shape.rank - 2
    if data_format is None:
        raise ValueError("The input must have a rank or a data format must be given.")
    return len(data_format) - 2


def max_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The largest element in each window of a batch of images."""
    value = either_spelling("input", input, "value", value)
    return _pool("MaxPool", 2, value, ksize, strides, padding, data_format, name)


def max_pool1d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    return _pool("MaxPool", 1, input, ksize, strides, padding, data_format, name or "MaxPool1d")


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    return _pool("MaxPool", 2, input, ksize, strides, padding, data_format, name or "MaxPool2d")


def max_pool3d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    return _pool("MaxPool", 3, input, ksize, strides, padding, data_format, name)


def max_pool_v2(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool1d`, `max_pool` or `max_pool3d`, by the rank of the input."""
    input = convert_to_tensor(input, name="input")
    rank = _spatial_rank(input, data_format)
    data_format = format_for(rank, data_format)
    return (max_pool1d, max_pool, max_pool3d)[rank - 1](input, ksize, strides, padding, data_format, name)


def avg_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The mean of each window of a batch of images, leaving the padding out."""
    value = either_spelling("input", input, "value", value)
    return _pool("AvgPool", 2, value, ksize, strides, padding, data_format, name)


def avg_pool1d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    return _pool("AvgPool", 1, input, ksize, strides, padding, data_format, name or "AvgPool1D")


def avg_pool3d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    return _pool("AvgPool", 3, input, ksize, strides, padding, data_format, name)


def avg_pool_v2(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool1d`, `avg_pool` or `avg_pool3d`, by the rank of the input."""
    input = convert_to_tensor(input, name="input")
    rank = _spatial_rank(input, data_format)
    data_format = format_for(rank, data_format)
    return (avg_pool1d, avg_pool, avg_pool3d)[rank - 1](input, ksize, strides, padding, data_format, name)


def pool(
    input: Any,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """A pool of either type, "MAX" or "AVG", with any number of spatial axes, and perhaps dilated."""
    dilations = either_spelling("dilations", dilations, "dilation_rate", dilation_rate)
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"{pooling_type} pooling is not supported.")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        input, rank = convert_to_tensor(input, name="input"), len(window_shape)
        input.shape.assert_has_rank(rank + 2)
        data_format = format_for(rank, data_format)
        ksize = per_axis("window_shape", window_shape, rank, data_format)
        strides = per_axis("strides", strides, rank, data_format)
        dilations = per_axis("dilation_rate", dilations, rank, data_format)
        check_not_both(strides, dilations)
        if min(dilations) < 1:
            raise ValueError("all values of dilation_rate must be positive")
        if any(stride > size for stride, size in zip(strides, ksize)):
            raise ValueError("strides > window_shape not supported")
        if max(dilations) > 1:
            if padding != "VALID":
                raise ValueError(f"pooling with {padding} padding is not implemented for dilation_rate > 1")
            return raw.Identity(_dilated_pool(input, ksize, dilations, pooling_type), name=scope)
        # Nothing reads this. TensorFlow adds it, and the default seeds of later random ops count ops.
        convert_to_tensor([1] * rank, name="dilation_rate")
        return _pool(f"{pooling_type.title()}Pool", rank, input, ksize, strides, padding, data_format, scope)


def _dilated_pool(x: Tensor, ksize: Sequence[int], dilations: Sequence[int], pooling_type: str) -> Tensor:
    """The ops have no dilations, so this combines shifted slices, an axis at a time."""
    for axis in reversed(range(len(ksize))):
        if ksize[axis] > 1:
            reach = (ksize[axis] - 1) * dilations[axis]
            parts = [slice(start, start - reach or None) for start in range(0, reach + 1, dilations[axis])]
            shifted = [x[(slice(None),) * axis + (part,)] for part in parts]
            x = functools.reduce(raw.Maximum, shifted) if pooling_type == "MAX" else raw.AddN(shifted) / len(shifted)
    return x


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """Lays the pixels of each window out along the channels."""
    ksizes = either_spelling("sizes", sizes, "ksizes", ksizes)
    return raw.ExtractImagePatches(images, ksizes=ksizes, strides=strides, rates=rates, padding=padding, name=name)


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> tuple[Tensor, Tensor]:
    """The maxima, and their positions in the flattened image, or batch."""
    if data_format != "NHWC":
        raise ValueError("Data formats other than 'NHWC' are not yet supported")
    results = raw.MaxPoolWithArgmax(
        input,
        ksize=per_axis("ksize", ksize, 2, data_format),
        strides=per_axis("strides", strides, 2, data_format),
        padding=padding,
        Targmax=either_spelling("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
    return tuple(results)
