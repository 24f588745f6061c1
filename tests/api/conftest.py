import os
import random

import pytest

import jitgraph as tf


def damaged(content, rng):
    start = rng.randrange(len(content))
    flipped = bytes([content[start] ^ 1 << rng.randrange(8)])
    replacement, length = rng.choice([(flipped, 1)] * 4 + [(b"", len(content)), (b"", 3), (rng.randbytes(4), 4)])
    return content[:start] + replacement + content[start + length :]


@pytest.fixture
def damage():
    """Loads damaged copies of a file, each into a new graph. Returns how many raised DataLossError."""

    def count_refusals(path, load, trials):
        content, rng, refusals = path.read_bytes(), random.Random(0), 0
        for _ in range(trials * int(os.environ.get("JITGRAPH_TEST_EFFORT", "1"))):
            path.write_bytes(damaged(content, rng))
            try:
                with tf.Graph().as_default():
                    load()
            except tf.errors.DataLossError as error:
                assert str(path.parent) in error.message
                refusals += 1
        return refusals

    return count_refusals
