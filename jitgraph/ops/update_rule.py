"""Turns an optimiser's rule into its ops: dense and sparse, for reference and resource variables.

A rule is pointwise arithmetic from the old values of a variable and its slots to their new values. So one function
serves NumPy arrays and IR nodes, whole variables and gathered rows.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.shapes import TensorShape, as_shape
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Cell, Node
from jitgraph.ops.record import Rule, Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.slot import Slot

_GRADIENT_NAMES = ("grad", "delta")
_OPERAND_TYPES = {"indices": "Tindices", "global_step": "int64"}
_SAMPLE_RANGES = {"var": (-3, 3), "linear": (-3, 3), "mg": (-0.3, 0.3), "lr_power": (-0.9, -0.2)}


class Maths(NamedTuple):
    """What rules need besides operators."""

    sqrt: Callable[..., Any]
    power: Callable[..., Any]
    minimum: Callable[..., Any]
    maximum: Callable[..., Any]
    where: Callable[..., Any]
    cast: Callable[..., Any]


_NUMPY = Maths(np.sqrt, np.power, np.minimum, np.maximum, np.where, np.asarray)


def _primitives(b: Builder) -> Maths:
    sqrt, power, minimum, maximum = (functools.partial(b.apply, p) for p in (Prim.SQRT, Prim.POW, Prim.MIN, Prim.MAX))
    return Maths(sqrt, power, minimum, maximum, b.select, b.cast)


class Sign(NamedTuple):
    """How a scalar operand must compare with zero."""

    adjective: str
    compare: Callable[[Any, int], Any]


POSITIVE = Sign("positive", operator.gt)
NON_NEGATIVE = Sign("non-negative", operator.ge)
NON_POSITIVE = Sign("non-positive", operator.le)


@dataclass(frozen=True)
class _Update:
    """The rules of one op. They take the variables, then the other operands; `indices` makes the op sparse."""

    rule: Rule
    variables: list[str]
    operands: list[str]
    signs: dict[str, Sign]
    is_resource: bool

    @property
    def gradient_name(self) -> str:
        return next(name for name in self.operands if name in _GRADIENT_NAMES)

    @property
    def scalar_names(self) -> list[str]:
        return [name for name in self.operands if name not in (*_GRADIENT_NAMES, "indices")]

    def _split(self, inputs: Sequence[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        count = len(self.variables)
        return inputs[:count], dict(zip(self.operands, inputs[count:]))

    def _apply(self, maths: Maths, old: list[Any], given: dict[str, Any], flags: dict[str, bool]) -> Sequence[Any]:
        return self.rule(maths, *old, *(given[name] for name in self.operands if name != "indices"), **flags)

    def _results(self, variable: Any) -> list[Any]:
        return [] if self.is_resource else [variable]

    def shape(self, *inputs: Tensor) -> list[Sizes]:
        variables, given = self._split(inputs)
        for name in self.scalar_names:
            if given[name].shape.rank:
                raise ValueError(f"Shape must be rank 0 but is rank {given[name].shape.rank}")
        shape = functools.reduce(TensorShape.merge_with, map(_variable_shape, variables))
        grad = given[self.gradient_name].shape
        if "indices" in given:
            given["indices"].shape.with_rank(1).merge_with(grad.with_rank_at_least(1)[:1])
            grad = as_shape([None]).concatenate(grad[1:])
        return self._results(shape.merge_with(grad).sizes)

    def reference(self, *inputs: Any, **flags: bool) -> list[Slot]:
        slots, given = self._split(inputs)
        arrays = [slot.mutable() for slot in slots]
        self._validate(arrays, given)
        rows = given.get("indices", ...)
        new = self._apply(_NUMPY, [array[rows].copy() for array in arrays], given, flags)
        for array, value in zip(arrays, new, strict=True):
            array[rows] = value
        return self._results(slots[0])

    def _validate(self, arrays: list[np.ndarray], given: dict[str, np.ndarray]) -> None:
        var, grad = arrays[0], given[self.gradient_name]
        for name in self.scalar_names:
            if given[name].ndim:
                raise ValueError(f"{name} is not a scalar: {list(given[name].shape)}")
        for name, sign in self.signs.items():
            if not sign.compare(given[name], 0):
                raise ValueError(_wrong_sign(name, sign, given[name]))
        for name, array in zip(self.variables, arrays):
            if array.dtype != grad.dtype:
                raise ValueError(f"{name} has the type {array.dtype}, but its update has the type {grad.dtype}")
            _same_shape(var, name, array)
        if "indices" in given:
            _validate_rows(var, grad, given["indices"])
        else:
            _same_shape(var, self.gradient_name, grad)

    def lower(self, b: Builder, *inputs: Any, **flags: bool) -> list[Cell]:
        cells, given = self._split(inputs)
        shape, grad, rows = cells[0].shape, given[self.gradient_name], given.get("indices")
        if any(given[name].ndim for name in self.scalar_names) or any(cell.dtype != grad.dtype for cell in cells):
            raise InvalidOperands("an update needs scalar hyperparameters and variables of its own type")
        for name, sign in self.signs.items():
            b.check(sign.compare(given[name], 0), functools.partial(_wrong_sign, name, sign), given[name])

        old = [b.conform(b.read(cell), shape) for cell in cells]
        if rows is None:
            given[self.gradient_name] = b.conform(grad, shape)
            new = self._apply(_primitives(b), old, given, flags)
        else:
            _check_rows(b, old[0], rows)
            given[self.gradient_name] = b.conform(grad, rows.shape + shape[1:])
            new_rows = self._apply(_primitives(b), [b.gather(table, rows) for table in old], given, flags)
            new = [b.scatter(table, rows, values) for table, values in zip(old, new_rows)]
        for cell, value in zip(cells, new, strict=True):
            b.write(cell, value)
        return self._results(cells[0])

    def sample(self, draw: Draw, flags: Sequence[str]) -> Sample:
        is_sparse = "indices" in self.operands
        shape = draw.shape(1, empty=False) if is_sparse else draw.shape()
        arrays = {
            name: draw.array(shape if name in self.variables else (), *_SAMPLE_RANGES.get(name, (0.2, 0.9)))
            for name in self.variables + self.operands
        }
        if is_sparse:
            rows = draw.rng.permutation(shape[0])[: draw.integer(0, shape[0])]
            arrays["indices"] = rows.astype(draw.choice(("int32", "int64")))
            shape = rows.shape + shape[1:]
        if "global_step" in arrays:
            arrays["global_step"] = draw.array((), 1, 3, np.int64)
        arrays[self.gradient_name] = draw.array(shape)
        return Sample(*arrays.values(), **{flag: draw.flag() for flag in flags})


def _variable_shape(variable: Tensor) -> TensorShape:
    return as_shape(variable.op.attrs.get("shape")) if variable.dtype is dtypes.resource else variable.shape


def _same_shape(var: np.ndarray, name: str, other: np.ndarray) -> None:
    if var.shape != other.shape:
        raise ValueError(f"var and {name} do not have the same shape: {list(var.shape)} {list(other.shape)}")


def _wrong_sign(name: str, sign: Sign, value: np.ndarray) -> str:
    subject = f"{name} regularization strength" if name in ("l1", "l2") else name
    return f"{subject} is not a {sign.adjective} scalar: {value}"


def _out_of_range(rows: np.ndarray, size: Any) -> str:
    offset = np.argmax((rows < 0) | (rows >= size))
    return f"Index {rows[offset]} at offset {offset} in indices is out of range"


def _repeated(rows: np.ndarray) -> str:
    distinct, counts = np.unique(rows, return_counts=True)
    return f"Index {distinct[counts.argmax()]} is repeated in indices, which is unsupported. Sum its gradients first"


def _validate_rows(var: np.ndarray, grad: np.ndarray, rows: np.ndarray) -> None:
    if var.ndim < 1:
        raise ValueError("var must be at least 1 dimensional")
    if rows.ndim != 1:
        raise ValueError("indices must be one-dimensional")
    if grad.shape[:1] != rows.shape:
        raise ValueError("grad must be the same size as indices in the first dimension.")
    if grad.shape[1:] != var.shape[1:]:
        raise ValueError(f"var and grad must match in all but the first dimension: {var.shape} {grad.shape}")
    if np.any((rows < 0) | (rows >= len(var))):
        raise ValueError(_out_of_range(rows, len(var)))
    if len(np.unique(rows)) < len(rows):
        raise ValueError(_repeated(rows))


def _check_rows(b: Builder, var: Node, rows: Node) -> None:
    if var.ndim < 1 or rows.ndim != 1:
        raise InvalidOperands("a sparse update needs a vector of rows")
    wide, size = b.cast(rows, INDEX), b.dim(var.shape[0])
    b.check((wide >= 0) & (wide < size), _out_of_range, rows, size)
    # Each index notes its offset at its row, and finds it there again unless a later index is the same.
    offsets = b.iota(rows.shape)
    notes = b.scatter(b.emit(Prim.EMPTY, (), None, INDEX, var.shape[:1]), rows, offsets)
    b.check(b.gather(notes, rows).eq(offsets), _repeated, rows)


def define_update(
    name: str,
    rule: Rule,
    variables: str,
    operands: str,
    sparse: bool = True,
    signs: dict[str, Sign] | None = None,
) -> None:
    """Defines Apply<name> and its kin. The rule's keyword-only parameters become bool attributes."""
    forms = {"Apply": operands.split()}
    if sparse:
        forms["SparseApply"] = operands.replace("delta", "grad").replace("grad", "grad indices").split()
    for prefix, names in forms.items():
        _define(f"{prefix}{name}", _Update(rule, variables.split(), names, signs or {}, is_resource=False))
        _define(f"Resource{prefix}{name}", _Update(rule, variables.split(), names, signs or {}, is_resource=True))


def _asking_for(flags: Iterable[str], method: Rule) -> Rule:
    rule: Any = functools.partial(method)
    rule.attrs = tuple(flags)
    return rule


def _define(op_type: str, update: _Update) -> None:
    flags = getattr(update.rule, "__kwdefaults__", None) or {}
    inputs = [f"{name}: {'resource' if update.is_resource else '&T'}" for name in update.variables]
    inputs += [f"{name}: {_OPERAND_TYPES.get(name, 'T')}" for name in update.operands]
    attrs = ["T: floating", *["Tindices: index"] * ("indices" in update.operands), "use_locking: bool = False"]
    attrs += [f"{flag}: bool = {default}" for flag, default in flags.items()]
    define(
        f"{op_type}({', '.join(inputs)}){'' if update.is_resource else ' -> out: &T'}; {'; '.join(attrs)}",
        shape=update.shape,
        reference=_asking_for(flags, update.reference),
        lower=_asking_for(flags, update.lower),
        gradient=no_gradient,
        sample=lambda draw: update.sample(draw, list(flags)),
        updates=True,
    )
