"""`tf.TensorArray`: a list of tensors that loops fill and read."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.scopes import control_dependencies, name_scope
from jitgraph.graph.shapes import TensorShape, as_shape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.regions import LoopBuilder, inside
from jitgraph.ops.static import known_scalar

__all__ = ["TensorArray"]


@dataclass
class _Facts:
    """What all the versions of one array share. A write inside a loop tells those outside it the elements' shape."""

    element_shape: TensorShape
    size: int | None


class TensorArray:
    """Writing gives a new array. An element may be read, or written, more than once."""

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Any = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None or flow is not None:
            raise NotImplementedError("A TensorArray cannot be made from a handle and a flow")
        if size is None:
            raise ValueError("Size must be provided if handle is not provided")
        self._dtype = dtypes.as_dtype(dtype).base_dtype
        self._grows = bool(dynamic_size)
        self._infers_shape = infer_shape or element_shape is not None
        with name_scope(name, "TensorArray", [size]) as scope:
            self._size = convert_to_tensor(size, dtypes.int32, name="size")
            self._items: Tensor = raw.ListCreate(self._size, name=scope)
        self._facts = _Facts(as_shape(element_shape), None if self._grows else known_scalar(self._size))

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def dynamic_size(self) -> bool:
        return self._grows

    @property
    def element_shape(self) -> TensorShape:
        return self._facts.element_shape

    @property
    def flow(self) -> Tensor:
        """A scalar that is ready once all the writes so far have happened."""
        with control_dependencies([self._items]):
            return constant(0.0, name="flow")

    def identity(self) -> TensorArray:
        return self._with(raw.Identity(self._items))

    def size(self, name: str | None = None) -> Tensor:
        return raw.ListSize(self._items, name=name or "TensorArraySizeV3")

    def close(self, name: str | None = None) -> Operation:
        """Nothing needs closing: a run frees its lists."""
        return raw.NoOp(name=name or "TensorArrayCloseV3")

    def read(self, index: Any, name: str | None = None) -> Tensor:
        name = name or "TensorArrayReadV3"
        return raw.ListRead(self._items, index, dtype=self._dtype, element_shape=self.element_shape, name=name)

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayWrite", [self._items, index, value]):
            value = self._accept(value, leading=0)
            return self._with(raw.ListWrite(self._items, index, value, grows=self._grows))

    def stack(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayStack", [self._items]):
            stacked = raw.ListStack(self._items, dtype=self._dtype, element_shape=self.element_shape)
            stacked.set_shape(TensorShape([self._facts.size]).concatenate(self.element_shape))
            return stacked

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayGather", [self._items, indices]):
            indices = convert_to_tensor(indices, dtypes.int32, name="indices")
            if self._infers_shape:
                return raw.GatherV2(self.stack(), indices, 0)
            return raw.ListStack(self._picked(indices), dtype=self._dtype)

    def _picked(self, indices: Tensor) -> Tensor:
        """A list of these elements alone, since the others may have other shapes."""
        count, loop = raw.Size(indices), LoopBuilder()
        position = loop.add_variable(constant(0), TensorShape(()))
        picked = loop.add_variable(raw.ListCreate(count), TensorShape(()))
        with inside(loop.condition):
            proceed = loop.condition.parameters[0] < count
        with inside(loop.body):
            results = [position + 1, raw.ListWrite(picked, position, self.read(indices[position]))]
        return loop.finish(proceed, results).outputs[1]

    def concat(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayConcat", [self._items]):
            sizes = self.element_shape.sizes
            empty = constant([], self._dtype, [0, *(size or 0 for size in (sizes or ())[1:])])
            # Its shape is only the answer for an array with no elements.
            loose = raw.PlaceholderWithDefault(empty, shape=TensorShape(sizes and (None, *sizes[1:])))
            return raw.ListConcat(self._items, loose)[0]

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayUnstack", [self._items, value]):
            value = self._accept(value, leading=1)
            if self._items.op.type == "ListCreate":
                return self._with(raw.ListExtend(raw.ListUnstack(value), self._size, grows=self._grows))
            return self.scatter(raw.Range(0, raw.Shape(value)[0], 1), value)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayScatter", [self._items, indices, value]):
            return self._with(raw.ListAssign(self._items, indices, self._accept(value, leading=1), grows=self._grows))

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArraySplit", [self._items, value, lengths]):
            value = convert_to_tensor(value, self._dtype, name="value")
            self._learn(TensorShape([None]).concatenate(value.shape[1:]))
            pieces = raw.ListSplit(value, raw.Cast(lengths, DstT=dtypes.int64))
            return self._with(raw.ListExtend(pieces, raw.ListSize(self._items), grows=self._grows))

    def _with(self, items: Tensor) -> TensorArray:
        version = copy.copy(self)
        version._items = items
        return version

    def _accept(self, value: Any, leading: int) -> Tensor:
        """A tensor whose axes after the `leading` ones are those of an element."""
        tensor = convert_to_tensor(value, self._dtype, name="value")
        self._learn(tensor.shape[leading:])
        return tensor

    def _learn(self, shape: TensorShape) -> None:
        if self._infers_shape:
            if not shape.is_compatible_with(self.element_shape):
                raise ValueError(
                    f"Inconsistent shapes: saw {shape} but expected {self.element_shape} (and infer_shape=True)"
                )
            self._facts.element_shape = self.element_shape.merge_with(shape)
