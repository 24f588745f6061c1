"""`tf.compat`. Its `v1` is jitgraph itself, which sets it."""

v1: object
