"""The namespace `tf.image`."""

# ruff: noqa: F401
from jitgraph.api.image.resizing import ResizeMethod, resize_bilinear, resize_images, resize_nearest_neighbor
from jitgraph.api.image.resizing import resize_images as resize
from jitgraph.api.nn.pools import extract_image_patches
