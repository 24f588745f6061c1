"""Adds ops to graphs by type: `raw.MatMul(a, b, transpose_a=True, name="product")`.

Inputs are positional or by their name in the signature, and become tensors. Type and count attributes are inferred
from them, and an attribute given as None takes its default. The result is the one output, a list of the outputs, or
the operation if it has none.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from jitgraph.graph.convert import internal_convert
from jitgraph.graph.defaults import graph_of
from jitgraph.graph.dtypes import DType
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ops.record import RECORDS, OpRecord
from jitgraph.ops.signature import REQUIRED, Argument
from jitgraph.ops.sizes import shape_text

if TYPE_CHECKING:  # At run time, `raw.Any` must be the op.
    from typing import Any


# With a return type, mypy crashes on the records that it reads before this module.
def __getattr__(op_type: str):  # type: ignore[no-untyped-def]
    if op_type not in RECORDS:
        raise AttributeError(f"jitgraph has no op {op_type}")
    globals()[op_type] = functools.partial(add_op, RECORDS[op_type])
    return globals()[op_type]


def add_op(record: OpRecord, /, *inputs: Any, name: str | None = None, **given: Any) -> Any:
    signature = record.signature
    inputs += tuple(given.pop(arg.name) for arg in signature.inputs[len(inputs) :] if arg.name in given)
    if len(inputs) != len(signature.inputs) or not given.keys() <= signature.attrs.keys():
        raise TypeError(f"{record.name} takes {record.declaration.removeprefix(record.name)}")
    attrs = {key: signature.attrs[key].convert(value) for key, value in given.items() if value is not None}
    leaves = [x for arg, value in zip(signature.inputs, inputs) for x in (_as_list(value) if arg.is_list else [value])]

    with name_scope(name, record.name, leaves) as scope:
        tensors = []
        for argument, value in zip(signature.inputs, inputs):
            tensors += _convert(record, argument, value, attrs)
        _complete(record, attrs)
        dtypes = [dtype for argument in signature.outputs for dtype in argument.dtypes(attrs)]
        shapes = infer_shapes(record, scope.rstrip("/"), tensors, attrs)
        op = graph_of(tensors).add_operation(record.name, tensors, dtypes, shapes, attrs, scope or record.name)

    if len(signature.outputs) == 1 and not signature.outputs[0].is_list:
        return op.outputs[0]
    return list(op.outputs) if signature.outputs else op


def infer_shapes(record: OpRecord, name: str, inputs: list[Tensor], attrs: dict[str, Any]) -> list[TensorShape]:
    try:
        return [TensorShape(sizes) for sizes in record.call(record.shape, attrs, inputs)]
    except ValueError as error:
        shapes = ", ".join(map(_shape_text, inputs))
        reason = str(error).rstrip(".")
        raise ValueError(f"{reason} for '{name}' (op: '{record.name}') with input shapes: {shapes}.") from None


def _shape_text(tensor: Tensor) -> str:
    sizes = tensor.shape.sizes
    return "?" if sizes is None else shape_text(sizes)


def _as_list(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise TypeError(f"Expected a list of tensors, not {value!r}.")
    return list(value)


def _convert(record: OpRecord, argument: Argument, value: Any, attrs: dict[str, Any]) -> list[Tensor]:
    """The tensors of one input. What they imply goes into `attrs`."""
    if not argument.is_list:
        return [_convert_one(record, argument, value, argument.name, attrs)]
    if not argument.count_attr:
        tensors = [internal_convert(x, name=f"{argument.name}_{k}") for k, x in enumerate(value)]
        attrs[str(argument.type_attr)] = tuple(tensor.dtype.base_dtype for tensor in tensors)
        return tensors
    may_be_empty = argument.dtype is not None  # No type has to be inferred from it.
    if attrs.setdefault(argument.count_attr, len(value)) != len(value) or not (value or may_be_empty):
        raise ValueError(f"List argument '{argument.name}' to '{record.name}' Op has the wrong length {len(value)}.")
    typed = next((x for x in value if isinstance(getattr(x, "dtype", None), DType)), None)
    if argument.type_attr and typed is not None:
        attrs.setdefault(argument.type_attr, typed.dtype.base_dtype)
    return [_convert_one(record, argument, x, f"{argument.name}_{k}", attrs) for k, x in enumerate(value)]


def _convert_one(record: OpRecord, argument: Argument, value: Any, name: str, attrs: dict[str, Any]) -> Tensor:
    wanted, preferred = argument.dtype, None
    if argument.type_attr:
        wanted = attrs.get(argument.type_attr)
        default = record.signature.attrs[argument.type_attr].default
        preferred = None if default is REQUIRED else default
    found = getattr(value, "dtype", None)
    if wanted is not None and isinstance(found, DType) and found.base_dtype is not wanted and not argument.is_variable:
        raise TypeError(
            f"Input '{argument.name}' of '{record.name}' Op has type {found.base_dtype.name} "
            f"that does not match type {wanted.name}."
        )
    tensor = internal_convert(value, wanted, name, as_ref=argument.is_variable, preferred_dtype=preferred)
    if argument.is_ref and not tensor.dtype.is_ref:
        raise TypeError(f"'{record.name}' Op requires that input '{argument.name}' be a mutable tensor.")
    if argument.type_attr:
        attrs[argument.type_attr] = tensor.dtype.base_dtype
    return tensor


def _complete(record: OpRecord, attrs: dict[str, Any]) -> None:
    """Fills in the defaults, and checks that the types are allowed."""
    for name, attribute in record.signature.attrs.items():
        value = attrs.setdefault(name, attribute.default)
        if value is REQUIRED:
            raise TypeError(f"'{record.name}' Op needs a value for its attribute '{name}'.")
        if attribute.allowed and value not in attribute.allowed:
            allowed = ", ".join(dtype.name for dtype in attribute.allowed)
            raise TypeError(
                f"Value passed to '{name}' of '{record.name}' Op has DataType {value.name} "
                f"not in list of allowed values: {allowed}"
            )
