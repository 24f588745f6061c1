"""Each op's native code gives what its reference gives."""

import numpy as np
import pytest

from jitgraph.ops.record import RECORDS
from tests.ops.cases import ROUNDS, SAMPLED, Case, Form, assert_same, draw_sample, flat_inputs, main_types

LOWERED = [name for name in SAMPLED if RECORDS[name].lower]


def compare_engines(case, samples):
    with case.session("strict") as native, case.session("interpret") as reference:
        for sample in samples:
            assert_same(case.results(native, sample), case.results(reference, sample), case)


@pytest.mark.parametrize("name", LOWERED)
def test_fixed_sizes(name):
    forms = [Form.KNOWN_SHAPES, Form.CONSTANT_INTEGERS, Form.COMPUTED_INTEGERS] * ROUNDS
    for number, form in enumerate(forms):
        sample = draw_sample(name, number + number // 3, main_types(name))
        # A second run moves random streams on, and compiles what is not worth compiling for one.
        compare_engines(Case(name, sample, form), [sample, sample])


def fits(case, sample):
    """Whether another sample can be fed to the graph of a case."""
    layouts = [[(x.dtype, x.ndim) for x in flat_inputs(each)] for each in (case.sample, sample)]
    attrs = case.sample.attrs
    same_attrs = attrs.keys() == sample.attrs.keys() and all(np.array_equal(attrs[k], sample.attrs[k]) for k in attrs)
    return layouts[0] == layouts[1] and same_attrs


@pytest.mark.usefixtures("symbolic_sizes")
@pytest.mark.parametrize("name", LOWERED)
def test_symbolic_sizes(name):
    """Code that was compiled for one sample also gets a larger one, which shows sizes that were taken as fixed."""
    for number in range(60, 60 + 2 * ROUNDS):
        sample, larger = (draw_sample(name, number, main_types(name), stretch) for stretch in (0, 3))
        case = Case(name, sample, Form.UNKNOWN_SIZES)
        compare_engines(case, [sample, larger] if fits(case, larger) else [sample])
