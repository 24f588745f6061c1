"""Imports the TensorFlow 1 API of one kind of engine, inside that engine's process."""

import functools
import os


def load(kind):
    """The API module and a function that opens a session, for "jit", "interpret", "tensorflow" or "xla"."""
    if kind in ("jit", "interpret"):
        import jitgraph

        # Compiled runs leave the mode open, so that JITGRAPH_MODE=strict can forbid fallbacks.
        return jitgraph, functools.partial(jitgraph.Session, mode="interpret" if kind == "interpret" else None)

    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_USE_LEGACY_KERAS="1")
    if kind == "xla":
        os.environ["TF_XLA_FLAGS"] = "--tf_xla_cpu_global_jit"
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    config = tf.ConfigProto(device_count={"GPU": 0})
    if kind == "xla":
        tf.enable_resource_variables()  # XLA does not compile reference variables.
        config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_2
    return tf, functools.partial(tf.Session, config=config)
