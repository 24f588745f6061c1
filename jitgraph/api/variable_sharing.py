"""The innermost getter behind `get_variable`: finds the variable of a full name, or makes it."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from jitgraph.api.initializer_classes import default_initializer
from jitgraph.api.scope_store import scope_store
from jitgraph.api.variable_classes import Variable
from jitgraph.graph.collection import GraphKeys
from jitgraph.graph.dtypes import DType, as_dtype, float32
from jitgraph.graph.scopes import add_to_collection, colocate_with, init_scope, name_scope
from jitgraph.graph.shapes import TensorShape, as_shape


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


def find_or_create(
    name: str,
    shape: Any = None,
    dtype: Any = float32,
    initializer: Any = None,
    regularizer: Callable[[Variable], Any] | None = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    **options: Any,
) -> Variable:
    """`reuse` is True if the variable must exist and False if it must not. The options go to `Variable`."""
    if partitioner is not None:
        raise NotImplementedError(f"Partitioned variables are not supported, but {name} has a partitioner.")
    shape, dtype = as_shape(shape), as_dtype(dtype).base_dtype
    is_constant = initializer is not None and not callable(initializer)
    if is_constant and shape.rank is not None:
        raise ValueError("If initializer is a constant, do not specify shape.")

    variables = scope_store().variables
    if name in variables:
        _assert_shareable(name, variables[name], shape, dtype, reuse)
        return variables[name]
    if reuse is True:
        raise ValueError(
            f"Variable {name} does not exist, or was not created with tf.get_variable(). "
            "Use reuse=tf.AUTO_REUSE to create it when it is missing."
        )

    initial_value, value_type = (initializer, None) if is_constant else _bind(name, initializer, shape, dtype)
    variable = Variable(
        initial_value, trainable, collections, caching_device=caching_device, name=name, dtype=value_type, **options
    )
    variables[name] = variable
    if regularizer:
        with colocate_with(variable.op), name_scope(f"{name}/Regularizer/"), init_scope():
            loss = regularizer(variable)
        if loss is not None:
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _assert_shareable(name: str, found: Variable, shape: TensorShape, dtype: DType, reuse: Any) -> None:
    if reuse is False:
        file, line = found.op.origin
        raise ValueError(
            f"Variable {name} already exists, disallowed. Use reuse=True or reuse=tf.AUTO_REUSE to share it. "
            f"It was defined at {file}:{line}."
        )
    sharing = f"Trying to share variable {name}, but specified"
    if not shape.is_compatible_with(found.shape):
        raise ValueError(f"{sharing} shape {shape} and found shape {found.shape}.")
    if not dtype.is_compatible_with(found.dtype):
        raise ValueError(f"{sharing} dtype {dtype.name} and found dtype {found.dtype.name}.")


def _bind(name: str, initializer: Any, shape: TensorShape, dtype: DType) -> tuple[Callable[[], Any], DType | None]:
    """A function of no arguments that makes the initial value, and the type that the value must have."""
    if initializer is None:
        initializer = default_initializer(name, dtype)
    elif isinstance(initializer, type):
        initializer = initializer()

    signature = inspect.signature(initializer)
    if shape.is_fully_defined():
        extra = {"partition_info": None} if "partition_info" in signature.parameters else {}
        return functools.partial(initializer, shape.as_list(), dtype=dtype, **extra), dtype
    try:
        signature.bind()
    except TypeError:
        raise ValueError(
            f"The initializer passed is not valid: the shape of the new variable {name} must be fully defined, "
            f"but is {shape}."
        ) from None
    return initializer, None
