import gc
import re
import weakref

import numpy as np
import pytest

import jitgraph as tf


def fails_with(message, error=tf.errors.InvalidArgumentError):
    return pytest.raises(error, match=re.escape(message))


def test_assert_guards_only_what_depends_on_it(session):
    x = tf.placeholder(tf.float32, [None])
    check = tf.Assert(tf.reduce_all(x > 0), ["x is", x, "and has", tf.size(x)])
    assert isinstance(check, tf.Operation)
    with tf.control_dependencies([check]):
        guarded = x * 2
    assert session.run(guarded, {x: [1]}) == [2]
    assert session.run(x * 2, {x: [-1]}) == [-2]
    with fails_with("assertion failed: [x is] [1e-07 0.333333343 -1...] [and has] [4]") as caught:
        session.run(guarded, {x: [1e-7, 1 / 3, -1, 5]})
    assert caught.value.op is check


@pytest.mark.parametrize(
    ("summarize", "shown"),
    [
        (0, "[...] [...]"),
        (1, "[a\\n] [[[0...]]...]"),
        (2, "[a\\n] [[[0 1]]...]"),
        (5, "[a\\n] [[[0 1][2 3]][[4...]]...]"),
        (-1, "[a\\n] [[[0 1][2 3]][[4 5][6 7]]]"),
    ],
)
def test_assert_summarizes(session, summarize, shown):
    ok = tf.placeholder(tf.bool)
    with fails_with(f"assertion failed: {shown}"):
        session.run(tf.Assert(ok, ["a\n", np.arange(8).reshape(2, 2, 2)], summarize), {ok: False})


def test_each_assertion_shows_its_own_text(session):
    ok = tf.placeholder(tf.bool)
    for text in "first", "second":
        with fails_with(f"[{text}]"):
            session.run(tf.Assert(ok, [text]), {ok: False})
    with fails_with("In[0] should be a scalar: [1]"):
        session.run(tf.Assert(ok, ["never"]), {ok: [True]})


@pytest.mark.parametrize(
    ("name", "others", "good", "bad"),
    [
        ("equal", [1.0], 1, 2),
        ("none_equal", [1.0], 2, 1),
        ("less", [1.0], 0, 1),
        ("less_equal", [1.0], 1, 2),
        ("greater", [1.0], 2, 1),
        ("greater_equal", [1.0], 1, 0),
        ("near", [1.0], 1.000001, 1.00001),
        ("positive", [], 1, 0),
        ("negative", [], -1, 0),
        ("non_negative", [], 0, -1),
        ("non_positive", [], 0, 1),
        ("rank", [1], [1], 1),
        ("rank_at_least", [1], [[1]], 1),
        ("rank_in", [(0, 2)], [[1]], [1]),
    ],
)
def test_assertions_in_the_run(session, name, others, good, bad):
    x = tf.placeholder(tf.float32)
    check = getattr(tf.debugging, f"assert_{name}")(x, *others, message="why")
    assert session.run(check, {x: good}) is None
    with fails_with("assertion failed: [why]"):
        session.run(check, {x: bad})


def test_assertions_while_building():
    with fails_with("m\nCondition x < y did not hold element-wise:\nx (assert_less/x:0) = \n[1. 2.]"):
        tf.assert_less([1.0, 2], [1.0, 1], message="m")
    with fails_with("Condition x > 0 did not hold"):
        tf.assert_positive([-1, 2])
    with fails_with("must have rank 2.  Received rank 1, shape (2,)", ValueError):
        tf.assert_rank([1, 2], 2)
    with fails_with("must be of type <dtype: 'int32'>", TypeError):
        tf.assert_type(1.0, tf.int32)
    with fails_with("to be integer type", TypeError):
        tf.assert_integer(1.0)
    with fails_with("Expected scalar shape", ValueError):
        tf.assert_scalar([1])
    with fails_with("Expected floating point type", ValueError):
        tf.assert_same_float_dtype([tf.constant(1)])
    with fails_with('"proper" iterable', TypeError):
        tf.assert_proper_iterable("text")
    assert tf.assert_rank(1, 0).type == "NoOp"
    assert tf.assert_equal(tf.constant(1) + 1, 3).type == "Assert"


def test_order_tests(session):
    x = tf.placeholder(tf.int32)
    assert session.run([tf.is_non_decreasing(x), tf.is_strictly_increasing(x)], {x: [[1, 2], [2, 3]]}) == [True, False]


@pytest.mark.parametrize(
    ("bad", "kinds"), [([np.nan], "NaN"), ([1, np.inf], "Inf"), ([np.nan, -np.inf], "Inf and NaN")]
)
def test_check_numerics(session, bad, kinds):
    x = tf.placeholder(tf.float32)
    for checked in tf.check_numerics(x, "m"), tf.verify_tensor_all_finite(x, "m"):
        assert session.run(checked, {x: 3}) == 3
        with fails_with(f"m : Tensor had {kinds} values"):
            session.run(checked, {x: bad})


def test_check_numerics_checks_the_gradient(session):
    x = tf.placeholder(tf.float32, [])
    with fails_with("values detected in gradient"):
        session.run(tf.gradients(tf.sqrt(tf.check_numerics(x, "m")), x), {x: 0})


def test_random_crop_refuses_a_large_size(session):
    x = tf.placeholder(tf.float32)
    with fails_with("[Need value.shape >= size, got ] [2 2] [3 1]"):
        session.run(tf.random_crop(x, [3, 1]), {x: np.zeros((2, 2))})


def test_print(session, capsys):
    x = tf.placeholder(tf.float32, [4])
    y = tf.Print(x * x, [x, "s"], "seen ", first_n=2)
    for _ in range(3):
        _, slope = session.run([y, tf.gradients(y, x)[0]], {x: [1, 2, 3, 4]})
    assert slope.tolist() == [2, 4, 6, 8]
    assert capsys.readouterr().err == "seen [1 2 3...][s]\n" * 2


def test_py_func_converts_arguments_and_results(session):
    seen = []

    def function(*arguments):
        seen.extend(arguments)
        return arguments[0] * 2, "é", np.array(["a", "bc"])

    results = tf.py_func(function, [1.5, "a", ["b"]], [tf.float32, tf.string, tf.string])
    assert results[0].shape.rank is None
    number, text, texts = session.run([results[0] + 1, *results[1:]])
    assert (number, text, texts.tolist()) == (4, "é".encode(), [b"a", b"bc"])
    assert [type(argument) for argument in seen] == [np.float32, bytes, np.ndarray]
    assert session.run(tf.py_func(seen.clear, [], [])) is None
    assert not seen


def test_py_func_may_keep_and_change_its_arrays(session):
    kept = []

    def spoil(x):
        for array in [*kept, x]:
            array += 100
        kept.append(x)
        return x

    v = tf.Variable([1.0])
    first = tf.numpy_function(spoil, [v], tf.float32)
    second = tf.numpy_function(spoil, [first], tf.float32)
    session.run(v.initializer)
    assert session.run([v, first, second]) == [1, 101, 201]


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (ValueError, "InvalidArgument"),
        (TypeError, "InvalidArgument"),
        (StopIteration, "OutOfRange"),
        (MemoryError, "ResourceExhausted"),
        (NotImplementedError, "Unimplemented"),
        (IndexError, "Unknown"),
    ],
)
def test_py_func_maps_exceptions(session, raised, expected):
    def function():
        raise raised("boo")

    with fails_with(f"{raised.__name__}: boo", getattr(tf.errors, f"{expected}Error")):
        session.run(tf.py_func(function, [], tf.float32))


def test_py_func_checks_its_results(session):
    with fails_with("is double, but expects float"):
        session.run(tf.py_func(lambda: 1.0, [], tf.float32))
    with fails_with("returns 2 values, but expects to see 1 values"):
        session.run(tf.py_func(lambda: [1.0, 2.0], [], tf.float64))
    with fails_with("Unsupported object type dict", tf.errors.InternalError):
        session.run(tf.py_func(dict, [], tf.string))


def test_a_function_lives_as_long_as_its_graph():
    def build():
        with tf.Graph().as_default() as graph:
            function = lambda: graph.last_id  # noqa: E731
            tf.py_func(function, [], tf.int64)
        return graph, weakref.ref(function)

    graph, function = build()
    gc.collect()
    assert function() is not None
    del graph
    gc.collect()
    assert function() is None
