"""Writes jitgraph's List ops as TensorFlow's TensorList ops.

In both, an item that was never written reads as zeros of the shape that the reader gives, which is all that the
gradient of a list needs. TensorFlow has no zeros for an item that is itself a list, so those are never left unwritten.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.export import list_types
from jitgraph.graph.export.draft import Draft, Node, Rule, Value, Writer
from jitgraph.graph.export.list_types import ListType
from jitgraph.graph.shapes import TensorShape

_ANY_SHAPE = -1


def rules(draft: Draft) -> dict[str, Rule]:
    lists = _Lists(draft)
    return {
        "ListCreate": lists.create,
        "ListSize": lambda w, node: _length(w, node.inputs[0]),
        "ListWrite": lists.write,
        "ListAssign": lambda w, node: _scatter(w, *node.inputs),
        "ListUnstack": _unstack,
        "ListExtend": lambda w, node: _resize(w, node.inputs[0], _at_least(w, *node.inputs)),
        "ListRead": _read,
        "ListStack": lambda w, node: _stack(w, node, node.inputs[0], _sizes(node.attrs["element_shape"])),
        "ListConcat": _concat,
        "ListSplit": _split,
        "ListAdd": lists.add,
        "ListSum": lists.add,
        "ListAddItem": lists.add_item,
        "ListClear": lists.clear,
        "ListReadGradient": lists.read_gradient,
        "ListStackGradient": _stack_gradient,
        "ListOfGradients": _unstack,
    }


# TensorFlow's ops.


def _sizes(shape: TensorShape) -> Any:
    return _ANY_SHAPE if shape.sizes is None else [-1 if size is None else size for size in shape.sizes]


def _reserve(w: Writer, kind: ListType, length: Any) -> Value:
    attrs = {"element_dtype": kind.dtype, "shape_type": dtypes.int32}
    return w.op("TensorListReserve", [_ANY_SHAPE, length], dtypes.variant, **attrs)


def _length(w: Writer, items: Value) -> Value:
    return w.op("TensorListLength", [items], dtypes.int32)


def _at_least(w: Writer, items: Value, length: Value) -> Value:
    return w.like("Maximum", _length(w, items), length)


def _resize(w: Writer, items: Value, length: Value) -> Value:
    return w.op("TensorListResize", [items, length], dtypes.variant)


def _get(w: Writer, items: Value, index: Value, shape: Any, dtype: dtypes.DType) -> Value:
    return w.op("TensorListGetItem", [items, index, shape], dtype, element_dtype=dtype)


def _set(w: Writer, items: Value, index: Value, item: Value) -> Value:
    return w.op("TensorListSetItem", [items, index, item], dtypes.variant, element_dtype=item.dtype.base_dtype)


def _scatter(w: Writer, items: Value, indices: Value, rows: Value) -> Value:
    dtype = rows.dtype.base_dtype
    return w.op("TensorListScatterIntoExistingList", [items, rows, indices], dtypes.variant, element_dtype=dtype)


def _stack(w: Writer, node: Node, items: Value, shape: Any) -> Value:
    return w.op("TensorListStack", [items, shape], node.attrs["dtype"], element_dtype=node.attrs["dtype"])


def _read(w: Writer, node: Node) -> Value:
    items, index = node.inputs
    return _get(w, items, index, _sizes(node.attrs["element_shape"]), node.attrs["dtype"])


def _unstack(w: Writer, node: Node) -> Value:
    attrs = {"element_dtype": node.attrs["T"], "shape_type": dtypes.int32}
    return w.op("TensorListFromTensor", [node.inputs[0], _ANY_SHAPE], dtypes.variant, **attrs)


def _split(w: Writer, node: Node) -> Value:
    values, lengths = node.inputs
    attrs = {"element_dtype": node.attrs["T"], "shape_type": dtypes.int32}
    return w.op("TensorListSplit", [values, _ANY_SHAPE, lengths], dtypes.variant, **attrs)


def _concat(w: Writer, node: Node) -> list[Value]:
    items, empty = node.inputs
    dtype, shape = node.attrs["T"], node.outputs[0].shape
    no_lengths = w.constant(np.zeros(0, np.int64))
    piece = _sizes(TensorShape(shape.sizes and (None, *shape.sizes[1:])))

    def joined(w: Writer) -> list[Value]:
        inputs, attrs = [items, w.value(piece), no_lengths], {"element_dtype": dtype, "shape_type": dtypes.int32}
        return w.node("TensorListConcatV2", inputs, [dtype, dtypes.int64], **attrs).outputs

    if shape[1:].is_fully_defined():
        return joined(w)
    return w.choose(w.less(0, _length(w, items)), joined, lambda w: [empty, no_lengths])


# Gradients.


def _stack_gradient(w: Writer, node: Node) -> Value:
    items, shape = node.inputs
    return _stack(w, node, _resize(w, items, w.gather(shape, 0)), w.part(shape, 1))


def _lengthened(w: Writer, kind: ListType, items: Value, length: Value) -> Value:
    resized = _resize(w, items, length)
    if not kind.is_nested:
        return resized
    empty = _reserve(w, kind.item, 0)
    return w.repeat(_length(w, items), length, resized, lambda w, index, items: _set(w, items, index, empty))


def _add(w: Writer, kind: ListType, one: Value, other: Value) -> Value:
    length = _at_least(w, one, _length(w, other))
    total = _lengthened(w, kind, one, length)
    if not kind.is_nested:
        return w.like("AddN", total, _resize(w, other, length), N=2)

    def add_next(w: Writer, index: Value, total: Value) -> Value:
        return _add_item(w, kind, total, index, _get(w, other, index, [], dtypes.variant))

    return w.repeat(0, _length(w, other), total, add_next)


def _add_item(w: Writer, kind: ListType, items: Value, index: Value, item: Value) -> Value:
    if kind.is_nested:
        return _set(w, items, index, _add(w, kind.item, _get(w, items, index, [], dtypes.variant), item))
    return _set(w, items, index, w.like("Add", _get(w, items, index, w.shape(item), kind.dtype), item))


def _clear_if_written(w: Writer, kind: ListType, items: Value, index: Value) -> Value:
    # Hidden, or TensorFlow would take it for the shape of a written item too.
    no_elements = w.op("PlaceholderWithDefault", [[0]], dtypes.int32, dtype=dtypes.int32, shape=TensorShape(None))
    item = _get(w, items, index, no_elements, kind.dtype)
    is_written = w.less(0, w.op("Size", [item], dtypes.int32, T=kind.dtype))
    return w.choose(is_written, lambda w: [_set(w, items, index, w.like("ZerosLike", item))], lambda w: [items])[0]


def _refills(node: Node) -> bool:
    """Whether it adds to the one item that has just been cleared."""
    if node.type != "ListAddItem" or node.inputs[0].node.type != "ListClear":
        return False
    indices = node.inputs[0].node.inputs[1].node
    return indices.type == "ExpandDims" and indices.inputs[0] is node.inputs[1]


class _Lists:
    """The rules that need to know more than their own node."""

    def __init__(self, draft: Draft) -> None:
        self._types = list_types.infer(draft)
        # The shapes with which a gradient is read: by list and index, or by list alone where it is stacked.
        self._shapes: dict[tuple[Value, ...], list[Value]] = defaultdict(list)
        for node in draft.understood():
            if node.type in ("ListReadGradient", "ListStackGradient"):
                self._shapes[tuple(node.inputs[:-1])].append(node.inputs[-1])
        # Clearing an item and then adding to it is setting it. Second derivatives are full of that.
        self._settings = set(filter(_refills, draft.understood()))
        readers = Counter(x for node in draft.walk() for x in node.inputs)
        readers.update(x for block in draft.blocks() for x in block.results)
        self._needless = {node.inputs[0].node for node in self._settings if readers[node.inputs[0]] == 1}

    def _type_of(self, node: Node) -> ListType:
        return self._types[node.inputs[0]]

    def create(self, w: Writer, node: Node) -> Value:
        kind, (length,) = self._types[node.outputs[0]], node.inputs
        is_empty = length.node.type == "Const" and not np.any(length.node.attrs["value"])
        if is_empty or not kind.is_nested:
            return _reserve(w, kind, length)
        return _lengthened(w, kind, _reserve(w, kind, 0), length)

    def write(self, w: Writer, node: Node) -> Value:
        items, index, item = node.inputs
        if node.attrs["grows"]:
            items = _resize(w, items, _at_least(w, items, w.like("Add", index, 1)))
        return _set(w, items, index, item)

    def add(self, w: Writer, node: Node) -> Value:
        return _add(w, self._type_of(node), *node.inputs)

    def add_item(self, w: Writer, node: Node) -> Value:
        if node in self._settings:
            return _set(w, *node.inputs)
        return _add_item(w, self._type_of(node), *node.inputs)

    def read_gradient(self, w: Writer, node: Node) -> Value:
        kind, (items, index, shape) = self._type_of(node), node.inputs
        if not kind.is_nested:
            return _get(w, items, index, shape, kind.dtype)
        item = _get(w, items, index, [], dtypes.variant)
        return _lengthened(w, kind.item, item, _at_least(w, item, w.gather(shape, 0)))

    def clear(self, w: Writer, node: Node) -> Value:
        """No op takes an item away, so zeros replace it. Their shape is that with which it was read, if it was."""
        kind, (items, indices) = self._type_of(node), node.inputs
        if node in self._needless:
            return items
        if indices.node.type == "ExpandDims":
            index = indices.node.inputs[0]
            if shape := self._shape_at(node, items, index):
                return _set(w, items, index, w.zeros(shape, kind.dtype))
        elif shape := self._shape_at(node, items):
            return _scatter(w, items, indices, w.zeros(w.join(w.shape(indices), w.part(shape, 1)), kind.dtype))
        count = w.op("Size", [indices], dtypes.int32, T=dtypes.int32)
        return w.repeat(0, count, items, lambda w, k, items: _clear_if_written(w, kind, items, w.gather(indices, k)))

    def _shape_at(self, user: Node, *place: Value) -> Value | None:
        return next((x for x in self._shapes.get(place, ()) if x.node.block is user.block), None)
