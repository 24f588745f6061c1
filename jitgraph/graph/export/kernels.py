"""Rules for single ops that TensorFlow lacks, or for which its CPU kernels take fewer types."""

from __future__ import annotations

from jitgraph.graph import dtypes
from jitgraph.graph.export.draft import Node, Rule, Value, Writer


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


_SPARSE_SEGMENT_OPS = [
    f"SparseSegment{reduction}{variant}"
    for reduction in ("Sum", "Mean", "SqrtN")
    for variant in ("", "Grad", "WithNumSegments")
]

RULES: dict[str, Rule] = {
    "InitializedValue": _initialized_value,
    "ResourceInitializedValue": _initialized_value,
    **dict.fromkeys(_SPARSE_SEGMENT_OPS, _with_int32_indices),
}
