"""Reversing sequences and rotating axes."""

from typing import Any

from jitgraph.api.arguments import either_spelling
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw

__all__ = ["reverse_sequence", "roll"]


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """Reverses the first `seq_lengths[i]` steps of sequence `i`, and leaves the rest in place."""
    seq_axis = either_spelling("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_axis = either_spelling("batch_axis", batch_axis, "batch_dim", batch_dim)
    return raw.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Moves the elements `shift` places on along `axis`. Those that fall off the end come back at the start."""
    return raw.Roll(input, shift, axis, name=name)
