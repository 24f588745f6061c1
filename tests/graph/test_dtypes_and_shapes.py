"""Element types and static shapes."""

import copy
import pickle

import numpy as np
import pytest

from jitgraph.graph import dtypes
from jitgraph.graph.shapes import Dimension, TensorShape


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("float", "float32"),
        (float, "float32"),
        ("double_ref", "float64_ref"),
        (9, "int64"),
        (bool, "bool"),
        (np.uint16, "uint16"),
        (np.dtype(">i4"), "int32"),
        (np.dtype("U3"), "string"),
        (object, "string"),
    ],
)
def test_spellings_name_one_type(spelling, name):
    dtype = dtypes.as_dtype(spelling)
    assert dtype.name == name
    assert dtype == spelling
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype


@pytest.mark.parametrize("spelling", [None, "int", 99, [], np.dtype("M8[s]")])
def test_other_values_are_not_types(spelling):
    assert dtypes.float32 != spelling
    with pytest.raises(TypeError, match="Cannot convert"):
        dtypes.as_dtype(spelling)


def test_references_stand_in_for_their_base_only():
    ref = dtypes.float32.as_ref
    assert (ref.is_ref, ref.as_datatype_enum, ref.base_dtype) == (True, 101, dtypes.float32)
    assert dtypes.float32.is_compatible_with(ref)
    assert not ref.is_compatible_with(dtypes.float32)


def test_type_properties():
    assert (dtypes.int8.min, dtypes.int8.max, dtypes.int8.limits) == (-128, 127, (0, 127))
    assert dtypes.half.min == -65504
    assert dtypes.complex64.real_dtype is dtypes.float32
    assert dtypes.qint8.is_quantized and not dtypes.qint8.is_integer
    assert (str(dtypes.bool), repr(dtypes.bool)) == ("<dtype: 'bool'>", "tf.bool")
    with pytest.raises(TypeError, match="minimum"):
        _ = dtypes.string.min


def test_dimension_arithmetic_carries_the_unknown():
    three, unknown = Dimension(3), Dimension(None)
    assert [d.value for d in (three + 1, 7 - three, 7 // three, 7 % three, 2 * unknown)] == [4, 4, 2, 1, None]
    assert (unknown == 3) is (unknown != 3) is (unknown < 3) is None
    assert [0] * three == [0, 0, 0]
    with pytest.raises(TypeError):
        three * 0.5


@pytest.mark.parametrize(
    ("dims", "text"), [(None, "<unknown>"), ([], "()"), (3, "(3,)"), ([None, 2.0], "(?, 2)"), (np.arange(2), "(0, 1)")]
)
def test_shapes_print_and_survive_their_message(dims, text):
    shape = TensorShape(dims)
    assert str(shape) == text
    assert TensorShape(shape.as_proto()).sizes == shape.sizes


@pytest.mark.parametrize(("dims", "error"), [([-1], ValueError), ([1.5], ValueError), ("12", TypeError)])
def test_bad_sizes_are_refused(dims, error):
    with pytest.raises(error):
        TensorShape(dims)


def test_combining_shapes():
    shape = TensorShape([None, 3])
    assert shape.merge_with([2, None]).sizes == (2, 3)
    assert shape.most_specific_compatible_shape([2, 3]).sizes == (None, 3)
    assert ([1] + shape + [4]).sizes == (1, None, 3, 4)
    assert shape.concatenate(None).sizes is None
    assert TensorShape(None).with_rank(2).sizes == (None, None)
    with pytest.raises(ValueError, match="not compatible"):
        shape.merge_with([2, 4])
    with pytest.raises(ValueError, match="rank at least 3"):
        shape.with_rank_at_least(3)


def test_indexing_shapes():
    assert repr(TensorShape([1, None, 3])[1:]) == "TensorShape([Dimension(None), Dimension(3)])"
    assert TensorShape(None)[5].value is None
    assert TensorShape(None)[1:3].sizes == (None, None)
    assert TensorShape(None)[-2:].sizes is None
    assert np.zeros(TensorShape([2, 3])).size == TensorShape([2, 3]).num_elements() == 6


def test_unknown_sizes_are_unequal():
    assert TensorShape([2, 3]) == (2, 3)
    assert TensorShape([None]) != TensorShape([None])
    with pytest.raises(ValueError, match="undefined"):
        _ = TensorShape(None) != [1]
