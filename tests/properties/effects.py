"""Steps with variables, random numbers, gradients, errors and fallbacks to the interpreter."""

import numpy as np

import jitgraph as tf
from tests.properties.case import FLOATS, NUMBERS, RANKED, SIGNED, SMALL, Value, squashed, step
from tests.properties.layout import gather, slice_at_fed_offset

STATE, GRADIENTS, FAILING, INTERPRETED = [], [], [], []


# State.


def variable(c):
    """A variable of small whole numbers, and its value."""
    if not c.variables or c.chance(4):
        x = c.pick(SIGNED)
        first = c.small_whole_numbers(x.dtype, [sizes[0] for sizes in x.shape])
        c.variables.append(tf.Variable(first, use_resource=c.chance()))
    chosen = c.choice(c.variables)
    return chosen, Value(tf.convert_to_tensor(chosen), tuple(map(c.fixed, chosen.shape.as_list())), 2000, False)


def some_updates(c):
    return tf.control_dependencies([op for op in c.targets if c.chance()])


@step(STATE, 3)
def read(c):
    chosen, value = variable(c)
    with some_updates(c):
        c.add(chosen.read_value() if c.chance() else chosen + 1, value)


@step(STATE, 4)
def assign(c):
    chosen, value = variable(c)
    x = c.like(value.dtype, value.shape, exact=True)
    new = x.tensor if x.bound <= SMALL else squashed(x.tensor)
    with some_updates(c), tf.control_dependencies([y.tensor for y in c.values[-2:] if c.chance(4)]):
        updates = [
            lambda: tf.assign(chosen, new),
            lambda: tf.assign_add(chosen, new),
            lambda: tf.assign(chosen, new - chosen),
            lambda: tf.assign(chosen, tf.reverse(chosen, list(range(value.rank)))),
        ]
        result = tf.convert_to_tensor(c.choice(updates)())
    c.targets.append(result.op)
    if c.chance():
        c.add(tf.identity(result), value)


@step(STATE)
def swap(c):
    one, value = variable(c)
    other = c.choice(v for v in c.variables if v.shape == one.shape and v.dtype.base_dtype == value.dtype)
    first, second = one.read_value() * 1, other.read_value() * 1
    c.targets.append(tf.group(tf.assign(one, second), tf.assign(other, first)))


@step(STATE, 2)
def update_rows(c):
    chosen, value = variable(c)
    if value.rank:
        count = c.fixed(c.integer(1, 4)) if c.chance() or max(value.shape[0]) > 8 else value.shape[0]
        x = c.like(value.dtype, (count, *value.shape[1:]), exact=True)
        op = c.choice([tf.scatter_update, tf.scatter_add, tf.scatter_sub])
        with some_updates(c):
            c.targets.append(tf.group(op(chosen, c.indices([count], value.shape[0]), squashed(x.tensor))))


@step(STATE)
def draw(c):
    x, seed = c.pick(), c.choice([None, 3])
    shape = tf.shape(x.tensor)
    match c.integer(0, 2):
        case 0:
            c.add(tf.random_uniform(shape, dtype=c.choice(FLOATS), seed=seed))
        case 1:
            c.add(tf.random_uniform(shape, 0, SMALL, c.choice(["int32", "int64"]), seed), bound=SMALL)
        case 2:
            c.add(tf.random_normal(shape, seed=seed), bound=10, close=True)


# Gradients, errors and fallbacks.


@step(GRADIENTS)
def gradient(c):
    y = c.pick(FLOATS, such=lambda x: x.tensor.op.inputs and x.bound < 1e4)
    sources = [x for x in c.values if x.dtype in FLOATS and (not x.tensor.op.inputs or c.chance(4))]
    weights = c.summable(c.like(y.dtype, y.shape, exact=True), 1, most=SMALL)
    if y.bound < 1e4:
        for result in tf.gradients(y.tensor, [x.tensor for x in sources], weights.tensor):
            if result is not None:
                bound = min(SMALL * y.bound * y.elements, 1e4)
                c.add(tf.convert_to_tensor(result), bound=bound, close=True, final=True)


@step(FAILING)
def gather_out_of_range(c):
    gather(c, slack=1)


@step(FAILING)
def slice_out_of_range(c):
    slice_at_fed_offset(c, slack=1)


@step(FAILING)
def divide_by_zero(c):
    x = c.pick(("int32", "int64"))
    c.add(x.tensor // c.partner(x).tensor)


@step(FAILING)
def mismatch(c):
    x = c.pick(NUMBERS, RANKED, exact=True)
    sizes = tuple(size + (run % 3 == 2) for run, size in enumerate(x.shape[-1]))
    c.add(x.tensor + c.feed(x.dtype, [sizes]).tensor)


@step(INTERPRETED)
def by_way_of_half_precision(c):
    x = c.pick(FLOATS, exact=True)
    c.add(tf.cast(-tf.cast(squashed(x.tensor), np.float16), x.dtype), bound=SMALL)
