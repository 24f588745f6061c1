"""Recurrent networks and functional loops give the variables, values and gradients that TensorFlow 1.15 gave."""

import json

import numpy as np
import pytest

import jitgraph as tf
from tests.api.sequences import programs

ANSWERS = json.loads(programs.ANSWERS.read_text())


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_program_agrees_with_tensorflow(session, name):
    found, expected = programs.observe(tf, session, name), ANSWERS[name]
    assert found["variables"] == expected["variables"]
    assert found["shapes"] == expected["shapes"]
    for value, answer in zip(found["values"], expected["values"], strict=True):
        assert np.shape(value) == np.shape(answer)
        np.testing.assert_allclose(value, answer, rtol=1e-4, atol=1e-5)
