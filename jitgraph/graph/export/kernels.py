"""Rules for single ops that TensorFlow lacks, or reads otherwise, or for which its CPU kernels take fewer types."""

from __future__ import annotations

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
    "DisableCopyOnRead": lambda w, node: [],
    "TopK": _top_k,
    "BatchNormWithGlobalNormalization": _global_batch_norm,
    "TruncateDiv": _plain_quotient,
    **{f"FusedBatchNormGrad{version}": _forget_spare_shapes for version in ("", "V2", "V3")},
    **dict.fromkeys(_SPARSE_SEGMENT_OPS, _with_int32_indices),
}
