"""`IndexedSlices`: some rows of a tensor that is otherwise zero, as the gradient of a gather is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor

if TYPE_CHECKING:
    from jitgraph.graph.graph import Graph


class IndexedSlicesValue(NamedTuple):
    """What fetching `IndexedSlices` returns."""

    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices:
    """Stands for the tensor of shape `dense_shape` whose row `indices[i]` is `values[i]`. Repeated rows add up."""

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values = values
        self.indices = indices
        self.dense_shape = dense_shape

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def device(self) -> str:
        return self.values.device

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def graph(self) -> Graph:
        return self.values.graph

    def consumers(self) -> list[Operation]:
        parts = [part for part in (self.values, self.indices, self.dense_shape) if part is not None]
        return list(dict.fromkeys(op for part in parts for op in part.consumers()))

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        dense_shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{dense_shape})"
