"""Signatures as files hold them: from a record to an `OpDef`, and from a file's `OpDef` to a signature."""

from __future__ import annotations

from typing import Any

from jitgraph.graph import dtypes
from jitgraph.graph.operation import Operation
from jitgraph.graph.serialize import attr_value
from jitgraph.ops.record import RECORDS, OpRecord
from jitgraph.ops.signature import REQUIRED, Argument, Attribute, Signature
from jitgraph.proto import messages

_CHECKS_AND_CALLBACKS = frozenset({"Assert", "CheckNumerics", "PyFunc"})


def op_def(op_type: str) -> Any:
    """The OpDef of an op type, or None if there is no record of it."""
    record = RECORDS.get(op_type)
    return None if record is None else described(op_type, record.signature, is_stateful(record))


def described(op_type: str, signature: Signature, stateful: bool = False) -> Any:
    return messages.OpDef(
        name=op_type,
        input_arg=map(_arg_def, signature.inputs),
        output_arg=map(_arg_def, signature.outputs),
        attr=map(_attr_def, signature.attrs.values()),
        is_stateful=stateful,
    )


def is_stateful(record: OpRecord) -> bool:
    """Whether two runs on equal inputs may differ, or it matters that it runs at all."""
    opens_handle = any(argument.dtype is dtypes.resource for argument in record.signature.inputs)
    return record.state is not None or opens_handle or record.name in _CHECKS_AND_CALLBACKS


def _arg_def(argument: Argument) -> Any:
    arg = messages.OpDef.ArgDef(name=argument.name, number_attr=argument.count_attr, is_ref=argument.is_ref)
    if argument.dtype is not None:
        arg.type = argument.dtype.as_datatype_enum
    elif argument.is_list and not argument.count_attr:
        arg.type_list_attr = argument.type_attr
    else:
        arg.type_attr = argument.type_attr
    return arg


def _attr_def(attribute: Attribute) -> Any:
    kind = attribute.kind
    return messages.OpDef.AttrDef(
        name=attribute.name,
        type=f"list({kind[:-1]})" if kind.endswith("s") else kind,
        default_value=None if attribute.default is REQUIRED else attr_value(attribute.default),
        allowed_values=attr_value(attribute.allowed) if attribute.allowed else None,
    )


def arguments_of(definition: Any) -> Signature:
    """The inputs and outputs of an OpDef. Raises TypeError if it names a type that does not exist here."""
    return Signature(tuple(map(_argument, definition.input_arg)), tuple(map(_argument, definition.output_arg)), {})


def _argument(arg: Any) -> Argument:
    type_attr = arg.type_attr or arg.type_list_attr or None
    dtype = None if type_attr else dtypes.as_dtype(arg.type)
    is_list = bool(arg.number_attr or arg.type_list_attr)
    return Argument(arg.name, dtype, type_attr, arg.number_attr or None, is_list, arg.is_ref)


def _op_def_of(op: Operation) -> Any:
    """The OpDef of this operation's type. For a type without a record, it is the one that its file gave, if any."""
    return op_def(op.type) or op.graph.imported_op_defs.get(op.type)


Operation.op_def = property(_op_def_of)
