"""What the ops on batches of images share: their two layouts, and index maps along one axis."""

from collections.abc import Sequence
from typing import TypeVar

from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops.sizes import inserted, replaced

T = TypeVar("T")

FORMATS = b"NHWC", b"NCHW"


def channel_axis(data_format: bytes) -> int:
    if data_format not in FORMATS:
        raise ValueError(f'The data format "{data_format.decode()}" is not one of "NHWC" and "NCHW"')
    return data_format.index(b"C")


def moved(items: Sequence[T], source: int, target: int) -> tuple[T, ...]:
    """Sizes or axes, with one of them put elsewhere."""
    return inserted(replaced(items, source), target, items[source])


def add_along(b: Builder, axis: int, size: Dim, *terms: tuple[Node, Node]) -> Node:
    """The transpose of gathers along an axis of this size. Each term is a vector of positions, and their values."""
    first = terms[0][1]
    axes = range(first.ndim)
    total = b.full((size, *replaced(first.shape, axis)), 0, first.dtype)
    for positions, values in terms:
        total = b.scatter(total, positions, b.transpose(values, moved(axes, axis, 0)), Prim.ADD)
    return b.transpose(total, moved(axes, 0, axis))
