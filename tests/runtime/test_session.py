"""Session's interface: fetches, feeds, callables, defaults, configuration and devices."""

import collections
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jitgraph as tf

Pair = collections.namedtuple("Pair", "left right")
WARM = 4  # Runs enough to pass through the interpreter, the compiler and the fast path.


def test_nested_fetches_keep_their_structure(session):
    a, b = tf.constant(1, name="a"), tf.constant([2.0])
    fetches = {"pair": Pair(a, [b, a]), "op": tf.no_op(), "names": ("a:0", "a"), "none": []}
    fetches["ordered"] = collections.OrderedDict(z=a, y=a)
    for _ in range(WARM):
        got = session.run(fetches)
        assert (type(got["pair"]), type(got["pair"].right), type(got["pair"].left)) == (Pair, list, np.int32)
        assert got["pair"].right[0].tolist() == [2]
        assert (got["op"], got["names"], got["none"]) == (None, (1, None), [])
        assert got["ordered"] == collections.OrderedDict(z=1, y=1)


def test_a_tensor_a_list_and_a_tuple_are_not_confused(session):
    x = tf.placeholder(tf.float32)
    y = x + 1
    for _ in range(WARM):
        results = [session.run(fetches, {x: np.array(1, np.float32)}) for fetches in (y, [y], (y,), [y, y.op, y])]
        assert [type(result) for result in results] == [np.float32, list, tuple, list]
        assert results[3] == [2, None, 2]


def test_indexed_slices_are_fetched_and_fed(session):
    slices = tf.IndexedSlices(tf.placeholder(tf.float32, [1, 2]), tf.placeholder(tf.int32, [1]))
    got = session.run(slices, {slices: ([[1, 2]], [3], None)})
    assert (got.values.tolist(), got.indices.tolist(), got.dense_shape) == ([[1, 2]], [3], None)


def test_bad_fetches(session):
    tf.constant(1)
    with tf.Graph().as_default():
        foreign = tf.constant(1)
    for fetch, error in [(None, TypeError), ([3.0], TypeError), ("missing:0", ValueError), (foreign, ValueError)]:
        with pytest.raises(error, match="Fetch argument"):
            session.run(fetch)


def test_feeds_by_name_by_tuple_and_in_any_order(session):
    x, y = tf.placeholder(tf.float32, name="x"), tf.placeholder(tf.float32)
    difference, five, two = x - y, np.float32([5]), np.float32([2])
    for _ in range(WARM):
        for feeds in ({x: five, y: two}, {y: two, x: five}, {"x:0": five, y: two}, {(x, y): (five, two)}):
            assert session.run(difference, feeds) == 3


def test_any_empty_container_means_no_feeds(session):
    y = tf.constant(1.0) + 2
    assert [session.run(y, feeds) for feeds in [None, {}, [], ()] * WARM] == [3] * 4 * WARM


def test_a_feed_cuts_the_graph_for_one_run(session):
    x, scale, weight = tf.placeholder(tf.float32, [], name="pixels"), tf.constant(2.0), tf.Variable(1.0)
    hidden = x * scale
    y = hidden + weight
    session.run(weight.initializer)
    for _ in range(WARM):
        assert session.run([hidden, y], {hidden: 10}) == [10, 11]
        assert [session.run(y, {x: 1, **extra}) for extra in ({scale: 5}, {weight: 7}, {})] == [6, 9, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"must feed a value.*'pixels'"):
        session.run(y)


def test_feeds_in_any_layout(session):
    base = np.arange(36, dtype=np.float32).reshape(6, 6)
    unaligned = np.frombuffer(b"\0" + base.tobytes(), np.float32, offset=1).reshape(6, 6)
    x = tf.placeholder(tf.float32, [6, 6])
    y = x * 2
    others = base.T, base[::-1], base.astype(">f4"), base.astype(np.int32), np.broadcast_to(base[0], (6, 6))
    for value in (base, base, unaligned, base.tolist(), *others):
        assert_array_equal(session.run(y, {x: value}), np.asarray(value, np.float32) * 2, strict=True)


def test_bad_feeds(session):
    x = tf.placeholder(tf.int32, [None, 2])
    y = x + 1
    for size in range(2, 6):
        session.run(y, {x: np.ones((size, 2), np.int32)})
    for value in (np.ones((2, 3), np.int32), np.ones(2, np.int32), 1):
        with pytest.raises(ValueError, match="Cannot feed value of shape"):
            session.run(y, {x: value})
    for feeds in ({x: y}, {x: [[2**40, 1]]}, {"missing:0": 1}):
        with pytest.raises(TypeError):
            session.run(y, feeds)


def test_shared_code_does_not_loosen_a_static_shape(session):
    loose, fixed = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [3])
    first, second = loose * 2, fixed * 2
    for size in (4, 5, 6):
        session.run(first, {loose: np.ones(size, np.float32)})
    session.run(second, {fixed: np.ones(3, np.float32)})
    with pytest.raises(ValueError, match="Cannot feed value of shape"):
        session.run(second, {fixed: np.ones(7, np.float32)})


def test_results_alias_nothing(session):
    x, weights, constant = tf.placeholder(tf.float32, [4]), tf.Variable(np.ones(4, np.float32)), tf.constant([1.0] * 4)
    doubled = x * 2
    fetches = [tf.identity(x), tf.reshape(x, [2, 2]), doubled, tf.identity(doubled), weights, constant, x]
    fetches += [tf.identity(weights), tf.assign(weights, x) + 0]
    feed = np.ones(4, np.float32)
    session.run(weights.initializer)
    arrays = [feed]
    for _ in range(WARM):
        results = session.run(fetches, {x: feed})
        assert [result.flat[0] for result in results] == [1, 1, 2, 2, 1, 1, 1, 1, 1]
        for result in results:
            assert not any(np.shares_memory(result, other) for other in arrays)
            arrays.append(result)
            result[...] = -1


def test_make_callable(session):
    x, y = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    call = session.make_callable({"difference": x - y}, [x, y])
    assert [call(k, 1) for k in range(3)] == [{"difference": k - 1} for k in range(3)]
    with pytest.raises(TypeError):
        call(1)
    with pytest.raises(TypeError, match="list or tuple"):
        session.make_callable(x, x)
    assert session.make_callable(-x, [x], accept_options=True)(2, options=tf.RunOptions(timeout_in_ms=10**6)) == -2


def test_the_graph_may_grow_between_runs(session):
    with pytest.raises(RuntimeError, match="graph is empty"):
        session.run([])
    first = tf.Variable(1.0)
    session.run(first.initializer)
    assert session.run(doubled := first * 2) == 2
    second = tf.Variable(7.0)
    session.run(second.initializer)
    assert session.run([doubled, doubled + second]) == [2, 9]


def test_a_closed_session_refuses_even_a_warm_run(session):
    y = tf.constant(1) + 1
    assert [y.eval() for _ in range(WARM)] == [2] * WARM
    session.close()
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(y)


def test_an_interactive_session_is_the_default_until_closed():
    session = tf.InteractiveSession()
    assert (tf.get_default_session(), tf.constant(3).eval()) == (session, 3)
    session.close()
    assert tf.get_default_session() is None


def test_threads_share_a_session(session):
    x, count = tf.placeholder(tf.float32, [None, 33]), tf.Variable(0)
    fetches = [tf.reduce_sum(tf.matmul(x, tf.ones([33, 33])), 1), tf.assign_add(count, 1, use_locking=True)]
    session.run(count.initializer)

    def work(k):
        return {total for _ in range(20) for total in session.run(fetches, {x: np.full((200 + k, 33), k)})[0]}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{33 * 33 * k} for k in range(4)]
    assert session.run(count) == 80


@pytest.mark.parametrize(
    ("arguments", "error"),
    [({"target": 1}, TypeError), ({"graph": 1}, TypeError), ({"config": {}}, TypeError), ({"mode": "?"}, ValueError)],
)
def test_bad_arguments(arguments, error):
    with pytest.raises(error):
        tf.Session(**arguments)


def test_common_configuration_is_accepted_and_left_alone():
    config = tf.ConfigProto(intra_op_parallelism_threads=999, inter_op_parallelism_threads=1, device_count={"GPU": 0})
    config.gpu_options.allow_growth = True
    config.graph_options.infer_shapes = True
    before, x = config.SerializeToString(), tf.placeholder(tf.float32, [None])
    session = tf.InteractiveSession(config=config)
    assert tf.reduce_sum(x).eval({x: np.ones(10**6)}) == 10**6
    assert "_output_shapes" in session.graph_def.node[0].attr
    session.close()
    assert config.SerializeToString() == before


def test_devices():
    devices = tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})).list_devices()
    assert [(d.name, d.device_type) for d in devices] == [
        (f"/job:localhost/replica:0/task:0/device:CPU:{index}", "CPU") for index in range(2)
    ]


def test_a_missing_device_needs_soft_placement(capsys):
    elsewhere = tf.constant(2)
    with tf.device("/gpu:7"):
        placed = tf.constant(1, name="placed")
    with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot assign a device for operation placed"):
        tf.Session().run(elsewhere)
    assert tf.Session(config=tf.ConfigProto(graph_options={"place_pruned_graph": True})).run(elsewhere) == 2
    assert tf.Session(config=tf.ConfigProto(allow_soft_placement=True, log_device_placement=True)).run(placed) == 1
    assert "placed: (Const): /job:localhost/replica:0/task:0/device:CPU:0" in capsys.readouterr().out
