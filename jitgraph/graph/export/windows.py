"""Rules for the image ops that TensorFlow's CPU kernels refuse or get wrong: channels first, and dilations."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.export.draft import Node, Rule, Value, Writer

_CONVOLUTIONS = (
    ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    ("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
)
_FORWARD, _TO_INPUT, _TO_FILTER = zip(*_CONVOLUTIONS)

# Channels first.

# A letter for each leading input: an image, a vector with an entry for each axis, or neither.
_OPERANDS = {
    **dict.fromkeys(_FORWARD, "i"),
    **dict.fromkeys(_TO_INPUT, "v-i"),
    **dict.fromkeys(_TO_FILTER, "i-i"),
    **dict.fromkeys(("AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D", "DepthToSpace", "SpaceToDepth"), "i"),
    **dict.fromkeys(("AvgPoolGrad", "AvgPool3DGrad"), "vi"),
    **dict.fromkeys(("MaxPoolGrad", "MaxPool3DGrad", "MaxPoolGradGrad", "MaxPool3DGradGrad"), "iii"),
    "MaxPoolV2": "ivv",
    **dict.fromkeys(("MaxPoolGradV2", "MaxPoolGradGradV2"), "iiivv"),
    **{f"FusedBatchNorm{version}": "i" for version in ("", "V2", "V3")},
    **{f"FusedBatchNormGrad{version}": "ii" for version in ("", "V2", "V3")},
}
_CHANNELS_LAST = {b"NCHW": b"NHWC", b"NCDHW": b"NDHWC"}


def _with_channels_last(w: Writer, node: Node) -> list[Value] | None:
    layout = _CHANNELS_LAST.get(node.attrs["data_format"])
    if layout is None:
        return None
    inward = [0, *range(2, len(layout)), 1]
    attrs = _public(node) | {"data_format": layout}
    for name in ("strides", "ksize", "dilations", "explicit_paddings"):
        if attrs.get(name):
            attrs[name] = tuple(np.reshape(attrs[name], (len(layout), -1))[inward].ravel().tolist())
    inputs = list(node.inputs)
    for position, kind in enumerate(_OPERANDS[node.type]):
        if kind != "-":
            x = inputs[position]
            inputs[position] = w.like("Transpose", x, inward) if kind == "i" else w.gather(x, inward)
    first, *others = w.node(node.type, inputs, [x.dtype for x in node.outputs], **attrs).outputs
    return [first if node.type in _TO_FILTER else w.like("Transpose", first, np.argsort(inward)), *others]


def _public(node: Node) -> dict[str, Any]:
    return {name: value for name, value in node.attrs.items() if not name.startswith("_")}


# Dilations.


class _Dilated:
    """A dilated convolution is a plain one over the image's interleaved grids, moved into the batch.

    Its strides are taken afterwards. Each size here is a vector with an entry for each spatial axis.
    """

    def __init__(self, w: Writer, node: Node, image_shape: Value, filter_shape: Value) -> None:
        self._w, self._node, self._image_shape = w, node, image_shape
        self._rates, self._strides = node.attrs["dilations"][1:-1], node.attrs["strides"][1:-1]
        self._rank = len(self._rates)
        lengths, taps = w.part(image_shape, 1, self._rank), w.part(filter_shape, 0, self._rank)
        reach = w.like("Mul", w.like("Sub", taps, 1), self._rates)
        before, after = self._padding(lengths, reach)
        padded = w.like("Add", lengths, w.like("Add", before, after))
        spare = w.like("FloorMod", w.like("Neg", padded), self._rates)  # To make whole grids.
        self._grid = w.like("FloorDiv", w.like("Add", padded, spare), self._rates)
        self._windows = w.like("Sub", padded, reach)
        self._image_margins = w.like("Pack", before, w.like("Add", after, spare), N=2, axis=1)
        self._output_margins = w.like("Pack", [0] * self._rank, spare, N=2, axis=1)

    def _padding(self, lengths: Value, reach: Value) -> tuple[Any, Any]:
        w, attrs = self._w, self._node.attrs
        if attrs["padding"] != b"SAME":
            pads = attrs.get("explicit_paddings") or (0, 0) * (self._rank + 2)
            return pads[2:-2:2], pads[3:-2:2]
        beyond_last_window = w.like("FloorMod", w.like("Sub", lengths, 1), self._strides)
        total = w.like("Maximum", w.like("Sub", reach, beyond_last_window), 0)
        before = w.like("FloorDiv", total, 2)
        return before, w.like("Sub", total, before)

    def forward(self, image: Value, weights: Value) -> Value:
        grids = self._plain(self._to_batch(image, self._image_margins), weights)
        output = self._to_space(grids, self._output_margins)
        return output if max(self._strides) == 1 else self._strided("StridedSlice", [output], [])

    def to_input(self, weights: Value, grad: Value) -> Value:
        w, grids = self._w, self._gradient_grids(grad)
        shape = w.join(w.part(w.shape(grids), 0, 1), self._grid, w.part(self._image_shape, self._rank + 1))
        return self._to_space(self._plain(shape, weights, grids), self._image_margins)

    def to_filter(self, image: Value, filter_shape: Value, grad: Value) -> Value:
        return self._plain(self._to_batch(image, self._image_margins), filter_shape, self._gradient_grids(grad))

    def _gradient_grids(self, grad: Value) -> Value:
        if max(self._strides) > 1:
            w, shape = self._w, self._w.shape(grad)
            unstrided = w.join(w.part(shape, 0, 1), self._windows, w.part(shape, self._rank + 1))
            grad = self._strided("StridedSliceGrad", [unstrided], [grad])
        return self._to_batch(grad, self._output_margins)

    def _plain(self, *inputs: Value) -> Value:
        ones = (1,) * (self._rank + 2)
        attrs = _public(self._node) | {"strides": ones, "dilations": ones, "padding": b"VALID"}
        attrs.pop("explicit_paddings", None)
        attrs.pop("Tshape", None)
        return self._w.op(self._node.type, inputs, self._node.attrs["T"], **attrs)

    def _strided(self, op_type: str, leading: list[Value], trailing: list[Value]) -> Value:
        dtype, bounds = self._node.attrs["T"], [0] * (self._rank + 1)
        whole = 2 ** len(bounds) - 1
        inputs = [*leading, bounds, bounds, [1, *self._strides], *trailing]
        return self._w.op(op_type, inputs, dtype, T=dtype, Index=dtypes.int32, begin_mask=whole, end_mask=whole)

    def _to_batch(self, x: Value, margins: Value) -> Value:
        return self._w.like("SpaceToBatchND", x, self._rates, margins)

    def _to_space(self, x: Value, margins: Value) -> Value:
        return self._w.like("BatchToSpaceND", x, self._rates, margins)


def _without_dilations(w: Writer, node: Node) -> Value | None:
    has_unequal_strides = node.type.startswith("Depthwise") and len(set(node.attrs["strides"][1:-1])) > 1
    if max(node.attrs["dilations"]) == 1 and not has_unequal_strides:
        return None
    if node.type in _FORWARD:
        image, weights = node.inputs
        return _Dilated(w, node, w.shape(image), w.shape(weights)).forward(image, weights)
    if node.type in _TO_FILTER:
        image, filter_shape, grad = node.inputs
        return _Dilated(w, node, w.shape(image), filter_shape).to_filter(image, filter_shape, grad)
    image_shape, weights, grad = node.inputs
    if image_shape.dtype is dtypes.int64:
        image_shape = w.op("Cast", [image_shape], dtypes.int32, SrcT=dtypes.int64, DstT=dtypes.int32)
    return _Dilated(w, node, image_shape, w.shape(weights)).to_input(weights, grad)


LAYOUT_RULES: dict[str, Rule] = dict.fromkeys(_OPERANDS, _with_channels_last)
# These expect channels last. Conv2D is the one kernel that has dilations.
DILATION_RULES: dict[str, Rule] = {
    op_type: _without_dilations for family in _CONVOLUTIONS for op_type in family if op_type != "Conv2D"
}
