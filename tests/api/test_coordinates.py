"""Reading and writing parts of tensors and variables."""

import numpy as np
import pytest

import jitgraph as tf


@pytest.fixture(params=[False, True], ids=["reference", "resource"])
def variable(request, session):
    made = tf.Variable(np.ones((3, 2), np.float32), use_resource=request.param)
    session.run(made.initializer)
    return made


def test_scatters_into_a_variable(session, variable):
    session.run(tf.scatter_nd_update(variable, [[1]], [[5.0, 6]]))
    session.run(tf.scatter_nd_add(variable, [[0, 1], [0, 1]], [1.0, 2]))
    assert session.run(variable.scatter_nd_sub([[2, 0]], [3.0])).tolist() == [[1, 4], [5, 6], [-2, 1]]


def test_a_failed_scatter_changes_nothing(session, variable):
    indices = tf.placeholder(tf.int32, [None, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = \[0, 2\] does not index into shape"):
        session.run(tf.scatter_nd_update(variable, indices, [7.0, 8]), {indices: [[0, 0], [0, 2]]})
    assert (session.run(variable) == 1).all()


def test_assigns_to_slices(session, variable):
    row = tf.placeholder(tf.int32, [])
    session.run(variable[row].assign([3.0, 4]), {row: -1})
    assert session.run(variable[1::-1, 0].assign([7.0, 8])).tolist() == [[8, 1], [7, 1], [3, 4]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of bounds"):
        session.run(variable[row].assign([3.0, 4]), {row: 3})
    with pytest.raises(tf.errors.UnimplementedError, match=r"sliced l-value shape \[2,2\]"):
        session.run(variable[1:].assign([3.0, 4]))


def test_scatters_into_a_copy(session):
    x = tf.placeholder(tf.int32, [None])
    scatters = tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add, tf.tensor_scatter_sub
    results = session.run([f(x, [[2], [0]], [10, 20]) for f in scatters] + [x], {x: [1, 2, 3]})
    assert [result.tolist() for result in results] == [[20, 2, 10], [21, 2, 13], [-19, 2, -7], [1, 2, 3]]


def test_gathers_by_example(session):
    table, indices = tf.placeholder(tf.int32, [None, 2, 3]), tf.placeholder(tf.int64, [None, 2, 1])
    feeds = {table: np.arange(12).reshape(2, 2, 3), indices: [[[1], [0]], [[1], [1]]]}
    rows, elements = (tf.gather_nd(table, indices, batch_dims=count) for count in (1, 2))
    assert (rows.shape.as_list(), elements.shape.as_list()) == ([None, 2, 3], [None, 2])
    assert session.run(rows, feeds)[..., 0].tolist() == [[3, 0], [9, 9]]
    assert session.run(elements, feeds).tolist() == [[1, 3], [7, 10]]
    assert session.run(tf.batch_gather(table, indices), feeds).tolist() == [[[1], [3]], [[7], [10]]]
