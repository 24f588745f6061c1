"""The methods of `SparseTensor` that need ops: its static shape, and `*` and `/` with a dense tensor."""

from collections.abc import Callable
from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.sparse_tensor import SparseTensor
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.static import constant_shape


def _truediv(indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor, name: str) -> Tensor:
    if values.dtype.is_integer:
        wide = dtypes.float32 if values.dtype.size <= 2 else dtypes.float64
        values, dense = raw.Cast(values, DstT=wide), raw.Cast(dense, DstT=wide)
    return raw.SparseDenseCwiseDiv(indices, values, shape, dense, name=name)


def _install(operator: str, build: Callable[..., Tensor]) -> None:
    def method(x: SparseTensor, dense: Any) -> SparseTensor:
        with name_scope(None, operator, [x.values, dense]) as scope:
            dense = convert_to_tensor(dense, x.dtype.base_dtype, name="y")
            return SparseTensor(x.indices, build(x.indices, x.values, x.dense_shape, dense, name=scope), x.dense_shape)

    setattr(SparseTensor, f"__{operator}__", method)


_install("mul", lambda *operands, name: raw.SparseDenseCwiseMul(*operands, name=name))
_install("div", lambda *operands, name: raw.SparseDenseCwiseDiv(*operands, name=name))
_install("truediv", _truediv)

SparseTensor.get_shape = lambda self: TensorShape(constant_shape(self.dense_shape))  # type: ignore[method-assign]
