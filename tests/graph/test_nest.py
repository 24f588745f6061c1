"""Nested structures."""

from collections import OrderedDict, defaultdict, namedtuple

import pytest

from jitgraph.graph import nest

Pair = namedtuple("Pair", "left right")


def test_leaves_come_in_key_order():
    assert nest.flatten([OrderedDict(b=1, a=(2, "text")), {3}, [], None]) == [2, "text", 1, {3}, None]


def test_packing_keeps_container_types_and_order():
    structure = Pair(OrderedDict(b=0, a=0), defaultdict(list, c=[0]))
    packed = nest.pack_sequence_as(structure, [1, 2, 3])
    assert list(packed.left.items()) == [("b", 2), ("a", 1)]
    assert (packed.right["c"], packed.right["missing"]) == ([3], [])
    with pytest.raises(ValueError, match="Could not pack"):
        nest.pack_sequence_as(structure, [1])


def test_mapping_pairs_up_leaves():
    assert nest.map_structure(max, {"a": [1, 5]}, OrderedDict(a=[3, 2])) == {"a": [3, 5]}
    assert nest.map_structure(max, [1], (2,), check_types=False) == [2]


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [([1], [1, 2], ValueError), ([1], [[1]], ValueError), ({1: 1}, {2: 1}, ValueError), ([1], (1,), TypeError)],
)
def test_different_structures_are_refused(first, second, error):
    with pytest.raises(error, match="same nested structure"):
        nest.assert_same_structure(first, second)
