"""What the standard optimisers share: each updates a variable with a single op."""

from __future__ import annotations

from typing import Any

from jitgraph.api.arrays import fill, shape
from jitgraph.api.elementwise import cast
from jitgraph.api.initializer_classes import constant_initializer
from jitgraph.api.train.optimizer import Optimizer
from jitgraph.api.variable_classes import Variable
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


class OneOpOptimizer(Optimizer):
    """Updates a variable with the one op of the family `_rule` that fits it and its gradient."""

    _rule: str

    def _operands(self, var: Variable) -> dict[str, Any]:
        """The op's slots, hyperparameters and flags, by their names in its signature."""
        raise NotImplementedError

    def _tensor(self, value: Any, name: str) -> Tensor:
        return convert_to_tensor(self._call_if_callable(value), name=name)

    def _filled_slot(self, var: Variable, value: float, slot_name: str, op_name: str) -> None:
        dtype = var.dtype.base_dtype
        if var.shape.is_fully_defined():
            initializer: Any = constant_initializer(value, dtype=dtype)
        else:
            initializer = fill(shape(var.initialized_value()), convert_to_tensor(value, dtype))
        self._get_or_make_slot_with_initializer(var, initializer, var.shape, dtype, slot_name, op_name)

    def _add_update(self, var: Variable, grad: Tensor, indices: Tensor | None = None) -> Any:
        operands = {
            name: cast(value, var.dtype.base_dtype) if isinstance(value, Tensor) and name != "global_step" else value
            for name, value in self._operands(var).items()
        }
        if indices is not None:
            op_type, operands = f"SparseApply{self._rule}", operands | {"grad": grad, "indices": indices}
        else:
            op_type = f"Apply{self._rule}"
            operands["delta" if self._rule.endswith("GradientDescent") else "grad"] = grad
        if var.is_resource:
            return getattr(raw, f"Resource{op_type}")(var, use_locking=self._use_locking, **operands)
        return getattr(raw, op_type)(var, use_locking=self._use_locking, **operands).op

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        return self._add_update(var, grad)

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Any:
        return self._add_update(handle, grad)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        return self._add_update(var, grad.values, grad.indices)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        return self._add_update(handle, grad, indices)
