"""Function libraries: calls, functional control flow and tensor lists."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import jitgraph as tf
from tests.importing.graph_texts import FLOAT, function, inner, load, node, placeholder

FOLDER = Path(__file__).parent
RUNS = json.loads((FOLDER / "functions.json").read_text())


def import_recorded():
    tf.import_graph_def(tf.GraphDef.FromString(gzip.decompress((FOLDER / "functions.pb.gz").read_bytes())), name="")


def assert_answers(session):
    session.run("init")
    for run in RUNS:
        found = session.run({name: f"{name}:0" for name in run["answers"]}, {"x:0": run["x"], "n:0": run["n"]})
        for name, answer in run["answers"].items():
            np.testing.assert_allclose(found[name], answer, rtol=1e-4, atol=1e-5, err_msg=name)


def test_what_tensorflow_2_wrote_gives_its_answers(session):
    import_recorded()
    assert_answers(session)


def test_the_answers_survive_another_export(fresh_graph):
    import_recorded()
    with tf.Graph().as_default(), tf.Session(mode="interpret") as session:
        tf.import_graph_def(fresh_graph.as_graph_def(), name="")
        assert_answers(session)


def test_an_imported_loop_can_be_differentiated(session):
    import_recorded()
    x, w, states = map(session.graph.get_tensor_by_name, ["x:0", "w:0", "rnn:0"])
    gradients = tf.concat(tf.gradients(tf.reduce_sum(states**2), [x, w]), 0)
    session.run("init")
    found = session.run(gradients, {x: RUNS[0]["x"]})
    np.testing.assert_allclose(found, RUNS[0]["answers"]["rnn_gradients"], rtol=1e-4, atol=1e-5)


def test_a_direct_call_binds_attributes_and_can_be_fed_over(session):
    leaky = function("f", "r:activations:0", inner("r", "LeakyRelu", "a", alpha='placeholder: "slope"'))
    load(placeholder(), node("call", "f", "x", slope="f: 0.5"), node("y", "Neg", "call"), functions=[leaky])
    assert session.run("y:0", {"x:0": -4}) == 2
    assert session.run("y:0", {"call:0": 7}) == -7


def test_calls_have_their_effects_in_order(session):
    read = inner("old", "ReadVariableOp", "a", dtype=FLOAT)
    add = inner("add", "AssignAddVariableOp", "a", "old:value:0")
    double = function("double", "old:value:0", read, add, argument="DT_RESOURCE")
    calls = [node("first", "double", "v"), node("second", "double", "v", "^first")]
    variable = node("v", "VarHandleOp", dtype=FLOAT, shape="shape {}")
    load(placeholder(), variable, node("set", "AssignVariableOp", "v", "x"), *calls, functions=[double])
    session.run("set", {"x:0": 1})
    assert [session.run("second:0"), session.run("first:0")] == [2, 4]


def chain(length, calls):
    """Functions of which each calls the next so many times."""
    body = [[inner(f"c{j}", f"f{k + 1}", "a") for j in range(calls)] for k in range(length)]
    return [*(function(f"f{k}", "c0:y:0", *nodes) for k, nodes in enumerate(body)), function(f"f{length}", "a")]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([function("f0", "c:y:0", inner("c", "f0", "a"))], "recursive"),
        (chain(30, 2), "more than 1000000 nodes"),
        (chain(500, 1), "more than 40 deep"),
    ],
)
def test_calls_without_end_are_refused(session, functions, message):
    graph = load(placeholder(), node("y", "f0", "x"), functions=functions)
    assert len(graph.get_operations()) == 2
    with pytest.raises(tf.errors.UnimplementedError, match=message):
        session.run("y:0", {"x:0": 1})


def test_the_deepest_calls_allowed(session):
    load(placeholder(), node("y", "f0", "x"), functions=chain(39, 1))
    assert session.run("y:0", {"x:0": 3}) == 3


def test_a_damaged_function_leaves_only_its_call(session):
    broken = function("f", "gone:y:0", inner("n", "Neg", "a"))
    load(placeholder(), node("y", "f", "x"), functions=[broken])
    with pytest.raises(tf.errors.InvalidArgumentError, match="gone"):
        session.run("y:0", {"x:0": 1})
