"""Runs TensorFlow 1 programs without TensorFlow, by compiling their graphs to native code."""

# ruff: noqa: F401, F403
from jitgraph.api import initializers, linalg, math, nn, random, train
from jitgraph.api.arrays import *
from jitgraph.api.clipping import *
from jitgraph.api.elementwise import *
from jitgraph.api.gradients import *
from jitgraph.api.indexing import *
from jitgraph.api.initializer_classes import *
from jitgraph.api.products import *
from jitgraph.api.random_ops import *
from jitgraph.api.reductions import *
from jitgraph.api.slicing import *
from jitgraph.api.state import *
from jitgraph.api.variable_scope import *
from jitgraph.api.variables import *
