"""Small recurrent and functional programs that run on jitgraph and on TensorFlow 1.15 alike.

To record answers.json anew, run this file with a Python that has TensorFlow 1.15.
"""

import collections
import json
import pathlib

import numpy as np

ANSWERS = pathlib.Path(__file__).with_name("answers.json")
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def numbers(shape, seed):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


class Feeds(dict):
    """Makes placeholders, and keeps their values."""

    def __init__(self, tf):
        self.tf = tf

    def exactly(self, value, shape):
        value = np.asarray(value)
        placeholder = self.tf.placeholder(value.dtype, shape)
        self[placeholder] = value
        return placeholder

    def floats(self, *shape, unknown=1):
        return self.exactly(numbers(shape, len(self)), [None] * unknown + list(shape[unknown:]))

    def steps(self, depth=2):
        return [self.floats(3, depth) for _ in range(3)]

    def lengths(self, *lengths):
        return self.exactly(np.array(lengths, np.int64), [None])


def observe(tf, session, name):
    """The variables of a program, its results with their static shapes, and its gradients."""
    feeds = Feeds(tf)
    results = tf.nest.flatten(PROGRAMS[name](tf, feeds))
    variables = tf.global_variables()
    loss = sum(tf.reduce_sum(tf.sin(result + 0.5)) for result in results if result.dtype == tf.float32)
    sources = variables + [x for x in feeds if x.dtype == tf.float32 and x.shape.ndims]
    gradients = [tf.convert_to_tensor(each) for each in tf.gradients(loss, sources) if each is not None]

    session.run(tf.global_variables_initializer())
    if not name.startswith("seeded"):
        for seed, variable in enumerate(variables):
            variable.load(numbers(variable.shape.as_list(), 100 + seed), session)
    return {
        "variables": [[variable.op.name, variable.shape.as_list()] for variable in variables],
        "shapes": [str(result.shape) for result in results],
        "values": session.run(results + gradients, dict(feeds)),
    }


def old_style_cell(tf):
    class Leaky(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = 2

        def __init__(self):
            self._scope = "leaky"

        def __call__(self, inputs, state, scope=None):
            with tf.variable_scope(scope or self._scope):
                state = 0.5 * state + tf.tanh(tf.matmul(inputs, tf.get_variable("w", [2, 2])))
            return state, state

    return Leaky()


def nested_cell(tf):
    class TwoWayCell(tf.nn.rnn_cell.RNNCell):
        state_size = (2, tf.TensorShape([2, 1]))

        @property
        def output_size(self):
            return {"sum": 2, "grid": tf.TensorShape([2, 1])}

        def build(self, shapes):
            self.gain = self.add_variable("gain", [shapes["a"][-1]])

        def call(self, inputs, state):
            total = state[0] + inputs["a"] * self.gain + tf.get_variable("shift", [2])
            grid = tf.tanh(state[1] + inputs["b"][:, :, None])
            return {"sum": total, "grid": grid}, (total, grid)

    return TwoWayCell()


def rich_lstm(tf, **options):
    return tf.nn.rnn_cell.LSTMCell(3, use_peepholes=True, cell_clip=0.4, num_proj=2, proj_clip=0.1, **options)


def stack_of_cells(tf):
    cells = tf.nn.rnn_cell
    residual = cells.ResidualWrapper(cells.DeviceWrapper(cells.GRUCell(2), "/cpu:0"))
    return cells.MultiRNNCell([cells.DropoutWrapper(cells.BasicLSTMCell(2)), residual, rich_lstm(tf)])


@program
def seeded_default_initializers(tf, feeds):
    tf.set_random_seed(1)
    return tf.nn.static_rnn(stack_of_cells(tf), feeds.steps(), dtype=tf.float32)


@program
def seeded_dropout(tf, feeds):
    tf.set_random_seed(1)
    keep = feeds.exactly(np.float32(0.7), [])
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.BasicLSTMCell(3), 0.8, keep, 0.6, seed=3)
    return tf.nn.static_rnn(cell, feeds.steps(), dtype=tf.float32)


@program
def static_states_in_one_tensor(tf, feeds):
    cells = tf.nn.rnn_cell
    levels = [cells.BasicLSTMCell(2, 0.5, False), rich_lstm(tf, state_is_tuple=False), cells.BasicRNNCell(2, "relu")]
    return tf.nn.static_rnn(cells.MultiRNNCell(levels, False), feeds.steps(), feeds.floats(3, 11))


@program
def static_with_lengths(tf, feeds):
    return tf.nn.static_rnn(stack_of_cells(tf), feeds.steps(), None, tf.float32, feeds.lengths(2, 0, 3), "encoder")


@program
def static_old_style(tf, feeds):
    cell = tf.nn.rnn_cell.MultiRNNCell([old_style_cell(tf)] * 2)
    steps = feeds.steps()
    return [tf.nn.static_rnn(each, steps, dtype=tf.float32) for each in (cell, old_style_cell(tf))]


@program
def static_both_ways(tf, feeds):
    cells, steps = tf.nn.rnn_cell, feeds.steps()
    run = tf.nn.static_bidirectional_rnn
    masked = run(cells.GRUCell(2), cells.LSTMCell(1), steps, dtype=tf.float32, sequence_length=feeds.lengths(2, 1, 3))
    return masked, run(cells.BasicRNNCell(1), cells.BasicRNNCell(2), steps, dtype=tf.float32, scope="whole")


@program
def cells_called_by_hand(tf, feeds):
    cells, x = tf.nn.rnn_cell, feeds.floats(3, 2)
    shared = cells.GRUCell(2)
    results = [shared(x, x), cells.GRUCell(2)(x, x), cells.GRUCell(2, reuse=True)(x, x)]
    with tf.variable_scope("outer"):
        results += [shared(x, x), cells.BasicRNNCell(2)(x, x, "given"), cells.BasicRNNCell(2, name="named")(x, x)]
        results += [cells.MultiRNNCell([cells.BasicRNNCell(2)] * 2)(x, (x, x), scope="twice")]
    with tf.variable_scope("outer", reuse=True):
        return results, cells.BasicRNNCell(2, name="named")(x, x)


@program
def dynamic_whole_sequences(tf, feeds):
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(2), feeds.floats(2, 4, 3, unknown=0), dtype=tf.float32)


@program
def dynamic_with_lengths(tf, feeds):
    inputs = feeds.floats(3, 5, 2, unknown=2)
    return tf.nn.dynamic_rnn(stack_of_cells(tf), inputs, feeds.lengths(2, 0, 3), dtype=tf.float32)


@program
def dynamic_all_empty(tf, feeds):
    inputs = feeds.floats(2, 3, 2, unknown=2)
    return tf.nn.dynamic_rnn(old_style_cell(tf), inputs, feeds.lengths(0, 0), feeds.floats(2, 2))


@program
def dynamic_time_major(tf, feeds):
    inputs, state = feeds.floats(4, 2, 3), feeds.floats(2, 2, unknown=0)
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), inputs, [9, 2], state, time_major=True, scope="decoder")


@program
def dynamic_nested(tf, feeds):
    inputs = {"a": feeds.floats(2, 3, 2, unknown=2), "b": feeds.floats(2, 3, 2, unknown=2)}
    return tf.nn.dynamic_rnn(nested_cell(tf), inputs, feeds.lengths(3, 1), dtype=tf.float32)


@program
def dynamic_variational_dropout(tf, feeds):
    tf.set_random_seed(1)
    cells = tf.nn.rnn_cell
    cell = cells.DropoutWrapper(cells.LSTMCell(4), 0.8, 0.7, 0.6, True, input_size=3, dtype=tf.float32, seed=5)
    return tf.nn.dynamic_rnn(cell, feeds.floats(2, 3, 3), dtype=tf.float32)


@program
def dynamic_both_ways(tf, feeds):
    cells, inputs = tf.nn.rnn_cell, feeds.floats(2, 4, 2, unknown=2)
    run = tf.nn.bidirectional_dynamic_rnn
    masked = run(cells.GRUCell(2), cells.LSTMCell(1), inputs, feeds.lengths(3, 1), dtype=tf.float32)
    shared = cells.BasicRNNCell(2)
    return masked, run(shared, shared, inputs, dtype=tf.float32, time_major=True, scope="whole")


@program
def map_rows(tf, feeds):
    x, y = feeds.floats(3, 2), feeds.floats(3, unknown=0)
    plain = tf.map_fn(lambda row: row * tf.get_variable("w", [2]), x)
    joined = tf.map_fn(lambda pair: pair[0] * pair[1], (x, y), tf.float32)
    parted = tf.map_fn(
        lambda row: {"at": tf.argmax(row), "sum": tf.reduce_sum(row)}, x, {"at": tf.int64, "sum": x.dtype}
    )
    return plain, joined, parted, tf.map_fn(tf.square, np.arange(3))


@program
def map_inside_map(tf, feeds):
    return tf.map_fn(lambda row: tf.map_fn(lambda x: x * tf.reduce_sum(row), row), feeds.floats(2, 3, unknown=2))


@program
def scans(tf, feeds):
    x, y = feeds.floats(4, 2), feeds.floats(4)

    def blend(total, row):
        return 0.5 * total + tf.sin(row)

    def swap(total, rows):
        return total[1] * rows["y"], total[0] + rows["x"]

    first = (feeds.floats(2, unknown=0), np.ones(2, np.float32))
    return (
        tf.scan(blend, x),
        tf.scan(blend, x, reverse=True),
        tf.scan(blend, y, 1.0),
        tf.scan(swap, {"x": x, "y": y}, first, reverse=True),
    )


@program
def folds(tf, feeds):
    x, y = feeds.floats(4, 2), feeds.floats(4)

    def blend(total, row):
        return 0.5 * total + tf.sin(row)

    def both(total, rows):
        return [total[0] * rows[1] + tf.reduce_sum(rows[0]), total[1] + 1]

    return tf.foldl(blend, x), tf.foldr(blend, x), tf.foldl(blend, y, 2.0), tf.foldr(both, (x, y), [1.0, 0])


@program
def cases(tf, feeds):
    x, n = feeds.floats(2), feeds.exactly(np.int32(2), [])
    pairs = [(n < 1, lambda: x + 1), (n < 3, lambda: x * x), (n < 5, lambda: -x)]
    by_name = {tf.less(n, 4, "b"): lambda: 2 * x, tf.less(n, 6, "a"): lambda: 3 * x}
    return (
        tf.case(pairs),
        tf.case(pairs[:1], lambda: tf.exp(x)),
        tf.case(pairs[:2], exclusive=True),
        tf.case(collections.OrderedDict(reversed(pairs))),
        tf.case(by_name, lambda: x),
        tf.case([(n > 1, lambda: (x, 1))], lambda: (-x, 2)),
    )


@program
def switches(tf, feeds):
    x, n = feeds.floats(2), feeds.exactly(np.int32(2), [])
    branches = [lambda k=k: x * (k + 2.0) for k in range(5)]
    plain = [tf.switch_case(n + shift, branches) for shift in range(-3, 4)]
    keyed = [tf.switch_case(n + shift, {1: branches[0], 0: branches[1]}, lambda: -x) for shift in range(-3, 1)]
    return plain, keyed, tf.switch_case(n, [lambda: 7])


def record():
    import tensorflow as tf

    lines = []
    for name in PROGRAMS:
        with tf.Graph().as_default(), tf.Session() as session:
            answer = observe(tf, session, name)
        answer["values"] = [np.round(np.asarray(value, float), 6).tolist() for value in answer["values"]]
        lines.append(f'"{name}": {json.dumps(answer, separators=(",", ":"))}')
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
