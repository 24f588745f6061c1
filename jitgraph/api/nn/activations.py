"""Activation functions."""

from __future__ import annotations

from typing import Any

from jitgraph.api.elementwise import cast
from jitgraph.api.slicing import concat
from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


def relu(features: Any, name: str | None = None) -> Tensor:
    """`max(features, 0)`."""
    return raw.Relu(features, name=name)


def relu6(features: Any, name: str | None = None) -> Tensor:
    """`min(max(features, 0), 6)`."""
    return raw.Relu6(features, name=name)


def leaky_relu(features: Any, alpha: float = 0.2, name: str | None = None) -> Tensor:
    """`features` where they are positive, and `alpha * features` elsewhere."""
    with name_scope(name, "LeakyRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        if features.dtype.is_integer:
            features = cast(features, dtypes.float32)
        return raw.LeakyRelu(features, alpha=alpha, name=scope)


def elu(features: Any, name: str | None = None) -> Tensor:
    """`exp(features) - 1` where they are negative, and `features` elsewhere."""
    return raw.Elu(features, name=name)


def selu(features: Any, name: str | None = None) -> Tensor:
    """An `elu` that is scaled to keep a mean of 0 and a variance of 1."""
    return raw.Selu(features, name=name)


def crelu(features: Any, name: str | None = None, axis: Any = -1) -> Tensor:
    """The `relu` of the features and of their negation, joined along `axis`."""
    with name_scope(name, "CRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return relu(concat([features, -features], axis, name=scope))


def swish(features: Any) -> Tensor:
    """`features * sigmoid(features)`."""
    features = convert_to_tensor(features, name="features")
    # TensorFlow's ends in the same two ops, and the number of ops decides the seeds of later ones.
    return raw.IdentityN([raw.Identity(features * raw.Sigmoid(features))])[0]


def softplus(features: Any, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`."""
    return raw.Softplus(features, name=name)


def softsign(features: Any, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""
    return raw.Softsign(features, name=name)
