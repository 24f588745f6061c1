import pytest

from jitgraph.runtime.variants import Variants

pytest.register_assert_rewrite("tests.ops.cases")


@pytest.fixture
def symbolic_sizes(monkeypatch):
    """Every fed size of 2 or more is a symbol from the first run on."""
    monkeypatch.setattr(Variants, "varies", lambda self, origin, value: True)
