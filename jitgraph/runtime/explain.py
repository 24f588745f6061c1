"""`Session.explain`: how a signature is compiled, pass by pass and kernel by kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jitgraph.codegen import listing
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.printer import program_text
from jitgraph.ir.program import Program
from jitgraph.passes import pipeline
from jitgraph.runtime.context import Context, Mode, Stats
from jitgraph.runtime.interpreter import interpret
from jitgraph.runtime.lowering import Obstacle, lower
from jitgraph.runtime.plan import Plan
from jitgraph.runtime.segment import Segment
from jitgraph.runtime.stages import HostStage, NativeStage, Stage
from jitgraph.runtime.state import State
from jitgraph.runtime.subgraph import Subgraph


@dataclass(frozen=True)
class KernelInfo:
    kind: str
    """One of "map", "reduce", "product" and "scatter", or the name of a routine such as "philox"."""

    shape: tuple[Any, ...]
    """What its loops range over."""

    sources: tuple[str, ...]
    """The names of the graph's nodes that it computes, wholly or in part."""


@dataclass(frozen=True)
class Fallback:
    node: str
    op_type: str
    reason: str


@dataclass
class Explanation:
    """Print it for a summary."""

    passes: list[tuple[str, int]] = field(default_factory=list)
    """Each step's name, and the number of nodes after it."""

    kernels: list[KernelInfo] = field(default_factory=list)
    fallbacks: list[Fallback] = field(default_factory=list)
    _graph: str = ""
    _segments: list[tuple[list[str], dict[str, Program]]] = field(default_factory=list)

    def text(self, stage: str) -> str:
        """One stage in full: "graph", "ir", "loops", "llvm", "asm", or the IR after "lower" or after a named pass."""
        passes = [name for name, _ in self.passes[2:]]
        stages = ["graph", "ir", *listing.STAGES, *dict.fromkeys(passes)]
        if stage not in stages:
            raise ValueError(f"There is no stage {stage!r}. There are: {', '.join(stages)}.")
        if stage == "graph":
            return self._graph
        texts = []
        for names, programs in self._segments:
            program = programs.get(stage, programs["fuse"])
            texts.append(listing.text(program, stage) if stage in listing.STAGES else program_text(program, names))
        return "\n\n".join(texts)

    def __str__(self) -> str:
        lines = ["Nodes after each pass:", *(f"  {name:12}{count:7}" for name, count in self.passes)]
        lines.append(f"Kernels: {len(self.kernels)}")
        lines += [f"  {n:3} {k.kind} {list(k.shape)}: {', '.join(k.sources)}" for n, k in enumerate(self.kernels)]
        lines.append(f"Fallbacks to the interpreter: {len(self.fallbacks)}")
        lines += [f"  {f.node} ({f.op_type}): {f.reason}" for f in self.fallbacks]
        return "\n".join(lines)

    __repr__ = __str__

    def _add_native(self, segment: Segment, lowered: Program) -> None:
        names = [op.name for op in segment.nodes]
        programs = [("lower", lowered), *pipeline.stages(lowered)]
        before = [count for _, count in self.passes[2:]] or [0] * len(programs)
        self.passes[2:] = [(name, count + len(program)) for count, (name, program) in zip(before, programs)]
        self._segments.append((names, dict(programs)))
        for kind, shape, sources in listing.summaries(programs[-1][1]):
            self.kernels.append(KernelInfo(kind, shape, tuple(names[k] for k in sources if k >= 0)))


def explain(subgraph: Subgraph, graph_size: int, feeds: Sequence[np.ndarray], context: Context) -> Explanation:
    """A later segment's shapes come from running the earlier ones, which is done on copies of the variables."""
    state = context.state.copy()
    plan = Plan(subgraph, dataclasses.replace(context, mode=Mode.JIT, state=state, stats=Stats()))
    result = Explanation([("graph", graph_size), ("needed", len(subgraph.needed))], _graph=_graph_text(subgraph))
    values: dict[Tensor, np.ndarray] = dict(zip(subgraph.feeds, feeds))
    pending: list[Stage] = plan.stages[::-1]
    while pending:
        stage = pending.pop()
        segment = stage.segment
        leads_to_native = any(isinstance(later, NativeStage) for later in pending)
        inputs = [values[x] for x in segment.inputs] if leads_to_native or isinstance(stage, NativeStage) else []
        if isinstance(stage, HostStage):
            reasons = {op: stage.reasons.get(op, "initialisers are interpreted") for op in segment.ops}
            result.fallbacks += [Fallback(op.name, op.type, reason) for op, reason in reasons.items()]
        else:
            try:
                result._add_native(segment, lower(segment, inputs, _variables(segment, state), lambda *_: False)[0])
            except Obstacle as obstacle:
                if isinstance(obstacle.cause, InvalidOperands):
                    interpret(segment, plan.context, inputs)  # For TensorFlow's own error.
                stage.split(obstacle)
                pending += reversed(stage.parts)
                continue
        if leads_to_native:
            values.update(zip(segment.outputs, interpret(segment, plan.context, inputs)))
    return result


def _variables(segment: Segment, state: State) -> list[np.ndarray]:
    """Their values or, for those that have none yet, stand-ins of their declared shapes."""
    arrays = []
    for op in segment.variables:
        slot = state.slot(op)
        if slot.array is None and op.attrs["shape"].is_fully_defined():
            slot.assign(np.zeros(op.attrs["shape"].sizes, op.attrs["dtype"].numpy))
        arrays.append(slot.mutable())
    return arrays


def _graph_text(subgraph: Subgraph) -> str:
    lines = []
    for op in subgraph.needed:
        inputs = [x.name for x in op.inputs] + [f"^{earlier.name}" for earlier in op.control_inputs]
        types = ", ".join(f"{x.dtype.name} {x.shape}" for x in op.outputs)
        lines.append(f"{op.name} = {op.type}({', '.join(inputs)})" + (f" -> {types}" if types else ""))
    return "\n".join(lines)
