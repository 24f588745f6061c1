"""Groups of operations that lower together though they do not lower one by one.

The gradient of a broadcast is `Reshape(Sum(grad, BroadcastGradientArgs(...)), shape)`. Where sizes depend on data, so
do the axes and the rank of that sum, but the three together just sum back to a shape.
"""

from collections.abc import Container
from typing import NamedTuple

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Shape
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node


class StretchedAxes(NamedTuple):
    """Stands for the axes along which an operand of this shape was repeated."""

    shape: Shape


def only_unbroadcasts(op: Operation, lowered: Container[Operation], escaping: Container[Tensor]) -> bool:
    """Whether `op` is a BroadcastGradientArgs that is used in that way alone."""

    def feeds_only(tensor: Tensor, op_type: str, position: int) -> bool:
        users = [user for user in tensor.consumers() if user in lowered]
        return tensor not in escaping and all(u.type == op_type and u.inputs[position] is tensor for u in users)

    sums = [user for axes in op.outputs for user in axes.consumers() if user in lowered]
    are_summed = op.type == "BroadcastGradientArgs" and all(feeds_only(axes, "Sum", 1) for axes in op.outputs)
    return are_summed and all(feeds_only(each.outputs[0], "Reshape", 0) for each in sums)


def sum_to(b: Builder, x: Node, shape: Shape) -> Node:
    shape = (1,) * (x.ndim - len(shape)) + shape
    x = b.reduce(Prim.ADD, x, [axis for axis, size in enumerate(shape) if size == 1], keepdims=True)
    for axis, size in enumerate(shape):
        if size != x.shape[axis]:  # Either they are equal after all, or every row goes into the one.
            order = [axis, *(k for k in range(x.ndim) if k != axis)]
            rows = b.transpose(x, order)
            b.require(size, "a size must not be negative")
            places = b.apply(Prim.MIN, b.iota(rows.shape[:1]), b.dim(size - 1))
            summed = b.scatter(b.full((size, *rows.shape[1:]), 0, x.dtype), places, rows, Prim.ADD)
            x = b.transpose(summed, [order.index(k) for k in range(x.ndim)])
    return x
