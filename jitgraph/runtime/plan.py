"""How one signature runs: native stages, with the interpreter between them where it has to be."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph.tensor import Tensor
from jitgraph.ir.program import NUMERIC_TYPES
from jitgraph.runtime.context import Context, Mode
from jitgraph.runtime.segment import Segment, chain
from jitgraph.runtime.stages import HostStage, NativeStage, Stage
from jitgraph.runtime.subgraph import Subgraph


class Plan:
    def __init__(self, subgraph: Subgraph, context: Context) -> None:
        self.subgraph = subgraph
        self.stages = _stages(subgraph, context)
        self._update_lock = context.update_lock

    def run(self, feeds: Sequence[np.ndarray]) -> list[Any]:
        """The values of the subgraph's fetches."""
        values: dict[Tensor, Any] = dict(zip(self.subgraph.feeds, feeds))
        pending = self.stages[::-1]
        while pending:
            stage = pending.pop()
            results = (
                None if stage.parts else self._run_stage(stage, [np.asarray(values[x]) for x in stage.segment.inputs])
            )
            if results is None:
                pending += reversed(stage.parts)
            else:
                values.update(zip(stage.segment.outputs, results))
        return [values[tensor] for tensor in self.subgraph.fetches]

    def _run_stage(self, stage: Stage, inputs: Sequence[np.ndarray]) -> list[Any] | None:
        if not stage.segment.locks:
            return stage.run(inputs)
        with self._update_lock:
            return stage.run(inputs)


def _stages(subgraph: Subgraph, context: Context) -> list[Stage]:
    if context.mode is Mode.INTERPRET or subgraph.only_initializes():
        return [HostStage(Segment(subgraph, subgraph.ops, subgraph.fetches), context)]
    obstacles = {op: reason for op in subgraph.ops if (reason := subgraph.obstacle(op))}
    stretches = [list(ops) for _, ops in itertools.groupby(subgraph.ops, obstacles.__contains__)]
    # Constants, feeds and variables are fetched at the end, by the interpreter unless they are all numbers.
    copies_foreign = any(x.dtype.numpy not in NUMERIC_TYPES and not subgraph.is_computed(x) for x in subgraph.fetches)
    if copies_foreign or not stretches:
        stretches.append([])
    stages: list[Stage] = []
    for segment in chain(subgraph, stretches, subgraph.fetches):
        if segment.ops[0] in obstacles if segment.ops else copies_foreign:
            stages.append(HostStage(segment, context, {op: obstacles[op] for op in segment.ops}))
        else:
            stages.append(NativeStage(segment, context))
    return stages
