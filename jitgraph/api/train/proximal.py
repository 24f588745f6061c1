"""The optimisers that build L1 and L2 penalties into their step, so that weights become exactly zero."""

from __future__ import annotations

from typing import Any

from jitgraph.api.arrays import identity
from jitgraph.api.train.one_op import OneOpOptimizer
from jitgraph.api.variable_classes import Variable


class _Regularized(OneOpOptimizer):
    def __init__(self, learning_rate: Any, l1: Any, l2: Any, use_locking: bool, name: str) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._l1_regularization_strength = l1
        self._l2_regularization_strength = l2

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._tensor(self._learning_rate, "learning_rate")
        self._penalties = {
            "l1": self._tensor(self._l1_regularization_strength, "l1_regularization_strength"),
            "l2": self._tensor(self._l2_regularization_strength, "l2_regularization_strength"),
        }


class ProximalGradientDescentOptimizer(_Regularized):
    """A step of gradient descent, then a shrinking towards zero (Duchi and Singer, 2009)."""

    _rule = "ProximalGradientDescent"

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)

    def _operands(self, var: Variable) -> dict[str, Any]:
        return {"alpha": self._learning_rate_tensor, **self._penalties}


class ProximalAdagradOptimizer(_Regularized):
    """Proximal gradient descent at Adagrad's rates."""

    _rule = "ProximalAdagrad"

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(f"initial_accumulator_value must be positive: {initial_accumulator_value}")
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)
        self._initial_accumulator_value = initial_accumulator_value

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accumulator", self._name)

    def _operands(self, var: Variable) -> dict[str, Any]:
        return {"accum": self.get_slot(var, "accumulator"), "lr": self._learning_rate_tensor, **self._penalties}


class AdagradDAOptimizer(_Regularized):
    """Adagrad by dual averaging, for sparse linear models (Duchi, Hazan and Singer, 2011)."""

    _rule = "AdagradDA"

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        initial = initial_gradient_squared_accumulator_value
        if initial <= 0:
            raise ValueError(f"initial_gradient_squared_accumulator_value must be positive: {initial}")
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)
        self._initial_squares = initial
        self._global_step = global_step

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "gradient_accumulator", self._name)
            self._filled_slot(var, self._initial_squares, "gradient_squared_accumulator", self._name)

    def _prepare(self) -> None:
        super()._prepare()
        self._steps = identity(self._global_step) + 1

    def _operands(self, var: Variable) -> dict[str, Any]:
        slots = {name: self.get_slot(var, name) for name in ("gradient_accumulator", "gradient_squared_accumulator")}
        return {"lr": self._learning_rate_tensor, "global_step": self._steps, **slots, **self._penalties}


class FtrlOptimizer(_Regularized):
    """Follow the regularised leader (McMahan and others, 2013)."""

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        for argument, value in {
            "initial_accumulator_value": initial_accumulator_value,
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }.items():
            if value < 0:
                raise ValueError(f"{argument} {value:f} needs to be positive or zero")
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power {learning_rate_power:f} needs to be negative or zero")
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)
        self._rule = "FtrlV2" if l2_shrinkage_regularization_strength else "Ftrl"
        self._learning_rate_power = learning_rate_power
        self._initial_accumulator_value = initial_accumulator_value
        self._l2_shrinkage = l2_shrinkage_regularization_strength
        self._accum_name = accum_name
        self._linear_name = linear_name

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accum", self._accum_name or self._name)
            self._zeros_slot(var, "linear", self._linear_name or self._name)

    def _prepare(self) -> None:
        super()._prepare()
        shrinkage = self._tensor(self._l2_shrinkage, "l2_shrinkage_regularization_strength")
        if self._l2_shrinkage:
            self._penalties["l2_shrinkage"] = shrinkage
        self._learning_rate_power_tensor = self._tensor(self._learning_rate_power, "learning_rate_power")

    def _operands(self, var: Variable) -> dict[str, Any]:
        return {
            "accum": self.get_slot(var, "accum"),
            "linear": self.get_slot(var, "linear"),
            "lr": self._learning_rate_tensor,
            "lr_power": self._learning_rate_power_tensor,
            **self._penalties,
        }
