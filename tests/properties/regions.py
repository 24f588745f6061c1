"""Steps that build branches, loops and tensor arrays, nested in each other.

Their bodies are made of moves: functions of a tensor of small whole numbers that give another of the same shape.
"""

import jitgraph as tf
from tests.properties.case import FLOATS, RANKED, SMALL, Value, squashed, step
from tests.properties.effects import gather_out_of_range, variable

REGIONS, PLAIN_MOVES, NESTED_MOVES = [], [], []
CARRIED = FLOATS * 2 + ("int32",)
MOST_ITERATIONS = 3


class Body:
    """What the inside of a region may use."""

    cond, while_loop = staticmethod(tf.cond), staticmethod(tf.while_loop)
    moves = PLAIN_MOVES

    def __init__(self, c, x, depth=2):
        self.c, self.x, self.depth = c, x, depth
        self.outer = [small(c.like(x.dtype, x.shape, exact=True)) for _ in range(2)]
        self.count = c.indices((), c.fixed(MOST_ITERATIONS + 1))
        self.counter = tf.cast(self.count, tf.int32)
        self.variable = variable(c)[0] if c.recipe.runs > 1 and c.chance() else None

    def __call__(self, tensor):
        self.depth -= 1
        for _ in range(self.c.integer(1, 2)):
            tensor = self.c.choice(self.moves + NESTED_MOVES * (self.depth > 0))(self, tensor)
        self.depth += 1
        return tensor

    def predicate(self, tensor):
        return self.c.choice([lambda: self.counter > 1, lambda: tf.reduce_sum(tensor) > 0])()

    def limit(self):
        """How often a loop runs: a constant, a feed, or what an enclosing loop has counted."""
        return self.c.choice([self.counter, self.counter, 2, 0, MOST_ITERATIONS])

    def loop(self, advance, state, invariants=None):
        outer, limit, stride = self.counter, self.limit(), self.c.choice([1, 1, 2])
        ends_early = self.c.chance(4)

        def proceed(i, first, *_):
            return (i < limit) & (tf.reduce_sum(first) < 3) if ends_early and tf.is_tensor(first) else i < limit

        def body(i, *values):
            self.counter = i
            return [i + stride, *advance(*values)]

        results = self.while_loop(proceed, body, [0, *state], invariants and [tf.TensorShape([]), *invariants])
        self.counter = outer
        return results[1:]


def small(x):
    return x.tensor if x.bound <= SMALL else squashed(x.tensor)


def shaped_like(result, tensor):
    result.set_shape(tensor.shape)
    return result


@step(PLAIN_MOVES, 3)
def combine(body, tensor):
    return squashed(body.c.choice([tf.add, tf.multiply, tf.subtract])(tensor, body.c.choice(body.outer)))


@step(PLAIN_MOVES)
def pass_on(body, tensor):
    return body.c.choice([tensor, *body.outer])


@step(PLAIN_MOVES)
def mirror(body, tensor):
    return -tf.reverse(tensor, list(range(body.x.rank)))


@step(PLAIN_MOVES)
def add_counter(body, tensor):
    return squashed(tensor - tf.cast(body.counter, tensor.dtype))


@step(PLAIN_MOVES)
def mix_rows(body, tensor):
    if body.x.rank == 2:
        return squashed(tf.matmul(tensor, tf.matmul(body.outer[0], tensor, transpose_a=True)))
    return squashed(tensor - tf.reduce_sum(tensor))


@step(PLAIN_MOVES)
def use_variable(body, tensor):
    if body.variable is None:
        return tensor
    total = tf.cast(squashed(tf.reduce_sum(tf.stop_gradient(tensor))), body.variable.dtype.base_dtype)
    updates = [tf.assign(body.variable, squashed(total - body.variable))] * body.c.chance()
    with tf.control_dependencies(updates):
        return squashed(tensor + tf.cast(tf.reduce_sum(body.variable.read_value()), tensor.dtype))


@step(PLAIN_MOVES)
def drop_at_random(body, tensor):
    return shaped_like(tensor * tf.cast(tf.random_uniform(tf.shape(tensor)) < 0.7, tensor.dtype), tensor)


@step(PLAIN_MOVES)
def look_up_counter(body, tensor):
    """Where the recipe has errors, the table may be too short."""
    size = body.c.integer(2, 3) if gather_out_of_range in body.c.recipe.steps else MOST_ITERATIONS + 2
    table = tf.constant([1, -1, 0, 1, -1][:size], tensor.dtype.base_dtype)
    return tensor * (table[body.counter] if body.c.chance() else tf.gather(table, body.counter))


@step(PLAIN_MOVES)
def fall_back(body, tensor):
    return tf.cast(tf.cast(tensor, tf.float16), tensor.dtype) if body.c.recipe.mode == "jit" else tensor


@step(NESTED_MOVES, 3)
def branch(body, tensor):
    return shaped_like(body.cond(body.predicate(tensor), lambda: body(tensor), lambda: body(tensor)), tensor)


@step(NESTED_MOVES, 2)
def repeat(body, tensor):
    return body.loop(lambda x: [shaped_like(body(x), x)], [tensor])[0]


@step(NESTED_MOVES)
def take_turns(body, tensor):
    other = shaped_like(tf.identity(body.outer[1]), tensor)
    tensor = shaped_like(tf.identity(tensor), other)
    return body.c.choice(body.loop(lambda x, y: [y, shaped_like(body(x), y)], [tensor, other]))


def start(c, ranks=range(4)):
    x = c.pick(CARRIED, ranks, exact=True)
    return x, small(x), Body(c, x)


@step(REGIONS, 4)
def nest(c):
    _, tensor, body = start(c)
    c.add(c.choice(NESTED_MOVES)(body, tensor), bound=SMALL)


@step(REGIONS)
def branches_of_different_sizes(c):
    x, tensor, body = start(c, RANKED)
    result = tf.cond(body.predicate(tensor), lambda: tf.concat([body(tensor), tensor], 0), lambda: body(tensor)[1:])
    c.fetches.append(Value(result, None, SMALL, False))
    c.add(tf.reduce_sum(result, 0), bound=2 * SMALL * max(x.shape[0]))


@step(REGIONS, 2)
def grow(c):
    x, tensor, body = start(c, RANKED)
    axis, doubles = c.axis(x), c.chance(3)
    loose = tf.TensorShape([None if k == axis else size for k, size in enumerate(tensor.shape.as_list())])

    def advance(history, last):
        last = shaped_like(body(last), last)
        return [tf.concat([history, -history if doubles else last], axis), last]

    history, _ = body.loop(advance, [tensor, tensor], [loose, tensor.shape])
    c.fetches.append(Value(history, None, SMALL, False))
    c.add(tf.reduce_sum(history, axis), bound=2**MOST_ITERATIONS * SMALL * max(x.shape[axis]))


@step(REGIONS, 2)
def collect(c):
    _, tensor, body = start(c, range(3))

    def advance(last, array, size):
        last = shaped_like(body(last), last)
        return [last, array.write(size, last), size + 1]

    array = tf.TensorArray(tensor.dtype, 1, dynamic_size=True, clear_after_read=False).write(0, tensor)
    _, array, size = body.loop(advance, [tensor, array, 1])
    c.fetches.append(Value(array.stack(), None, SMALL, False))
    c.add(tf.reduce_sum(array.stack(), 0) * array.read(size - 1), bound=SMALL * SMALL * (MOST_ITERATIONS + 1))


@step(REGIONS, 2)
def scan_rows(c):
    """As a recurrent network does."""
    x = c.pick(CARRIED, range(1, 4), exact=True, such=lambda x: min(x.shape[0]) > 0)
    if min(x.shape[0]) > 0:
        first = c.like(x.dtype, x.shape[1:], exact=True)
        body, length = Body(c, first, depth=1 + c.chance()), c.length(x, 0)
        rows = tf.TensorArray(x.dtype, length).unstack(small(x))

        def advance(i, state, states):
            state = shaped_like(body(squashed(state + rows.read(i))), state)
            return i + 1, state, states.write(i, state)

        states = tf.while_loop(lambda i, *_: i < length, advance, [0, small(first), tf.TensorArray(x.dtype, length)])[2]
        c.add(states.stack(), bound=SMALL)
