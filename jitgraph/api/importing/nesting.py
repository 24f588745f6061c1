"""The regions that are under construction while NodeDefs are imported.

A fork's If stays open, and collects nodes, until something needs the value of one of its Merges. Later nodes of the
same fork, such as those of a gradient, open another If.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from jitgraph.api.importing.guards import Fork, Place
from jitgraph.graph.operation import Operation
from jitgraph.graph.region import Region
from jitgraph.graph.scopes import control_dependencies, name_scope
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import regions
from jitgraph.ops.regions import inside


@dataclass
class Decision:
    """What an If needs besides its branches."""

    scope: str
    predicate: Tensor
    control: list[Operation]


@dataclass
class _OpenIf:
    decision: Decision
    sides: tuple[Region, Region]
    results: tuple[list[Tensor], list[Tensor]] = field(default_factory=lambda: ([], []))
    takers: list[Callable[[Tensor], None]] = field(default_factory=list)


class Nesting:
    """`decide` is asked, in the region around a fork, whenever that needs a new If."""

    def __init__(self, top: Place, region: Region | None, decide: Callable[[Fork], Decision]) -> None:
        self.regions: dict[Place, Region | None] = {top: region}
        self._decide = decide
        self._open: dict[Place, dict[Fork, _OpenIf]] = defaultdict(dict)

    def region(self, place: Place) -> Region | None:
        """Opens the Ifs around `place`, as far as needed."""
        if place not in self.regions:
            fork = place.owner
            assert isinstance(fork, Fork)
            parent = self.region(fork.place)
            with inside(parent):
                opened = _OpenIf(self._decide(fork), (Region(parent), Region(parent)))
            self._open[fork.place][fork] = opened
            self.regions |= zip(fork.sides, opened.sides)
        return self.regions[place]

    def merge(self, fork: Fork, values: list[Tensor], take: Callable[[Tensor], None]) -> None:
        """Adds an output to the open If. `take` is called with it once that is closed."""
        opened = self._open[fork.place][fork]
        for results, value in zip(opened.results, values):
            results.append(value)
        opened.takers.append(take)

    def close(self, fork: Fork) -> None:
        if (opened := self._open[fork.place].pop(fork, None)) is None:
            return
        for side in fork.sides:
            self.close_within(side)
            del self.regions[side]
        decision = opened.decision
        with inside(self.regions[fork.place]), name_scope(decision.scope):
            with control_dependencies(decision.control):
                outputs = regions.add_if(decision.predicate, opened.sides[::-1], opened.results[::-1])
            for take, output in zip(opened.takers, outputs):
                take(output)

    def close_within(self, place: Place) -> None:
        for fork in list(self._open[place]):
            self.close(fork)

    def close_around(self, place: Place, reader: Place) -> None:
        """Closes the Ifs that hold `place` but not `reader`."""
        shared = set(reader.lineage())
        for outer in place.lineage():
            if outer not in shared and isinstance(outer.owner, Fork) and outer.owner.place in shared:
                self.close(outer.owner)
