"""`Optimizer`: from a loss to the op that takes one step. Programs subclass it, so its private names are API too."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jitgraph.api.arrays import group
from jitgraph.api.gradients import gradients
from jitgraph.api.state import assign_add
from jitgraph.api.train import slots
from jitgraph.api.variable_classes import Variable
from jitgraph.api.variables import trainable_variables
from jitgraph.graph import dtypes, nest
from jitgraph.graph.collection import GraphKeys
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.defaults import get_default_graph, graph_of
from jitgraph.graph.graph import Graph
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.operation import Operation
from jitgraph.graph.scopes import colocate_with, control_dependencies, get_collection, init_scope, name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw
from jitgraph.ops.backprop import Gradient


class Optimizer:
    """A subclass makes its state in `_create_slots` and updates one variable in the `_apply` methods."""

    # All three give the same results, since a run reads each variable before any update that could race with it.
    GATE_NONE = 0
    GATE_OP = 1
    GATE_GRAPH = 2

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Operation, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph], Variable] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        """`compute_gradients`, then `apply_gradients`."""
        grads_and_vars = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(grad is None for grad, _ in grads_and_vars):
            raise ValueError(
                "No gradients provided for any variable, check your graph for ops that do not support gradients, "
                f"between variables {[str(var) for _, var in grads_and_vars]} and loss {loss}."
            )
        return self.apply_gradients(grads_and_vars, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """Pairs of a gradient, or None, and its variable: by default, each trainable one."""
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"gate_gradients must be one of GATE_NONE, GATE_OP and GATE_GRAPH, not {gate_gradients}")
        loss = loss() if callable(loss) else loss
        self._assert_valid_dtypes([loss] if grad_loss is None else [loss, grad_loss])
        if var_list is None:
            var_list = trainable_variables() + get_collection(GraphKeys.TRAINABLE_RESOURCE_VARIABLES)
        var_list = nest.flatten(var_list)
        if not var_list:
            raise ValueError("No variables to optimize.")
        grads = gradients(
            loss,
            var_list,
            grad_ys=grad_loss,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        self._assert_valid_dtypes(var for grad, var in zip(grads, var_list) if grad is not None)
        return list(zip(grads, var_list))

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Any]], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """The op that updates each variable that has a gradient, and then counts the step."""
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided.")
        pairs = [(_as_gradient(grad), _as_variable(var)) for grad, var in given if grad is not None]
        if not pairs:
            raise ValueError(f"No gradients provided for any variable: {[str(var) for _, var in given]}.")

        graph = graph_of(var for _, var in pairs)
        with graph.as_default():
            with init_scope():
                self._create_slots([var for _, var in pairs])
            with name_scope(name, self._name) as scope:
                self._prepare()
                step = self._step([self._update(grad, var) for grad, var in pairs], global_step, scope)
        if step not in graph.get_collection_ref(GraphKeys.TRAIN_OP):
            graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def _update(self, grad: Gradient, var: Variable) -> Any:
        with name_scope(f"update_{var.op.name}"), colocate_with(var):
            if isinstance(grad, IndexedSlices):
                if var.constraint is not None:
                    raise RuntimeError("Cannot use a constraint function on a sparse variable.")
                if var.is_resource:
                    return self._resource_apply_sparse_duplicate_indices(grad.values, var, grad.indices)
                return self._apply_sparse_duplicate_indices(grad, var)
            update = self._resource_apply_dense(grad, var) if var.is_resource else self._apply_dense(grad, var)
            if var.constraint is None:
                return update
            with control_dependencies([update]):
                return var.assign(var.constraint(var.read_value()))

    def _step(self, updates: list[Any], global_step: Any, scope: str) -> Operation:
        if global_step is None:
            step = self._finish(updates, scope)
        else:
            with control_dependencies([self._finish(updates, "update")]), colocate_with(global_step):
                if getattr(global_step, "is_resource", False):
                    one = convert_to_tensor(1, global_step.dtype)
                    return raw.AssignAddVariableOp(global_step.handle_or_ref, one, name=scope)
                step = assign_add(global_step, 1, name=scope)
        return step.op if isinstance(step, Tensor) else step

    # State.

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._slots.get(name, {}).get(var.op)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """The optimiser's own variables in the default graph, sorted by name."""
        owned = [*self._non_slot_variables(), *(slot for named in self._slots.values() for slot in named.values())]
        return sorted((var for var in owned if var.graph is get_default_graph()), key=lambda var: var.name)

    def _slot_dict(self, slot_name: str) -> dict[Operation, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        named = self._slot_dict(slot_name)
        if var.op not in named:
            named[var.op] = slots.create_zeros_slot(var, op_name)
        return named[var.op]

    def _get_or_make_slot(self, var: Variable, val: Any, slot_name: str, op_name: str) -> Variable:
        return self._get_or_make_slot_with_initializer(var, convert_to_tensor(val), None, None, slot_name, op_name)

    def _get_or_make_slot_with_initializer(
        self, var: Variable, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        named = self._slot_dict(slot_name)
        if var.op not in named:
            named[var.op] = slots.create_slot(var, op_name, initializer, shape, dtype)
        return named[var.op]

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Variable) -> Variable:
        """State that belongs to no one variable. There is one of each name in a graph."""
        graph = colocate_with.graph
        if (name, graph) not in self._non_slot_dict:
            with graph.colocate_with(colocate_with):
                created = Variable(initial_value, name=name, trainable=False, use_resource=colocate_with.is_resource)
            self._non_slot_dict[name, graph] = created
        return self._non_slot_dict[name, graph]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph or get_default_graph()))

    def _non_slot_variables(self) -> Iterable[Variable]:
        return self._non_slot_dict.values()

    # What subclasses override.

    def _valid_dtypes(self) -> set[dtypes.DType]:
        return {dtypes.float16, dtypes.float32, dtypes.float64}

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Makes the state that updating these variables needs."""

    def _prepare(self) -> None:
        """Makes the tensors that all updates share."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_dense")

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _resource_apply_dense")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        """Updates some rows, none of them twice."""
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_sparse")

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        """Updates some rows, none of them twice."""
        raise NotImplementedError(f"{type(self).__name__} does not define _resource_apply_sparse")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        return self._apply_sparse(IndexedSlices(*_sum_duplicates(grad.values, grad.indices), grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        sums, distinct = _sum_duplicates(grad, indices)
        return self._resource_apply_sparse(sums, handle, distinct)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        """The op that stands for all the updates, and for whatever must follow them."""
        return group(*update_ops, name=name_scope)

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        valid = self._valid_dtypes()
        for tensor in tensors:
            if tensor.dtype.base_dtype not in valid:
                expected = sorted(dtype.name for dtype in valid)
                raise ValueError(f"Invalid type {tensor.dtype.base_dtype!r} for {tensor.name}, expected: {expected}.")

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param


def _as_gradient(grad: Any) -> Gradient:
    try:
        return grad if isinstance(grad, IndexedSlices) else convert_to_tensor(grad)
    except TypeError:
        raise TypeError(f"Gradient must be convertible to a Tensor or IndexedSlices, or None: {grad}") from None


def _as_variable(var: Any) -> Variable:
    if not isinstance(var, Variable):
        raise NotImplementedError(f"Trying to update {var!r}, which is not a Variable")
    return var


def _sum_duplicates(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    distinct, places = raw.Unique(indices)
    return raw.UnsortedSegmentSum(values, places, raw.Size(distinct)), distinct
