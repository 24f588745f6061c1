"""From a record's `sample` to a graph that runs it. All the tests of this folder start here."""

import enum
import os
import zlib

import numpy as np

import jitgraph as tf
from jitgraph.ops import raw
from jitgraph.ops.record import RECORDS
from jitgraph.ops.samples import Draw

SAMPLED = sorted(name for name, record in RECORDS.items() if record.sample)
ROUNDS = int(os.environ.get("JITGRAPH_TEST_ROUNDS", "1"))  # Each round draws new samples.

NATIVE_TYPES = ("float32", "int32", "float64", "int64", "bool", "uint8")
_TOLERANCES = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-10, "complex64": 2e-5, "complex128": 1e-10}


def main_types(name, candidates=NATIVE_TYPES):
    """Those of the candidates that the op's sample may be drawn with."""
    attrs = RECORDS[name].signature.attrs
    main = attrs.get("T") or next((attr for attr in attrs.values() if attr.kind == "type"), None)
    if main is None or main.allowed is None:
        return list(candidates)
    allowed = [dtype.name for dtype in main.allowed]
    return [dtype for dtype in candidates if dtype in allowed] or allowed[:1]


class _StretchedDraw(Draw):
    """Makes the same choices whatever `stretch` it adds to sizes, since elements come from a stream of their own."""

    def __init__(self, seed, dtype, stretch):
        super().__init__(seed, dtype)
        self._elements = Draw(seed + 1, dtype)
        self._stretch = stretch

    def shape(self, *args, **kwargs):
        return tuple(size + self._stretch if size > 1 else size for size in super().shape(*args, **kwargs))

    def array(self, shape=None, *args, **kwargs):
        return self._elements.array(self.shape() if shape is None else shape, *args, **kwargs)


def draw_sample(name, number, dtypes, stretch=0):
    """The op's sample with this number. Successive ones take turns with `dtypes`."""
    seed = zlib.crc32(f"{name} {number}".encode())
    return RECORDS[name].sample(_StretchedDraw(seed, dtypes[number % len(dtypes)], stretch))


def flat_inputs(sample):
    return [np.asarray(x) for item in sample.inputs for x in (item if isinstance(item, list) else [item])]


class Form(enum.Enum):
    """How a sample's arrays enter the graph."""

    KNOWN_SHAPES = enum.auto()
    UNKNOWN_SIZES = enum.auto()
    UNKNOWN_RANKS = enum.auto()
    CONSTANT_INTEGERS = enum.auto()  # Such as shapes, axes and offsets.
    COMPUTED_INTEGERS = enum.auto()  # From fed floats, so that the compiler cannot know them.
    CONSTANTS = enum.auto()


class Case:
    """A graph with one op, and what brings a sample's arrays to it."""

    def __init__(self, name, sample, form):
        self.graph = tf.Graph()
        self.sample = sample
        self.form = form
        self.sources = []  # For each of the flat inputs, the placeholder or constant that it comes from.
        self.initializers = []
        self.variables = []  # A read of each.
        record = RECORDS[name]
        with self.graph.as_default():
            inputs = map(self._input, record.signature.inputs, sample.inputs)
            raw.add_op(record, *inputs, **sample.attrs, name="tested")
        self.op = self.graph.get_operation_by_name("tested")

    def __str__(self):
        arrays = ", ".join(str(x) if x.size < 7 else f"{x.dtype}{list(x.shape)}" for x in flat_inputs(self.sample))
        return f"{self.op.type}({arrays}) with {self.op.attrs}, {self.form.name}"

    def _input(self, argument, item):
        if argument.is_list:
            return [self._value(np.asarray(array)) for array in item]
        array = np.asarray(item)
        return self._variable(array, argument.is_ref) if argument.is_variable else self._value(array)

    def _value(self, array):
        is_integer = array.dtype in (np.int32, np.int64)
        if self.form is Form.CONSTANTS or (is_integer and self.form is Form.CONSTANT_INTEGERS):
            self.sources.append(raw.Const(value=array, dtype=array.dtype))
            return self.sources[-1]
        is_computed = is_integer and self.form is Form.COMPUTED_INTEGERS and (np.abs(array * 1.0) < 2**53).all()
        self.sources.append(tf.placeholder(tf.float64 if is_computed else array.dtype, self._static_shape(array)))
        return tf.cast(self.sources[-1], array.dtype) if is_computed else self.sources[-1]

    def _static_shape(self, array):
        return {Form.UNKNOWN_SIZES: [None] * array.ndim, Form.UNKNOWN_RANKS: None}.get(self.form, array.shape)

    def _variable(self, array, is_ref):
        attrs = {"shape": tf.TensorShape(self._static_shape(array)), "dtype": array.dtype}
        if is_ref:
            variable = raw.VariableV2(**attrs)
            self.initializers.append(raw.Assign(variable, self._value(array), validate_shape=False).op)
            self.variables.append(variable)
        else:
            variable = raw.VarHandleOp(**attrs, shared_name=f"variable_{len(self.variables)}")
            self.initializers.append(raw.AssignVariableOp(variable, self._value(array)))
            self.variables.append(raw.ReadVariableOp(variable, dtype=array.dtype))
        return variable

    def feeds(self, sample=None):
        arrays = flat_inputs(sample or self.sample)
        return {x: array for x, array in zip(self.sources, arrays, strict=True) if x.op.type == "Placeholder"}

    def session(self, mode):
        return tf.Session(graph=self.graph, mode=mode)

    def evaluate(self, session, fetches, feeds):
        """Runs `fetches` from the sample's values of the variables."""
        if self.initializers:
            session.run(self.initializers, feeds)
        return session.run(fetches, feeds)

    def results(self, session, sample=None):
        """The op's outputs, and then its variables as it leaves them."""
        *outputs, _ = self.evaluate(session, [*self.op.outputs, self.op], self.feeds(sample))
        values = outputs + (session.run(self.variables) if self.variables else [])
        return [np.asarray(x, object) if isinstance(x, bytes) else np.asarray(x) for x in values]


def assert_same(actual, expected, case):
    """Integers must be equal. Floats may differ by the rounding of the least precise type that the op touches."""
    assert len(actual) == len(expected), str(case)
    tolerance = max((_TOLERANCES.get(x.dtype.name, 0) for x in (*flat_inputs(case.sample), *expected)), default=0)
    for position, (got, wanted) in enumerate(zip(actual, expected)):
        where = f"result {position} of {case}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
        if wanted.dtype.kind in "fc":
            scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * min(scale, 10), err_msg=where)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=where)
