"""Steps that compute: pointwise operations, reductions, products, convolutions and pools."""

import math

import jitgraph as tf
from tests.properties.case import ANY, FLOATS, INTEGERS, NUMBERS, RANKED, SIGNED, SMALL, step

ARITHMETIC, SUMS, WINDOWS = [], [], []


# Arithmetic.


@step(ARITHMETIC, 5)
def add_or_multiply(c):
    x = c.pick(NUMBERS)
    x, y = c.random.sample([x, c.partner(x)], 2)
    op = c.choice([tf.add, tf.multiply, tf.subtract])
    bound = x.bound * y.bound if op is tf.multiply else x.bound + y.bound
    c.add(op(x.tensor, y.tensor), x, y, bound=bound if x.dtype in SIGNED else math.inf)


@step(ARITHMETIC)
def extremum(c):
    x = c.pick(SIGNED, exact=True)
    y = c.partner(x, exact=True)
    c.add(c.choice([tf.maximum, tf.minimum])(x.tensor, y.tensor), x, y)


@step(ARITHMETIC, 2)
def unary(c):
    x = c.pick(SIGNED, exact=True)
    rounding = [tf.floor, tf.ceil, tf.round, tf.nn.relu6] * (x.dtype in FLOATS)
    c.add(c.choice([tf.negative, tf.nn.relu, tf.abs, tf.sign, tf.identity, *rounding])(x.tensor), x)


@step(ARITHMETIC)
def divide(c):
    x = c.pick(SIGNED, exact=True)
    y = c.partner(x, exact=True).tensor
    if x.dtype in FLOATS:  # Adding zero drops the sign of a zero, which the order of a sum may decide.
        c.add(tf.stop_gradient(tf.sqrt(x.tensor) if c.chance(4) else x.tensor / (y + 0.0)))
    else:
        c.add(c.choice([tf.floordiv, tf.floormod, tf.truncatediv, tf.truncatemod])(x.tensor, y * 2 + 1))


@step(ARITHMETIC, 2)
def elementary(c):
    x = c.pick(FLOATS, such=lambda x: x.bound < 1000)
    if x.bound < 1000:
        op = c.choice([tf.tanh, tf.sigmoid, tf.sin, tf.erf, tf.nn.softplus, lambda t: tf.exp(-tf.square(t))])
        c.add(op(x.tensor), x, close=True)


@step(ARITHMETIC, 2)
def cast(c):
    x, dtype = c.pick(exact=True), c.choice(ANY)
    c.add(tf.cast(x.tensor, dtype), bound=1 if "bool" in (dtype, x.dtype) else x.bound if dtype in FLOATS else None)


@step(ARITHMETIC, 2)
def compare_and_select(c):
    x = c.pick(NUMBERS, exact=True)
    y = c.partner(x, exact=True)
    holds = c.choice([tf.less, tf.greater_equal, tf.equal, tf.not_equal])(x.tensor, y.tensor)
    if c.chance():
        c.add(holds, bound=1)
    else:
        z = c.partner(x)
        c.add(tf.where_v2(holds, z.tensor, y.tensor), y, z)


@step(ARITHMETIC)
def logic(c):
    x = c.pick(("bool", "bool") + INTEGERS)
    y = c.partner(x).tensor
    if x.dtype == "bool":
        c.add(c.choice([tf.logical_and, tf.logical_or, tf.logical_xor])(~x.tensor, y), bound=1)
    else:
        c.add(c.choice([tf.bitwise.bitwise_xor, tf.bitwise.bitwise_and, tf.bitwise.right_shift])(x.tensor, y))


# Sums.


@step(SUMS, 4)
def reduce(c):
    x = c.pick(SIGNED + ("bool",), RANKED)
    axes = [axis for axis in range(x.rank) if not c.chance()] or None
    terms = math.prod(max(1, *x.shape[axis]) for axis in axes or range(x.rank))
    if x.dtype == "bool":
        op = c.choice([tf.reduce_any, tf.reduce_all])
    else:
        op = c.choice([tf.reduce_sum] * 3 + [tf.reduce_mean] + [tf.reduce_max, tf.reduce_min] * (not x.close))
    if op in (tf.reduce_sum, tf.reduce_mean):
        x = c.summable(x, terms)
    result = op(x.tensor, axes, keepdims=c.chance())
    may_be_empty = any(0 in sizes for sizes in x.shape)
    if op is tf.reduce_sum:
        c.add(result, x, bound=x.bound * terms)
    elif op is tf.reduce_mean:
        c.add(result, x, close=x.dtype in FLOATS, final=may_be_empty)
    else:
        c.add(result, x, final=may_be_empty)  # The result may be infinite.


@step(SUMS)
def multiply_along(c):
    x = c.pick(("int32", "int64"), RANKED)
    c.add(tf.reduce_prod(x.tensor, c.axis(x)))


@step(SUMS)
def position_of_extremum(c):
    x = c.pick(SIGNED, RANKED, exact=True)
    axis = c.axis(x)
    c.add(c.choice([tf.argmax, tf.argmin])(x.tensor, axis), bound=max(x.shape[axis]))


@step(SUMS)
def softmax(c):
    x = c.pick(FLOATS, RANKED, such=lambda x: x.bound < 100)
    if x.bound < 100 and not c.recipe.special:
        c.add(c.choice([tf.nn.softmax, tf.nn.log_softmax])(x.tensor), x, bound=2 * x.bound + 10, close=True)


@step(SUMS, 4)
def product(c):
    x = c.pick(FLOATS * 2 + ("int32",), range(2, 5))
    flip_x, flip_y = c.chance(3), c.chance(3)
    *batch, rows, depth = (*x.shape[:-2], x.shape[-1], x.shape[-2]) if flip_x else x.shape
    if c.chance(4):
        batch = batch[1:]
    room = c.recipe.most_elements * max(1, min(*rows, *depth)) // x.elements
    columns = depth if c.chance(4) else c.shape(1, max(room, 1))[0]
    y = c.like(x.dtype, [*batch, columns, depth] if flip_y else [*batch, depth, columns])
    y = c.summable(y, max(1, *depth) * SMALL)
    x = c.summable(x, max(1, *depth) * y.bound)
    result, bound = tf.matmul(x.tensor, y.tensor, flip_x, flip_y), x.bound * y.bound * max(1, *depth)
    if (x.close or y.close) and x.bound * y.bound == math.inf:
        return
    if c.chance():
        bias = c.like(x.dtype, [columns])
        result = result + bias.tensor
        c.add(result if x.close or y.close or bias.close else tf.nn.relu(result), x, y, bias, bound=bound + bias.bound)
    else:
        c.add(result, x, y, bound=bound)


@step(SUMS)
def running_sum(c):
    x = c.pick(SIGNED, RANKED)
    axis = c.axis(x)
    x = c.summable(x, terms := max(1, *x.shape[axis]))
    c.add(tf.cumsum(x.tensor, axis, exclusive=c.chance(), reverse=c.chance()), x, bound=x.bound * terms)


# Windows.


def window(c, x):
    """A size, strides and a padding that suit the images `x`."""
    padding = c.choice(["SAME", "VALID"])
    size = [c.integer(1, 3 if padding == "SAME" else max(1, min(3, *sizes))) for sizes in x.shape[1:3]]
    return size, [1, c.choice([1, 1, 2, 3]), c.choice([1, 1, 2]), 1], padding


@step(WINDOWS, 2)
def convolve(c):
    x = c.pick(FLOATS, [4])
    size, strides, padding = window(c, x)
    terms, is_depthwise = 9 * max(1, *x.shape[3]), c.chance(3)
    outputs = c.fixed(c.choice([1, 2] if is_depthwise else [1, 5, 16]))
    filters = c.feed(x.dtype, [*map(c.fixed, size), x.shape[3], outputs])
    filters = c.summable(filters, terms * SMALL)
    x = c.summable(x, terms * filters.bound)
    op = tf.nn.depthwise_conv2d_native if is_depthwise else tf.nn.conv2d
    c.add(op(x.tensor, filters.tensor, strides, padding), x, bound=x.bound * filters.bound * terms)


@step(WINDOWS)
def pool(c):
    x = c.summable(c.pick(FLOATS, [4], exact=True), 9)
    size, strides, padding = window(c, x)
    op = c.choice([tf.nn.max_pool, tf.nn.avg_pool])
    c.add(op(x.tensor, [1, *size, 1], strides, padding), x, close=op is tf.nn.avg_pool)
