"""`tf.compat`. Its `v1` is jitgraph itself, which sets it."""

from types import ModuleType

v1: ModuleType
