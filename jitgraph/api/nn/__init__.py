"""The namespace `tf.nn`."""

# ruff: noqa: F401
from jitgraph.api.elementwise import sigmoid, tanh
from jitgraph.api.nn.activations import crelu, elu, leaky_relu, relu, relu6, selu, softplus, softsign, swish
from jitgraph.api.nn.classes import in_top_k, log_softmax, softmax
from jitgraph.api.nn.dense import bias_add, relu_layer, xw_plus_b
from jitgraph.api.nn.embeddings import embedding_lookup
from jitgraph.api.nn.losses import (
    l2_loss,
    log_poisson_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits,
)
from jitgraph.api.nn.noise import dropout
from jitgraph.api.nn.statistics import (
    batch_normalization,
    l2_normalize,
    moments,
    normalize_moments,
    sufficient_statistics,
    weighted_moments,
    zero_fraction,
)
