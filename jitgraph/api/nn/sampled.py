"""Losses over a large vocabulary that look only at the true classes and a sample of the others."""

from __future__ import annotations

from typing import Any

from jitgraph.api import arrays
from jitgraph.api.elementwise import cast
from jitgraph.api.nn.candidates import log_uniform_candidate_sampler
from jitgraph.api.nn.embeddings import embedding_lookup
from jitgraph.api.nn.losses import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits_v2
from jitgraph.api.products import matmul
from jitgraph.api.reductions import reduce_any, reduce_sum
from jitgraph.api.slicing import concat, split
from jitgraph.graph import dtypes
from jitgraph.graph.convert import convert_to_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """Each example's noise-contrastive loss (Gutmann and Hyvärinen, 2010)."""
    with name_scope(name, "compute_sampled_logits", [inputs, labels]):
        classes = _Classes(labels, num_true, num_sampled, num_classes, sampled_values, seed=None)
        logits, targets = classes.score(weights, biases, inputs, remove_accidental_hits, partition_strategy)
    return reduce_sum(sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name="sampled_losses"), 1)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """Each example's cross entropy among its true classes and the sampled ones (Jean and others, 2015)."""
    with name_scope(name, "compute_sampled_logits", [inputs, labels]):
        classes = _Classes(labels, num_true, num_sampled, num_classes, sampled_values, seed)
        logits, targets = classes.score(weights, biases, inputs, remove_accidental_hits, partition_strategy)
    targets = arrays.stop_gradient(targets, "labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels=targets, logits=logits)


class _Classes:
    """The true and the sampled classes of a batch, with their expected counts."""

    def __init__(
        self, labels: Any, num_true: int, num_sampled: int, num_classes: int, sampled_values: Any, seed: int | None
    ) -> None:
        labels = cast(labels, dtypes.int64)
        self._num_true = num_true
        self._true = arrays.reshape(labels, [-1])
        if sampled_values is None:
            sampled_values = log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
        sampled, self._true_counts, self._sampled_counts = map(arrays.stop_gradient, sampled_values)
        self._sampled = cast(sampled, dtypes.int64)

    def score(self, weights: Any, biases: Any, inputs: Any, remove_hits: bool, strategy: str) -> tuple[Tensor, Tensor]:
        """The logits and their targets. The columns are each example's true classes, and then the sampled ones."""
        inputs = convert_to_tensor(inputs, name="inputs")
        dtype = inputs.dtype.base_dtype
        # One lookup in each table, so that each gets one sparse gradient.
        ids = concat([self._true, self._sampled], 0)
        sizes = raw.Pack([arrays.size(self._true), arrays.size(self._sampled)])
        true_weights, sampled_weights = split(cast(embedding_lookup(weights, ids, strategy), dtype), sizes)
        true_biases, sampled_biases = split(cast(embedding_lookup(biases, ids, strategy), dtype), sizes)

        true_weights = arrays.reshape(true_weights, [-1, self._num_true, arrays.shape(inputs)[1]])
        true_logits = reduce_sum(arrays.expand_dims(inputs, 1) * true_weights, 2)
        true_logits += arrays.reshape(true_biases, [-1, self._num_true])
        sampled_logits = matmul(inputs, sampled_weights, transpose_b=True) + sampled_biases
        if remove_hits:
            hits = reduce_any(raw.Equal(arrays.reshape(self._true, [-1, self._num_true, 1]), self._sampled), 1)
            sampled_logits += cast(hits, dtype) * max(dtype.min, dtypes.float32.min)
        true_logits -= cast(raw.Log(self._true_counts), dtype)
        sampled_logits -= cast(raw.Log(self._sampled_counts), dtype)

        targets = [arrays.ones_like(true_logits) / self._num_true, arrays.zeros_like(sampled_logits)]
        return concat([true_logits, sampled_logits], 1), concat(targets, 1)
