"""Moving blocks of pixels into the channels or into the batch, and back."""

from typing import Any

import numpy as np

from jitgraph.api.arguments import either_spelling
from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw

__all__ = [
    "batch_to_space",
    "batch_to_space_nd",
    "depth_to_space",
    "required_space_to_batch_paddings",
    "space_to_batch",
    "space_to_batch_nd",
    "space_to_depth",
]


def space_to_depth(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """Makes each square block of pixels one pixel, with all their channels."""
    return raw.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """Undoes `space_to_depth`."""
    return raw.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)


def space_to_batch_nd(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """Pads the axes after the batch, and makes a smaller batch entry for each position within a block."""
    return raw.SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """Undoes `space_to_batch_nd`."""
    return raw.BatchToSpaceND(input, block_shape, crops, name=name)


def _square_block(block_size: Any, block_shape: Any) -> np.ndarray:
    return np.array([either_spelling("block_shape", block_shape, "block_size", block_size)] * 2, np.int64)


def _of_rank_four(images: Tensor) -> Tensor:
    images.set_shape(images.shape.with_rank(4))
    return images


def space_to_batch(
    input: Any, paddings: Any, block_size: int | None = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    """`space_to_batch_nd` for images and square blocks."""
    return _of_rank_four(space_to_batch_nd(input, _square_block(block_size, block_shape), paddings, name))


def batch_to_space(input: Any, crops: Any, block_size: int, name: str | None = None, block_shape: Any = None) -> Tensor:
    """`batch_to_space_nd` for images and square blocks."""
    return _of_rank_four(batch_to_space_nd(input, _square_block(block_size, block_shape), crops, name))


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Paddings of at least `base_paddings` that make whole blocks, and the crops that take the excess off again."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes = convert_to_tensor(input_shape, dtypes.int32, "input_shape")
        blocks = convert_to_tensor(block_shape, dtypes.int32, "block_shape")
        blocks.shape.with_rank(1).assert_is_fully_defined()
        sizes.shape.assert_is_compatible_with(blocks.shape)
        none = np.zeros((int(blocks.shape[0]), 2), np.int32)
        base = convert_to_tensor(none if base_paddings is None else base_paddings, dtypes.int32, "base_paddings")
        base.shape.assert_is_compatible_with(none.shape)
        excess = -(sizes + raw.Sum(base, 1)) % blocks
        crops = raw.Pack([none[:, 0], excess], axis=1, name="crops")
        return raw.Add(base, crops, name="paddings"), crops
