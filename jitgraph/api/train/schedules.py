"""Learning rates that are functions of the step. Each is computed in the type of its initial rate."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from jitgraph.api.elementwise import cast
from jitgraph.api.random_ops import random_normal
from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


@contextlib.contextmanager
def _schedule(
    name: str | None, default_name: str, rate: Any, global_step: Any, *parameters: Any
) -> Iterator[tuple[Any, ...]]:
    """Opens a schedule's scope. Gives its name, the rate, and the step and parameters in the rate's type."""
    if global_step is None:
        raise ValueError(f"global_step is required for {default_name}.")
    with name_scope(name or default_name, values=[rate, global_step, *parameters]) as scope:
        rate = convert_to_tensor(rate, name="initial_learning_rate")
        parameters = tuple(cast(parameter, rate.dtype.base_dtype) for parameter in parameters)
        yield scope, rate, cast(global_step, rate.dtype.base_dtype), *parameters


def _periods(step: Tensor, length: Tensor, staircase: bool) -> Tensor:
    return raw.Floor(step / length) if staircase else step / length


def _half_cosine(fraction: Tensor) -> Tensor:
    """Falls from 1 to 0 as `fraction` goes from 0 to 1."""
    return 0.5 * (1.0 + raw.Cos(math.pi * fraction))


def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`; `staircase` rounds the quotient down."""
    with _schedule(name, "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate) as operands:
        scope, rate, step, length, factor = operands
        return raw.Mul(rate, raw.Pow(factor, _periods(step, length, staircase)), name=scope)


def natural_exp_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    return exponential_decay(learning_rate, global_step, decay_steps, raw.Exp(raw.Neg(decay_rate)), staircase, name)


def inverse_time_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    with _schedule(name, "InverseTimeDecay", learning_rate, global_step, decay_steps, decay_rate) as operands:
        scope, rate, step, length, factor = operands
        return raw.RealDiv(rate, 1.0 + factor * _periods(step, length, staircase), name=scope)


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Reaches `end_learning_rate` at `decay_steps` and stays there or, with `cycle`, aims at the next multiple."""
    parameters = decay_steps, end_learning_rate, power
    with _schedule(name, "PolynomialDecay", learning_rate, global_step, *parameters) as operands:
        scope, rate, step, length, end, power = operands
        if cycle:
            length *= raw.Maximum(raw.Ceil(step / length), 1.0)
        else:
            step = raw.Minimum(step, length)
        return raw.Add((rate - end) * raw.Pow(1.0 - step / length, power), end, name=scope)


def piecewise_constant(x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None) -> Tensor:
    """`values[k]` for the first `k` with `x <= boundaries[k]`, or else the last value."""
    if len(boundaries) != len(values) - 1:
        raise ValueError("The length of boundaries should be 1 less than the length of values")
    with name_scope(name or "PiecewiseConstant", values=[x, *boundaries, *values]):
        x = convert_to_tensor(x)
        bounds = [_boundary(boundary, x.dtype.base_dtype) for boundary in boundaries]
        *earlier, result = map(convert_to_tensor, values)
        for bound, value in zip(reversed(bounds), reversed(earlier)):
            if value.dtype.base_dtype is not result.dtype.base_dtype:
                types = f"{value.dtype.base_dtype} vs {result.dtype.base_dtype}"
                raise ValueError(f"Values must have elements all with the same dtype ({types}).")
            result = raw.Select(x <= bound, value, result)
        return result


def _boundary(value: Any, dtype: dtypes.DType) -> Tensor:
    bound = convert_to_tensor(value)
    if bound.dtype.base_dtype is not dtype and (bound.dtype.base_dtype, dtype) != (dtypes.int32, dtypes.int64):
        raise ValueError(f"Boundaries ({bound.dtype.base_dtype}) must have the same dtype as x ({dtype}).")
    return cast(bound, dtype)


def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: str | None = None
) -> Tensor:
    """Falls along half a cosine to `alpha * learning_rate` at `decay_steps`, and stays there."""
    with _schedule(name, "CosineDecay", learning_rate, global_step, decay_steps) as (_, rate, step, length):
        return rate * ((1 - alpha) * _half_cosine(raw.Minimum(step, length) / length) + alpha)


def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: Any = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """Cosine decays in a row, each `t_mul` times as long and `m_mul` times as high as the one before."""
    with _schedule(name, "SGDRDecay", learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha) as operands:
        scope, rate, step, length, t_mul, m_mul, alpha = operands
        elapsed = step / length
        # The periods form a geometric series, whose closed form does not cover a ratio of 1.
        is_even = raw.Equal(t_mul, 1.0)
        restarts = raw.Floor(raw.Select(is_even, elapsed, raw.Log(1.0 - elapsed * (1.0 - t_mul)) / raw.Log(t_mul)))
        stretch = t_mul**restarts
        start = raw.Select(is_even, restarts, (1.0 - stretch) / (1.0 - t_mul))
        height = m_mul**restarts * _half_cosine((elapsed - start) / stretch)
        return raw.Mul(rate, (1.0 - alpha) * height + alpha, name=scope)


def linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * ((alpha + line) * cosine + beta)`, where the line falls from 1 to 0 (Bello and others, 2017)."""
    parameters = decay_steps, num_periods, alpha, beta
    with _schedule(name, "LinearCosineDecay", learning_rate, global_step, *parameters) as operands:
        scope, rate, step, length, *curve = operands
        return raw.Mul(rate, _linear_cosine(raw.Minimum(step, length), length, *curve), name=scope)


def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay` with normal noise of variance `initial_variance / (1 + step) ** variance_decay`."""
    parameters = decay_steps, initial_variance, variance_decay, num_periods, alpha, beta
    with _schedule(name, "NoisyLinearCosineDecay", learning_rate, global_step, *parameters) as operands:
        scope, rate, step, length, variance, decay, num_periods, alpha, beta = operands
        step = raw.Minimum(step, length)
        noise = random_normal(step.shape, stddev=raw.Sqrt(variance / (1.0 + step) ** decay), dtype=step.dtype)
        return raw.Mul(rate, _linear_cosine(step, length, num_periods, alpha + noise, beta), name=scope)


def _linear_cosine(step: Tensor, length: Tensor, num_periods: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    return (alpha + (length - step) / length) * _half_cosine(2.0 * num_periods * (step / length)) + beta
