"""Steps that move elements about, by position or by fed indices."""

import jitgraph as tf
from tests.properties.case import NUMBERS, RANKED, SIGNED, step

LAYOUT, INDEXING = [], []


def replaced(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


# Layout.


@step(LAYOUT, 3)
def transpose(c):
    x = c.pick(ranks=range(2, 5))
    c.add(tf.transpose(x.tensor, c.random.sample(range(x.rank), x.rank)), x)


@step(LAYOUT, 3)
def reshape(c):
    x = c.pick()
    sizes = [c.length(x, axis) for axis in range(x.rank)]
    if c.chance(3):
        c.random.shuffle(sizes)
    position = c.integer(0, x.rank)
    if position + 1 < x.rank:
        sizes[position : position + 2] = [sizes[position] * sizes[position + 1]]
    elif x.rank < 4:
        position = c.integer(0, x.rank)
        whole = sizes[position] if position < x.rank and isinstance(sizes[position], int) else None
        factor = c.choice(k for k in (2, 3, 4, 1) if (whole or 1) % k == 0)
        sizes[position : position + bool(whole)] = [factor, whole // factor] if whole else [1]
    if sizes and c.chance(3) and not any(0 in axis for axis in x.shape):
        sizes[c.integer(0, len(sizes) - 1)] = -1
    c.add(tf.reshape(x.tensor, sizes), x)


@step(LAYOUT, 3)
def subscript(c):
    x = c.pick(ranks=RANKED)

    def index(sizes):
        if min(sizes) > 0 and c.chance(6):
            return c.integer(-min(sizes), min(sizes) - 1)
        if c.chance():
            return slice(None)
        start, stop, stride = c.choice([None, 1, 2, -2]), c.choice([None, None, -1, 3]), c.choice([1, 1, 2, -1, -3])
        return slice(start, stop, stride) if stride > 0 else slice(stop, start, stride)

    result = x.tensor[tuple(map(index, x.shape))]
    if 0 in c.recipe.sizes or c.recipe.varying or result.shape.num_elements() != 0:
        c.add(result, x)


@step(LAYOUT, 3)
def concatenate(c):
    x = c.pick(ranks=RANKED)
    axis, pieces = c.axis(x), [x]
    for _ in range(c.integer(1, 2)):
        size = x.shape[axis] if c.chance() else c.shape(1, max(1, *x.shape[axis]) * 2)[0]
        pieces.insert(c.integer(0, len(pieces)), c.like(x.dtype, replaced(x.shape, axis, size)))
    c.add(tf.concat([piece.tensor for piece in pieces], axis), *pieces)


@step(LAYOUT)
def stack(c):
    x = c.pick(ranks=range(4))
    y = c.like(x.dtype, x.shape)
    c.add(tf.stack([x.tensor, y.tensor], c.integer(0, x.rank)), x, y)


@step(LAYOUT)
def split(c):
    x = c.pick(ranks=RANKED)
    axis = c.axis(x)
    sizes = 2 if all(size % 2 == 0 for size in x.shape[axis]) else [c.integer(0, min(x.shape[axis])), -1]
    for piece in tf.split(x.tensor, sizes, axis):
        c.add(piece, x)


@step(LAYOUT)
def pad(c):
    x = c.pick(NUMBERS, RANKED)
    mode = c.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    most = [2 if mode == "CONSTANT" else min(2, min(sizes) - 1) for sizes in x.shape]
    if min(most) >= 0:
        c.add(tf.pad(x.tensor, [[c.integer(0, limit), c.integer(0, limit)] for limit in most], mode), x)


@step(LAYOUT)
def tile_or_reverse(c):
    x = c.pick(ranks=RANKED)
    multiples = replaced([1] * x.rank, c.axis(x), c.integer(2, 3))
    c.add(tf.tile(x.tensor, multiples) if c.chance() else tf.reverse(x.tensor, [c.axis(x)]), x)


@step(LAYOUT)
def from_shape(c):
    x = c.pick(ranks=RANKED)
    shape, axis = tf.shape(x.tensor), c.axis(x)
    results = [
        lambda: tf.range(shape[axis]),
        lambda: tf.fill(shape, shape[axis]),
        lambda: tf.broadcast_to(tf.range(shape[-1]), shape),
        lambda: shape,
    ]
    c.add(tf.cast(c.choice(results)(), c.choice(SIGNED)), bound=max(map(max, x.shape)))


# Indexing.


def few(c, x, axis):
    """The shape of some indices along an axis of `x`."""
    room = c.recipe.most_elements * max(1, *x.shape[axis]) // x.elements
    return c.shape(c.integer(0, min(2, 5 - x.rank)), max(room, 1))


@step(INDEXING, 2)
def gather(c, slack=0):
    x = c.pick(ranks=RANKED)
    axis = c.axis(x)
    c.add(tf.gather(x.tensor, c.indices(few(c, x, axis), x.shape[axis], slack), axis=axis), x)


@step(INDEXING, 2)
def scatter(c):
    x = c.pick(SIGNED, RANKED)
    terms, segments = max(1, *x.shape[0]), c.integer(1, 5)
    x, rows = c.summable(x, terms), c.indices(x.shape[:1], c.fixed(segments))
    if c.chance():
        result = tf.unsorted_segment_sum(x.tensor, rows, segments)
    else:
        shape = tf.cast([segments, *(c.length(x, axis) for axis in range(1, x.rank))], rows.dtype)
        result = tf.scatter_nd(rows[:, None], x.tensor, shape)
    c.add(result, x, bound=x.bound * terms)


@step(INDEXING)
def one_hot(c):
    x = c.pick(("int32", "int64"), range(3))
    c.add(tf.one_hot(x.tensor, c.integer(1, 5), axis=c.integer(-1, x.rank)), bound=1)


@step(INDEXING)
def mask(c):
    """The result's size is known only once the run has counted."""
    x = c.pick(ranks=RANKED)
    keep = c.placeholder("bool", x.shape[:1], lambda sizes, run: c.small_whole_numbers("bool", sizes))
    if c.chance(4):
        c.add(tf.where(keep), bound=max(x.shape[0]))
    else:
        c.add(tf.boolean_mask(x.tensor, keep), x)


@step(INDEXING)
def slice_at_fed_offset(c, slack=0):
    x = c.pick(ranks=RANKED)
    axis = c.axis(x)
    size = c.integer(0, min(x.shape[axis]))
    start = tf.cast(c.indices((), [whole - size + 1 for whole in x.shape[axis]], slack), tf.int32)
    if c.chance():  # By way of floats, so that it is not known before the run.
        start = tf.cast(c.placeholder("float32", (), lambda sizes, run: 0) + tf.cast(start, tf.float32), tf.int32)
    c.add(tf.slice(x.tensor, replaced([0] * x.rank, axis, start), replaced([-1] * x.rank, axis, size)), x)
