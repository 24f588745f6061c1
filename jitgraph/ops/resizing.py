"""Bilinear and nearest-neighbour resizing. Both work on one axis at a time, from coordinates in float32."""

from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.images import add_along
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, insist, merged, replaced
from jitgraph.ops.static import constant_shape

_ATTRS = "align_corners: bool = False; half_pixel_centers: bool = False"
PIXELS = "floating | index | int8 | int16 | uint8 | uint16"
_ROWS, _COLUMNS = 1, 2


def _shape(images: Tensor, size: Tensor) -> Sizes:
    check_rank(4, images)
    batch, _, _, channels = images.shape.sizes or (None,) * 4
    return (batch, *(merged((None, None), constant_shape(size)) or ()), channels)


def _source_shape(grad: Tensor, images: Tensor) -> Sizes:
    check_rank(4, grad, images)
    return images.shape.sizes


def resized(images: np.ndarray, size: np.ndarray) -> tuple[int, ...]:
    if images.ndim != 4:
        raise ValueError(f"input must be 4-dimensional, not {images.ndim}-dimensional")
    if size.shape != (2,):
        raise ValueError("the size must be 1-dimensional, with two elements")
    if size.min() <= 0:
        raise ValueError("output dimensions must be positive")
    if 0 in images.shape[1:]:
        raise ValueError("input image must be of non-zero size, with at least one channel")
    return (images.shape[0], *size.tolist(), images.shape[3])


def lower_resized(b: Builder, images: Node, size: Node) -> tuple[Dim, ...]:
    insist(images.ndim == 4, "images have four axes")
    height, width = b.sizes(b.conform(size, (2,)))
    for length in (height, width, *images.shape[1:]):
        b.require(length - 1, "an image cannot be empty")
    return images.shape[0], height, width, images.shape[3]


def coordinates(old: int, new: int, corners: bool, centres: bool) -> np.ndarray:
    """Where each new pixel's corner, or its centre, lies among the old ones."""
    if corners and centres:
        raise ValueError("If half_pixel_centers is True, align_corners must be False.")
    ends = int(corners and new > 1)
    return (np.arange(new, dtype=np.float32) + 0.5 * centres) * (np.float32(old - ends) / np.float32(new - ends))


def _lower_coordinates(b: Builder, old: Dim, new: Dim, corners: bool, centres: bool) -> Node:
    insist(not (corners and centres), "either the corners or the centres line up")
    # A lone new pixel lies at 0, whatever the scale.
    scale = b.dim(old - int(corners), np.float32) / b.apply(Prim.MAX, b.dim(new - int(corners), np.float32), 1)
    return (b.cast(b.iota((new,)), np.float32) + 0.5 * centres) * scale


def _clamped(b: Builder, positions: Node, size: Dim) -> Node:
    return b.apply(Prim.MIN, b.apply(Prim.MAX, b.cast(positions, INDEX), 0), b.dim(size - 1))


def _add_along(axis: int, size: int, *terms: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    total = np.zeros(replaced(terms[0][1].shape, axis, size), terms[0][1].dtype)
    for positions, values in terms:
        np.add.at(total.swapaxes(0, axis), positions, values.swapaxes(0, axis))
    return total


def _attrs_of(op: Operation) -> dict[str, bool]:
    return {name: op.attrs[name] for name in ("align_corners", "half_pixel_centers")}


def _size_of(images: Tensor) -> Any:
    size = images.shape[1:3]
    return size.as_list() if size.is_fully_defined() else raw.Shape(images)[1:3]


def _draw_attrs(draw: Draw) -> dict[str, bool]:
    return draw.choice(({}, {"align_corners": True}, {"half_pixel_centers": True}))


def _sample(draw: Draw) -> Sample:
    return Sample(draw.array(draw.shape(4, 4, empty=False)), draw.array([2], 1, 9, np.int32), **_draw_attrs(draw))


# Nearest neighbour.


def _nearest(old: int, new: int, corners: bool, centres: bool) -> np.ndarray:
    positions = coordinates(old, new, corners, centres).astype(np.float64) + 0.5 * corners
    return np.minimum(positions.astype(int), old - 1)


def _lower_nearest(b: Builder, old: Dim, new: Dim, corners: bool, centres: bool) -> Node:
    return _clamped(b, b.cast(_lower_coordinates(b, old, new, corners, centres), np.float64) + 0.5 * corners, old)


def _pick(x: np.ndarray, size: np.ndarray, *, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    shape = resized(x, size)
    for axis in _COLUMNS, _ROWS:
        x = x.take(_nearest(x.shape[axis], shape[axis], align_corners, half_pixel_centers), axis)
    return x


def _lower_pick(b: Builder, x: Node, size: Node, *, align_corners: bool, half_pixel_centers: bool) -> Node:
    shape = lower_resized(b, x, size)
    for axis in _COLUMNS, _ROWS:
        x = b.gather(x, _lower_nearest(b, x.shape[axis], shape[axis], align_corners, half_pixel_centers), axis)
    return x


def _unpick(grad: np.ndarray, size: np.ndarray, *, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    shape = resized(grad, size)
    for axis in _ROWS, _COLUMNS:
        sources = _nearest(shape[axis], grad.shape[axis], align_corners, half_pixel_centers)
        grad = _add_along(axis, shape[axis], (sources, grad))
    return grad


def _lower_unpick(b: Builder, grad: Node, size: Node, *, align_corners: bool, half_pixel_centers: bool) -> Node:
    shape = lower_resized(b, grad, size)
    for axis in _ROWS, _COLUMNS:
        sources = _lower_nearest(b, shape[axis], grad.shape[axis], align_corners, half_pixel_centers)
        grad = add_along(b, axis, shape[axis], (sources, grad))
    return grad


define(
    f"ResizeNearestNeighbor(images: T, size: int32) -> resized_images: T; T: {PIXELS}; {_ATTRS}",
    shape=_shape,
    reference=_pick,
    lower=_lower_pick,
    gradient=lambda op, grad: [raw.ResizeNearestNeighborGrad(grad, _size_of(op.inputs[0]), **_attrs_of(op)), None],
    sample=_sample,
)
define(
    f"ResizeNearestNeighborGrad(grads: T, size: int32) -> output: T; T: floating | int32 | int8 | uint8; {_ATTRS}",
    shape=_shape,
    reference=_unpick,
    lower=_lower_unpick,
    gradient=lambda op, grad: [raw.ResizeNearestNeighbor(grad, _size_of(op.inputs[0]), **_attrs_of(op)), None],
    sample=_sample,
)


# Bilinear.


def _neighbours(axis: int, old: int, new: int, corners: bool, centres: bool) -> list[np.ndarray]:
    """The old pixels before and after each new one, and the share of the second, shaped to broadcast."""
    positions = coordinates(old, new, corners, centres) - 0.5 * centres
    before, after = (np.clip(whole(positions).astype(int), 0, old - 1) for whole in (np.floor, np.ceil))
    return [before, after, (positions - np.floor(positions)).reshape(replaced((1,) * 4, axis, new))]


def _lower_neighbours(b: Builder, axis: int, old: Dim, new: Dim, corners: bool, centres: bool) -> list[Node]:
    positions = _lower_coordinates(b, old, new, corners, centres) - 0.5 * centres
    before, after = b.apply(Prim.FLOOR, positions), b.apply(Prim.CEIL, positions)
    share = b.reshape(positions - before, replaced((1,) * 4, axis, new))
    return [_clamped(b, before, old), _clamped(b, after, old), share]


def _blend(x: np.ndarray, size: np.ndarray, *, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    shape, x = resized(x, size), x.astype(np.float32)
    for axis in _COLUMNS, _ROWS:
        before, after, share = _neighbours(axis, x.shape[axis], shape[axis], align_corners, half_pixel_centers)
        first, second = x.take(before, axis), x.take(after, axis)
        x = first + (second - first) * share
    return x


def _lower_blend(b: Builder, x: Node, size: Node, *, align_corners: bool, half_pixel_centers: bool) -> Node:
    shape, x = lower_resized(b, x, size), b.cast(x, np.float32)
    for axis in _COLUMNS, _ROWS:
        before, after, share = _lower_neighbours(b, axis, x.shape[axis], shape[axis], align_corners, half_pixel_centers)
        first, second = b.gather(x, before, axis), b.gather(x, after, axis)
        x = first + (second - first) * share
    return x


def _unblend(grad: np.ndarray, x: np.ndarray, *, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    check_rank(4, grad, x)
    merged(resized(grad, np.array(x.shape[1:3])), x.shape)
    for axis in _ROWS, _COLUMNS:
        old, new = x.shape[axis], grad.shape[axis]
        before, after, share = _neighbours(axis, old, new, align_corners, half_pixel_centers)
        grad = _add_along(axis, old, (before, grad * (1 - share)), (after, grad * share))
    return grad


def _lower_unblend(b: Builder, grad: Node, x: Node, *, align_corners: bool, half_pixel_centers: bool) -> Node:
    shape = b.conform(x, lower_resized(b, grad, b.dims(x.shape[1:3]))).shape
    for axis in _ROWS, _COLUMNS:
        old, new = shape[axis], grad.shape[axis]
        before, after, share = _lower_neighbours(b, axis, old, new, align_corners, half_pixel_centers)
        grad = add_along(b, axis, old, (before, grad * (1 - share)), (after, grad * share))
    return b.cast(grad, x.dtype)


def _unblend_sample(draw: Draw) -> Sample:
    x = draw.array(draw.shape(4, 4, empty=False))
    shape = x.shape[0], draw.integer(1, 9), draw.integer(1, 9), x.shape[3]
    return Sample(draw.array(shape, dtype=np.float32), x, **_draw_attrs(draw))


define(
    f"ResizeBilinear(images: T, size: int32) -> resized_images: float32; T: {PIXELS}; {_ATTRS}",
    shape=_shape,
    reference=_blend,
    lower=_lower_blend,
    gradient=lambda op, grad: [raw.ResizeBilinearGrad(grad, op.inputs[0], **_attrs_of(op)), None],
    sample=_sample,
)
define(
    f"ResizeBilinearGrad(grads: float32, original_image: T) -> output: T; T: floating; {_ATTRS}",
    shape=_source_shape,
    reference=_unblend,
    lower=_lower_unblend,
    gradient=lambda op, grad: [raw.ResizeBilinear(grad, _size_of(op.inputs[0]), **_attrs_of(op)), None],
    sample=_unblend_sample,
)
