"""`SparseTensor`: three tensors that list the elements of a fourth, which is otherwise zero."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.stacks import session_for

if TYPE_CHECKING:
    from jitgraph.graph.graph import Graph


class SparseTensorValue(NamedTuple):
    """What a `SparseTensor` is fed, and what fetching one returns."""

    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor:
    """Stands for the tensor of shape `dense_shape` that holds `values[i]` at the coordinates `indices[i]`."""

    is_tensor_like = True

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, name="indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, name="dense_shape")
        listed = self.indices.shape.with_rank(2)
        listed[:1].assert_is_compatible_with(self.values.shape.with_rank(1))
        listed[1:].assert_is_compatible_with(self.dense_shape.shape.with_rank(1))

    @classmethod
    def from_value(cls, sparse_tensor_value: SparseTensor | SparseTensorValue) -> SparseTensor:
        if not isinstance(sparse_tensor_value, SparseTensor | SparseTensorValue):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {sparse_tensor_value}.")
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def graph(self) -> Graph:
        return self.indices.graph

    @property
    def shape(self) -> TensorShape:
        return self.get_shape()

    def consumers(self) -> list[Operation]:
        parts = self.indices, self.values, self.dense_shape
        return list(dict.fromkeys(op for part in parts for op in part.consumers()))

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        """Returns the value in the given or the default session."""
        return session_for(self.graph, session, "evaluate tensor using `eval()`").run(self, feed_dict)

    def __str__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"

    if TYPE_CHECKING:  # These need ops, so `jitgraph.ops` installs them.

        def get_shape(self) -> TensorShape: ...
        def __mul__(self, dense: Any) -> SparseTensor: ...
        def __div__(self, dense: Any) -> SparseTensor: ...
        def __truediv__(self, dense: Any) -> SparseTensor: ...
