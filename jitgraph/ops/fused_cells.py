"""One step of an LSTM or a GRU as a single op, and the greedy decoding of a recurrent model's output."""

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops.record import Sizes, define
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, insist, merged
from jitgraph.ops.tokens import sparse_rows


def _state_shape(x: Tensor, state: Tensor) -> Sizes:
    batch, _ = merged(x.shape.sizes, (None, None)) or ()
    return merged(state.shape.sizes, (batch, None))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _affine(x: np.ndarray, h: np.ndarray, weights: np.ndarray, bias: np.ndarray, gates: int) -> list[np.ndarray]:
    check_rank(2, x, h)
    width = gates * h.shape[1]
    if len(x) != len(h) or weights.shape != (x.shape[1] + h.shape[1], width) or bias.shape != (width,):
        raise ValueError(f"The shapes {[y.shape for y in (x, h, weights, bias)]} do not fit a cell of {gates} gates")
    return np.hsplit(np.hstack([x, h]) @ weights + bias, gates)


def _lower_affine(b: Builder, x: Node, h: Node, weights: Node, bias: Node, gates: int) -> list[Node]:
    insist(x.ndim == h.ndim == 2, "the input and the state are matrices")
    joined, units = b.concat([x, h], 1), h.shape[1]
    total = b.dot(joined, b.conform(weights, (joined.shape[1], gates * units))) + b.conform(bias, (gates * units,))
    return [b.narrow(total, 1, k * units, units) for k in range(gates)]


def _lstm(*operands: np.ndarray, forget_bias: float, cell_clip: float, use_peephole: bool) -> list[np.ndarray]:
    x, old, h, weights, *peepholes, bias = operands
    i, new, f, o = _affine(x, h, weights, bias, 4)
    if old.shape != h.shape or (use_peephole and any(w.shape != h.shape[1:] for w in peepholes)):
        raise ValueError(f"cs_prev and the peepholes do not fit a state of the shape {list(h.shape)}")
    if use_peephole:
        i, f = i + old * peepholes[0], f + old * peepholes[1]
    i, f, new = _sigmoid(i), _sigmoid(f + forget_bias), np.tanh(new)
    cell = new * i + old * f
    if cell_clip > 0:
        cell = cell.clip(-cell_clip, cell_clip)
    o = _sigmoid(o + cell * peepholes[2] if use_peephole else o)
    return [i, cell, f, o, new, np.tanh(cell), np.tanh(cell) * o]


def _lower_lstm(b: Builder, *operands: Node, forget_bias: float, cell_clip: float, use_peephole: bool) -> list[Node]:
    x, old, h, weights, *peepholes, bias = operands
    i, new, f, o = _lower_affine(b, x, h, weights, bias, 4)
    old = b.conform(old, i.shape)

    def gate(total: Node, state: Node, peephole: Node) -> Node:
        return b.apply(Prim.SIGMOID, total + state * b.conform(peephole, i.shape[1:]) if use_peephole else total)

    i, f, new = gate(i, old, peepholes[0]), gate(f + forget_bias, old, peepholes[1]), b.apply(Prim.TANH, new)
    cell = new * i + old * f
    if cell_clip > 0:
        cell = b.apply(Prim.MIN, b.apply(Prim.MAX, cell, -cell_clip), cell_clip)
    o, squashed = gate(o, cell, peepholes[2]), b.apply(Prim.TANH, cell)
    return [i, cell, f, o, new, squashed, squashed * o]


def _lstm_sample(draw: Draw) -> Sample:
    batch, inputs, units = draw.integer(1, 3), draw.integer(1, 4), draw.integer(1, 5)
    shapes = [(batch, inputs), *[(batch, units)] * 2, (inputs + units, 4 * units), *[(units,)] * 3, (4 * units,)]
    arrays = [draw.array(shape, -1, 1) for shape in shapes]
    return Sample(*arrays, cell_clip=draw.choice((-1, 0.5)), use_peephole=draw.flag())


define(
    "LSTMBlockCell(x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> "
    "i: T, cs: T, f: T, o: T, ci: T, co: T, h: T; "
    "forget_bias: float = 1; cell_clip: float = 3; use_peephole: bool = False; T: float32 | float16",
    shape=lambda x, state, *_: [_state_shape(x, state)] * 7,
    reference=_lstm,
    lower=_lower_lstm,
    sample=_lstm_sample,
)


def _gru(*operands: np.ndarray) -> list[np.ndarray]:
    x, h, gate_weights, weights, gate_bias, bias = operands
    reset, update = map(_sigmoid, _affine(x, h, gate_weights, gate_bias, 2))
    new = np.tanh(_affine(x, h * reset, weights, bias, 1)[0])
    return [reset, update, new, update * (h - new) + new]


def _lower_gru(b: Builder, *operands: Node) -> list[Node]:
    x, h, gate_weights, weights, gate_bias, bias = operands
    reset, update = (b.apply(Prim.SIGMOID, total) for total in _lower_affine(b, x, h, gate_weights, gate_bias, 2))
    h = b.conform(h, reset.shape)
    new = b.apply(Prim.TANH, _lower_affine(b, x, h * reset, weights, bias, 1)[0])
    return [reset, update, new, update * (h - new) + new]


def _gru_sample(draw: Draw) -> Sample:
    batch, inputs, units = draw.integer(1, 3), draw.integer(1, 4), draw.integer(1, 5)
    depth = inputs + units
    shapes = [(batch, inputs), (batch, units), (depth, 2 * units), (depth, units), (2 * units,), (units,)]
    return Sample(*(draw.array(shape, -1, 1) for shape in shapes))


define(
    "GRUBlockCell(x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T) -> r: T, u: T, c: T, h: T; T: float32",
    shape=lambda x, state, *_: [_state_shape(x, state)] * 4,
    reference=_gru,
    lower=_lower_gru,
    sample=_gru_sample,
)


# Decoding. The last class is the blank.


def _decode(logits: np.ndarray, lengths: np.ndarray, *, merge_repeated: bool) -> list[np.ndarray]:
    check_rank(3, logits)
    steps, batch, classes = logits.shape
    if lengths.shape != (batch,) or ((lengths < 0) | (lengths > steps)).any():
        raise ValueError(f"sequence_length must hold {batch} lengths of at most {steps}")
    best, live = logits.argmax(2).T, np.arange(steps) < lengths[:, None]
    kept = live & (best != classes - 1)
    if merge_repeated:
        kept &= np.diff(best, prepend=-1) != 0
    labels = sparse_rows([row[wanted] for row, wanted in zip(best, kept)], np.int64)
    return [*labels, -logits.max(2).T.sum(1, where=live, keepdims=True)]


def _decoded_shapes(logits: Tensor, lengths: Tensor) -> list[Sizes]:
    check_rank(3, logits)
    (batch,) = merged(lengths.shape.sizes, (logits.shape.sizes or (None,) * 3)[1:2]) or ()
    return [(None, 2), (None,), (2,), (batch, 1)]


define(
    "CTCGreedyDecoder(inputs: T, sequence_length: int32) -> decoded_indices: int64, decoded_values: int64, "
    "decoded_shape: int64, log_probability: T; merge_repeated: bool = False; T: float32 | float64 = float32",
    shape=_decoded_shapes,
    reference=_decode,
    sample=lambda draw: Sample(draw.array((7, 3, 3)), draw.array((3,), 0, 7, np.int32), merge_repeated=draw.flag()),
)
