"""Sliding windows for lowerings. They are views, so no element is ever copied once for each tap.

Arrays here are `[batch, *spatial, *channels]`, and their windows are `[batch, *windows, *taps, *channels]`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jitgraph.ir import dims
from jitgraph.ir.affine import Affine
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim, Shape
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops.sizes import insist, lowered_shape
from jitgraph.ops.windows import Slide, Window, permuted


def take(b: Builder, window: Window, x: Node) -> Node:
    """An operand with channels last."""
    insist(x.ndim == window.rank + 2, "an operand has the wrong rank")
    return b.transpose(x, window.inward)


def take_shape(b: Builder, window: Window, vector: Node) -> Shape:
    """The shape that an operand describes, with channels last."""
    shape = lowered_shape(b, vector)
    insist(len(shape) == window.rank + 2, "a shape has the wrong rank")
    return permuted(shape, window.inward)


def slides_over(b: Builder, window: Window, shape: Shape, taps: Sequence[Dim]) -> list[Slide]:
    """The windows over an array of this shape, all of which lie inside it once it is padded."""
    slides = []
    for axis, (length, size) in enumerate(zip(shape[1:-1], map(b.facts.static, taps))):
        insist(size > 0, "a window must not be empty")
        b.require(window.slack(axis, length, size), "the window is larger than the input")
        slides.append(window.slide(axis, length, size, b.facts.maximum))
    return slides


def take_gradient(b: Builder, window: Window, grad: Node, batch: Dim, slides: Sequence[Slide], channels: Dim) -> Node:
    """An operand that has an element for each window, with channels last."""
    return b.conform(take(b, window, grad), (batch, *(slide.windows for slide in slides), channels))


def tap_axes(rank: int) -> range:
    return range(1 + rank, 1 + 2 * rank)


def across_taps(b: Builder, x: Node, rank: int) -> Node:
    """An array with an element for each window, ready to be broadcast against the windows themselves."""
    return b.relabel(x, x.shape[: 1 + rank] + (1,) * rank + x.shape[1 + rank :])


def windows(b: Builder, x: Node, slides: Sequence[Slide], fill: float = 0) -> Node:
    padded = _pad(b, x, [slide.room for slide in slides], fill)
    return _view(b, padded, [_Walk(s.room[0] - s.before, s.windows, s.stride, s.taps, s.dilation) for s in slides])


class _Walk(NamedTuple):
    """Along one axis, tap `k` of window `i` is at `start + i * stride + k * dilation`."""

    start: Dim
    windows: Dim
    stride: int
    taps: int
    dilation: int


def _view(b: Builder, x: Node, walks: Sequence[_Walk]) -> Node:
    channels = range(1 + len(walks), x.ndim)
    shape = (x.shape[0], *(w.windows for w in walks), *(w.taps for w in walks), *(x.shape[k] for k in channels))
    moves = (
        (0, 1),
        *enumerate((walk.stride for walk in walks), 1),
        *enumerate((walk.dilation for walk in walks), 1),
        *((axis, 1) for axis in channels),
    )
    return b.view(x, shape, Affine((0, *(walk.start for walk in walks), *(0 for _ in channels)), moves))


def _pad(b: Builder, x: Node, pads: Sequence[tuple[Dim, Dim]], fill: float) -> Node:
    if all(pair == (0, 0) for pair in pads):
        return x
    pads = [(0, 0), *pads] + [(0, 0)] * (x.ndim - 1 - len(pads))
    shape = [before + size + after for size, (before, after) in zip(x.shape, pads)]
    return b.insert(b.full(shape, fill, x.dtype), x, [before for before, _ in pads])


# Backwards, from windows to the elements under them.


class _Comb(NamedTuple):
    """Along one axis: every `stride`th element from `start`, and the taps that ever fall on those, last first."""

    start: Dim
    taps: range
    walk: _Walk  # Over the windows, giving for each element the one that puts each of these taps on it.


def _combs(slide: Slide) -> list[_Comb]:
    stride, dilation = slide.stride, slide.dilation
    common = math.gcd(stride, dilation)
    combs = []
    for first_tap in range(min(stride // common, slide.taps)):
        taps = range(first_tap, slide.taps, stride // common)[::-1]
        reach = taps[0] * dilation - slide.before  # Where the last of them is in window 0.
        first, start = -(reach // stride), reach % stride
        walk = _Walk(first, dims.ceildiv(slide.length - start, stride), 1, len(taps), dilation // common)
        combs.append(_Comb(start, taps, walk))
    return combs


def _overhang(slide: Slide, combs: Sequence[_Comb]) -> tuple[int, int]:
    """How many windows the combs ask for before the first one and after the last, or a bound if that varies."""
    bound = -(-(slide.taps - 1) * slide.dilation // slide.stride)

    def most(amounts: Iterable[Dim]) -> int:
        return max(0, *(amount if isinstance(amount, int) else bound for amount in amounts))

    walks = [comb.walk for comb in combs]
    ends = (walk.start + walk.windows + (walk.taps - 1) * walk.dilation for walk in walks)
    return most(-walk.start for walk in walks), most(end - slide.windows for end in ends)


class Phase:
    """The elements of an input that are a whole number of strides apart. The same taps fall on all of them."""

    def __init__(self, b: Builder, combs: Sequence[_Comb], pads: Sequence[tuple[Dim, Dim]]) -> None:
        self._b = b
        self._combs = combs
        self._pads = pads

    def windows(self, y: Node) -> Node:
        """For each element and tap, what `y` holds for the window that puts the tap there, or 0 if there is none."""
        walks = [c.walk._replace(start=c.walk.start + before) for c, (before, _) in zip(self._combs, self._pads)]
        return _view(self._b, _pad(self._b, y, self._pads, 0), walks)

    def taps(self, weights: Node) -> Node:
        """The part of `[*taps, ...]` that goes with `windows`."""
        ranges = [comb.taps for comb in self._combs]
        rest = weights.shape[len(ranges) :]
        starts = [taps.start for taps in ranges] + [0] * len(rest)
        steps = [taps.step for taps in ranges] + [1] * len(rest)
        return self._b.slice(weights, starts, (*map(len, ranges), *rest), steps)

    def collect(self, patches: Node, taps: Sequence[int], channels: Dim) -> Node:
        """For each element, the sum of its shares in `patches`, whose last axis is `[*taps, channels]` flattened."""
        under, rank = self.windows(patches), len(taps)
        elements = under.shape[: 1 + rank]
        shares = []
        for choice in itertools.product(*(enumerate(comb.taps) for comb in self._combs)):
            places, tap = zip(*choice)
            starts = (0,) * (1 + rank) + places + (int(np.ravel_multi_index(tap, taps)) * channels,)
            shares.append(self._b.slice(under, starts, elements + (1,) * rank + (channels,)))
        return self._b.relabel(sum(shares[1:], shares[0]), (*elements, channels))


def by_phases(b: Builder, slides: Sequence[Slide], compute: Callable[[Phase], Node]) -> Node:
    """An array like the input, put together from its phases, so that no work is spent between the strides."""
    combs = [_combs(slide) for slide in slides]
    pads = list(map(_overhang, slides, combs))
    pieces = {chosen: compute(Phase(b, chosen, pads)) for chosen in itertools.product(*combs)}
    first = next(iter(pieces.values()))
    shape = (first.shape[0], *(slide.length for slide in slides), first.shape[-1])
    if len(pieces) == math.prod(slide.stride for slide in slides):
        result = b.emit(Prim.EMPTY, (), None, first.dtype, shape)
    else:
        result = b.full(shape, 0, first.dtype)
    for chosen, piece in pieces.items():
        result = b.insert(result, piece, (0, *(c.start for c in chosen), 0), (1, *(s.stride for s in slides), 1))
    return result


def are_tiles(slides: Sequence[Slide]) -> bool:
    """Whether the windows neither overlap nor leave gaps."""
    return all(slide.taps == slide.stride and slide.dilation == 1 for slide in slides)


def tiled(b: Builder, slides: Sequence[Slide], compute: Callable[[Callable[[Node], Node]], Node]) -> Node:
    """An array like the input, for windows that `are_tiles`.

    `compute` works elementwise on arrays that broadcast to the windows, after it has passed each through its argument.
    That lays them out in the order of the input, so that the result fuses with whatever uses it.
    """
    rank = len(slides)
    order = (0, *(axis for k in range(1, 1 + rank) for axis in (k, k + rank)), 1 + 2 * rank)
    tiles = compute(lambda x: b.transpose(b.relabel(x, (1,) * (len(order) - x.ndim) + x.shape), order))
    batch, channels = tiles.shape[0], tiles.shape[-1]
    tiles = b.broadcast_to(tiles, (batch, *(size for s in slides for size in (s.windows, s.taps)), channels))
    covered = [slide.windows * slide.taps for slide in slides]
    pads = [(0, 0 if any(s.room) else s.length - size) for s, size in zip(slides, covered)]  # What VALID left out.
    whole = _pad(b, b.relabel(tiles, (batch, *covered, channels)), pads, 0)
    return b.slice(whole, (0, *(s.before for s in slides), 0), (batch, *(s.length for s in slides), channels))
