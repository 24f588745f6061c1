"""Rules for single ops that TensorFlow lacks, or reads otherwise, or for which its CPU kernels take fewer types."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.export.draft import UNKNOWN, Node, Rule, Value, Writer


def _initialized_value(w: Writer, node: Node) -> list[Value]:
    variable, initial = node.inputs
    dtype = node.attrs["T"]
    if variable.dtype.is_ref:
        has_value = w.op("IsVariableInitialized", [variable], dtypes.bool, dtype=dtype)
        return w.choose(has_value, lambda w: [w.like("Identity", variable)], lambda w: [initial])
    has_value = w.op("VarIsInitializedOp", [variable], dtypes.bool)
    return w.choose(has_value, lambda w: [w.op("ReadVariableOp", [variable], dtype, dtype=dtype)], lambda w: [initial])


def _with_int32_indices(w: Writer, node: Node) -> Value | None:
    wide = [name for name in ("Tidx", "Tnumsegments") if node.attrs.get(name) is dtypes.int64]
    if not wide:
        return None
    data, *indices = node.inputs
    indices = [w.op("Cast", [x], dtypes.int32, SrcT=x.dtype.base_dtype, DstT=dtypes.int32) for x in indices]
    return w.op(node.type, [data, *indices], node.attrs["T"], **node.attrs | dict.fromkeys(wide, dtypes.int32))


def _plain_quotient(w: Writer, node: Node) -> Value | None:
    """Only TensorFlow 2 truncates the quotient of floats."""
    return None if node.attrs["T"].is_integer else w.like("RealDiv", *node.inputs)


def _forget_spare_shapes(w: Writer, node: Node) -> None:
    """TensorFlow infers other shapes for these than its kernels give, and refuses a file with the latter."""
    for spare in node.outputs[3:]:
        spare.shape = UNKNOWN


def _decode_by_format(w: Writer, node: Node) -> list[Value] | None:
    """Only TensorFlow 2 has one op for all formats, or anything but bytes for most of them."""
    if node.attrs["dtype"] is not dtypes.uint8:
        return None
    (contents,) = node.inputs

    def starts_with(w: Writer, mark: bytes) -> Value:
        start = w.op("Substr", [contents, 0, len(mark)], dtypes.string, T=dtypes.int32)
        return w.op("Equal", [start, w.constant(np.array(mark, object))], dtypes.bool, T=dtypes.string)

    def decoder(op_type: str) -> Callable[[Writer], list[Value]]:
        return lambda w: [w.op(op_type, [contents], dtypes.uint8, channels=node.attrs["channels"])]

    def gif(w: Writer) -> list[Value]:
        frames = w.op("DecodeGif", [contents], dtypes.uint8)
        return [frames if node.attrs["expand_animations"] else w.gather(frames, 0)]

    def compressed(w: Writer) -> list[Value]:
        return w.choose(starts_with(w, b"\x89PNG"), decoder("DecodePng"), decoder("DecodeJpeg"))

    def still(w: Writer) -> list[Value]:
        return w.choose(starts_with(w, b"BM"), decoder("DecodeBmp"), compressed)

    return w.choose(starts_with(w, b"GIF"), gif, still)


# Ops that only old files have. TensorFlow refuses them in a graph of today's version.


def _top_k(w: Writer, node: Node) -> list[Value]:
    inputs, types = [*node.inputs, w.value(node.attrs["k"])], [x.dtype for x in node.outputs]
    return w.node("TopKV2", inputs, types, T=node.attrs["T"], sorted=node.attrs["sorted"]).outputs


def _global_batch_norm(w: Writer, node: Node) -> Value:
    x, mean, variance, beta, gamma = node.inputs
    epsilon = w.constant(np.array(node.attrs["variance_epsilon"], node.attrs["T"].numpy))
    scale = w.like("Rsqrt", w.like("Add", variance, epsilon))
    if node.attrs["scale_after_normalization"]:
        scale = w.like("Mul", scale, gamma)
    return w.like("Add", w.like("Mul", w.like("Sub", x, mean), scale), beta)


_SPARSE_SEGMENT_OPS = [
    f"SparseSegment{reduction}{variant}"
    for reduction in ("Sum", "Mean", "SqrtN")
    for variant in ("", "Grad", "WithNumSegments")
]

RULES: dict[str, Rule] = {
    "InitializedValue": _initialized_value,
    "ResourceInitializedValue": _initialized_value,
    "DecodeImage": _decode_by_format,
    "DisableCopyOnRead": lambda w, node: [],
    "TopK": _top_k,
    "BatchNormWithGlobalNormalization": _global_batch_norm,
    "TruncateDiv": _plain_quotient,
    **{f"FusedBatchNormGrad{version}": _forget_spare_shapes for version in ("", "V2", "V3")},
    **dict.fromkeys(_SPARSE_SEGMENT_OPS, _with_int32_indices),
}
