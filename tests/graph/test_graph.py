"""Graphs, their elements, and the scopes in which they are built."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from jitgraph.graph import dtypes, errors, scopes
from jitgraph.graph.convert import constant
from jitgraph.graph.defaults import default_session, get_default_graph, get_default_session, reset_default_graph
from jitgraph.graph.devices import DeviceSpec
from jitgraph.graph.graph import Graph
from jitgraph.graph.operand import Operand


@pytest.fixture(autouse=True)
def graph():
    with Graph().as_default() as graph:
        yield graph


def node(*inputs, name=None, shape=None, **attrs):
    return get_default_graph().add_operation("Node", inputs, [dtypes.float32], [shape], attrs, name).outputs[0]


def test_operations_know_their_place(graph):
    a = node(name="a", shape=[None, 3])
    b = node(a, a, axes=(1, 2), like=a.shape)
    assert (a.op.id, b.op.id, graph.last_id) == (1, 2, 2)
    assert a.consumers() == [b.op, b.op]
    assert b.op.origin[0] == __file__
    assert b.op.get_attr("axes") == [1, 2]
    assert [dim.size for dim in b.op.get_attr("like").dim] == [-1, 3]
    assert [node_def.name for node_def in graph.as_graph_def(from_version=1).node] == ["Node"]
    assert str(a) == 'Tensor("a:0", shape=(?, 3), dtype=float32)'
    assert repr(b) == "<tf.Tensor 'Node:0' shape=<unknown> dtype=float32>"


def test_names_are_unique_whatever_their_case():
    names = [node(name=name).op.name for name in ("a", "a_1", "A", "a", "a_1", "b/")]
    assert names == ["a", "a_1", "A_2", "a_3", "a_1_1", "b"]


@pytest.mark.parametrize(("name", "message"), [("a b", "not a valid"), ("_a", "not a valid"), ("a/", "Duplicate")])
def test_bad_names_add_nothing(graph, name, message):
    a = node(name="a")
    with pytest.raises(ValueError, match=message):
        node(a, name=name)
    assert graph.get_operations() == [a.op]
    assert a.consumers() == []


def test_name_scopes_nest_reenter_and_reset(graph):
    with scopes.name_scope("outer") as outer, graph.name_scope("inner"):
        assert node().name == "outer/inner/Node:0"
        with scopes.name_scope(None):
            assert node().name == "Node:0"
    with scopes.name_scope(None, "outer") as second, scopes.name_scope(outer):
        assert (second, node().name) == ("outer_1/", "outer/Node:0")
    assert graph.get_name_scope() == ""


def test_name_scope_follows_its_values_and_graphs_never_mix(graph):
    with Graph().as_default() as other:
        foreign = node()
    with scopes.name_scope("s", values=[1.0, foreign]):
        assert constant(1).graph is other
    assert get_default_graph() is graph
    with pytest.raises(ValueError, match="must be from the same graph"):
        node(foreign)
    with pytest.raises(ValueError, match="must be from the same graph"), scopes.name_scope("s", "s", [node(), foreign]):
        pass


def test_control_dependencies_skip_what_inputs_imply():
    first, second = node(), node()
    with scopes.control_dependencies([first, first.op]):
        inside = node()
        assert inside.op.control_inputs == [first.op]
        assert node(inside).op.control_inputs == node(first).op.control_inputs == []
        with scopes.control_dependencies([second]):
            assert node().op.control_inputs == [first.op, second.op]
            assert node(inside).op.control_inputs == [second.op]
        with scopes.init_scope():
            assert node().op.control_inputs == []


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        (["/job:a", "gpu:1"], "/job:a/device:GPU:1"),
        (["/gpu:0", "/cpu"], "/device:CPU:0"),
        (["/gpu:0", None], ""),
        (["/job:a", lambda op: "/gpu:0"], "/job:a/device:GPU:0"),
        ([lambda op: "/gpu:0", "/cpu:0"], "/gpu:0"),
        ([DeviceSpec(job="a", task=2, device_type="cpu")], "/job:a/task:2/device:CPU:*"),
    ],
)
def test_device_scopes_merge(devices, expected):
    with contextlib.ExitStack() as stack:
        for device in devices:
            stack.enter_context(scopes.device(device))
        assert node().device == expected


@pytest.mark.parametrize("name", ["/foo:0", "/cpu:0/gpu:0", "/task:x"])
def test_bad_devices_are_refused(name):
    with pytest.raises(ValueError):
        scopes.device(name)


def test_colocation_overrides_devices():
    with scopes.device("/cpu:0"):
        anchor = node(name="anchor")
    with scopes.device("/gpu:0"), scopes.colocate_with(anchor):
        follower = node()
    with scopes.colocate_with(follower):
        op = node().op
    assert (op.device, op.colocation_groups()) == ("/device:CPU:0", [b"loc:@anchor"])


def test_containers_and_gradient_overrides_become_attrs(graph):
    with scopes.container("box"), graph.gradient_override_map({"Node": "Other"}):
        assert node(container=b"").op.attrs == {"container": b"box", "_gradient_op_type": b"Other"}
    assert node(container=b"").op.attrs == {"container": b""}


def test_threads_share_names_but_not_scopes(graph):
    def build(_):
        assert get_default_graph() is not graph
        with graph.as_default():
            return node().op

    with scopes.name_scope("main"), ThreadPoolExecutor(2) as pool:
        ops = list(pool.map(build, range(50)))
    assert sorted(op.id for op in ops) == list(range(1, 51))
    assert all(op.name.startswith("Node") for op in ops)


def test_nested_graphs_cannot_be_reset():
    with pytest.raises(AssertionError, match="nested"):
        reset_default_graph()


def test_collections_and_finalize(graph):
    a, b = node(name="left/a"), node(name="right/b")
    for value in (a, b, "nameless"):
        scopes.add_to_collections(["k", "k"], value)
    scopes.get_collection("k").clear()
    assert scopes.get_collection_ref("k") == [a, b, "nameless"]
    assert scopes.get_collection("k", "ri.") == [b]
    graph.finalize()
    for change in (node, lambda: graph.add_to_collection("k", 1), lambda: graph.clear_collection("k")):
        with pytest.raises(RuntimeError, match="finalized"):
            change()


def test_finding_elements(graph):
    a = node(name="a")
    assert graph.as_graph_element("a") is a.op
    assert graph.as_graph_element(b"a:0") is graph.as_graph_element(SimpleNamespace(_as_graph_element=lambda: a)) is a
    for value, error in [("q", KeyError), ("q:0", KeyError), ("a:1", KeyError), ("a:x", ValueError), (1, TypeError)]:
        with pytest.raises(error):
            graph.as_graph_element(value)
    with pytest.raises(ValueError, match="not a Tensor"):
        graph.get_tensor_by_name("a")
    with pytest.raises(ValueError, match="not an element"):
        Graph().as_graph_element(a)


def test_set_shape_only_refines():
    tensor = node(shape=[None, 3])
    tensor.set_shape([2, None])
    for shape in ([2], [2, 4]):
        with pytest.raises(ValueError, match="must be equal"):
            tensor.set_shape(shape)
    assert tensor.shape == [2, 3]


@pytest.mark.parametrize(
    ("ask", "error"), [(bool, TypeError), (len, TypeError), (list, TypeError), (np.array, NotImplementedError)]
)
def test_tensors_have_no_value(ask, error):
    with pytest.raises(error, match="Node:0"):
        ask(node(shape=[2]))


def test_numpy_defers_to_operands():
    class Reflecting(Operand):
        def __radd__(self, other):
            return "deferred"

    total = np.ones(2)
    total += Reflecting()
    assert total == np.ones(2) + Reflecting() == np.float32(1) + Reflecting() == "deferred"


def test_eval_uses_the_default_session(graph):
    tensor = node()
    session = SimpleNamespace(graph=graph, run=lambda fetch, feeds: (fetch, feeds))
    with default_session(session):
        assert tensor.eval({"x": 1}) == (tensor, {"x": 1})
    with pytest.raises(ValueError, match="No default session"):
        tensor.op.run()
    with pytest.raises(ValueError, match="different"):
        tensor.eval(session=SimpleNamespace(graph=Graph()))


def test_default_sessions_may_end_out_of_order():
    first, second = default_session("first"), default_session("second")
    first.__enter__()
    with second:
        first.__exit__()
        assert get_default_session() == "second"
    assert get_default_session() is None


def test_errors_name_their_node_and_pickle():
    error = errors.InvalidArgumentError(None, node(name="culprit").op, "bad")
    assert error.node_def.name == "culprit"
    assert "culprit" in str(error)
    copied = pickle.loads(pickle.dumps(errors.exception_type_from_error_code(11)(None, None, "end")))
    assert (type(copied), copied.error_code, str(copied)) == (errors.OutOfRangeError, 11, "end")
