"""Runs TensorFlow 1 programs without TensorFlow, by compiling their graphs to native code."""

# ruff: noqa: F401, F403
import sys as _sys

from jitgraph.api import (
    audio,
    bitwise,
    compat,
    debugging,
    dtypes,
    errors,
    gfile,
    graph_util,
    image,
    initializers,
    io,
    linalg,
    lookup,
    manip,
    math,
    nest,
    nn,
    python_io,
    quantization,
    random,
    saved_model,
    signal,
    sparse,
    strings,
    summary,
    train,
)
from jitgraph.api import signal as spectral
from jitgraph.api.arrays import *
from jitgraph.api.blocks import *
from jitgraph.api.callbacks import *
from jitgraph.api.cases import *
from jitgraph.api.checks import *
from jitgraph.api.clipping import *
from jitgraph.api.complex_numbers import *
from jitgraph.api.contractions import *
from jitgraph.api.control_flow import *
from jitgraph.api.coordinates import *
from jitgraph.api.dtypes import *
from jitgraph.api.elementwise import *
from jitgraph.api.fake_quantization import *
from jitgraph.api.fourier import *
from jitgraph.api.framework import *
from jitgraph.api.functional import *
from jitgraph.api.gradients import *
from jitgraph.api.hessians import *
from jitgraph.api.importing import *
from jitgraph.api.indexing import *
from jitgraph.api.initializer_classes import *
from jitgraph.api.io.parsing import *
from jitgraph.api.matrices import *
from jitgraph.api.namespaces import register as _register_namespaces
from jitgraph.api.nn.pools import *
from jitgraph.api.products import *
from jitgraph.api.random_ops import *
from jitgraph.api.ranking import *
from jitgraph.api.reductions import *
from jitgraph.api.reordering import *
from jitgraph.api.scans import *
from jitgraph.api.segments import *
from jitgraph.api.slicing import *
from jitgraph.api.sparse_ops import *
from jitgraph.api.state import *
from jitgraph.api.tensor_array import *
from jitgraph.api.text.features import *
from jitgraph.api.text.strings import *
from jitgraph.api.text.tables import *
from jitgraph.api.variable_classes import *
from jitgraph.api.variable_scope import *
from jitgraph.api.variables import *

compat.v1 = _sys.modules[__name__]
_register_namespaces(__name__, _sys.modules[__name__])
