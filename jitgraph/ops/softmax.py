"""Ops on rows of class scores: the softmax, its cross-entropies, and whether a target is among the best."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.broadcasting import unbroadcast
from jitgraph.ops.record import Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_least_rank, check_rank, insist


def _sizes(x: Tensor, rank: int) -> tuple[int | None, ...]:
    """The static shape of a tensor that must have this rank."""
    check_rank(rank, x)
    return x.shape.sizes or (None,) * rank


def _agreed(left: int | None, right: int | None) -> int | None:
    if None not in (left, right) and left != right:
        raise ValueError(f"Dimensions must be equal, but are {left} and {right}")
    return right if left is None else left


# The softmax.


def _softmax_shape(logits: Tensor) -> Sizes:
    check_least_rank(1, logits)
    return logits.shape.sizes


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    """In float64, whatever the type of `logits`."""
    if not logits.ndim:
        raise ValueError("logits must have >= 1 dimension, got []")
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


class _Softmax(NamedTuple):
    """What the lowerings share. The part that an op does not use is dead code."""

    probabilities: Node
    logarithms: Node


def _lower_softmax(b: Builder, logits: Node) -> _Softmax:
    shifted = logits - b.reduce(Prim.MAX, logits, [-1], keepdims=True)
    powers = b.apply(Prim.EXP, shifted)
    total = b.reduce(Prim.ADD, powers, [-1], keepdims=True)
    return _Softmax(powers * (1 / total), shifted - b.apply(Prim.LOG, total))


def _through_softmax(grad: Tensor, probabilities: Tensor) -> Tensor:
    return (grad - raw.Sum(grad * probabilities, -1, keep_dims=True)) * probabilities


define(
    "Softmax(logits: T) -> softmax: T; T: floating",
    shape=_softmax_shape,
    reference=lambda logits: np.exp(_log_softmax(logits)),
    lower=lambda b, logits: _lower_softmax(b, logits).probabilities,
    gradient=lambda op, grad: _through_softmax(grad, op.outputs[0]),
    sample=lambda draw: Sample(draw.array(draw.shape(least_rank=1))),
)
define(
    "LogSoftmax(logits: T) -> logsoftmax: T; T: floating",
    shape=_softmax_shape,
    reference=_log_softmax,
    lower=lambda b, logits: _lower_softmax(b, logits).logarithms,
    gradient=lambda op, grad: grad - raw.Sum(grad, -1, keep_dims=True) * raw.Exp(op.outputs[0]),
    sample=lambda draw: Sample(draw.array(draw.shape(least_rank=1))),
)


# Cross-entropies. Their second output is the loss's gradient, which only higher derivatives differentiate.


def _is_unused(grad: Tensor) -> bool:
    return grad.op.type == "ZerosLike"


def _logits_gradient(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> Tensor:
    grad = raw.ExpandDims(loss_grad, -1) * op.outputs[1]
    return grad if _is_unused(backprop_grad) else grad + _through_softmax(backprop_grad, raw.Softmax(op.inputs[0]))


def _dense_shapes(logits: Tensor, labels: Tensor) -> list[Sizes]:
    shapes = [(None, None) if x.shape.sizes is None else x.shape.sizes for x in (logits, labels)]
    rank = max(map(len, shapes))
    if rank != 2:
        raise ValueError(f"Shape must be broadcasted with rank 2, but is rank {rank}")
    pairs = zip(*((1,) * (2 - len(shape)) + shape for shape in shapes))
    rows, classes = (right if left == 1 else left if right == 1 else _agreed(left, right) for left, right in pairs)
    return [(rows,), (rows, classes)]


def _dense_cross_entropy(logits: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    try:
        logits, labels = np.broadcast_arrays(logits, labels)
    except ValueError:
        sizes = f"logits_size={list(logits.shape)} labels_size={list(labels.shape)}"
        raise ValueError(f"logits and labels must be broadcastable: {sizes}") from None
    if logits.ndim != 2:
        raise ValueError("logits and labels must be either 2-dimensional, or broadcasted to be 2-dimensional")
    logarithms = _log_softmax(logits)
    return [(labels * -logarithms).sum(1), np.exp(logarithms) - labels]


def _lower_dense_cross_entropy(b: Builder, logits: Node, labels: Node) -> list[Node]:
    logits, labels = b.broadcast(logits, labels)
    insist(logits.ndim == 2, "the scores must be a matrix")
    probabilities, logarithms = _lower_softmax(b, logits)
    return [b.reduce(Prim.ADD, labels * -logarithms, [1]), probabilities - labels]


def _dense_gradient(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> list[Tensor]:
    logits, labels = op.inputs
    logits_grad = _logits_gradient(op, loss_grad, backprop_grad)
    labels_grad = raw.ExpandDims(loss_grad, -1) * -raw.LogSoftmax(logits)
    if not _is_unused(backprop_grad):
        labels_grad -= backprop_grad
    return [unbroadcast(logits_grad, logits), unbroadcast(labels_grad, labels)]


def _sample_dense(draw: Draw) -> Sample:
    rows, classes = draw.shape(2, 2)
    weights = draw.array((draw.choice((rows, rows, 1)), classes), 0.1, 1)
    return Sample(draw.array((rows, classes)), weights / weights.sum(1, keepdims=True))


define(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> loss: T, backprop: T; T: floating",
    shape=_dense_shapes,
    reference=_dense_cross_entropy,
    lower=_lower_dense_cross_entropy,
    gradient=_dense_gradient,
    sample=_sample_dense,
)


def _sparse_shapes(logits: Tensor, labels: Tensor) -> list[Sizes]:
    rows, classes = _sizes(logits, 2)
    rows = _agreed(rows, *_sizes(labels, 1))
    return [(rows,), (rows, classes)]


def _bad_label(labels: np.ndarray, classes: np.ndarray | int) -> str:
    bad = labels.min() if labels.min() < 0 else labels.max()
    values = " ".join(map(str, labels.tolist()))
    problem = f"Received a label value of {bad} which is outside the valid range of [0, {classes})."
    return f"{problem}  Label values: {values}"


def _sparse_cross_entropy(logits: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    if logits.ndim != 2:
        raise ValueError(f"logits must be 2-D, but got shape {list(logits.shape)}")
    if labels.ndim != 1:
        raise ValueError(f"labels must be 1-D, but got shape {list(labels.shape)}")
    rows, classes = logits.shape
    if len(labels) != rows:
        shapes = f"logits shape {list(logits.shape)} and labels shape {list(labels.shape)}"
        raise ValueError(f"logits and labels must have the same first dimension, got {shapes}")
    if not classes:
        raise ValueError(f"Must have at least one class, but got logits shape {list(logits.shape)}")
    if ((labels < 0) | (labels >= classes)).any():
        raise ValueError(_bad_label(labels, classes))
    logarithms = _log_softmax(logits)
    backprop = np.exp(logarithms)
    backprop[np.arange(rows), labels] -= 1
    return [0 - logarithms[np.arange(rows), labels], backprop]


def _lower_targets(b: Builder, scores: Node, labels: Node) -> tuple[Node, Node]:
    """Whether each row's label is a class at all, and a mask of the labelled scores."""
    insist(scores.ndim == 2, "the scores must be a matrix")
    rows, classes = scores.shape
    labels = b.cast(b.conform(labels, (rows,)), INDEX)
    in_range = (labels >= 0) & (labels < b.dim(classes))
    # Indices as wide as the scores fill the same vectors.
    narrow = np.dtype(f"i{scores.dtype.itemsize}")
    b.require(np.iinfo(np.int32).max - classes, "too many classes")
    return in_range, b.iota(scores.shape, 1, narrow).eq(b.reshape(b.cast(labels, narrow), (rows, 1)))


def _lower_sparse_cross_entropy(b: Builder, logits: Node, labels: Node) -> list[Node]:
    in_range, is_target = _lower_targets(b, logits, labels)
    classes = logits.shape[1]
    b.require(classes - 1, "there must be at least one class")
    b.check(in_range, _bad_label, labels, b.dim(classes))
    probabilities, logarithms = _lower_softmax(b, logits)
    loss = b.reduce(Prim.ADD, b.select(is_target, -logarithms, 0), [1])
    return [loss, probabilities - b.cast(is_target, logits.dtype)]


def _sample_labelled(draw: Draw) -> tuple[tuple[int, int], np.ndarray]:
    """The shape of some scores, and a label for each row."""
    rows, classes = draw.shape(2, 2)
    classes = max(classes, 1)
    return (rows, classes), draw.array((rows,), 0, classes - 1, draw.choice(("int32", "int64")))


def _sample_sparse(draw: Draw) -> Sample:
    shape, labels = _sample_labelled(draw)
    return Sample(draw.array(shape), labels)


define(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> loss: T, backprop: T;"
    "T: floating; Tlabels: index = int64",
    shape=_sparse_shapes,
    reference=_sparse_cross_entropy,
    lower=_lower_sparse_cross_entropy,
    gradient=lambda op, *grads: [_logits_gradient(op, *grads), None],
    sample=_sample_sparse,
)


# Accuracy. Ties count for the target; a target out of range, or any score that is not finite, counts against it.


def _in_top_k_shape(predictions: Tensor, targets: Tensor, *_: Tensor) -> Sizes:
    return (_agreed(_sizes(predictions, 2)[0], *_sizes(targets, 1)),)


def _in_top_k(predictions: np.ndarray, targets: np.ndarray, k: np.ndarray | int) -> np.ndarray:
    if np.ndim(k):
        raise ValueError(f"k must be 0-D, got shape {list(np.shape(k))}")
    if predictions.ndim != 2:
        raise ValueError("predictions must be 2-dimensional")
    if targets.ndim != 1:
        raise ValueError("targets must be 1-dimensional")
    if len(targets) != len(predictions):
        raise ValueError(
            f"First dimension of predictions {len(predictions)} must match length of targets {len(targets)}"
        )
    found = (targets >= 0) & (targets < predictions.shape[1]) & np.isfinite(predictions).all(1)
    scores = predictions[found, targets[found]]
    found[found] = (predictions[found] > scores[:, None]).sum(1) < k
    return found


def _lower_in_top_k(b: Builder, predictions: Node, targets: Node, k: Node) -> Node:
    in_range, is_target = _lower_targets(b, predictions, targets)
    scores = b.reduce(Prim.ADD, b.select(is_target, predictions, 0), [1], keepdims=True)
    better = b.reduce(Prim.ADD, b.cast(predictions > scores, np.int32), [1])
    finite = b.reduce(Prim.AND, abs(predictions) < np.inf, [1])
    return in_range & finite & (b.cast(better, k.dtype) < b.conform(k, ()))


def _sample_ranking(draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    shape, targets = _sample_labelled(draw)
    return draw.array(shape, dtype=np.float32).round(), (targets + draw.choice((0, 0, 1, -1))).astype(draw.dtype)


define(
    "InTopK(predictions: float32, targets: T) -> precision: bool; k: int; T: index = int32",
    shape=_in_top_k_shape,
    reference=lambda predictions, targets, *, k: _in_top_k(predictions, targets, k),
    lower=lambda b, predictions, targets, *, k: _lower_in_top_k(b, predictions, targets, b.constant(k, INDEX)),
    gradient=no_gradient,
    sample=lambda draw: Sample(*_sample_ranking(draw), k=draw.integer(1, 3)),
)
define(
    "InTopKV2(predictions: float32, targets: T, k: T) -> precision: bool; T: index = int32",
    shape=_in_top_k_shape,
    reference=_in_top_k,
    lower=_lower_in_top_k,
    gradient=no_gradient,
    sample=lambda draw: Sample(*_sample_ranking(draw), draw.array((), 0, 3)),
)
