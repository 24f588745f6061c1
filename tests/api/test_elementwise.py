"""Elementwise maths and operators. The expected values, names and errors are TensorFlow 1.15's."""

import numpy as np
import pytest
from numpy import inf, nan

import jitgraph as tf


def run(session, function, *operands, dtype=np.float32):
    """Feeds the operands, so that nothing is folded while the graph is built."""
    feeds = {tf.placeholder(dtype): np.array(operand, dtype) for operand in operands}
    return session.run(function(*feeds), feeds)


@pytest.mark.parametrize(
    ("build", "nodes"),
    [
        (lambda x, i: x + 1, "add/y:Const add:AddV2"),
        (lambda x, i: 1 - x, "sub/x:Const sub:Sub"),
        (lambda x, i: np.ones(2) * x, "mul/x:Const mul:Mul"),
        (lambda x, i: x / 2, "truediv/y:Const truediv:RealDiv"),
        (lambda x, i: i / i, "truediv/Cast:Cast truediv/Cast_1:Cast truediv:RealDiv"),
        (lambda x, i: 2 // x, "floordiv/x:Const floordiv:FloorDiv"),
        (lambda x, i: x % x**x, "pow:Pow mod:FloorMod"),
        (lambda x, i: x @ abs(-x), "Neg:Neg Abs:Abs matmul:MatMul"),
        (lambda x, i: ~(x > 1), "Greater/y:Const Greater:Greater LogicalNot:LogicalNot"),
        (lambda x, i: tf.add(x, 1), "Add/y:Const Add:Add"),
        (lambda x, i: tf.div(i, 2), "div/y:Const div:FloorDiv"),
        (lambda x, i: tf.div_no_nan(x, x), "div_no_nan:DivNoNan"),
        (lambda x, i: tf.to_float(i), "ToFloat:Cast"),
        (lambda x, i: tf.add_n([x], name="n"), "n:Identity"),
        (lambda x, i: [tf.cast(x, tf.float32), tf.round(i), tf.add_n([x])], ""),
    ],
)
def test_nodes(fresh_graph, build, nodes):
    build(tf.placeholder(tf.float32, [2, 2]), tf.placeholder(tf.int32, [2]))
    assert [f"{op.name}:{op.type}" for op in fresh_graph.get_operations()[2:]] == nodes.split()


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ([None, None], [3], (None, 3)),
        ([None, None], [2, 1], (2, None)),
        ([None, 1], [1], (None, 1)),
        ([0], [2, 1], (2, 0)),
        ([2], None, None),
    ],
)
def test_static_broadcasting(left, right, result):
    assert (tf.placeholder(tf.float32, left) + tf.placeholder(tf.float32, right)).shape.sizes == result


def test_operands_that_do_not_fit():
    x = tf.placeholder(tf.float32, [2, 2])
    with pytest.raises(ValueError, match="Dimensions must be equal, but are 2 and 3 for 'add'"):
        x + tf.constant([1.0, 2, 3])
    with pytest.raises(TypeError, match="has type float32 that does not match type int32"):
        tf.constant(1) + 1.5
    with pytest.raises(TypeError, match="x and y must have the same dtype"):
        tf.truediv(x, 2)
    with pytest.raises(ValueError, match="at least one"):
        tf.add_n([])


@pytest.mark.parametrize(
    ("function", "operands", "expected"),
    [
        (tf.sign, [[nan, 0, -2]], [0, 0, -1]),
        (tf.round, [[0.5, 1.5, -2.5]], [0, 2, -2]),
        (tf.lgamma, [[0, -1, inf]], [inf, inf, inf]),
        (tf.digamma, [[0, -1, 1, -0.5]], [inf, inf, -0.5772157, 0.03648997]),
        (tf.mod, [[-7, 7, 1, 1, -1], [2, -2, 0, inf, inf]], [1, -1, nan, 1, inf]),
        (tf.floordiv, [[1, -1, 1], [0.1, inf, 0]], [10, 0, inf]),
        (tf.maximum, [[nan, 1], [1, nan]], [nan, 1]),
        (tf.div_no_nan, [[1, nan, 0], [0, 0, nan]], [0, 0, nan]),
        (tf.math.multiply_no_nan, [[nan, 0, inf], [0, nan, 0]], [0, nan, 0]),
        (tf.math.xlogy, [[0, 0, 1], [0, nan, 0]], [0, 0, -inf]),
        (lambda x: tf.cast(x, tf.int32), [[nan, 1e20, -1.7]], [-(2**31), -(2**31), -1]),
        (lambda x: tf.cast(x, tf.bool), [[nan, 0, 0.1]], [1, 0, 1]),
        (lambda x: tf.saturate_cast(x, tf.uint8), [[-5, 7.9, 300]], [0, 7, 255]),
    ],
)
def test_float_edges(session, function, operands, expected):
    np.testing.assert_allclose(run(session, function, *operands), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "left", "right", "expected"),
    [
        (tf.div, [-7, 7], 2, [-4, 3]),
        (tf.truncatediv, [-7, 7], 2, [-3, 3]),
        (tf.truediv, [-7, 7], 2, [-3.5, 3.5]),
        (tf.mod, [-7, 7], [2, -2], [1, -1]),
        (tf.truncatemod, [-7, 7], [2, -2], [-1, 1]),
        (tf.floordiv, [], [0], []),
        (tf.pow, [2, 0, -1], [31, 0, 3], [-(2**31), 1, -1]),
        (tf.bitwise.left_shift, 1, [-1, 32, 33], [1, -(2**31), -(2**31)]),
        (tf.bitwise.right_shift, [-8, 8, 8], [40, 32, -1], [-1, 0, 8]),
    ],
)
def test_integer_edges(session, function, left, right, expected):
    assert run(session, function, left, right, dtype=np.int32).tolist() == expected


@pytest.mark.parametrize(
    ("function", "right", "message"),
    [
        (tf.floordiv, [1, 0], "Integer division by zero"),
        (tf.mod, 0, "Integer division by zero"),
        (tf.pow, -1, "Integers to negative integer powers are not allowed"),
        (tf.add, [1, 2, 3], r"Incompatible shapes: \[2\] vs. \[3\]"),
        (lambda x, y: tf.add_n([x, y]), [1], "must have the same size and shape"),
    ],
)
def test_run_time_errors(session, function, right, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(session, function, [1, 2], right, dtype=np.int32)


@pytest.mark.parametrize(
    ("function", "operands", "expected"),
    [
        (tf.maximum, [[1], [1]], [[1], [0]]),
        (tf.pow, [[0, -2], [2, 2]], [[0, -4], [0, 0]]),
        (tf.mod, [[-3], [2]], [[1], [2]]),
        (tf.div_no_nan, [[1, 1], [0, 2]], [[0, 0.5], [0, -0.25]]),
        (tf.math.xdivy, [[0, 1], [3, 2]], [[0, 0.5], [0, -0.25]]),
        (lambda x: 0 * tf.sqrt(x), [[0]], [[0]]),
    ],
)
def test_gradients_at_kinks(session, function, operands, expected):
    np.testing.assert_array_equal(run(session, lambda *xs: tf.gradients(function(*xs), xs), *operands), expected)


@pytest.mark.parametrize("shapes", [(None, None), ([None, None], [None, None]), ([None, 3], [2, None])])
def test_gradients_undo_run_time_broadcasting(session, shapes):
    x, y = (tf.placeholder(tf.float32, shape) for shape in shapes)
    for_x, for_y = session.run(tf.gradients(x * y, [x, y]), {x: [[1, 2, 3]], y: [[10], [20]]})
    assert (for_x.tolist(), for_y.tolist()) == ([[30, 30, 30]], [[6], [6]])


def test_the_gradient_of_a_bias_needs_no_run_time_shapes(fresh_graph):
    x, bias = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [3])
    tf.gradients(x + bias, [x, bias])
    assert "BroadcastGradientArgs" not in {op.type for op in fresh_graph.get_operations()}


def test_unsupported_complex_gradients_are_refused():
    x = tf.placeholder(tf.complex64, [2])
    with pytest.raises(NotImplementedError, match="complex"):
        tf.gradients(tf.tanh(x), x, grad_ys=x)


def test_strings_add_and_compare(session):
    joined = tf.constant("a") + "b"
    assert session.run([joined, tf.equal(joined, "ab")]) == [b"ab", True]
