"""Ops that combine the rows that have the same id. Each is one scatter, so it costs by the rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph.convert import register_tensor_conversion_function
from jitgraph.graph.dtypes import DType
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.indexing import first_wrong
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, described_shape, insist, lowered_shape, merged, shape_text
from jitgraph.ops.static import known_scalar


def sizes_after(data: Tensor, ids: Tensor) -> Sizes:
    """The shape of a row of `data`, whose own shape must start with that of `ids`."""
    sizes, leading = data.shape.sizes, ids.shape.sizes
    if sizes is None or leading is None:
        return None
    merged(sizes[: len(leading)], leading)
    return sizes[len(leading) :]


def lowered_count(b: Builder, count: Node) -> Dim:
    """For lowerings: the size that a scalar operand gives."""
    return lowered_shape(b, b.reshape(b.conform(count, ()), (1,)))[0]


def previous_rows(b: Builder, x: Node) -> Node:
    """For lowerings: the row before each. The first row stands in for its own."""
    return b.gather(x, b.apply(Prim.MAX, b.iota(x.shape[:1]) - 1, 0))


# Gradients. Each gets the gradient of the segment that a row went into, and returns that of the row.


def _rows_of(segments: Tensor, ids: Tensor) -> Tensor:
    """The segment of each id, and zeros for a negative one."""
    rows = raw.GatherV2(segments, raw.Maximum(ids, 0), 0)
    return raw.SelectV2(per_row(ids >= 0, rows), rows, 0)


def per_row(values: Tensor, rows: Tensor) -> Tensor:
    """A value for each row, shaped so that it broadcasts over the row."""
    if values.shape.rank is not None and rows.shape.rank is not None:
        return values[..., *[None] * (rows.shape.rank - values.shape.rank)]
    ones = raw.OnesLike(raw.Shape(rows)[raw.Rank(values) :])
    return raw.Reshape(values, raw.ConcatV2([raw.Shape(values), ones], 0))


def _total_beside(op: Operation, flags: Tensor) -> Tensor:
    """For each element of the data, how many in its segment are flagged."""
    ids, counts = op.inputs[1], raw.Cast(flags, DstT=op.outputs[0].dtype)
    return _rows_of(raw.UnsortedSegmentSum(counts, ids, raw.Shape(op.outputs[0])[0]), ids)


def _extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Elements that tie share alike."""
    data, ids = op.inputs[:2]
    is_extreme = raw.Equal(data, _rows_of(op.outputs[0], ids))
    return raw.SelectV2(is_extreme, grad / raw.Maximum(_total_beside(op, is_extreme), 1), 0)


def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    """The product of the others in the segment, found without dividing by zero."""
    data, ids = op.inputs[:2]
    is_zero = raw.Equal(data, 0)
    factors = raw.Select(is_zero, raw.OnesLike(data), data)
    products = _rows_of(raw.UnsortedSegmentProd(factors, ids, raw.Shape(op.outputs[0])[0]), ids)
    has_no_other_zero = raw.Equal(_total_beside(op, is_zero), raw.Cast(is_zero, DstT=data.dtype))
    return raw.SelectV2(has_no_other_zero, grad * products / factors, 0)


def _limits(dtype: np.dtype) -> Any:
    return np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)


class _Combiner(NamedTuple):
    types: str
    ufunc: np.ufunc
    prim: Prim
    start: Callable[[np.dtype], Any]
    gradient: Callable[[Operation, Tensor], Tensor]


_COMBINERS = {
    "Sum": _Combiner("numeric", np.add, Prim.ADD, lambda dtype: 0, lambda op, grad: grad),
    "Prod": _Combiner("numeric", np.multiply, Prim.MUL, lambda dtype: 1, _product_gradient),
    "Max": _Combiner("real", np.fmax, Prim.MAX, lambda dtype: _limits(dtype).min, _extreme_gradient),
    "Min": _Combiner("real", np.fmin, Prim.MIN, lambda dtype: _limits(dtype).max, _extreme_gradient),
}


def _draw_data(draw: Draw, shape: tuple[int, ...]) -> np.ndarray:
    """Floats are near one, so that their products stay moderate, and far enough apart not to tie."""
    if draw.dtype.kind != "f":
        return draw.array(shape)
    size = int(np.prod(shape))
    return draw.rng.permutation(np.linspace(0.5, 1.5, size)).reshape(shape).astype(draw.dtype)


# Ids in any order. Rows with a negative id are left out.


def _bad_segment(ids: np.ndarray, count: Any) -> str:
    element, position = first_wrong("segment_ids", ids >= count)
    return f"{element} = {ids[position]} is out of range [0, {count})"


def _unsorted_shape(data: Tensor, ids: Tensor, count: Tensor) -> Sizes:
    check_rank(0, count)
    row = sizes_after(data, ids)
    return None if row is None else (known_scalar(count), *row)


def _unsorted_sample(draw: Draw) -> Sample:
    data, count = _draw_data(draw, draw.shape(1)), draw.integer(1, 5)
    ids = draw.array(data.shape[: draw.integer(1, data.ndim)], -1, count - 1, np.int32)
    return Sample(data, ids, np.array(count, np.int32))


def _define_unsorted(name: str, combiner: _Combiner) -> None:
    def reference(data: np.ndarray, ids: np.ndarray, count: np.ndarray) -> np.ndarray:
        check_rank(0, count)
        if data.shape[: ids.ndim] != ids.shape:
            shapes = shape_text(data.shape), shape_text(ids.shape)
            raise ValueError(f"data.shape = {shapes[0]} does not start with segment_ids.shape = {shapes[1]}")
        result = np.full(described_shape(count[None]) + data.shape[ids.ndim :], combiner.start(data.dtype), data.dtype)
        if (ids >= count).any():
            raise ValueError(_bad_segment(ids, count))
        combiner.ufunc.at(result, ids[ids >= 0], data[ids >= 0])
        return result

    def lower(b: Builder, data: Node, ids: Node, count: Node) -> Node:
        shape = (lowered_count(b, count), *data.shape[ids.ndim :])
        b.check(b.cast(ids, INDEX) < b.cast(count, INDEX), _bad_segment, ids, count)
        return b.scatter(b.full(shape, combiner.start(data.dtype), data.dtype), ids, data, combiner.prim)

    define(
        f"UnsortedSegment{name}(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> output: T; "
        f"T: {combiner.types}; Tindices: index; Tnumsegments: index = int32",
        shape=_unsorted_shape,
        reference=reference,
        lower=lower,
        gradient=lambda op, grad: [combiner.gradient(op, _rows_of(grad, op.inputs[1])), None, None],
        sample=_unsorted_sample,
    )


def _densify(slices: IndexedSlices, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if slices.dense_shape is None:
        raise ValueError(f"Tensor conversion requested for IndexedSlices without dense_shape: {slices}")
    return raw.UnsortedSegmentSum(slices.values, slices.indices, slices.dense_shape[0], name=name)


register_tensor_conversion_function(IndexedSlices, _densify)


# Sorted ids, the last of which decides the number of segments. A segment without rows is zero, or one in a product.


def _bad_order(ids: np.ndarray) -> str:
    if (ids[:-1] > ids[1:]).any():
        return "segment ids are not increasing"
    return f"Segment id {ids[0]} out of range: segment ids must be >= 0"


def count_sorted(ids: np.ndarray) -> int:
    """For references: checks the ids, and returns the number of segments."""
    if ids.ndim != 1:
        raise ValueError("segment_ids should be a vector.")
    if (np.diff(ids, prepend=0) < 0).any() or (ids < 0).any():
        raise ValueError(_bad_order(ids))
    return int(ids.max(initial=-1)) + 1


def lower_count_sorted(b: Builder, ids: Node) -> Node:
    """For lowerings: checks the ids, and returns the number of segments."""
    insist(ids.ndim == 1, "segment ids must be a vector")
    b.check((ids >= 0) & (ids >= previous_rows(b, ids)), _bad_order, ids)
    return b.apply(Prim.MAX, b.reduce(Prim.MAX, b.cast(ids, INDEX), [0]), -1) + 1


def segment_lengths(ids: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """For references: the number of rows in each segment, shaped to broadcast over `segments`."""
    return np.bincount(ids, minlength=len(segments)).reshape(len(segments), *(1,) * (segments.ndim - 1))


def lower_segment_lengths(b: Builder, ids: Node, segments: Node) -> Node:
    """For lowerings: the number of rows in each segment, shaped like `segments`."""
    lengths = b.scatter(b.full(segments.shape[:1], 0, INDEX), ids, b.full(ids.shape, 1, INDEX), Prim.ADD)
    return b.broadcast_to(b.reshape(lengths, lengths.shape + (1,) * (segments.ndim - 1)), segments.shape)


def draw_sorted_ids(draw: Draw, count: int) -> np.ndarray:
    return np.sort(draw.array((count,), 0, 5, np.int32))


def _sorted_shape(data: Tensor, ids: Tensor) -> Sizes:
    check_least_rank(1, data)
    check_rank(1, ids)
    return None if data.shape.sizes is None else (None, *data.shape.sizes[1:])


def _start_of_sorted(combiner: _Combiner, dtype: np.dtype) -> Any:
    """Unlike with unsorted ids, an infinity can be a segment's extreme."""
    infinities = {Prim.MAX: -np.inf, Prim.MIN: np.inf} if dtype.kind == "f" else {}
    return infinities.get(combiner.prim, combiner.start(dtype))


def _combine_sorted(combiner: _Combiner, data: np.ndarray, ids: np.ndarray) -> np.ndarray:
    if ids.ndim == 1 and data.shape[:1] != ids.shape:
        raise ValueError("segment_ids should be the same size as dimension 0 of input.")
    result = np.full((count_sorted(ids), *data.shape[1:]), _start_of_sorted(combiner, data.dtype), data.dtype)
    combiner.ufunc.at(result, ids, data)
    return np.where(segment_lengths(ids, result) > 0, result, combiner.prim is Prim.MUL)


def _lower_sorted(combiner: _Combiner, b: Builder, data: Node, ids: Node) -> Node:
    shape = (b.count(lower_count_sorted(b, ids)), *data.shape[1:])
    result = b.scatter(b.full(shape, _start_of_sorted(combiner, data.dtype), data.dtype), ids, data, combiner.prim)
    if combiner.prim in (Prim.ADD, Prim.MUL):
        return result
    return b.select(lower_segment_lengths(b, ids, result) > 0, result, 0)


def _sorted_sample(draw: Draw) -> Sample:
    data = _draw_data(draw, draw.shape(1))
    return Sample(data, draw_sorted_ids(draw, len(data)))


def _define_sorted(name: str, combiner: _Combiner) -> None:
    define(
        f"Segment{name}(data: T, segment_ids: Tindices) -> output: T; T: {combiner.types}; Tindices: index",
        shape=_sorted_shape,
        reference=lambda data, ids: _combine_sorted(combiner, data, ids),
        lower=lambda b, data, ids: _lower_sorted(combiner, b, data, ids),
        gradient=lambda op, grad: [combiner.gradient(op, raw.GatherV2(grad, op.inputs[1], 0)), None],
        sample=_sorted_sample,
    )


for _name, _combiner in _COMBINERS.items():
    _define_unsorted(_name, _combiner)
    _define_sorted(_name, _combiner)


def _mean(data: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Integers round towards zero."""
    sums = _combine_sorted(_COMBINERS["Sum"], data, ids)
    lengths = np.maximum(segment_lengths(ids, sums), 1).astype(data.dtype)
    return (sums - np.fmod(sums, lengths)) // lengths if data.dtype.kind in "iu" else sums / lengths


def _lower_mean(b: Builder, data: Node, ids: Node) -> Node:
    sums = _lower_sorted(_COMBINERS["Sum"], b, data, ids)
    return b.apply(Prim.DIV, sums, b.cast(b.apply(Prim.MAX, lower_segment_lengths(b, ids, sums), 1), data.dtype))


def _mean_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    ids = op.inputs[1]
    lengths = raw.GatherV2(raw.SegmentSum(raw.OnesLike(ids), ids), ids, 0)
    rows = raw.GatherV2(grad, ids, 0)
    return [rows / per_row(raw.Cast(lengths, DstT=grad.dtype), rows), None]


define(
    "SegmentMean(data: T, segment_ids: Tindices) -> output: T; T: numeric; Tindices: index",
    shape=_sorted_shape,
    reference=_mean,
    lower=_lower_mean,
    gradient=_mean_gradient,
    sample=_sorted_sample,
)


# Counting. Numbers beyond the last bin are left out, and without weights each number counts once.


def _negative_number() -> str:
    return "Input arr must be non-negative!"


def _bincount_shape(numbers: Tensor, size: Tensor, weights: Tensor) -> Sizes:
    check_rank(0, size)
    count = known_scalar(size)
    return (None,) if count is None else described_shape(np.array([count]))


def _bincount(numbers: np.ndarray, size: np.ndarray, weights: np.ndarray) -> np.ndarray:
    check_rank(0, size)
    bins = np.zeros(described_shape(size[None]), weights.dtype)
    if weights.size and weights.shape != numbers.shape:
        raise ValueError("weights must be empty or have the shape of arr")
    if (numbers < 0).any():
        raise ValueError(_negative_number())
    np.add.at(bins, numbers[numbers < size], weights[numbers < size] if weights.size else 1)
    return bins


def _lower_bincount(b: Builder, numbers: Node, size: Node, weights: Node) -> Node:
    bins = b.full((lowered_count(b, size),), 0, weights.dtype)
    b.check(numbers >= 0, _negative_number)
    if b.facts.equal(weights.size, 0):
        weights = b.full(numbers.shape, 1, weights.dtype)
    return b.scatter(bins, numbers, weights, Prim.ADD)


def _bincount_sample(draw: Draw) -> Sample:
    numbers = draw.array(None, 0, 6, np.int32)
    return Sample(numbers, np.array(draw.integer(0, 8), np.int32), draw.array(draw.choice(((0,), numbers.shape))))


define(
    "Bincount(arr: int32, size: int32, weights: T) -> bins: T; T: index | float32 | float64",
    shape=_bincount_shape,
    reference=_bincount,
    lower=_lower_bincount,
    sample=_bincount_sample,
)
