"""The ways in which convolutions and pools let their callers describe a window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.api.arrays import expand_dims, squeeze
from jitgraph.graph.tensor import Tensor

_FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def format_for(rank: int, data_format: str | None) -> str:
    """The name of the layout for `rank` spatial axes that has its channels where `data_format` does."""
    if rank not in _FORMATS:
        raise ValueError(f"The input must have 1, 2 or 3 spatial dimensions, not {rank}.")
    if data_format is not None and not any(data_format in names for names in _FORMATS.values()):
        raise ValueError(f"Unknown data_format: {data_format}")
    return _FORMATS[rank][is_channels_first(data_format)]


def per_axis(name: str, value: Any, rank: int, data_format: str | None) -> list[Any]:
    """A number for every axis, from None, one number, or one for each of `rank` spatial axes."""
    values = [1] if value is None else list(value) if np.iterable(value) else [value]
    if len(values) == rank + 2:
        return values
    if len(values) not in (1, rank):
        raise ValueError(f"{name} should be of length 1, {rank} or {rank + 2} but was {len(values)}")
    values *= rank // len(values)
    return [1, 1, *values] if is_channels_first(data_format) else [1, *values, 1]


def check_not_both(strides: Any, dilations: Any) -> None:
    if max(strides) > 1 and max(dilations) > 1:
        raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")


class OneRow:
    """Presents sequences as images of one row, since the ops have no form with one spatial axis."""

    def __init__(self, data_format: str | None) -> None:
        self.data_format = format_for(2, data_format)
        self.axis = 2 if is_channels_first(data_format) else 1

    def per_axis(self, name: str, value: Any) -> list[Any]:
        values = per_axis(name, value, 1, self.data_format)
        return [*values[: self.axis], 1, *values[self.axis :]]

    def apply(self, operation: Callable[[Tensor], Tensor], sequences: Any) -> Tensor:
        return squeeze(operation(expand_dims(sequences, self.axis)), [self.axis])
