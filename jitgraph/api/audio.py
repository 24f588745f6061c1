"""The namespace `tf.audio`."""

# ruff: noqa: F401
from jitgraph.api.speech import decode_wav, encode_wav
