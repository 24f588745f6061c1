"""Hashes of strings. A trained model's embeddings depend on them, so they equal TensorFlow's bit for bit."""

import struct
from collections.abc import Callable

import numpy as np

from jitgraph.ops.strings import define_text_op, each

_WORD = (1 << 64) - 1
_MULTIPLIER = 0xC6A4A7935BD1E995
DEFAULT_SEED = 0xDECAFCAFFE


def fingerprint(text: bytes) -> int:
    import farmhash

    return farmhash.fingerprint64(text)


def _stirred(word: int) -> int:
    return word ^ (word >> 47)


def _scrambled(word: int) -> int:
    return _stirred(word * _MULTIPLIER & _WORD) * _MULTIPLIER & _WORD


def chained(first: int, second: int) -> int:
    """One fingerprint from two."""
    state = ((first & _WORD) ^ _MULTIPLIER ^ _scrambled(second & _WORD)) * _MULTIPLIER & _WORD
    return _stirred(_stirred(state) * _MULTIPLIER & _WORD)


def _murmur(text: bytes) -> int:
    """MurmurHash64A."""
    state = DEFAULT_SEED ^ (len(text) * _MULTIPLIER & _WORD)
    whole = len(text) // 8 * 8
    for (word,) in struct.iter_unpack("<Q", text[:whole]):
        state = (state ^ _scrambled(word)) * _MULTIPLIER & _WORD
    if tail := text[whole:]:
        state = (state ^ int.from_bytes(tail, "little")) * _MULTIPLIER & _WORD
    return _stirred(_stirred(state) * _MULTIPLIER & _WORD)


def _buckets(x: np.ndarray, hash_of: Callable[[bytes], int], count: int) -> np.ndarray:
    if count < 1:
        raise ValueError(f"num_buckets must be at least 1, not {count}")
    return each(lambda text: hash_of(text) % count, x)


def _strong_buckets(x: np.ndarray, *, num_buckets: int, key: tuple[int, ...]) -> np.ndarray:
    from siphash24 import siphash24

    if len(key) != 2:
        raise ValueError("Key must have 2 elements")
    secret = struct.pack("<2Q", *(word & _WORD for word in key))
    return _buckets(x, lambda text: int.from_bytes(siphash24(text, key=secret).digest(), "little"), num_buckets)


define_text_op(
    "StringToHashBucketFast(input: string) -> output: int64; num_buckets: int",
    lambda x, *, num_buckets: _buckets(x, fingerprint, num_buckets),
)
define_text_op(
    "StringToHashBucket(string_tensor: string) -> output: int64; num_buckets: int",
    lambda x, *, num_buckets: _buckets(x, _murmur, num_buckets),
)
define_text_op("StringToHashBucketStrong(input: string) -> output: int64; num_buckets: int; key: ints", _strong_buckets)
