"""The namespace `tf.random`."""

from jitgraph.api.random_ops import get_seed, set_random_seed, truncated_normal
from jitgraph.api.random_ops import random_normal as normal
from jitgraph.api.random_ops import random_shuffle as shuffle
from jitgraph.api.random_ops import random_uniform as uniform

__all__ = ["get_seed", "normal", "set_random_seed", "shuffle", "truncated_normal", "uniform"]
