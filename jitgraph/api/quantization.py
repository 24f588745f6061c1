"""The namespace `tf.quantization`."""

# ruff: noqa: F403
from jitgraph.api.fake_quantization import *
