"""The time by which the run in this thread must end. Loops check it as they go."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from jitgraph.graph import errors
from jitgraph.graph.operation import Operation

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


@contextmanager
def within(milliseconds: int) -> Iterator[None]:
    token = _deadline.set(time.monotonic() + milliseconds / 1000)
    try:
        yield
    finally:
        _deadline.reset(token)


def check(op: Operation) -> None:
    deadline = _deadline.get()
    if deadline is not None and time.monotonic() > deadline:
        raise errors.DeadlineExceededError(None, op, "Timed out waiting for the run to finish")
