"""Changing the height and width of images."""

from typing import Any

from jitgraph.api import arrays, elementwise
from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.static import constant_value


class ResizeMethod:
    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Interpolates between the four nearest pixels. The result is float32."""
    return raw.ResizeBilinear(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Repeats or drops rows and columns."""
    return raw.ResizeNearestNeighbor(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_bicubic(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Interpolates between the sixteen nearest pixels. The result is float32."""
    return raw.ResizeBicubic(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_area(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Tensor:
    """Averages what each new pixel covers. The result is float32."""
    return raw.ResizeArea(images, size, align_corners=align_corners, name=name)


_METHODS = {
    ResizeMethod.BILINEAR: resize_bilinear,
    "bilinear": resize_bilinear,
    ResizeMethod.NEAREST_NEIGHBOR: resize_nearest_neighbor,
    "nearest": resize_nearest_neighbor,
    ResizeMethod.BICUBIC: resize_bicubic,
    "bicubic": resize_bicubic,
    ResizeMethod.AREA: resize_area,
    "area": resize_area,
}


def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resizes one image or a batch. Images that are known to have the size already come back as they are."""
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if images.shape.rank is None:
            raise ValueError("'images' contains no shape.")
        if images.shape.rank not in (3, 4):
            raise ValueError("'images' must have either 3 or 4 dimensions.")
        batch = images if images.shape.rank == 4 else arrays.expand_dims(images, 0)
        size = _as_size(size)
        if preserve_aspect_ratio:
            size = _fitted_inside(batch, size)
        known = constant_value(size)
        if known is None or known.tolist() != batch.shape[1:3].as_list():
            batch = _resizer(method)(batch, size, align_corners)
        return batch if images.shape.rank == 4 else arrays.squeeze(batch, [0])


def _resizer(method: Any) -> Any:
    if method not in _METHODS:
        raise ValueError("Resize method is not implemented.")
    return _METHODS[method]


def _as_size(size: Any) -> Tensor:
    try:
        size = convert_to_tensor(size, dtypes.int32, name="size")
    except (TypeError, ValueError):
        raise ValueError("'size' must be a 1-D int32 Tensor") from None
    if not size.shape.is_compatible_with([2]):
        raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
    return size


def _fitted_inside(batch: Tensor, size: Tensor) -> Tensor:
    """The largest size within `size` that has the images' proportions."""
    old = elementwise.to_float(arrays.shape(batch)[1:3])
    return elementwise.to_int32(raw.Round(old * raw.Min(elementwise.to_float(size) / old, 0)))
