"""The one index map behind broadcasts, transposes, slices, reversals and sliding windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from jitgraph.ir.dims import Dim, Shape


@dataclass(frozen=True, slots=True)
class Affine:
    """Maps an index of a view to an index of its base.

    The view's origin is at `starts`. A move along the view's axis `k` moves `step` along the base's `axis`, where
    `walks[k]` is `(axis, step)`; if that is None, the view repeats itself along `k`. A step is symbolic only
    where the run decides between repeating and not.
    """

    starts: Shape
    walks: tuple[tuple[int, Dim] | None, ...]

    @staticmethod
    def identity(rank: int) -> Affine:
        return Affine.strided((0,) * rank, (1,) * rank)

    @staticmethod
    def strided(starts: Sequence[Dim], steps: Sequence[int]) -> Affine:
        return Affine(tuple(starts), tuple(enumerate(steps)))

    def __call__(self, index: Sequence[Dim]) -> Shape:
        result = list(self.starts)
        for position, walk in zip(index, self.walks, strict=True):
            if walk:
                result[walk[0]] = result[walk[0]] + position * walk[1]
        return tuple(result)

    def after(self, outer: Affine) -> Affine:
        """The map of the view `outer` of this view."""
        walks = []
        for walk in outer.walks:
            inner = self.walks[walk[0]] if walk else None
            walks.append((inner[0], inner[1] * walk[1]) if inner and walk else None)
        return Affine(self(outer.starts), tuple(walks))

    def keeps_order(self, base: Shape, view: Shape) -> bool:
        """Whether the view is just a reshape: all of the base, in the base's order."""
        moving = [(walk, size) for walk, size in zip(self.walks, view) if size != 1]
        whole = [((axis, 1), size) for axis, size in enumerate(base) if size != 1]
        return moving == whole

    def repeats(self, view: Shape) -> bool:
        """Whether the view may show an element of the base more than once."""
        axes = [
            walk[0] if walk and isinstance(walk[1], int) else None for walk, size in zip(self.walks, view) if size != 1
        ]
        return None in axes or len(set(axes)) < len(axes)

    def __repr__(self) -> str:
        terms: list[list[str]] = [[] if start == 0 else [str(start)] for start in self.starts]
        for k, walk in enumerate(self.walks):
            if walk:
                terms[walk[0]].append(f"i{k}" if walk[1] == 1 else f"({walk[1]})*i{k}")
        return "[" + ", ".join(" + ".join(parts) or "0" for parts in terms) + "]"
