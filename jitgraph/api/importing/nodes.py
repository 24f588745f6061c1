"""Adds the operations for one NodeDef at a time.

A node that cannot run is still added, as the file had it and with a `refusal`, since most files hold many nodes that
nobody will fetch.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jitgraph.api.importing import attributes, spellings, unknown
from jitgraph.api.importing.attributes import Unsupported
from jitgraph.api.importing.source import Source
from jitgraph.graph import errors
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops import regions
from jitgraph.ops.record import RECORDS, OpRecord

# What the rules of an op may raise when they meet attributes and operands that no constructor would have let through.
_REJECTIONS = (ValueError, TypeError, LookupError, ArithmeticError, NotImplementedError, errors.OpError)
_CALLS_PYTHON = frozenset({"PyFunc", "PyFuncStateless", "EagerPyFunc"})
_HAS_REGIONS = frozenset({"If", "While", regions.PARAMETER})


class Built(NamedTuple):
    op: Operation  # What a control input waits for.
    outputs: list[Tensor]


class MappingError(ValueError):
    """The caller's `input_map` does not fit the file."""


class NodeBuilder:
    """For the nodes of a graph, or of one call of a function. Their names get the `prefix`.

    `replaced` is by names such as "x:0" and "^x". `wanted` names the tensors that the caller will ask for.
    """

    def __init__(
        self,
        source: Source,
        nodes: Sequence[Any],
        prefix: str,
        replaced: Mapping[str, Tensor],
        wanted: Iterable[str] = (),
    ) -> None:
        self.source = source
        self.graph = source.graph
        self._nodes = nodes
        self._prefix = prefix
        self._replaced = replaced
        self._wanted = [*replaced, *wanted]
        self._names = self._choose_names([node.name for node in nodes])
        self._replaced_control = {self.name_of(key[1:]): x.op for key, x in replaced.items() if key.startswith("^")}

    def name_of(self, node_name: str) -> str:
        """The name that a node has in the graph. No other operation will take it."""
        return self._names.get(node_name) or self._prefix + node_name

    def mapped(self, tensor_name: str) -> Tensor | None:
        """What stands in for a tensor of the file."""
        is_whole = ":" in tensor_name or tensor_name.startswith("^")
        return self._replaced.get(tensor_name if is_whole else f"{tensor_name}:0")

    def add(self, node: Any, inputs: list[Tensor], control: list[Operation]) -> Built:
        """Adds a node to the current region."""
        attrs, problem = self.source.decoder.attributes(node)
        recorded_shapes = attrs.pop("_output_shapes", ())
        if isinstance(groups := attrs.pop("_class", None), tuple):
            attrs["_class"] = tuple(self._colocation(group) for group in groups if isinstance(group, bytes))
        control = [self._replaced_control.get(op.name, op) for op in control]
        with self.graph.device(node.device) if node.device else contextlib.nullcontext():
            try:
                if problem:
                    raise problem
                built = self._add(node, dict(attrs), inputs, control)
            except MappingError:
                raise
            except (Unsupported, *_REJECTIONS) as error:
                built = self._add_refused(node, attrs, inputs, control, error)
        _learn_shapes(built.outputs, recorded_shapes, self.name_of(node.name))
        return built

    def _add(self, node: Any, attrs: dict[str, Any], inputs: list[Tensor], control: list[Operation]) -> Built:
        name = self.name_of(node.name)
        if rewrite := spellings.find_rewrite(node.op, attrs, inputs):
            with self._parts_of(name), self._after(control):
                result = rewrite(f"{name}/", attrs, *inputs)
            outputs = result if isinstance(result, list) else [result]
            return Built(outputs[0].op, outputs)
        if node.op in _CALLS_PYTHON:
            raise Unsupported("Python functions are never run from a file")
        record = RECORDS.get(spellings.current_type(node.op))
        if record is None or node.op in _HAS_REGIONS:
            raise Unsupported
        spellings.modernise(node.op, attrs, self.source.producer)
        attributes.drop_neutral(attrs, record.signature, self.source.defaults(node.op))
        attributes.complete(attrs, record.signature, [x.dtype for x in inputs])
        self._check_inputs(name, record, attrs, inputs)
        types = attributes.types_of(record.signature.outputs, attrs)
        if types is None:
            raise ValueError(f"it must have between 0 and {attributes.MAX_OUTPUTS} outputs")
        shapes = [TensorShape(sizes) for sizes in record.call(record.shape, attrs, inputs)]
        return self._add_operation(record.name, name, inputs, control, types, shapes, attrs)

    def _check_inputs(self, name: str, record: OpRecord, attrs: dict[str, Any], inputs: list[Tensor]) -> None:
        expected = [dtype for argument in record.signature.inputs for dtype in argument.dtypes(attrs)]
        for position, (dtype, x) in enumerate(zip(expected, inputs)):
            if x.dtype is not dtype and x.dtype.base_dtype is not dtype:
                raise self._mismatch(x)(
                    f"Input {position} of node {name} was passed {x.dtype.name} from {x.name} "
                    f"incompatible with expected {dtype.name}."
                )
        if record.name == "Const" and attrs["value"].dtype != attrs["dtype"].numpy:
            raise ValueError(f"its value is not of type {attrs['dtype'].name}")

    def _mismatch(self, tensor: Tensor) -> type[ValueError]:
        return MappingError if any(x is tensor for x in self._replaced.values()) else ValueError

    def _add_refused(
        self, node: Any, attrs: dict[str, Any], inputs: list[Tensor], control: list[Operation], error: Exception
    ) -> Built:
        types = self._declared_types(node, attrs, inputs)
        if types is None:
            types = unknown.output_types(node, attrs, self._uses.get(node.name, {}))
        shapes = [None] * len(types)
        built = self._add_operation(node.op, self.name_of(node.name), inputs, control, types, shapes, attrs)
        is_sound = isinstance(error, Unsupported | NotImplementedError | errors.UnimplementedError)
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        built.op.refusal = (errors.UnimplementedError if is_sound else errors.InvalidArgumentError)(None, None, reason)
        self.source.keep_definitions(node)
        _learn_shapes(built.outputs, attrs.get("output_shapes") if node.op == "IteratorGetNext" else (), built.op.name)
        return built

    def _declared_types(self, node: Any, attrs: dict[str, Any], inputs: list[Tensor]) -> list[DType] | None:
        signature = None if node.op in _HAS_REGIONS else self.source.signature(node.op)
        if signature is None:
            return None
        known = self.source.defaults(node.op) | attrs
        with contextlib.suppress(ValueError):
            attributes.infer(known, signature, [x.dtype for x in inputs])
        defaults = {name: attribute.default for name, attribute in signature.attrs.items()}
        return attributes.types_of(signature.outputs, defaults | known)

    @functools.cached_property
    def _uses(self) -> dict[str, unknown.Uses]:
        uses = unknown.find_uses(self._nodes, self.source, self._wanted)
        for key, tensor in self._replaced.items():
            name, _, port = key.partition(":")
            if port and uses[name].get(int(port)) is None:
                uses[name][int(port)] = tensor.dtype
        return uses

    def _add_operation(
        self,
        op_type: str,
        name: str,
        inputs: list[Tensor],
        control: list[Operation],
        types: Sequence[DType],
        shapes: Sequence[Any],
        attrs: dict[str, Any],
    ) -> Built:
        with self._after(control):
            op = self.graph.add_operation(op_type, inputs, types, shapes, attrs, f"{name}/")
        if control:  # A block leaves out those that are inputs too, but an input can be fed.
            op.control_inputs = list(dict.fromkeys([*op.control_inputs, *control]))
        return Built(op, list(op.outputs))

    def _after(self, control: list[Operation]) -> contextlib.AbstractContextManager[None]:
        return self.graph.control_dependencies(control) if control else contextlib.nullcontext()

    @contextlib.contextmanager
    def _parts_of(self, name: str) -> Iterator[None]:
        """For a node that becomes several operations: they are named after it, and none stays if it fails."""
        with self.graph._all_or_nothing(), self.graph.name_scope(f"{name}/"):
            yield

    def _colocation(self, group: bytes) -> bytes:
        return b"loc:@" + self.name_of(group.removeprefix(b"loc:@").decode(errors="replace")).encode()

    def _choose_names(self, node_names: Sequence[str]) -> dict[str, str]:
        """A name that an operation of the graph already has gets a suffix."""
        names = {name: self._prefix + name for name in node_names}
        taken = set(names.values())
        for node_name, name in names.items():
            if self.graph._has_operation(name):
                candidates = (f"{name}_{k}" for k in itertools.count(1))
                names[node_name] = next(x for x in candidates if x not in taken and not self.graph._has_operation(x))
                taken.add(names[node_name])
        self.graph._reserve_names(names.values())
        return names


def _learn_shapes(outputs: Sequence[Tensor], recorded: Any, name: str) -> None:
    """Recorded shapes keep what `set_shape` said. They are often stale, so they only add to what the rules found."""
    if isinstance(recorded, tuple) and len(recorded) == len(outputs):
        for x, shape in zip(outputs, recorded):
            if x.op.name == name and isinstance(shape, TensorShape) and x.shape.is_compatible_with(shape):
                x.set_shape(shape)
