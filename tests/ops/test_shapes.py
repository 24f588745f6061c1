"""What each op's shape rule says while the graph is built holds in the run."""

import pytest

from tests.ops.cases import ROUNDS, SAMPLED, Case, Form, draw_sample, main_types


@pytest.mark.parametrize("name", SAMPLED)
def test_static_shapes_fit_the_results(name):
    for number in range(6 * ROUNDS):
        sample = draw_sample(name, number, main_types(name))
        cases = [Case(name, sample, form) for form in Form]
        with cases[0].session("interpret") as session:
            results = cases[0].results(session)
        for case in cases:
            for output, result in zip(case.op.outputs, results):
                assert output.dtype.base_dtype.numpy == result.dtype, str(case)
                assert output.shape.is_compatible_with(result.shape), str(case)
