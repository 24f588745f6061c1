"""Each thread's stacks of default graphs and sessions. They sit below `Graph` and `Tensor`, which both use them."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from jitgraph.graph.graph import Graph

T = TypeVar("T")


class _ThreadDefaults(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []
        # The default graph outside every `as_default` block, made on first use.
        self.root_graph: Graph | None = None


this_thread = _ThreadDefaults()


class Pushed(Generic[T]):
    """Keeps an item on the entering thread's stack for a `with` block.

    Blocks may end in any order, since an interactive session ends its own whenever it is closed.
    """

    def __init__(self, stack_name: str, item: T) -> None:
        self._stack_name = stack_name
        self._item = item

    def __enter__(self) -> T:
        self._stack = getattr(this_thread, self._stack_name)
        self._stack.append(self._item)
        return self._item

    def __exit__(self, *exception: object) -> None:
        for position in reversed(range(len(self._stack))):
            if self._stack[position] is self._item:
                del self._stack[position]
                return


def session_for(graph: Graph, session: Any, action: str) -> Any:
    """Returns `session`, or else the default one, after checking that it runs `graph`."""
    if session is None:
        if not this_thread.sessions:
            raise ValueError(f"Cannot {action}: No default session is registered. Pass `session`, or enter one.")
        session = this_thread.sessions[-1]
    if session.graph is not graph:
        raise ValueError(f"Cannot {action}: its graph is different from the session's graph.")
    return session
