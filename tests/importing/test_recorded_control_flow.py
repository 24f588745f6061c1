"""Conds, loops, TensorArrays and their gradients, as TensorFlow 1.15 wrote them, give its answers."""

import base64
import json
import lzma
from pathlib import Path

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.ops import regions

CASES = json.loads(lzma.decompress(Path(__file__).with_name("control_flow.json.xz").read_bytes()))
DIFFERENTIATED = [name for name, case in CASES.items() if case["fetches"][-1].startswith("gradients")]


def load(name):
    graph_def = tf.GraphDef.FromString(base64.b64decode(CASES[name]["graph"]))
    for node in graph_def.node if name == "old_arrays" else ():
        node.op = node.op.replace("V3", "V2")
    return tf.import_graph_def(graph_def, return_elements=CASES[name]["fetches"], name="")


def assert_answers(session, fetches, runs):
    session.run("initialize")
    for feeds, answers in runs:
        for value, answer in zip(session.run(fetches, feeds), answers, strict=True):
            np.testing.assert_allclose(value, answer, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_interpreted(name):
    with tf.Session(mode="interpret") as session:
        assert_answers(session, load(name), CASES[name]["runs"])


@pytest.mark.parametrize("name", ["loop_in_cond_in_loop", "training"])
def test_native(name):
    with tf.Session(mode="strict") as session:
        assert_answers(session, load(name), CASES[name]["runs"][:2])


def test_forward_and_backward_loops_are_counted(fresh_graph):
    load("training")
    loops = [op for op in fresh_graph.get_operations() if op.type == "While"]
    assert [regions.bounds(loop, lambda x: False) is not None for loop in loops] == [True, True]


@pytest.mark.parametrize("name", ["assignments", "loop_in_cond_in_loop", "arrays", "training"])
def test_what_was_imported_can_be_exported_and_imported_again(name, fresh_graph):
    load(name)
    with tf.Graph().as_default(), tf.Session(mode="interpret") as session:
        tf.import_graph_def(fresh_graph.as_graph_def(), name="")
        assert_answers(session, CASES[name]["fetches"], CASES[name]["runs"])


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_what_was_imported_can_be_differentiated(name):
    y, _ = load(name)
    (gradient,) = tf.gradients(tf.reduce_sum(tf.sin(y)), y.graph.get_tensor_by_name("x:0"))
    with tf.Session(mode="interpret") as session:
        assert_answers(session, [y, tf.convert_to_tensor(gradient)], CASES[name]["runs"])
