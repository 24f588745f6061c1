"""What every test shares. Set `JITGRAPH_TEST_EFFORT=50` to give each property fifty times as many examples."""

import os

import hypothesis
import pytest

import jitgraph as tf

hypothesis.settings.register_profile(
    "jitgraph",
    max_examples=25 * int(os.environ.get("JITGRAPH_TEST_EFFORT", "1")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("jitgraph")


@pytest.fixture(scope="session", autouse=True)
def temporary_code_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JITGRAPH_CACHE_DIR", str(tmp_path_factory.mktemp("code")))
        yield


@pytest.fixture(autouse=True)
def fresh_graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture(params=["interpret", "strict"])
def session(request, fresh_graph):
    with tf.Session(mode=request.param) as opened:
        yield opened
