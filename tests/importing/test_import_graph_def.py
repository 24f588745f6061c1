"""Names, arguments and errors of `tf.import_graph_def`, and the oddities of old and new files."""

import tracemalloc

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.ops.op_defs import op_def
from jitgraph.proto import messages
from tests.importing.graph_texts import FLOAT, INT, graph_def, load, node, placeholder

SMALL = graph_def(node("b", "Neg", "a:0", T=FLOAT), placeholder("a"), node("c", "NoOp", "^a"))


def names():
    return [op.name for op in tf.get_default_graph().get_operations()]


def test_names_are_scoped_and_made_unique():
    with tf.name_scope("s"):
        for name in None, None, "", "", "x/":
            tf.import_graph_def(SMALL, name=name)
    assert [name for name in names() if "b" in name] == ["s/import/b", "s/import_1/b", "b", "b_1", "x/b"]
    assert tf.constant(1, name="b").op.name == "b_2"


def test_input_map_and_return_elements(session):
    first = tf.no_op()
    with tf.control_dependencies([first]):
        gate = tf.constant(0)
    a, b, c = tf.import_graph_def(SMALL, {"a": 2.0, "^a": gate}, ["a:0", "b:0", "c"])
    assert a.name == "import/_inputs/Const:0"
    assert c.control_inputs == [gate.op]
    assert session.run([b, c]) == [-2, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_map": {"a:0": 1}}, "was passed int32 .* incompatible with expected float"),
        ({"input_map": {"z:0": 1.0, "a:2": 1.0}}, r"not found in graph_def: \[z:0, a:2\]"),
        ({"input_map": {"a:0": 1.0}, "name": ""}, "requires a non-empty `name`"),
        ({"return_elements": ["z"]}, "Requested return node 'z' not found"),
        ({"return_elements": ["a:3"]}, "Invalid return output 3 of node 'a'"),
        ({"return_elements": ["a:x"]}, "Cannot convert 'a:x' to a tensor name"),
    ],
)
def test_a_failed_import_leaves_nothing(arguments, message):
    with pytest.raises(ValueError, match=message):
        tf.import_graph_def(SMALL, **arguments)
    assert names() == []
    tf.import_graph_def(SMALL)
    assert names() == ["import/a", "import/b", "import/c"]


def test_a_failed_import_leaves_no_consumers():
    x = tf.constant(1.0)
    with pytest.raises(ValueError, match="not found"):
        tf.import_graph_def(SMALL, {"a": x}, ["z"])
    assert x.consumers() == []


def test_missing_attributes_follow_from_inputs_and_defaults(session):
    load(node("x", "Placeholder", dtype="type: DT_DOUBLE"), node("s", "AddN", "x", "x"), node("y", "MatMul", "s", "x"))
    result = session.run("y:0", {"x:0": [[3]]})
    assert (result.dtype, result.tolist()) == (np.float64, [[18]])


@pytest.mark.parametrize(("producer", "rank"), [(21, None), (22, 0)])
def test_old_placeholders_have_no_scalar_shape(producer, rank):
    graph = load(placeholder(shape="shape {}"), producer=producer)
    assert graph.get_tensor_by_name("x:0").shape.rank == rank


def test_old_spellings(session):
    variable = node("v", "Variable", dtype=FLOAT, shape="shape {}")
    load(placeholder(), variable, node("set", "Assign", "v", "x"), node("y", "BatchMatrixDiag", "v"))
    session.run("set", {"x:0": [1, 2]})
    assert session.run("y:0").tolist() == [[1, 0], [0, 2]]


def test_an_unknown_attribute_fails_only_if_it_may_matter(session):
    load(placeholder(), node("y", "MatMul", "x", "x", grad_a="b: true"), node("z", "Neg", "x", twice="b: true"))
    assert session.run("y:0", {"x:0": [[3]]}) == 9
    with pytest.raises(tf.errors.UnimplementedError, match="twice=True"):
        session.run("z:0", {"x:0": 1})


def test_recorded_shapes_count_unless_they_are_stale():
    recorded = {"_output_shapes": "list { shape { dim { size: 2 } dim { size: 3 } } }"}
    vector = placeholder("v", shape="shape { dim { size: 5 } }")
    graph = load(placeholder(), vector, node("y", "Neg", "x", **recorded), node("z", "Neg", "v", **recorded))
    assert [graph.get_tensor_by_name(name).shape.as_list() for name in ("y:0", "z:0")] == [[2, 3], [5]]


def constant(name, size, values=""):
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }} {values} }}"
    return node(name, "Const", dtype=FLOAT, value=tensor)


def test_constants_with_few_values(session):
    load(constant("none", 3), constant("one", 3, "float_val: 2"), constant("two", 3, "float_val: [1, 2]"))
    assert np.array_equal(session.run(["none:0", "one:0", "two:0"]), [[0, 0, 0], [2, 2, 2], [1, 2, 2]])


def test_a_declared_size_allocates_nothing(session):
    tracemalloc.start()
    load(constant("large", 2**28, "float_val: 1"), constant("huge", 2**50, "float_val: [1, 2]"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24
    with pytest.raises(tf.errors.InvalidArgumentError, match="above the limit"):
        session.run("huge:0")


def test_devices_and_colocation():
    source = graph_def(placeholder(), node("y", "Neg", "x", _class='list { s: ["loc:@x", "loc:@gone"] }'))
    source.node[0].device = "/device:CPU:*"
    x, y = tf.import_graph_def(source, return_elements=["x", "y"])
    assert (x.device, y.colocation_groups()) == ("/device:CPU:*", [b"loc:@import/x"])


def test_a_node_that_its_rules_reject_fails_only_when_needed(session):
    load(
        constant("two", 2),
        constant("three", 3),
        node("shapes", "Add", "two", "three"),
        node("types", "Neg", "two", T=INT),
        node("count", "Neg", "two", "two"),
    )
    assert session.run("two:0").shape == (2,)
    for name in "shapes", "types", "count":
        with pytest.raises(tf.errors.InvalidArgumentError, match=name):
            session.run(name)


UNKNOWN = (
    placeholder(),
    node("first", "Frobnicate", "x", level="i: 3", f='func { name: "g" }'),
    node("second", "Twiddle", "first"),
    node("y", "Cast", "second:1", SrcT=INT, DstT=FLOAT),
)


def test_unknown_ops_are_listed_together_and_can_be_fed_over(session):
    load(*UNKNOWN)
    assert session.run("y:0", {"second:1": 4}) == 4
    with pytest.raises(tf.errors.UnimplementedError, match=r"(?s)Frobnicate.*first.*Twiddle.*second"):
        session.run("y:0")


def test_unknown_ops_are_exported_as_they_came():
    functions = ['function { signature { name: "g" } }', 'function { signature { name: "unused" } }']
    source = graph_def(*UNKNOWN, constant("damaged", 1, "float_val: [1, 2]"), functions=functions)
    tf.import_graph_def(source, name="")
    exported = tf.get_default_graph().as_graph_def()
    assert [exported.node[k] for k in (1, 2, 4)] == [source.node[k] for k in (1, 2, 4)]
    assert list(exported.library.function) == [source.library.function[0]]


def test_an_op_list_describes_unknown_ops():
    outputs = [{"name": "keys", "type": tf.string.as_datatype_enum, "number_attr": "N"}]
    definition = messages.OpDef(name="Keys", output_arg=outputs, attr=[{"name": "N", "default_value": {"i": 2}}])
    op_list = messages.OpList(op=[definition])
    (op,) = tf.import_graph_def(graph_def(node("k", "Keys")), return_elements=["k"], producer_op_list=op_list)
    assert [x.dtype for x in op.outputs] == [tf.string, tf.string]
    assert op.op_def == definition


def test_a_file_cannot_call_the_python_functions_of_this_process(session):
    calls = []
    tf.py_func(lambda: calls.append(1), [], [], name="call")
    tf.import_graph_def(session.graph.as_graph_def())
    with pytest.raises(tf.errors.UnimplementedError, match="never run from a file"):
        session.run("import/call")
    assert calls == []


def test_handles_with_one_shared_name_are_one_variable(session):
    handles = [node(name, "VarHandleOp", dtype=FLOAT, shape="shape {}", shared_name='s: "v"') for name in "ab"]
    reads = node("y", "ReadVariableOp", "b", dtype=FLOAT), node("copy", "Identity", "b")
    wrong = node("wrong", "ReadVariableOp", "copy", dtype=INT)
    load(placeholder(), *handles, node("set", "AssignVariableOp", "a", "x"), *reads, wrong)
    session.run("set", {"x:0": 5})
    assert session.run("y:0") == 5
    with pytest.raises(tf.errors.InvalidArgumentError, match="wrong dtype"):
        session.run("wrong:0")


def test_an_imported_graph_can_be_differentiated(session):
    load(placeholder(), node("y", "Square", "x"), node("z", "Frobnicate", "x"))
    x, y, z = (session.graph.get_tensor_by_name(f"{name}:0") for name in "xyz")
    assert session.run(tf.gradients(y, x), {x: 3}) == [6]
    with pytest.raises(LookupError, match="Frobnicate"):
        tf.gradients(z, x)


def test_op_defs_follow_the_records():
    definition = tf.concat([[1], [2]], 0).op.op_def
    assert [(arg.name, arg.number_attr) for arg in definition.input_arg] == [("values", "N"), ("axis", "")]
    assert op_def("VariableV2").is_stateful
    assert op_def("VariableV2").output_arg[0].is_ref
    assert op_def("Frobnicate") is None
