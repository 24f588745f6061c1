"""Grouping rows by id: combining them, counting them, dealing them out and putting them back together."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jitgraph.api import arrays
from jitgraph.graph import dtypes
from jitgraph.graph.convert import constant, convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.segments import per_row

__all__ = [
    "bincount",
    "dynamic_partition",
    "dynamic_stitch",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "sparse_segment_mean",
    "sparse_segment_sqrt_n",
    "sparse_segment_sum",
    "unique",
    "unique_with_counts",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct elements of a vector in order of appearance, and each element's place among them."""
    return Unique(*raw.Unique(x, out_idx=out_idx, name=name))


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    """Like `unique`, and how often each distinct element occurs."""
    return UniqueWithCounts(*raw.UniqueWithCounts(x, out_idx=out_idx, name=name))


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """For each `k`, the rows of `data` whose partition is `k`."""
    return raw.DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    """The tensor whose row `indices[k][i]` is `data[k][i]`."""
    return raw.DynamicStitch(indices, data, name=name)


def _named(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = name
    return function


def _sorted(kind: str) -> Callable[..., Tensor]:
    def combine(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        """Combines the rows that have the same id. The ids must be sorted."""
        return getattr(raw, f"Segment{kind}")(data, segment_ids, name=name)

    return _named(f"segment_{kind.lower()}", combine)


def _unsorted(kind: str) -> Callable[..., Tensor]:
    def combine(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        """Combines the rows that have the same id, and leaves out those whose id is negative."""
        return getattr(raw, f"UnsortedSegment{kind}")(data, segment_ids, num_segments, name=name)

    return _named(f"unsorted_segment_{kind.lower()}", combine)


def _picking(kind: str, suffix: str) -> Callable[..., Tensor]:
    def combine(data: Any, indices: Any, segment_ids: Any, name: str | None = None, num_segments: Any = None) -> Tensor:
        """Combines those of the rows `data[indices]` that have the same id. The ids must be sorted."""
        if num_segments is None:
            return getattr(raw, f"SparseSegment{kind}")(data, indices, segment_ids, name=name)
        return getattr(raw, f"SparseSegment{kind}WithNumSegments")(data, indices, segment_ids, num_segments, name=name)

    return _named(f"sparse_segment_{suffix}", combine)


segment_sum = _sorted("Sum")
segment_mean = _sorted("Mean")
segment_prod = _sorted("Prod")
segment_max = _sorted("Max")
segment_min = _sorted("Min")
unsorted_segment_sum = _unsorted("Sum")
unsorted_segment_prod = _unsorted("Prod")
unsorted_segment_max = _unsorted("Max")
unsorted_segment_min = _unsorted("Min")
sparse_segment_sum = _picking("Sum", "sum")
sparse_segment_mean = _picking("Mean", "mean")
sparse_segment_sqrt_n = _picking("SqrtN", "sqrt_n")


def _sums_and_lengths(data: Any, ids: Any, count: Any) -> tuple[Tensor, Tensor]:
    """An empty segment has length one here, so that dividing leaves it zero."""
    data, ids = convert_to_tensor(data), convert_to_tensor(ids)
    lengths = unsorted_segment_sum(arrays.ones(arrays.shape(ids), data.dtype.base_dtype), ids, count)
    sums = unsorted_segment_sum(data, ids, count)
    return sums, per_row(raw.Maximum(lengths, 1), sums)


def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """The mean of the rows that have the same id, and zero where there are none."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        sums, lengths = _sums_and_lengths(data, segment_ids, num_segments)
        return sums / lengths


def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """The sum of the rows that have the same id, over the root of their number."""
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        sums, lengths = _sums_and_lengths(data, segment_ids, num_segments)
        return sums / raw.Sqrt(lengths)


def bincount(
    arr: Any, weights: Any = None, minlength: Any = None, maxlength: Any = None, dtype: Any = dtypes.int32
) -> Tensor:
    """How often each number from 0 up occurs in `arr`, or the sum of its weights."""
    with name_scope("bincount", values=[arr, weights]):
        arr = convert_to_tensor(arr, dtypes.int32, name="arr")
        size = raw.Maximum(raw.Max(arrays.reshape(arr, [-1]), 0), -1) + 1
        if minlength is not None:
            size = raw.Maximum(convert_to_tensor(minlength, dtypes.int32, name="minlength"), size)
        if maxlength is not None:
            size = raw.Minimum(convert_to_tensor(maxlength, dtypes.int32, name="maxlength"), size)
        if weights is not None:
            return unsorted_segment_sum(convert_to_tensor(weights, name="weights"), arr, size)
        return raw.Bincount(arr, size, constant([], dtype))
