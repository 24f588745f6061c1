"""Tensors, attributes and graphs become the messages that TensorFlow 1.15.5 makes of them."""

from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf import text_format

from jitgraph.graph.dtypes import as_dtype
from jitgraph.graph.serialize import attr_value, graph_def, make_ndarray, make_tensor_proto, node_def
from jitgraph.graph.shapes import TensorShape
from jitgraph.proto import messages

PAIR = "tensor_shape { dim { size: 2 } }"
TRIPLE = "tensor_shape { dim { size: 3 } }"


def tensor(text):
    return text_format.Parse(text, messages.TensorProto())


@pytest.mark.parametrize(
    ("values", "shape", "expected"),
    [
        (1.5, None, "dtype: DT_FLOAT tensor_shape { } float_val: 1.5"),
        ([1, 2], None, rf'dtype: DT_INT32 {PAIR} tensor_content: "\001\000\000\000\002\000\000\000"'),
        ([True, False], None, f"dtype: DT_BOOL {PAIR} bool_val: [true, false]"),
        (["a", "b"], None, f'dtype: DT_STRING {PAIR} string_val: ["a", "b"]'),
        (np.float16([1, 2]), None, f"dtype: DT_HALF {PAIR} half_val: [15360, 16384]"),
        (np.complex64([1, 2]), None, f"dtype: DT_COMPLEX64 {PAIR} scomplex_val: [1, 0, 2, 0]"),
        (1, [3], f"dtype: DT_INT32 {TRIPLE} int_val: 1"),
        ([1, 2], [3], f"dtype: DT_INT32 {TRIPLE} int_val: [1, 2]"),
        ([], [2], f"dtype: DT_FLOAT {PAIR}"),
    ],
)
def test_tensor_protos_match_tensorflow(values, shape, expected):
    assert make_tensor_proto(values, shape=shape) == tensor(expected)


@pytest.mark.parametrize("shape", [(), (1,), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_arrays_survive_a_round_trip(dtype, shape):
    array = np.random.default_rng(0).uniform(0, 100, shape).astype(dtype).T
    result = make_ndarray(make_tensor_proto(array))
    np.testing.assert_array_equal(result, array, strict=True)
    assert result.flags.writeable


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dtype: DT_INT32", [0, 0, 0]),
        ("dtype: DT_INT32 int_val: [1, 2]", [1, 2, 2]),
        ("dtype: DT_HALF half_val: 15360", [1, 1, 1]),
        ("dtype: DT_STRING", [b"", b"", b""]),
        (r'dtype: DT_STRING string_val: "a\000"', [b"a\0"] * 3),
    ],
)
def test_a_short_list_fills_the_shape(text, expected):
    assert make_ndarray(tensor(f"{text} {TRIPLE}")).tolist() == expected


@pytest.mark.parametrize(
    ("options", "error", "phrase"),
    [
        ({"shape": [1]}, ValueError, "Too many elements"),
        ({"shape": [-1]}, ValueError, "cannot have the shape"),
        ({"shape": [2, 1], "verify_shape": True}, TypeError, "Expected Tensor's shape"),
        ({"shape": [2, 3], "allow_broadcast": True}, TypeError, "Expected Tensor's shape"),
        ({"verify_shape": True, "allow_broadcast": True}, ValueError, "not both allowed"),
    ],
)
def test_values_must_suit_the_shape(options, error, phrase):
    with pytest.raises(error, match=phrase):
        make_tensor_proto([1, 2], **options)


@pytest.mark.parametrize("text", ["int_val: [1, 2]", 'tensor_content: "abc"', "tensor_shape { dim { size: -1 } }"])
def test_a_malformed_tensor_is_refused(text):
    with pytest.raises(ValueError, match="shape"):
        make_ndarray(tensor(f"dtype: DT_INT32 {text}"))


@pytest.mark.parametrize("name", ["resource", "qint8", "bfloat16"])
def test_an_unsupported_type_is_named(name):
    with pytest.raises(TypeError, match=name):
        make_ndarray(tensor(f"dtype: DT_{name.upper()}"))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (False, "b: false"),
        (0, "i: 0"),
        (0.5, "f: 0.5"),
        (b"SAME", 's: "SAME"'),
        ((), "list { }"),
        ((1, 2), "list { i: [1, 2] }"),
        ((as_dtype("int64"),), "list { type: DT_INT64 }"),
        (TensorShape([]), "shape { }"),
        (TensorShape([None, 2]), "shape { dim { size: -1 } dim { size: 2 } }"),
        (TensorShape(None), "shape { unknown_rank: true }"),
        (np.broadcast_to(np.int32(7), 3), f"tensor {{ dtype: DT_INT32 {TRIPLE} int_val: 7 }}"),
    ],
)
def test_attributes(value, expected):
    assert attr_value(value) == text_format.Parse(expected, messages.AttrValue())


@pytest.mark.parametrize("value", [None, (1, b"a"), ((1,),)])
def test_other_attributes_are_refused(value):
    with pytest.raises(TypeError, match="attribute"):
        attr_value(value)


def test_nodes_and_graphs():
    op = SimpleNamespace(
        name="sum",
        type="Add",
        device="/device:CPU:0",
        inputs=[SimpleNamespace(name="x:0"), SimpleNamespace(name="split:10")],
        control_inputs=[SimpleNamespace(name="z"), SimpleNamespace(name="a")],
        outputs=[SimpleNamespace(shape=TensorShape([]))],
        attrs={"T": as_dtype("float32")},
    )
    expected = """
        node {
          name: "sum" op: "Add" input: ["x", "split:10", "^a", "^z"] device: "/device:CPU:0"
          attr { key: "T" value { type: DT_FLOAT } }
          attr { key: "_output_shapes" value { list { shape { } } } }
        }
        versions { producer: 134 }
    """
    assert graph_def([op], add_shapes=True) == text_format.Parse(expected, messages.GraphDef())
    assert list(graph_def([op]).node[0].attr) == ["T"]
    assert node_def(op).input == ["x", "split:10", "^z", "^a"]
