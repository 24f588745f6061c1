"""Turning Python and NumPy values into arrays and tensors."""

import numpy as np
import pytest

from jitgraph.graph import dtypes
from jitgraph.graph.arrays import as_array
from jitgraph.graph.convert import constant, convert_to_tensor, is_tensor, register_tensor_conversion_function
from jitgraph.graph.graph import Graph
from jitgraph.graph.indexed_slices import IndexedSlices
from jitgraph.graph.shapes import Dimension, TensorShape


@pytest.fixture(autouse=True)
def graph():
    with Graph().as_default() as graph:
        yield graph


@pytest.mark.parametrize(
    ("value", "options", "dtype", "expected"),
    [
        ([1, 2.5], {}, "float32", [1, 2.5]),
        ([True, 2], {}, "int32", [1, 2]),
        (2**31, {}, "int64", 2**31),
        (1e50, {}, "float32", np.inf),
        (1j, {}, "complex128", 1j),
        ([[], []], {}, "float32", [[], []]),
        (np.float64(1.5), {}, "float64", 1.5),
        ([np.float64(1.5)], {}, "float32", [1.5]),
        (["é", b"a\0"], {}, "object", ["é".encode(), b"a\0"]),
        (np.array("a"), {}, "object", b"a"),
        ([], {"dtype": "string"}, "object", []),
        ([-1, Dimension(3)], {}, "int32", [-1, 3]),
        (np.array([1.5]), {"dtype": "int32"}, "int32", [1]),
        (300, {"dtype": "uint8"}, "uint8", 44),
        (0.1, {"dtype": "float64_ref"}, "float64", 0.1),
        (2**70, {"dtype": "float32"}, "float32", 2.0**70),
        ([1, 2], {"shape": [2, 2]}, "int32", [[1, 2], [2, 2]]),
        ([], {"shape": [2]}, "float32", [0, 0]),
        (1, {"shape": [0]}, "int32", []),
        ([7], {"shape": []}, "int32", 7),
        (b"a\0", {"shape": [2]}, "object", [b"a\0", b"a\0"]),
    ],
)
def test_values_become_arrays(value, options, dtype, expected):
    array = as_array(value, **options)
    assert (array.dtype, array.tolist()) == (dtype, expected)
    assert not array.flags.writeable


@pytest.mark.parametrize(
    ("value", "options", "error", "message"),
    [
        (None, {}, ValueError, "None values"),
        ([None], {}, TypeError, "Failed to convert"),
        (["a", 1], {}, TypeError, "Failed to convert"),
        ({}, {}, TypeError, "Failed to convert"),
        ([Dimension(None)], {}, TypeError, "Failed to convert"),
        ([[1], [1, 2]], {}, ValueError, "dense tensor"),
        (1.0, {"dtype": "int32"}, TypeError, "Expected int32"),
        (1, {"dtype": "bool"}, TypeError, "Expected bool"),
        (1, {"dtype": "string"}, TypeError, "Expected string"),
        ("1", {"dtype": "float32"}, TypeError, "Expected float32"),
        (1, {"dtype": "qint8"}, TypeError, "qint8"),
        ([1, 2, 3], {"shape": [2]}, ValueError, "Too many"),
        (1, {"shape": [1], "verify_shape": True}, TypeError, "shape"),
    ],
)
def test_bad_values_are_refused(value, options, error, message):
    with pytest.raises(error, match=message):
        as_array(value, **options)


def test_constants_own_their_values():
    source = np.zeros(2)
    tensor = constant(source)
    source += 1
    assert tensor.op.attrs["value"].tolist() == [0, 0]
    for value in (tensor, [tensor]):
        with pytest.raises(TypeError, match="List of Tensors"):
            constant(value)


def test_tensors_pass_through_if_their_base_type_fits(graph):
    ref = graph.add_operation("VariableV2", [], [dtypes.float32.as_ref], [[]]).outputs[0]
    assert convert_to_tensor(ref, dtypes.float32) is ref
    with pytest.raises(ValueError, match="requested dtype int32"):
        convert_to_tensor(ref, dtypes.int32)


def test_a_preferred_type_is_only_tried(graph):
    assert convert_to_tensor(1, preferred_dtype=dtypes.float64).dtype is dtypes.float64
    assert convert_to_tensor(1.5, dtype_hint=dtypes.int32).dtype is dtypes.float32
    assert graph.last_id == 2


def test_shapes_convert_once_known():
    tensor = convert_to_tensor(TensorShape([2, 3]))
    assert (tensor.name, tensor.dtype) == ("shape_as_tensor:0", dtypes.int32)
    assert tensor.op.attrs["value"].tolist() == [2, 3]
    assert convert_to_tensor(TensorShape([])).shape == [0]
    assert convert_to_tensor(Dimension(2**31)).dtype is dtypes.int64
    with pytest.raises(ValueError, match="partially known"):
        convert_to_tensor(TensorShape([None]))


def test_conversions_run_by_priority_and_may_pass():
    class Box:
        pass

    register_tensor_conversion_function(Box, lambda value, **_: constant(1, name="late"), priority=150)
    assert convert_to_tensor(Box()).op.name == "late"
    register_tensor_conversion_function(Box, lambda value, **_: constant(1, name="early"))
    register_tensor_conversion_function(Box, lambda value, **_: NotImplemented, priority=0)
    assert convert_to_tensor(Box()).op.name == "early"


def test_indexed_slices_are_symbolic():
    slices = IndexedSlices(constant([[1.0]]), constant([0]))
    assert (slices.dtype, slices.op) == (dtypes.float32, slices.values.op)
    assert is_tensor(slices) and not is_tensor(np.ones(1))
