"""`tf.linalg`: linear algebra."""

# ruff: noqa: F401
from jitgraph.api.clipping import global_norm
from jitgraph.api.products import matmul, matvec
from jitgraph.api.reductions import norm
