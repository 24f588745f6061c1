"""Splitting strings into tokens, and joining tokens into n-grams."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import Sizes
from jitgraph.ops.sizes import check_rank
from jitgraph.ops.strings import define_text_op, one_string

WIDEST_NGRAM = 1 << 10


def sparse_rows(rows: Sequence[Sequence[Any]], dtype: Any) -> list[np.ndarray]:
    """The indices, values and shape of a sparse matrix whose rows start with these values."""
    indices = [(r, k) for r, row in enumerate(rows) for k in range(len(row))]
    values = np.array([value for row in rows for value in row], dtype)
    return [np.array(indices, np.int64).reshape(-1, 2), values, np.array([len(rows), max(map(len, rows), default=0)])]


def check_splits(splits: np.ndarray, count: int) -> None:
    """Checks the positions that cut so many values into rows."""
    if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count or (np.diff(splits) < 0).any():
        raise ValueError(f"Invalid splits: they must be a vector that rises from 0 to {count}")


def _split_shapes(x: Tensor, separator: Tensor) -> list[Sizes]:
    check_rank(1, x)
    check_rank(0, separator)
    return [(None, 2), (None,), (2,)]


def _split_each(x: np.ndarray, split: Callable[[bytes], list[bytes]]) -> list[np.ndarray]:
    if x.ndim != 1:
        raise ValueError(f"input must be a vector, got shape: {list(x.shape)}")
    return sparse_rows([split(text) for text in x], object)


def _split_at_any(x: np.ndarray, delimiter: np.ndarray, *, skip_empty: bool) -> list[np.ndarray]:
    delimiters = one_string("delimiter", delimiter)
    to_first = bytes.maketrans(delimiters, delimiters[:1] * len(delimiters))

    def split(text: bytes) -> list[bytes]:
        if not delimiters or not text:
            return [bytes([byte]) for byte in text]
        return [token for token in text.translate(to_first).split(delimiters[:1]) if token or not skip_empty]

    return _split_each(x, split)


def _split(x: np.ndarray, sep: np.ndarray, *, maxsplit: int) -> list[np.ndarray]:
    separator = one_string("sep", sep) or None

    def split(text: bytes) -> list[bytes]:
        if not maxsplit:
            return [text]
        tokens = text.split(separator, maxsplit)
        return [*tokens, b""] if separator is None and len(tokens) == maxsplit else tokens

    return _split_each(x, split)


define_text_op(
    "StringSplit(input: string, delimiter: string) -> indices: int64, values: string, shape: int64; "
    "skip_empty: bool = True",
    _split_at_any,
    _split_shapes,
)
define_text_op(
    "StringSplitV2(input: string, sep: string) -> indices: int64, values: string, shape: int64; maxsplit: int = -1",
    _split,
    _split_shapes,
)


def _ngrams(
    data: np.ndarray,
    splits: np.ndarray,
    *,
    separator: bytes,
    ngram_widths: tuple[int, ...],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[np.ndarray]:
    def padded(tokens: list[bytes], amount: int) -> list[bytes]:
        return [left_pad] * amount + tokens + [right_pad] * amount

    def ngrams_of(tokens: list[bytes]) -> list[bytes]:
        ngrams = []
        for width in ngram_widths:
            row = padded(tokens, width - 1 if pad_width < 0 else min(pad_width, width - 1))
            ngrams += [separator.join(row[k : k + width]) for k in range(len(row) - width + 1)]
        if preserve_short_sequences and tokens and not ngrams:
            return [separator.join(padded(tokens, pad_width))]
        return ngrams

    check_rank(1, data)
    check_splits(splits, data.size)
    if not all(0 < width <= WIDEST_NGRAM for width in ngram_widths) or pad_width > WIDEST_NGRAM:
        raise ValueError(f"ngram_widths must be positive, and they and pad_width at most {WIDEST_NGRAM}")
    rows = [ngrams_of(data[start:end].tolist()) if data.size else [] for start, end in itertools.pairwise(splits)]
    return [np.array([ngram for row in rows for ngram in row], object), np.cumsum([0, *map(len, rows)])]


define_text_op(
    "StringNGrams(data: string, data_splits: Tsplits) -> ngrams: string, ngrams_splits: Tsplits; separator: string; "
    "ngram_widths: ints; left_pad: string; right_pad: string; pad_width: int; preserve_short_sequences: bool; "
    "Tsplits: index = int64",
    _ngrams,
    lambda data, splits: [(None,), splits.shape.sizes],
)
