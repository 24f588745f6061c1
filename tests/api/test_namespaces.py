import importlib

import pytest

import jitgraph as tf


@pytest.mark.parametrize("prefix", ["jitgraph", "jitgraph.compat.v1"])
def test_namespaces_import_by_their_public_paths(prefix):
    assert importlib.import_module(prefix) is tf
    assert importlib.import_module(f"{prefix}.train") is tf.train
    assert importlib.import_module(f"{prefix}.nn.rnn_cell") is tf.nn.rnn_cell
