"""Variables of both kinds, and the ops that update them."""

import numpy as np
import pytest

import jitgraph as tf


@pytest.fixture(params=[False, True], ids=["reference", "resource"])
def either_kind(request):
    tf.get_variable_scope().set_use_resource(request.param)


def op_names():
    return [op.name for op in tf.get_default_graph().get_operations()]


def shapeless(value):
    return tf.placeholder_with_default(value, None)


def test_reference_variable_has_tensorflows_ops():
    v = tf.Variable([1.0, 2.0], name="v")
    assert op_names() == ["v/initial_value", "v", "v/Assign", "v/read"]
    assert repr(v) == "<tf.Variable 'v:0' shape=(2,) dtype=float32_ref>"
    assert tf.convert_to_tensor(v).name == "v/read:0"


def test_resource_variable_has_tensorflows_ops():
    v = tf.Variable([1.0, 2.0], name="v", use_resource=True)
    assert op_names() == [
        "v/Initializer/initial_value",
        "v",
        "v/IsInitialized/VarIsInitializedOp",
        "v/Assign",
        "v/Read/ReadVariableOp",
    ]
    assert repr(v) == "<tf.Variable 'v:0' shape=(2,) dtype=float32>"
    assert repr(v.assign([1, 2])) == "<tf.Variable 'AssignVariableOp' shape=(2,) dtype=float32>"
    assert isinstance(v, tf.Variable)


def test_resource_variables_can_be_the_default():
    tf.enable_resource_variables()
    try:
        assert [tf.Variable(1).op.type, tf.Variable(1, use_resource=False).op.type] == ["VarHandleOp", "VariableV2"]
    finally:
        tf.disable_resource_variables()


def test_collections():
    trained, frozen = tf.Variable(1.0, name="a"), tf.Variable(1.0, trainable=False, name="b")
    local = tf.Variable(1.0, False, [tf.GraphKeys.LOCAL_VARIABLES])
    assert tf.global_variables() == [trained, frozen]
    assert tf.global_variables("b") == [frozen]
    assert tf.trainable_variables() == [trained]
    assert tf.local_variables() == [local]


def test_bad_arguments():
    with pytest.raises(ValueError, match="initial_value must be specified"):
        tf.Variable()
    with pytest.raises(ValueError, match="must have a shape specified"):
        tf.Variable(tf.placeholder(tf.float32))
    with pytest.raises(ValueError, match="list, tuple, or set"):
        tf.Variable(1, collections="a")


def test_reference_variable_may_change_shape(session):
    v = tf.Variable([1.0], validate_shape=False)
    session.run(v.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Assign requires shapes of both tensors to match"):
        session.run(tf.assign(v, [1.0, 2.0]))
    session.run(tf.assign(v, [1.0, 2.0], validate_shape=False))
    assert session.run(v + 1).tolist() == [2, 3]


def test_sparse_read(session):
    v = tf.Variable([[1.0, 2.0], [3.0, 4.0]], use_resource=True)
    session.run(v.initializer)
    rows = v.sparse_read([[1, 1]])
    assert session.run(rows).tolist() == [[[3, 4], [3, 4]]]
    assert session.run(tf.convert_to_tensor(tf.gradients(rows, v)[0])).tolist() == [[0, 0], [2, 2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[0\] = 3 is not in \[0, 2\)"):
        session.run(v.sparse_read([3]))


@pytest.mark.usefixtures("either_kind")
class TestEitherKind:
    def test_is_built_outside_control_dependencies(self):
        with tf.control_dependencies([tf.placeholder(tf.float32)]):
            v = tf.Variable(lambda: tf.constant(1.0))
        assert v.initial_value.name == "Variable/Initializer/Const:0"
        assert not any(op.control_inputs for op in v.graph.get_operations())

    def test_uninitialised(self, session):
        a, b = tf.Variable(1, name="a"), tf.Variable(2, name="b")
        session.run(a.initializer)
        assert session.run([tf.is_variable_initialized(a), tf.is_variable_initialized(b)]) == [True, False]
        assert session.run(tf.report_uninitialized_variables()).tolist() == [b"b"]
        with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized"):
            session.run(b + 1)

    def test_assignments(self, session):
        v = tf.Variable([1.0, 2.0])
        v.load([3, 4], session)
        assert session.run(v.assign_add([1, 1])).tolist() == [4, 5]
        assert session.run(tf.assign_sub(v, [2, 2]) * 2).tolist() == [4, 6]
        assert session.run(v.assign([7, 8], read_value=False)) is None
        assert v.eval(session).tolist() == [7, 8]
        with pytest.raises(ValueError, match=r"2.*3"):
            tf.assign(v, [1, 2, 3])

    def test_variables_start_from_each_other_in_one_run(self, session):
        w = tf.Variable(tf.random_normal([3]))
        doubled = tf.Variable(w * 2)
        copies = [tf.Variable(w), tf.Variable(w.initialized_value()), tf.Variable(doubled.initialized_value() - w)]
        session.run(tf.global_variables_initializer())
        start = session.run(w)
        np.testing.assert_array_equal(session.run(doubled), start * 2)
        np.testing.assert_array_equal(session.run(copies), [start] * 3)

    def test_later_variable_starts_from_the_current_value(self, session):
        v = tf.Variable(1.0)
        v.load(5.0, session)
        w = tf.Variable(v * 2)
        session.run(w.initializer)
        assert session.run([v.initialized_value(), w]) == [5, 10]

    def test_deep_initial_value(self):
        value = tf.Variable(0)
        for _ in range(1200):
            value = tf.identity(value)
        assert tf.Variable(value).initializer.inputs[1].op.name == "Identity_1199_Variable_1"

    @pytest.mark.parametrize(
        ("scatter", "expected"),
        [
            (tf.scatter_update, [3, 5, 2]),
            (tf.scatter_add, [18, 5, -5]),
            (tf.scatter_sub, [8, 5, -9]),
            (tf.scatter_mul, [78, 5, -14]),
            (tf.scatter_div, [2, 5, -3]),
            (tf.scatter_min, [2, 5, -7]),
            (tf.scatter_max, [13, 5, 2]),
        ],
    )
    def test_scatter(self, session, scatter, expected):
        v = tf.Variable([13, 5, -7])
        session.run(v.initializer)
        assert session.run(scatter(v, [0, 2, 0], [2, 2, 3])).tolist() == expected

    def test_scatter_of_a_scalar_and_of_slices(self, session):
        v = tf.Variable([1.0, 2.0])
        session.run(v.initializer)
        assert session.run(tf.scatter_add(v, [0, 0], 1.0)).tolist() == [3, 2]
        assert session.run(v.scatter_sub(tf.IndexedSlices([1.0], [1]))).tolist() == [3, 1]

    @pytest.mark.parametrize(
        ("update", "message"),
        [
            (lambda v: tf.scatter_add(v, [[0, -1]], [[1, 1]]), r"indices\[0,1\] = -1 is not in \[0, 2\)"),
            (lambda v: tf.scatter_add(v, [0], shapeless([1, 2])), "Must have updates.shape"),
            (lambda v: tf.scatter_div(v, [0, 1], [2, 0]), "division by zero"),
            (lambda v: tf.assign_add(v, shapeless([1])), "must be the same size"),
        ],
    )
    def test_failed_update_changes_nothing(self, session, update, message):
        v = tf.Variable([4, 6])
        session.run(v.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(update(v))
        assert session.run(v).tolist() == [4, 6]

    def test_count_up_to(self, session):
        v = tf.Variable(0)
        count = v.count_up_to(2)
        session.run(v.initializer)
        assert [session.run(count), session.run(count)] == [0, 1]
        with pytest.raises(tf.errors.OutOfRangeError, match="Reached limit of 2"):
            session.run(count)
        assert session.run(v) == 2

    def test_strings(self, session):
        v = tf.Variable(["a", "b"])
        session.run(v.initializer)
        assert session.run(tf.scatter_update(v, [1], ["c"])).tolist() == [b"a", b"c"]


def test_the_first_value_must_have_the_declared_shape(session):
    v, value = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"lhs shape= \[2\] rhs shape= \[3\]"):
        session.run(tf.assign(v, value), {value: [1, 2, 3]})
