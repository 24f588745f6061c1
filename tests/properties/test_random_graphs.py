"""Compiled code agrees with the interpreter on whole random graphs: values, types, shapes, variables and errors."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.properties.arithmetic import ARITHMETIC, SUMS, WINDOWS
from tests.properties.case import Recipe, check
from tests.properties.effects import FAILING, GRADIENTS, INTERPRETED, STATE
from tests.properties.layout import INDEXING, LAYOUT, mask
from tests.properties.regions import REGIONS

PURE = ARITHMETIC + SUMS + LAYOUT + INDEXING
BIG = (2, 7, 64, 100, 257, 300, 1030)

RECIPES = {
    "plain": Recipe(PURE, runs=1, longest=20),
    "layout": Recipe(LAYOUT * 3 + ARITHMETIC + SUMS, sizes=(2, 3, 4, 6, 12), runs=1),
    "special values": Recipe(PURE, runs=1, special=True),
    "empty": Recipe(PURE + STATE + GRADIENTS * 3, sizes=(0, 0, 1, 1, 2, 5)),
    "changing sizes": Recipe(PURE + GRADIENTS * 3, runs=6, varying=2, longest=6),
    "state": Recipe(PURE + STATE * 4, sizes=(2, 4, 4, 17), runs=3, longest=16),
    "gradients": Recipe(PURE + GRADIENTS * 15, runs=1),
    "errors": Recipe(PURE + STATE * 2 + FAILING * 4, sizes=(1, 2, 3, 5), runs=6, varying=1, longest=6),
    "fallbacks": Recipe(PURE + STATE * 2 + INTERPRETED * 15, mode="jit"),
    "windows": Recipe(PURE + WINDOWS * 10 + GRADIENTS * 15, runs=1, longest=6),
    "windows of changing sizes": Recipe(PURE + WINDOWS * 15 + GRADIENTS * 20, runs=4, varying=2, longest=3),
    "regions": Recipe(PURE + STATE + REGIONS * 3, sizes=(1, 2, 3, 5, 17), runs=3, longest=4),
    "regions of changing sizes": Recipe(PURE + REGIONS * 4, sizes=(1, 2, 3, 5, 17), runs=5, varying=2, longest=2),
    "gradients of regions": Recipe(PURE + REGIONS * 5 + GRADIENTS * 50, sizes=(1, 2, 3, 5), runs=1, longest=4),
    "errors in regions": Recipe(PURE + REGIONS * 5 + FAILING, sizes=(1, 2, 3), runs=4, longest=3),
    "fallbacks in regions": Recipe(PURE + REGIONS * 5, sizes=(1, 2, 3), longest=3, mode="jit"),
    "sizes from data": Recipe(PURE + [mask] * 20 + GRADIENTS * 8 + REGIONS, runs=3, longest=6),
    "big": Recipe(PURE + SUMS * 2 + STATE, sizes=BIG, longest=6, most_elements=300_000),
    "big changing sizes": Recipe(PURE + SUMS * 3, sizes=BIG, runs=5, varying=2, longest=3, most_elements=300_000),
}


@pytest.mark.parametrize("name", RECIPES)
@given(random=st.randoms(use_true_random=True))
def test_engines_agree(name, random):
    check(random, RECIPES[name])
