"""The half of tools/record_answers.py that runs in TensorFlow 1.15's Python 3.7: a line of JSON in, a line out."""

import json
import os
import re
import sys

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry

_NO_KERNEL = re.compile(r"No (OpKernel|registered)|allowed values|only supports|supported on CPU|not yet support")
_UNWRITTEN = int(os.environ["MALLOC_PERTURB_"]) ^ 0xFF  # The byte with which glibc fills new memory.


def describe_argument(argument):
    """In the notation of jitgraph's signatures."""
    element = argument.type_attr or argument.type_list_attr or tf.as_dtype(argument.type).name
    count = f"{argument.number_attr}*" if argument.number_attr or argument.type_list_attr else ""
    return f"{argument.name}: {'&' * argument.is_ref}{count}{element}"


def describe_attribute(attr):
    kind = f"{attr.type[5:-1]}s" if attr.type.startswith("list(") else attr.type
    default = attr.default_value.SerializeToString().hex() if attr.HasField("default_value") else None
    return [kind, default]


def signature(op_type):
    op_def = op_def_registry.get_registered_ops().get(op_type)
    return op_def and {
        "inputs": [describe_argument(argument) for argument in op_def.input_arg],
        "outputs": [describe_argument(argument) for argument in op_def.output_arg],
        "attrs": [[attr.name, *describe_attribute(attr)] for attr in op_def.attr],
    }


def encode(array):
    """None for a result that the kernel never wrote."""
    if array.itemsize > 1 and set(array.tobytes()) == {_UNWRITTEN}:
        return None
    return {"tensor": tf.make_tensor_proto(array).SerializeToString().hex()}


def run(graph, runs):
    """The tensors among the fetches of several runs."""
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(tf.GraphDef.FromString(bytes.fromhex(graph)), name="")
            with tf.Session(config=config) as session:
                values = [x for fetches in runs if fetches for x in session.run(fetches) if x is not None]
    except (ValueError, tf.errors.OpError) as error:
        message = getattr(error, "message", str(error))
        lacks_kernel = isinstance(error, tf.errors.UnimplementedError) or _NO_KERNEL.search(message)
        return {"no_kernel": True} if lacks_kernel else {"error": message.splitlines()[0]}
    return {"results": [encode(np.asarray(x)) for x in values]}


for line in sys.stdin:
    question = json.loads(line)
    print(json.dumps(signature(**question) if "op_type" in question else run(**question)), flush=True)
