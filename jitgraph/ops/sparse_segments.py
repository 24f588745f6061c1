"""Ops that pick rows of a table and add up those with the same sorted id, as a bag of embeddings needs."""

from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.indexing import draw_indices
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.segments import (
    count_sorted,
    draw_sorted_ids,
    lower_count_sorted,
    lower_segment_lengths,
    lowered_count,
    segment_lengths,
)
from jitgraph.ops.sizes import check_least_rank, check_rank, described_shape, insist, merged
from jitgraph.ops.static import known_scalar

_TOO_FEW_SEGMENTS = "segment ids must be < num_segments"


def _shape(data: Tensor, indices: Tensor, ids: Tensor, count: Tensor | None = None) -> Sizes:
    check_least_rank(1, data)
    merged((None,), indices.shape.sizes, ids.shape.sizes)
    rows = None if count is None else known_scalar(count)
    return None if data.shape.sizes is None else (rows, *data.shape.sizes[1:])


def _bad_row(indices: np.ndarray, limit: Any) -> str:
    position = np.argmax((indices < 0) | (indices >= limit))
    return f"Bad: indices[{position}] == {indices[position]} out of range [0, {limit})"


def _assert_rows(indices: np.ndarray, ids: np.ndarray, limit: int) -> None:
    if indices.ndim != 1 or indices.shape != ids.shape:
        raise ValueError("segment_ids and indices should have same size.")
    if ((indices < 0) | (indices >= limit)).any():
        raise ValueError(_bad_row(indices, limit))


def _check_rows(b: Builder, indices: Node, limit: Node) -> None:
    b.check((indices >= 0) & (b.cast(indices, INDEX) < limit), _bad_row, indices, limit)


def _described_count(count: np.ndarray) -> int:
    check_rank(0, count)
    return described_shape(count[None])[0]


def _scaled(kind: str, segments: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Divides each segment by its number of rows, or by the root of that."""
    if kind == "Sum":
        return segments
    lengths = np.maximum(segment_lengths(ids, segments), 1).astype(segments.dtype)
    return segments / (lengths if kind == "Mean" else np.sqrt(lengths))


def _lower_scaled(b: Builder, kind: str, segments: Node, ids: Node) -> Node:
    if kind == "Sum":
        return segments
    lengths = b.cast(b.apply(Prim.MAX, lower_segment_lengths(b, ids, segments), 1), segments.dtype)
    return b.apply(Prim.DIV, segments, lengths if kind == "Mean" else b.apply(Prim.SQRT, lengths))


def _draw_operands(draw: Draw) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data, picks = draw.array(draw.shape(1, empty=False)), draw.shape(1, 1)
    return data, draw_indices(draw, picks, len(data)), draw_sorted_ids(draw, *picks)


def _define_forward(kind: str, types: str) -> None:
    def reference(data: np.ndarray, indices: np.ndarray, ids: np.ndarray, count: np.ndarray | None = None) -> Any:
        check_least_rank(1, data)
        needed = count_sorted(ids)
        rows = needed if count is None else _described_count(count)
        if rows < needed:
            raise ValueError(_TOO_FEW_SEGMENTS)
        _assert_rows(indices, ids, len(data))
        sums = np.zeros((rows, *data.shape[1:]), data.dtype)
        np.add.at(sums, ids, data[indices])
        return _scaled(kind, sums, ids)

    def lower(b: Builder, data: Node, indices: Node, ids: Node, count: Node | None = None) -> Node:
        insist(data.ndim > 0, "the data must have rows")
        needed = lower_count_sorted(b, ids)
        rows = b.count(needed) if count is None else lowered_count(b, count)
        b.check(needed <= b.dim(rows), lambda: _TOO_FEW_SEGMENTS)
        _check_rows(b, indices, b.dim(data.shape[0]))
        sums = b.scatter(b.full((rows, *data.shape[1:]), 0, data.dtype), ids, b.gather(data, indices), Prim.ADD)
        return _lower_scaled(b, kind, sums, ids)

    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        data, indices, ids = op.inputs[:3]
        rows = raw.Shape(data)[0]
        if kind == "Sum":
            spread = raw.UnsortedSegmentSum(raw.GatherV2(grad, ids, 0), indices, rows)
        else:
            spread = getattr(raw, f"SparseSegment{kind}Grad")(grad, indices, ids, rows)
        return [spread, *[None] * (len(op.inputs) - 1)]

    operands, attributes = "data: T, indices: Tidx, segment_ids: int32", f"T: {types}; Tidx: index = int32"
    rules = {"shape": _shape, "reference": reference, "lower": lower, "gradient": gradient}
    define(
        f"SparseSegment{kind}({operands}) -> output: T; {attributes}",
        sample=lambda draw: Sample(*_draw_operands(draw)),
        **rules,
    )
    define(
        f"SparseSegment{kind}WithNumSegments({operands}, num_segments: Tnumsegments) -> output: T; "
        f"{attributes}; Tnumsegments: index = int32",
        sample=lambda draw: Sample(*_draw_operands(draw), np.array(draw.integer(6, 8), np.int32)),
        **rules,
    )


def _define_backward(kind: str) -> None:
    def reference(grad: np.ndarray, indices: np.ndarray, ids: np.ndarray, count: np.ndarray) -> np.ndarray:
        check_least_rank(1, grad)
        spread = np.zeros((_described_count(count), *grad.shape[1:]), grad.dtype)
        if count_sorted(ids) > len(grad):
            raise ValueError(_TOO_FEW_SEGMENTS)
        _assert_rows(indices, ids, len(spread))
        np.add.at(spread, indices, _scaled(kind, grad, ids)[ids])
        return spread

    def lower(b: Builder, grad: Node, indices: Node, ids: Node, count: Node) -> Node:
        insist(grad.ndim > 0, "the gradient must have rows")
        zeros = b.full((lowered_count(b, count), *grad.shape[1:]), 0, grad.dtype)
        b.check(lower_count_sorted(b, ids) <= b.dim(grad.shape[0]), lambda: _TOO_FEW_SEGMENTS)
        _check_rows(b, indices, b.cast(count, INDEX))
        return b.scatter(zeros, indices, b.gather(_lower_scaled(b, kind, grad, ids), ids), Prim.ADD)

    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        segments, indices, ids, _ = op.inputs
        forward = getattr(raw, f"SparseSegment{kind}WithNumSegments")
        return [forward(grad, indices, ids, raw.Shape(segments)[0]), None, None, None]

    def sample(draw: Draw) -> Sample:
        data, indices, ids = _draw_operands(draw)
        return Sample(draw.array((count_sorted(ids), *data.shape[1:])), indices, ids, np.array(len(data), np.int32))

    define(
        f"SparseSegment{kind}Grad(grad: T, indices: Tidx, segment_ids: int32, output_dim0: int32) -> output: T; "
        "T: float32 | float64; Tidx: index = int32",
        shape=_shape,
        reference=reference,
        lower=lower,
        gradient=gradient,
        sample=sample,
    )


_define_forward("Sum", "real")
for _kind in ("Mean", "SqrtN"):
    _define_forward(_kind, "float32 | float64")
    _define_backward(_kind)
