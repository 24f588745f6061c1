"""A random graph while it is being built, the feeds of its runs, and the comparison of the two engines on it.

Plain arithmetic gives the same bits in both engines, but sums and elementary functions do not. So each value knows how
far it can be trusted: sums take small whole numbers, which add up exactly in any order, and nothing discontinuous is
applied to a value that is only close.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

import jitgraph as tf

SMALL = 4  # The magnitude of whole feeds and of variables.
LARGEST_EXACT = 2**22  # float32 holds every whole number up to here, with room to spare.
FLOATS = ("float32", "float32", "float64")
INTEGERS = ("int32", "int32", "int64", "int16", "int8", "uint8")
NUMBERS = FLOATS * 2 + INTEGERS
ANY = NUMBERS + ("bool", "bool")
SIGNED = FLOATS * 2 + ("int32", "int64")
RANKED = range(1, 5)


def step(table, weight=1):
    """Adds a function of a `Case` to a table of steps. A `Recipe` draws on tables."""

    def register(function):
        table.extend([function] * weight)
        return function

    return register


class Value(NamedTuple):
    tensor: tf.Tensor
    shape: tuple  # For each axis, its size in each run.
    bound: float  # If finite, the finite elements are whole numbers up to it; or, if `close`, errors scale with it.
    close: bool

    @property
    def dtype(self):
        return self.tensor.dtype.base_dtype.name

    @property
    def rank(self):
        return len(self.shape)

    @property
    def elements(self):
        """No run has more."""
        return math.prod(max(1, *sizes) for sizes in self.shape)


@dataclasses.dataclass
class Recipe:
    steps: list
    sizes: tuple = (1, 2, 3, 3, 4, 5, 8, 17, 33)
    runs: int = 2
    varying: int = 0  # How many sizes change from run to run.
    special: bool = False  # Whether floats include NaN, infinities and negative zero.
    longest: int = 12
    most_elements: int = 20_000
    mode: str = "strict"


class Case:
    def __init__(self, random, recipe):
        self.random = random
        self.recipe = recipe
        self.values = []  # What later steps may use.
        self.fetches = []
        self.targets = []
        self.variables = []
        self.feeds = [{} for _ in range(recipe.runs)]
        self._data = np.random.default_rng(random.randrange(1000))
        self._changing = [self._changing_size() for _ in range(recipe.varying)]

    def _changing_size(self):
        """Every run has a new size at first, which makes it a symbol; then come the edge cases."""
        first = self.random.sample([size for size in sorted(set(self.recipe.sizes)) if size > 1], 3)
        return (*first, *(self.choice(self.recipe.sizes + (0, 1)) for _ in range(self.recipe.runs - 3)))

    # Choices.

    def choice(self, options):
        return self.random.choice(list(options))

    def integer(self, low, high):
        return self.random.randint(low, high)

    def chance(self, one_in=2):
        return self.integer(1, one_in) == one_in

    def fixed(self, size):
        return (size,) * self.recipe.runs

    def size(self):
        if self._changing and self.chance():
            return self.choice(self._changing)
        return self.fixed(self.choice(self.recipe.sizes))

    def shape(self, rank, room=None):
        room, shape = room or self.recipe.most_elements, []
        for _ in range(rank):
            size = self.size()
            shape.append(size if max(size) <= room else self.fixed(min(room, 3)))
            room //= max(1, *shape[-1])
        return tuple(shape)

    def axis(self, x):
        return self.integer(0, x.rank - 1)

    def length(self, x, axis):
        """The size of an axis, as a number or else as a tensor."""
        sizes = set(x.shape[axis])
        return sizes.pop() if len(sizes) == 1 else tf.shape(x.tensor)[axis]

    # Operands.

    def pick(self, dtypes=ANY, ranks=range(5), exact=False, such=lambda x: True):
        """An earlier value, usually a recent one, or else a new feed."""
        fitting = [x for x in self.values if x.dtype in dtypes and x.rank in ranks and not (exact and x.close)]
        fitting = [x for x in fitting if such(x)]
        if fitting and not self.chance(10):
            return self.choice(fitting) if self.chance() else fitting[-1]
        rank = self.choice([rank for rank in (2, 1, 2, 3, 0, 4) if rank in ranks])
        return self.feed(self.choice(dtypes), self.shape(rank))

    def like(self, dtype, shape, exact=False):
        """A value of just this type and shape."""
        fitting = [x for x in self.values if (x.dtype, x.shape) == (dtype, tuple(shape)) and not (exact and x.close)]
        return self.choice(fitting) if fitting and not self.chance(4) else self.feed(dtype, shape)

    def partner(self, x, exact=False):
        """A value that broadcasts with `x`."""
        if self.chance(6):
            return Value(tf.constant(np.array(self.choice([2, 1, 0, 3])).astype(x.dtype)), (), 3, False)
        shape = x.shape
        if self.chance():
            shape = [self.fixed(1) if self.chance(3) else size for size in shape[self.integer(0, x.rank) :]]
        return self.like(x.dtype, shape, exact)

    def small_whole_numbers(self, dtype, shape):
        low = 0 if dtype in ("uint8", "bool") else -SMALL
        return np.array(self._data.integers(low, 1 if dtype == "bool" else SMALL, shape, endpoint=True), dtype)

    def feed(self, dtype, shape):
        is_whole = dtype == "bool" or not self.chance(5)

        def array(sizes, run):
            result = self.small_whole_numbers(dtype, sizes)
            if not is_whole:
                result = np.array(self._data.normal(0, 3 if dtype in FLOATS else 1e9, sizes))
                result = result.astype(dtype) if dtype in FLOATS else result.astype(np.int64).astype(dtype)
            if self.recipe.special and dtype in FLOATS:
                special = self._data.choice(np.array([np.nan, np.inf, -np.inf, -0.0], dtype), sizes)
                result = np.where(self._data.random(sizes) < 0.1, special, result)
            return result

        self.values.append(
            Value(self.placeholder(dtype, shape, array), tuple(shape), SMALL if is_whole else math.inf, False)
        )
        return self.values[-1]

    def indices(self, shape, limit, slack=0):
        """A feed of positions below `limit`, or up to `slack` out of range."""

        def array(sizes, run):
            return self._data.integers(-slack, max(limit[run], 1) + slack, sizes)

        return self.placeholder(self.choice(["int32", "int64"]), shape, array)

    def placeholder(self, dtype, shape, array):
        tensor = tf.placeholder(dtype, [sizes[0] if len(set(sizes)) == 1 else None for sizes in shape])
        for run, feeds in enumerate(self.feeds):
            feeds[tensor] = np.asarray(array([sizes[run] for sizes in shape], run), dtype)
        return tensor

    def summable(self, x, terms, most=LARGEST_EXACT):
        """An exact value, made whole and small if `terms` of its elements might not add up exactly."""
        if x.dtype not in FLOATS or x.close or x.bound * terms <= most:
            return x
        return x._replace(tensor=squashed(x.tensor), bound=SMALL)

    # Results.

    def add(self, tensor, *sources, bound=None, close=False, final=False):
        """Notes a step's result. By default it holds elements of its sources. Nothing may use a `final` one."""
        is_float = tensor.dtype.base_dtype.name in FLOATS
        close = close or (is_float and any(x.close for x in sources))
        bound = max((x.bound for x in sources), default=math.inf) if bound is None else bound
        if not bound <= LARGEST_EXACT:
            if close:
                return
            bound = math.inf
        value = Value(tensor, self._shape_of(tensor), max(bound, 1), close)
        # Close to zero times infinity could be anything.
        if final or value.shape is None or (close and self.recipe.special):
            self.fetches.append(value)
        elif value.elements <= self.recipe.most_elements:
            self.values.append(value)

    def _shape_of(self, tensor):
        if tensor.shape.is_fully_defined():
            return tuple(map(self.fixed, tensor.shape.as_list()))
        outcomes = self.outcomes("interpret", [tensor], [])
        if any(isinstance(results, tf.OpError) for results in outcomes):
            return None
        return tuple(zip(*(np.shape(results[0]) for results in outcomes)))

    def grow(self):
        for _ in range(self.integer(2, self.recipe.longest)):
            self.choice(self.recipe.steps)(self)
        unused = [x for x in self.values if not x.tensor.consumers()]
        self.fetches += unused + [x for x in self.values if self.chance(6)]

    def outcomes(self, mode, fetches, targets):
        """For each run, the fetches and then the variables, or the error."""
        outcomes = []
        with tf.Session(mode=mode) as session:
            session.run([variable.initializer for variable in self.variables])
            for feeds in self.feeds:
                try:
                    outcomes.append(session.run(fetches + targets, feeds)[: len(fetches)] + session.run(self.variables))
                except tf.OpError as error:
                    outcomes.append(error)
        return outcomes

    def compare(self):
        tensors = [x.tensor for x in self.fetches]
        tolerances = [1e-5 * x.bound if x.close else 0 for x in self.fetches]
        tolerances += [0] * len(self.variables)
        expected, actual = (self.outcomes(mode, tensors, self.targets) for mode in ("interpret", self.recipe.mode))
        for run, (wanted, got) in enumerate(zip(expected, actual)):
            if isinstance(wanted, tf.OpError) or isinstance(got, tf.OpError):
                assert _error(got) == _error(wanted), f"run {run}: {got!r} and not {wanted!r}"
                continue
            for tensor, tolerance, a, b in zip(tensors + self.variables, tolerances, got, wanted, strict=True):
                where = f"{tensor.name} in run {run}"
                assert (type(a), a.dtype, a.shape) == (type(b), b.dtype, b.shape), where
                if tolerance:
                    np.testing.assert_allclose(a, b, rtol=1e-4, atol=tolerance, err_msg=where)
                else:
                    np.testing.assert_array_equal(a, b, err_msg=where)

    def describe(self):
        lines = []
        for op in tf.get_default_graph().get_operations():
            if op.type == "Placeholder":
                shapes = [feeds[op.outputs[0]].shape for feeds in self.feeds]
                lines.append(f"{op.name} = {op.outputs[0].dtype.name} {shapes}")
            elif op.type != "Const":
                inputs = [_operand_text(x) for x in op.inputs] + [f"^{earlier.name}" for earlier in op.control_inputs]
                lines.append(f"{op.name} = {op.type}({', '.join(inputs)})")
        fetched = [x.tensor.name for x in self.fetches] + [op.name for op in self.targets]
        return "\n".join([*lines, f"fetch {fetched}"])


def squashed(tensor):
    """Small whole numbers made from any exact tensor. Gradients pass where it was small already."""
    if tensor.dtype.base_dtype.name not in FLOATS:
        return tensor % SMALL
    clipped = tf.minimum(tf.maximum(tensor, -SMALL), SMALL)
    return tf.stop_gradient(tf.round(clipped)) + (clipped - tf.stop_gradient(clipped))


def _operand_text(tensor):
    value = tensor.op.attrs["value"] if tensor.op.type == "Const" else None
    return tensor.name if value is None or value.size > 8 else str(value.tolist())


def _error(outcome):
    return (type(outcome), outcome.op and outcome.op.name) if isinstance(outcome, tf.OpError) else None


def check(random, recipe):
    """Builds one random graph, and insists that compiled code and the interpreter agree on it."""
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        case = Case(random, recipe)
        case.grow()
        try:
            case.compare()
        except Exception as error:
            error.add_note(case.describe())
            raise
