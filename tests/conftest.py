import pytest

import jitgraph as tf


@pytest.fixture(autouse=True)
def fresh_graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture(params=["interpret", "strict"])
def session(request, fresh_graph):
    with tf.Session(mode=request.param) as opened:
        yield opened
