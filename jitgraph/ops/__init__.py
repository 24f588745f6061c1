"""One record for each TensorFlow op type, one file a family. Importing the package defines them all."""

from jitgraph.ops import (  # noqa: F401
    activations,
    binary,
    indexing,
    layout,
    operators,
    products,
    random,
    reductions,
    slicing,
    softmax,
    sources,
    unary,
    updates,
    variables,
)
