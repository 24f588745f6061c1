"""Checks that model files cross between jitgraph and real TensorFlows.

    python tools/check_interchange.py PYTHON_WITH_TENSORFLOW [ANOTHER ...]

A model with dynamic_rnn, cond and Adam is trained a little, and saved as a checkpoint with its MetaGraph, as a frozen
graph and as a SavedModel. Whoever reads these must get the writer's outputs, and its losses in further training. Each
TensorFlow reads jitgraph's files, and jitgraph reads those of each TensorFlow 1.

The file runs itself in each of those Pythons, so it keeps to Python 3.7.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

JITGRAPH, TENSORFLOW = "jitgraph", "tensorflow.compat.v1"
STEPS_BEFORE, STEPS_AFTER = range(3), range(3, 8)


def build(tf):
    x, lengths = tf.placeholder(tf.float32, [None, None, 3], "x"), tf.placeholder(tf.int32, [None], "lengths")
    labels, use_state = tf.placeholder(tf.int32, [None], "labels"), tf.placeholder(tf.bool, [], "use_state")
    outputs, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(8), x, lengths, dtype=tf.float32)
    w = tf.get_variable("w", [8, 4])
    logits = tf.cond(use_state, lambda: tf.matmul(state.h, w), lambda: tf.matmul(tf.reduce_mean(outputs, 1), w))
    y = tf.nn.softmax(logits, name="y")
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), name="loss")
    tf.train.AdamOptimizer(0.05).minimize(loss, tf.train.get_or_create_global_step())
    return {"x": x, "lengths": lengths, "use_state": use_state}, {"y": y}


def inputs(step):
    random, longest = np.random.RandomState(step), 4 + step % 3
    x, lengths = random.randn(5, longest, 3), random.randint(1, longest + 1, 5)
    return {"x:0": x, "lengths:0": lengths, "use_state:0": step % 2 == 0}


def predict(session):
    return [session.run("y:0", inputs(step)).tolist() for step in (0, 1)]


def train(session, steps):
    fetches = "loss:0", session.graph.get_collection("train_op")[0]
    return [float(session.run(fetches, {"labels:0": np.arange(5) % 4, **inputs(step)})[0]) for step in steps]


def write(tf, folder):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.set_random_seed(1)
        signature = build(tf)
        session.run(tf.global_variables_initializer())
        train(session, STEPS_BEFORE)
        tf.train.Saver().save(session, str(folder / "model"))
        frozen = tf.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
        tf.train.write_graph(frozen, str(folder), "frozen.pb", as_text=False)
        tf.saved_model.simple_save(session, str(folder / "saved"), *signature)
        expected = {"outputs": predict(session), "losses": train(session, STEPS_AFTER)}
    (folder / "expected.json").write_text(json.dumps(expected))


def load_checkpoint(tf, session, folder):
    tf.train.import_meta_graph(str(folder / "model.meta")).restore(session, tf.train.latest_checkpoint(str(folder)))


def load_frozen_graph(tf, session, folder):
    tf.import_graph_def(tf.GraphDef.FromString((folder / "frozen.pb").read_bytes()), name="")


def load_saved_model(tf, session, folder):
    tf.saved_model.loader.load(session, ["serve"], str(folder / "saved"))


def read(tf, folder):
    expected = json.loads((folder / "expected.json").read_text())
    for load in load_checkpoint, load_frozen_graph, load_saved_model:
        with tf.Graph().as_default(), tf.Session() as session:
            load(tf, session, folder)
            np.testing.assert_allclose(predict(session), expected["outputs"], atol=1e-5, err_msg=load.__name__)
            if load is not load_frozen_graph:
                losses = train(session, STEPS_AFTER)
                np.testing.assert_allclose(losses, expected["losses"], rtol=1e-4, err_msg=load.__name__)


def act(module, action, folder):
    tf = importlib.import_module(module)
    if module == TENSORFLOW:
        tf.disable_eager_execution()
    {"read": read, "write": write}[action](tf, Path(folder))


def succeeds(python, module, action, folder):
    command = [python, __file__, "--act", module, action, folder]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        print(process.stderr[-3000:], file=sys.stderr)
    return process.returncode == 0


def crosses(writer, reader):
    """Each is a Python and the module to use in it."""
    with tempfile.TemporaryDirectory() as folder:
        return succeeds(*writer, "write", folder) and succeeds(*reader, "read", folder)


def tensorflow_version(python):
    command = [python, "-c", "import tensorflow; print(tensorflow.__version__)"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="*", help="Pythons that have TensorFlow")
    parser.add_argument("--act", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.act:
        return act(*arguments.act)

    ours = sys.executable, JITGRAPH
    pairs = {"jitgraph to jitgraph": (ours, ours)}
    for python in arguments.pythons:
        version, theirs = tensorflow_version(python), (python, TENSORFLOW)
        pairs[f"jitgraph to TensorFlow {version}"] = ours, theirs
        if version.startswith("1."):  # TensorFlow 2 has lost the cells with which to build the model.
            pairs[f"TensorFlow {version} to jitgraph"] = theirs, ours
    outcomes = []
    for title, pair in pairs.items():
        outcomes.append(crosses(*pair))
        print(f"{title}: {'ok' if outcomes[-1] else 'FAILED'}", flush=True)
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
