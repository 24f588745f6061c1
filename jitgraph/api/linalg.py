"""`tf.linalg`: linear algebra."""

# ruff: noqa: F401
from jitgraph.api.arrays import eye, matrix_transpose
from jitgraph.api.arrays import matrix_transpose as transpose
from jitgraph.api.clipping import global_norm
from jitgraph.api.nn import l2_normalize
from jitgraph.api.products import matmul, matvec
from jitgraph.api.reductions import norm
