"""`Tensor`: the symbolic handle to one output of an operation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from jitgraph.graph.dtypes import DType
from jitgraph.graph.errors import OperatorNotAllowedInGraphError
from jitgraph.graph.operand import Operand
from jitgraph.graph.shapes import TensorShape, as_shape
from jitgraph.graph.stacks import session_for

if TYPE_CHECKING:
    from jitgraph.graph.graph import Graph
    from jitgraph.graph.operation import Operation


class Tensor(Operand):
    """One output of an operation. It has a type and a static shape, but a value only within a run."""

    def __init__(self, op: Operation, value_index: int, dtype: DType, shape: Any = None) -> None:
        self.op = op
        self.graph: Graph = op.graph
        self.value_index = value_index
        self.dtype = dtype
        self.shape: TensorShape = as_shape(shape)
        self._consumers: list[Operation] = []

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Adds what `shape` knows to the static shape."""
        shape = as_shape(shape)
        mine, theirs = self.shape.sizes, shape.sizes
        if mine is not None and theirs is not None:
            context = f"Cannot give {self.name} of shape {self.shape} the shape {shape}."
            if len(mine) != len(theirs):
                raise ValueError(f"Shapes must be equal rank, but are {len(mine)} and {len(theirs)}. {context}")
            for axis, (a, b) in enumerate(zip(mine, theirs)):
                if a is not None and b is not None and a != b:
                    raise ValueError(f"Dimension {axis} in both shapes must be equal, but are {a} and {b}. {context}")
        self.shape = self.shape.merge_with(shape)

    def consumers(self) -> list[Operation]:
        """Returns the operations that read this tensor, each once for every input that it fills."""
        return list(self._consumers)

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Returns this tensor's value in the given or the default session."""
        return session_for(self.graph, session, "evaluate tensor using `eval()`").run(self, feed_dict)

    def __iter__(self) -> NoReturn:
        raise OperatorNotAllowedInGraphError(
            f"iterating over `tf.Tensor` is not allowed in Graph execution ({self.name}). Use tf.unstack or tf.map_fn."
        )

    def __bool__(self) -> NoReturn:
        raise OperatorNotAllowedInGraphError(
            f"using a `tf.Tensor` as a Python `bool` is not allowed in Graph execution ({self.name}). "
            "Use `is not None` to test that it exists, or tf.cond to branch on its value."
        )

    def __len__(self) -> NoReturn:
        raise TypeError(f"len is not well defined for symbolic Tensors ({self.name}). Use its `shape`.")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise NotImplementedError(f"Cannot convert a symbolic Tensor ({self.name}) to a numpy array.")

    def __str__(self) -> str:
        shape = "" if self.shape.sizes is None else f", shape={self.shape}"
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"
