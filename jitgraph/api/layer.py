"""`Layer`: an object that makes its variables once, in a variable scope of its own, and shares them among its calls."""

from __future__ import annotations

import collections
import functools
import inspect
import re
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.api import arrays
from jitgraph.api.elementwise import cast
from jitgraph.api.variable_classes import Variable, VariableAggregation, VariableSynchronization
from jitgraph.api.variable_scope import VariableScope, get_variable, variable_scope
from jitgraph.graph import dtypes, nest
from jitgraph.graph.collection import GraphKeys
from jitgraph.graph.convert import convert_to_tensor, is_tensor
from jitgraph.graph.defaults import get_default_graph
from jitgraph.graph.graph import Graph
from jitgraph.graph.scopes import get_collection_ref, init_scope, name_scope

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])")
_name_counts: weakref.WeakKeyDictionary[Graph, collections.Counter[str]] = weakref.WeakKeyDictionary()


class Layer:
    """Subclasses make their variables in `build`, which runs before the first `call`.

    The first call also fixes the variable scope: the one that it is given, or else a new one named after the layer.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Layer:
        layer = super().__new__(cls)
        layer._start_empty()  # Many subclasses never call `__init__`.
        return layer

    def _start_empty(self) -> None:
        self.built = False
        self.trainable = True
        self.activity_regularizer: Callable[[Any], Any] | None = None
        self._base_name = self._name = _snake_case(type(self).__name__)
        self._dtype: str | None = None
        self._reuse: Any = None
        self._scope: VariableScope | None = None
        self._own_weights: dict[Variable, bool] = {}  # Whether each is trainable.
        self._own_losses: list[Any] = []
        self._own_updates: list[Any] = []

    def __init__(
        self, trainable: bool = True, name: str | VariableScope | None = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        self.trainable = trainable
        self.activity_regularizer = kwargs.pop("activity_regularizer", None)
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).name
        self._reuse = kwargs.pop("_reuse", None)
        scope = kwargs.pop("_scope", None)
        if kwargs:
            raise TypeError(f"Keyword argument not understood: {', '.join(kwargs)}")

        if name and isinstance(name, str):
            self._base_name = self._name = name
        else:
            self._name = _numbered(self._base_name)
        if isinstance(name, VariableScope):
            self._base_name = name.name
        if scope:
            with variable_scope(scope) as self._scope:
                pass

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        """The name of the variables' type. Unless it was given, it is that of the first input."""
        return self._dtype

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f'No name available for layer scope because "{self.name}" has not been used yet.')
        return self._scope.name

    def build(self, input_shape: Any) -> None:
        """Makes the variables."""
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Computes the outputs."""
        return inputs

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        with self._own_scope(kwargs.pop("scope", None)) as scope, name_scope(scope.original_name_scope):
            inputs = _with_tensors(inputs)
            if not self.built:
                self._build_for(inputs)
            if _takes_scope(type(self).call):
                kwargs["scope"] = scope
            outputs = self.call(inputs, *args, **kwargs)
            if self.activity_regularizer:
                self._regularize_activity(self.activity_regularizer, outputs)
            return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def _own_scope(self, given: str | VariableScope | None = None) -> variable_scope:
        """The way back into the layer's scope, where variables are shared once the layer is built."""
        if self._scope is None:
            if given is None and self._reuse:
                given = self._base_name
            with variable_scope(given, default_name=self._base_name) as scope:
                self._scope = scope
        return variable_scope(self._scope, reuse=self.built or self._reuse, auxiliary_name_scope=False)

    def _build_for(self, inputs: Any) -> None:
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and is_tensor(leaves[0]):
            self._dtype = leaves[0].dtype.base_dtype.name
        has_shapes = all(hasattr(leaf, "shape") for leaf in leaves)
        self.build(nest.map_structure(lambda leaf: leaf.shape, inputs) if has_shapes else None)
        self.built = True

    def _regularize_activity(self, regularizer: Callable[[Any], Any], outputs: Any) -> None:
        with name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                loss = regularizer(output)
                self.add_loss(loss / cast(arrays.shape(output)[0], loss.dtype))

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Callable[[Variable], Any] | None = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        partitioner: Any = None,
    ) -> Variable:
        """Makes a variable in the layer's scope, or finds it there. Only a new one is regularised."""
        if trainable is None:
            trainable = synchronization is not VariableSynchronization.ON_READ
        trainable = trainable and self.trainable
        everyone = get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
        count_before = len(everyone)
        with self._own_scope() as scope, name_scope(scope.original_name_scope):
            variable = get_variable(
                name,
                () if shape is None else shape,
                dtypes.as_dtype(dtype or self.dtype or dtypes.float32),
                initializer,
                trainable=trainable,
                partitioner=partitioner,
                use_resource=use_resource,
                constraint=constraint,
                synchronization=synchronization,
                aggregation=aggregation,
            )
            if regularizer and len(everyone) > count_before:
                with init_scope(), name_scope(f"{name}/Regularizer"):
                    self.add_loss(regularizer(variable))
        self._own_weights.setdefault(variable, trainable)
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Variable:
        """The older name of `add_weight`."""
        return self.add_weight(*args, **kwargs)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Adds tensors, or what functions return, to `losses` and to the graph's regularisation losses."""
        _record(losses, self._own_losses, GraphKeys.REGULARIZATION_LOSSES)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Adds operations, or what functions return, to `updates` and to the graph's update ops."""
        _record(updates, self._own_updates, GraphKeys.UPDATE_OPS)

    @property
    def losses(self) -> list[Any]:
        return list(self._own_losses)

    @property
    def updates(self) -> list[Any]:
        return list(self._own_updates)

    @property
    def trainable_weights(self) -> list[Variable]:
        return [variable for variable, trainable in self._listed_weights().items() if trainable and self.trainable]

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return [
            variable for variable, trainable in self._listed_weights().items() if not (trainable and self.trainable)
        ]

    @property
    def weights(self) -> list[Variable]:
        """The layer's variables, the trainable ones first. Those of layers that it holds are not among them."""
        return self.trainable_weights + self.non_trainable_weights

    variables = weights
    trainable_variables = trainable_weights
    non_trainable_variables = non_trainable_weights

    def _listed_weights(self) -> dict[Variable, bool]:
        return self._own_weights

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(f"You tried to call `count_params` on {self.name}, but the layer isn't built.")
        return sum(variable.shape.num_elements() or 0 for variable in self.weights)


def _snake_case(class_name: str) -> str:
    name = _WORD_START.sub("_", class_name).lower()
    return f"private{name}" if name.startswith("_") else name  # A scope's name cannot start with an underscore.


def _numbered(name: str) -> str:
    counts = _name_counts.setdefault(get_default_graph(), collections.Counter())
    counts[name] += 1
    return f"{name}_{counts[name]}"


def _with_tensors(inputs: Any) -> Any:
    """`inputs`, with tensors for its arrays and numbers."""
    plain = (np.ndarray, float, int)
    if not any(isinstance(leaf, plain) for leaf in nest.flatten(inputs)):
        return inputs
    return nest.map_structure(lambda leaf: convert_to_tensor(leaf) if isinstance(leaf, plain) else leaf, inputs)


@functools.lru_cache(maxsize=256)
def _takes_scope(call: Callable[..., Any]) -> bool:
    return "scope" in inspect.signature(call).parameters


def _record(items: Any, own: list[Any], collection_key: str) -> None:
    collection = get_collection_ref(collection_key)
    for item in nest.flatten(items):
        value = item() if callable(item) else item
        if value is not None:
            own.append(value)
            if value not in collection:
                collection.append(value)
