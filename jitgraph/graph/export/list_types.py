"""Infers what each list holds. jitgraph's lists do not say, and TensorFlow's must from the start."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.export.draft import Draft, Node, Value

_WRITERS = frozenset({"ListWrite", "ListAddItem", "TensorListSetItem", "TensorListPushBack"})  # Of their last input.
_READERS = frozenset(
    {"ListRead", "ListReadGradient", "TensorListGetItem", "TensorListPopBack"}
)  # Into their last output.


class ListType:
    """What some lists hold. Types that turn out to be the same are joined, and one then answers for all."""

    def __init__(self) -> None:
        self._same: ListType = self
        self._dtype: DType | None = None
        self._item: ListType | None = None

    @property
    def dtype(self) -> DType:
        """Any will do for a list that is neither written nor read."""
        return self._root()._dtype or dtypes.float32

    @property
    def is_nested(self) -> bool:
        return self.dtype is dtypes.variant

    @property
    def item(self) -> ListType:
        """The type of the lists in a list of lists."""
        root = self._root()
        root._item = root._item or ListType()
        return root._item

    def hold(self, dtype: DType | None, user: Node) -> None:
        root = self._root()
        if dtype and root._dtype and dtype is not root._dtype:
            raise ValueError(f"Cannot export '{user.name}': its list holds both {dtype.name} and {root._dtype.name}.")
        root._dtype = root._dtype or dtype

    def join(self, other: ListType, user: Node) -> None:
        root, other = self._root(), other._root()
        if root is not other:
            other._same = root
            root.hold(other._dtype, user)
            if other._item:
                root.item.join(other._item, user)

    def _root(self) -> ListType:
        found = self
        while found._same is not found:
            found._same = found._same._same
            found = found._same
        return found


def infer(draft: Draft) -> dict[Value, ListType]:
    types: dict[Value, ListType] = defaultdict(ListType)
    for node in draft.understood():
        item = node.inputs[-1] if node.type in _WRITERS else node.outputs[-1] if node.type in _READERS else None
        for group in _alike(node):
            lists = [types[x] for x in group if x.dtype is dtypes.variant and x is not item]
            for other in lists[1:]:
                lists[0].join(other, node)
            if lists and node.type.startswith(("List", "TensorList")):
                lists[0].hold(node.attrs.get("element_dtype") or node.attrs.get("dtype") or node.attrs.get("T"), node)
                if item is not None and item.dtype is dtypes.variant:
                    lists[0].item.join(types[item], node)
    return types


def _alike(node: Node) -> Iterable[Iterable[Value]]:
    """Groups of values, within each of which all lists have one type."""
    if node.type == "While":
        condition, body = node.blocks
        return zip(node.inputs, condition.parameters, body.parameters, body.results, node.outputs, strict=True)
    if node.type == "If":
        return zip(node.outputs, *(branch.results for branch in node.blocks))
    if node.type == "IdentityN":
        return zip(node.inputs, node.outputs)
    return [node.inputs + node.outputs]
