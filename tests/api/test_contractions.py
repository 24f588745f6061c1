import numpy as np
import pytest

import jitgraph as tf


def random_arrays(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("ba", [(2, 3)]),
        ("i,i->", [(3,), (3,)]),
        ("i,j->ji", [(3,), (2,)]),
        (",i", [(), (2,)]),
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("bqhd,bkhd->bhqk", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("abcd,dce->b", [(2, 3, 4, 5), (5, 4, 2)]),
        ("ij, jk, kl, j -> li", [(2, 3), (3, 4), (4, 5), (3,)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("i...,i", [(2, 3, 4), (2,)]),
    ],
)
def test_einsum_agrees_with_numpy(session, equation, shapes, known):
    values = random_arrays(*shapes)
    operands = [tf.placeholder(tf.float64, shape if known else [None] * len(shape)) for shape in shapes]
    result, expected = tf.einsum(equation, *operands), np.einsum(equation, *values)
    assert result.shape.as_list() == [size if known else None for size in expected.shape]
    found, slope = session.run([result, tf.gradients(result, operands[0])[0]], dict(zip(operands, values)))
    np.testing.assert_allclose(found, expected)
    np.testing.assert_allclose((slope * values[0]).sum(), expected.sum())  # It is linear in each operand.


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("i1,jk", "incorrect format"),
        ("ij", "expecting 1"),
        ("ij,ij->k", "Unknown output axes"),
        ("ij,ij->ii", "more than once"),
        ("ijk,ij", "do not fit"),
        ("ij,ji", "Dimensions must be equal"),
    ],
)
def test_einsum_refuses(equation, message):
    with pytest.raises(ValueError, match=message):
        tf.einsum(equation, tf.ones([2, 3]), tf.ones([2, 3]))


@pytest.mark.parametrize("has_rank", [True, False])
@pytest.mark.parametrize("axes", [0, 2, (2, 1), ([-1, 1], [1, 0])])
def test_tensordot_agrees_with_numpy(session, axes, has_rank):
    values = random_arrays((2, 3, 4), (3, 4, 5))
    a, b = tf.placeholder(tf.float64, [None, 3, 4] if has_rank else None), tf.placeholder(tf.float64, [3, 4, 5])
    result, expected = tf.tensordot(a, b, axes), np.tensordot(*values, axes)
    if has_rank:
        assert result.shape.as_list() == [None, *expected.shape[1:]]
    np.testing.assert_allclose(session.run(result, dict(zip((a, b), values))), expected)
