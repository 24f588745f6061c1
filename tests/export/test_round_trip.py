"""What is exported and imported again gives the same results, under the same names."""

import pytest
from numpy.testing import assert_allclose

import jitgraph as tf
from tests.export.models import MODELS


def results(graph, runs, mode="interpret"):
    with tf.Session(graph=graph, mode=mode) as session:
        named = [([x.name for x in fetches], {x.name: feed[x] for x in feed}) for fetches, feed in runs]
        return [value for run in named for value in session.run(*run) if value is not None]


def copy_of(graph):
    with tf.Graph().as_default() as copy:
        tf.import_graph_def(graph.as_graph_def(), name="")
    return copy


def assert_same_results(copy, graph, runs, mode="interpret"):
    for got, wanted in zip(results(copy, runs, mode), results(graph, runs), strict=True):
        assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_results_survive(fresh_graph, name):
    runs = MODELS[name]()
    assert_same_results(copy_of(fresh_graph), fresh_graph, runs)


def test_an_imported_graph_is_exported_again_and_stays_native(fresh_graph):
    runs = MODELS["arrays"]()[:1]
    assert_same_results(copy_of(copy_of(fresh_graph)), fresh_graph, runs, "strict")
