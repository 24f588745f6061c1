import numpy as np
import pytest

import jitgraph as tf

# The optimiser, its arguments, and what TensorFlow 1.15 makes of `train_three_steps`: dense, then sparse.
OPTIMIZERS = [
    ("GradientDescent", (0.1,), {}, [0.6, -1.28, 0.32], [0.6, -1.28, 0.32]),
    ("Momentum", (0.1, 0.9), {}, [-0.0839999, -0.668, 0.23], [0.6, -0.92, 0.23]),
    ("Momentum", (0.1, 0.9), {"use_nesterov": True}, [-0.3756, -0.27632, 0.1112], [0.24, -0.4448, 0.1112]),
    ("Adam", (0.1,), {}, [0.781199, -1.75164, 0.340376], [0.781199, -1.75164, 0.340376]),
    ("RMSProp", (0.1, 0.9, 0.5), {}, [0.557281, -1.37247, 0.258576], [0.747018, -1.43298, 0.26852]),
    ("RMSProp", (0.1,), {"centered": True}, [0.738512, -1.53008, 0.30913], [0.738512, -1.53635, 0.316865]),
    ("Adagrad", (0.1,), {}, [0.900311, -1.83154, 0.343563], [0.900311, -1.83154, 0.343563]),
    ("Adadelta", (1.0, 0.9, 0.01), {}, [0.684756, -1.38794, 0.0372752], [0.684756, -1.38886, 0.0372752]),
    ("Ftrl", (0.1,), {}, [0.8215, -1.67711, 0.0], [0.8215, -1.67711, 0.210321]),
    (
        "Ftrl",
        (0.5, -0.7, 0.2, 1.5, 0.3),
        {"l2_shrinkage_regularization_strength": 0.1},
        [0.511475, -1.24585, 0.0],
        [0.525731, -1.2641, 0.0],
    ),
    ("ProximalGradientDescent", (0.1, 2.0, 0.5), {}, [0.0, -0.631897, 0.0], [0.380952, -0.825397, 0.0]),
    ("ProximalAdagrad", (0.3, 0.1, 2.0, 0.5), {}, [0.210816, -0.97827, 0.0], [0.531529, -1.1615, 0.0]),
]
# A schedule, its arguments after the step, and TensorFlow's rates at steps 0, 3, 10 and 25, starting from 2.
SCHEDULES = [
    ("exponential_decay", (10, 0.5), [2.0, 1.6245, 1.0, 0.353553]),
    ("exponential_decay", (10, 0.5, True), [2.0, 2.0, 1.0, 0.5]),
    ("natural_exp_decay", (10, 0.5), [2.0, 1.72142, 1.21306, 0.57301]),
    ("inverse_time_decay", (10, 0.5), [2.0, 1.73913, 1.33333, 0.888889]),
    ("inverse_time_decay", (10, 0.5, True), [2.0, 2.0, 1.33333, 1.0]),
    ("polynomial_decay", (10, 0.1, 2.0), [2.0, 1.031, 0.1, 0.1]),
    ("polynomial_decay", (10, 0.1, 2.0, True), [2.0, 1.031, 0.1, 0.152778]),
    ("cosine_decay", (10, 0.1), [2.0, 1.62901, 0.2, 0.2]),
    ("cosine_decay_restarts", (4, 2.0, 0.5, 0.1), [2.0, 0.463604, 0.331802, 0.237919]),
    ("cosine_decay_restarts", (4, 1.0), [2.0, 0.292893, 1.0, 1.70711]),
    ("linear_cosine_decay", (10, 1.5, 0.1), [2.202, 0.0411547, 0.002, 0.002]),
    ("noisy_linear_cosine_decay", (10, 0.0, 0.5, 1.5, 0.1), [2.202, 0.0411547, 0.002, 0.002]),
]


def names(variables):
    return [var.op.name for var in variables]


def initialize(session):
    session.run(tf.global_variables_initializer())


def train_three_steps(session, optimizer, w, is_sparse):
    rows = tf.placeholder(tf.int32, [None])
    picked = tf.gather(w if is_sparse else w * 1.0, rows)
    step = optimizer.minimize(tf.reduce_sum(picked * picked))
    initialize(session)
    for batch in [0, 1, 0], [2], [1, 2]:
        session.run(step, {rows: batch})
    return session.run(w)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("name", "args", "kwargs", "dense", "sparse"), OPTIMIZERS)
def test_optimizers_take_tensorflows_steps(session, name, args, kwargs, dense, sparse, is_sparse, use_resource):
    optimizer = getattr(tf.train, f"{name}Optimizer")(*args, **kwargs)
    w = tf.Variable([1.0, -2.0, 0.5], use_resource=use_resource)
    trained = train_three_steps(session, optimizer, w, is_sparse)
    np.testing.assert_allclose(trained, sparse if is_sparse else dense, rtol=2e-5, atol=1e-6)


@pytest.mark.parametrize(("name", "args", "rates"), SCHEDULES)
def test_schedules_give_tensorflows_rates(session, name, args, rates):
    step = tf.placeholder(tf.int64, [])
    rate = getattr(tf.train, name)(2.0, step, *args)
    np.testing.assert_allclose([session.run(rate, {step: k}) for k in (0, 3, 10, 25)], rates, rtol=2e-5, atol=1e-6)


def test_piecewise_constant_includes_each_boundary_in_the_piece_before_it(session):
    step = tf.placeholder(tf.int64, [])
    rate = tf.train.piecewise_constant(step, [2, 5], [1.0, 0.5, 0.25])
    assert [session.run(rate, {step: k}) for k in (2, 3, 5, 6)] == [1.0, 0.5, 0.5, 0.25]
    with pytest.raises(ValueError, match="must have the same dtype as x"):
        tf.train.piecewise_constant(step, [2.0], [1.0, 0.5])


def test_names_of_slots_and_ops():
    with tf.name_scope("n"):
        w = tf.Variable([1.0], name="w")
    step = tf.Variable(0, name="s", trainable=False)
    adam = tf.train.AdamOptimizer()
    with tf.variable_scope("vs"), tf.name_scope("ns"):
        train = adam.minimize(w * w, step)
    assert (train.name, train.type) == ("vs/ns/Adam", "AssignAdd")
    assert names(adam.variables()) == ["vs/n/w/Adam", "vs/n/w/Adam_1", "vs/ns/beta1_power", "vs/ns/beta2_power"]
    assert adam.get_slot_names() == ["m", "v"]
    assert adam.get_slot(w, "v").op.name == "vs/n/w/Adam_1"
    assert adam.get_slot(step, "v") is None
    assert tf.get_default_graph().get_operation_by_name("vs/ns/Adam/update_n/w/ApplyAdam").type == "ApplyAdam"
    assert tf.get_collection(tf.GraphKeys.TRAIN_OP) == [train]
    assert tf.trainable_variables() == [w]


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_step_uses_the_old_count_and_then_the_constraint(session, use_resource):
    w = tf.Variable([1.0, 4.0], constraint=lambda x: tf.maximum(x, 0.0), use_resource=use_resource)
    step = tf.Variable(0, trainable=False, use_resource=use_resource)
    loss = tf.reduce_sum(w)
    train = tf.train.GradientDescentOptimizer(tf.train.exponential_decay(2.0, step, 1, 0.5)).minimize(loss, step)
    initialize(session)
    assert session.run([train, loss]) == [None, 5.0]
    assert session.run(w).tolist() == [0.0, 2.0]
    assert tf.train.global_step(session, step) == 1


def test_a_variable_of_unknown_shape_gets_slots(session):
    w = tf.Variable(tf.placeholder_with_default([1.0, 2.0], None), validate_shape=False)
    train = tf.train.RMSPropOptimizer(0.5, decay=0.0).minimize(tf.reduce_sum(w * w))
    initialize(session)
    session.run(train)
    np.testing.assert_allclose(session.run(w), [0.5, 1.5], rtol=1e-6)


def test_a_subclass_gets_summed_rows_and_slots(session):
    class Counting(tf.train.Optimizer):
        def _create_slots(self, var_list):
            for var in var_list:
                self._zeros_slot(var, "visits", self._name)

        def _apply_sparse(self, grad, var):
            count = tf.scatter_add(self.get_slot(var, "visits"), grad.indices, tf.ones_like(grad.values))
            return tf.group(count, tf.scatter_sub(var, grad.indices, grad.values))

    w = tf.Variable([0.0, 0.0, 0.0])
    optimizer = Counting(False, "Counting")
    train = optimizer.minimize(tf.gather(w, [2, 0, 2]))
    initialize(session)
    session.run(train)
    assert session.run(w).tolist() == [-1, 0, -2]
    assert session.run(optimizer.get_slot(w, "visits")).tolist() == [1, 0, 1]


def test_a_failed_update_changes_nothing(session):
    w = tf.Variable([1.0, 2.0])
    rows = tf.placeholder(tf.int32, [2])
    optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
    train = optimizer.apply_gradients([(tf.IndexedSlices(tf.ones([2]), rows), w)])
    initialize(session)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Index 2 at offset 1 in indices is out of range"):
        session.run(train, {rows: [0, 2]})
    np.testing.assert_array_equal(session.run([w, optimizer.get_slot(w, "momentum")]), [[1, 2], [0, 0]])


def test_what_cannot_be_optimised_is_refused():
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    with pytest.raises(ValueError, match="No variables to optimize"):
        optimizer.minimize(tf.constant(1.0))
    w = tf.Variable([1.0, 2.0])
    with pytest.raises(ValueError, match="No gradients provided for any variable"):
        optimizer.minimize(tf.constant(1.0))
    with pytest.raises(ValueError, match="Invalid type"):
        optimizer.minimize(tf.cast(w, tf.int32))
    with pytest.raises(ValueError, match="ApplyGradientDescent"):
        optimizer.apply_gradients([(tf.ones([3]), w)])


@pytest.mark.parametrize("use_resource", [False, True])
def test_an_average_follows_the_step_that_it_waits_for(session, use_resource):
    w = tf.Variable(1.0, name="w", use_resource=use_resource)
    ema = tf.train.ExponentialMovingAverage(0.75)
    with tf.control_dependencies([tf.assign_add(w, 4.0)]):
        update = ema.apply()
    initialize(session)
    session.run(update)
    assert session.run(ema.average(w)) == 2.0
    assert tf.moving_average_variables() == [w]


@pytest.mark.parametrize(("options", "expected"), [({}, 1.75), ({"zero_debias": True}, 4.0), ({"num_updates": 8}, 3.0)])
def test_the_average_of_a_tensor_starts_from_zero(session, options, expected):
    x = tf.constant(4.0)
    ema = tf.train.ExponentialMovingAverage(0.75, **options)
    updates = [ema.apply([x]), ema.apply([x])]
    initialize(session)
    session.run(updates[0])
    session.run(updates[0])
    assert session.run(ema.average(x)) == pytest.approx(expected)


def test_averages_are_restored_in_place_of_their_variables():
    w, u, n = tf.Variable(1.0, name="w"), tf.Variable(1.0, name="u"), tf.Variable(1, name="n", trainable=False)
    ema = tf.train.ExponentialMovingAverage(0.9)
    ema.apply([w])
    assert ema.average(u) is None
    assert ema.variables_to_restore() == {"w/ExponentialMovingAverage": w, "u/ExponentialMovingAverage": u, "n": n}


def test_a_graph_has_one_global_step():
    assert tf.train.get_global_step() is None
    with tf.name_scope("ignored"):
        step = tf.train.get_or_create_global_step()
    assert (step.name, step.dtype.base_dtype, step.trainable) == ("global_step:0", tf.int64, False)
    assert tf.train.get_or_create_global_step() is step
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step()
