"""WAV files, and the decoding of a speech model's output."""

from typing import Any, NamedTuple

from jitgraph.graph.sparse_tensor import SparseTensor
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import raw


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """From 16-bit PCM to `[samples, channels]` in [-1, 1]. It repeats the last channel, and pads with silence."""
    sizes = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return DecodeWav(*raw.DecodeWav(contents, **sizes, name=name))


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    return raw.EncodeWav(audio, sample_rate, name=name)


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest label at each step of `[time, batch, classes]`, less the blanks, and the negated sum of logits."""
    *labels, score = raw.CTCGreedyDecoder(inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*labels)], score
