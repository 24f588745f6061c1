import pytest

from jitgraph.codegen.cpu import target


@pytest.fixture(scope="module", params=["", "avx2", "sse4"], ids=lambda level: level or "host")
def each_isa(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JITGRAPH_ISA", request.param)
        try:
            target.host()
        except ValueError:
            pytest.skip(f"this machine has no {request.param}")
        yield
