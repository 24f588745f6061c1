"""`Unique` and `UniqueWithCounts`, whose results have a size that depends on the data."""

import numpy as np

from jitgraph.graph.dtypes import DType
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops.partitions import number_chosen
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, insist


def _shape(x: Tensor) -> list[Sizes]:
    check_rank(1, x)
    return [(None,), x.shape.sizes]


def _unique(x: np.ndarray) -> list[np.ndarray]:
    """The distinct elements in order of appearance, and each element's place among them. NaNs are all distinct."""
    if x.ndim != 1:
        raise ValueError("unique expects a 1D vector.")
    _, firsts, sorted_places = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(firsts)
    return [x[firsts[order]], np.argsort(order)[sorted_places]]


def _unique_with_counts(x: np.ndarray) -> list[np.ndarray]:
    distinct, places = _unique(x)
    return [distinct, places, np.bincount(places)]


def _first_occurrences(b: Builder, x: Node) -> Node:
    if x.dtype.kind != "f":
        return b.first_equal(b.cast(x, np.int32) if x.dtype == bool else x)
    # Floats are equal when their bits are, except that the two zeros are equal and a NaN equals nothing.
    bits = b.select(x.eq(0), 0, b.bitcast(x, f"i{x.dtype.itemsize}"))
    return b.select(x.eq(x), b.first_equal(bits), b.iota(x.shape))


def _lower(b: Builder, x: Node, *, out_idx: DType) -> list[Node]:
    insist(x.ndim == 1, "unique expects a vector")
    firsts = _first_occurrences(b, x)
    numbers, count = number_chosen(b, firsts.eq(b.iota(x.shape)))
    return [b.scatter(b.full((count,), 0, x.dtype), numbers, x), b.cast(b.gather(numbers, firsts), out_idx.numpy)]


def _lower_with_counts(b: Builder, x: Node, *, out_idx: DType) -> list[Node]:
    distinct, places = _lower(b, x, out_idx=out_idx)
    counts = b.scatter(b.full(distinct.shape, 0, INDEX), places, b.full(x.shape, 1, INDEX), Prim.ADD)
    return [distinct, places, b.cast(counts, places.dtype)]


def _sample(draw: Draw) -> Sample:
    x = draw.array(draw.shape(1, 1), dtype=np.int32).astype(draw.dtype)
    return Sample(x, out_idx=draw.choice(("int32", "int64")))


define(
    "Unique(x: T) -> y: T, idx: out_idx; T: type; out_idx: index = int32",
    shape=_shape,
    reference=_unique,
    lower=_lower,
    sample=_sample,
)
define(
    "UniqueWithCounts(x: T) -> y: T, idx: out_idx, count: out_idx; T: type; out_idx: index = int32",
    shape=lambda x: [*_shape(x), (None,)],
    reference=_unique_with_counts,
    lower=_lower_with_counts,
    sample=_sample,
)
