"""Each op's signature and reference agree with what TensorFlow 1.15 answered."""

import pytest

import jitgraph as tf
from jitgraph.graph.serialize import attr_value
from jitgraph.ops.record import RECORDS
from jitgraph.ops.samples import Sample
from jitgraph.ops.signature import REQUIRED
from jitgraph.proto import messages
from tests.ops import answers
from tests.ops.cases import SAMPLED, Case, Form, assert_same

HOLD_GRAPHS = {"If", "While"}  # They are built from regions, and their declarations list no operands.


@pytest.fixture(scope="module")
def recorded():
    return answers.load()


@pytest.fixture
def answer(recorded, name):
    assert name in recorded, f"{name} is new: run tools/record_answers.py"
    if recorded[name]["signature"] is None:
        pytest.skip("an op of jitgraph's own")
    return recorded[name]


def test_the_file_stays_small():
    assert answers.PATH.stat().st_size < 1_500_000


def describe(argument):
    count = f"{argument.count_attr or ''}*" if argument.is_list else ""
    return f"{argument.name}: {'&' * argument.is_ref}{count}{argument.type_attr or argument.dtype.name}"


@pytest.mark.parametrize("name", sorted(RECORDS.keys() - HOLD_GRAPHS))
def test_signature(name, answer):
    ours, theirs = RECORDS[name].signature, answer["signature"]
    assert list(map(describe, ours.inputs)) == theirs["inputs"]
    assert list(map(describe, ours.outputs)) == theirs["outputs"]
    assert {attr.name: attr.kind for attr in ours.attrs.values()} == {key: kind for key, kind, _ in theirs["attrs"]}
    for key, _, encoded in theirs["attrs"]:
        default = ours.attrs[key].default
        expected = None if encoded is None else messages.AttrValue.FromString(bytes.fromhex(encoded))
        if expected is not None and expected.HasField("tensor"):  # One tensor has several encodings.
            expected = attr_value(tf.make_ndarray(expected.tensor))
        assert (None if default is REQUIRED else attr_value(default)) == expected, f"the default of {key}"


@pytest.mark.parametrize("name", SAMPLED)
def test_results(name, answer):
    assert answer["cases"], f"the sample of {name} is new: run tools/record_answers.py"
    entries = [entry for entry in answer["cases"] if "no_kernel" not in entry]
    if not entries:
        pytest.skip("TensorFlow has no CPU kernel for the samples")
    for entry in entries:
        case = Case(name, Sample(*entry["inputs"], **entry["attrs"]), Form.KNOWN_SHAPES)
        if "error" in entry:
            pytest.fail(f"TensorFlow refused {case}: {entry['error']}")
        with case.session("interpret") as session:
            results = case.results(session)
        expected = [ours if theirs is None else theirs for ours, theirs in zip(results, entry["results"], strict=True)]
        assert_same(results, expected, case)
