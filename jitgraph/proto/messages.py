"""The message classes, by TensorFlow's names: `messages.GraphDef`, `messages.ConfigProto`, `messages.DataType`.

They are made from a compiled descriptor set, because generated code would pin the version of the protobuf
runtime. They live in a pool of their own, so TensorFlow and TensorBoard can load in the same process.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def _reduce(message: Any) -> tuple[type, tuple[()], Any]:
    # Protobuf's own method looks nested classes up in the default pool, where these are not.
    return type(message), (), message.__getstate__()


def _message_class(descriptor: Any) -> type:
    """Makes a class, and those nested in it, that pickle can find by name in this module."""
    cls: Any = message_factory.GetMessageClass(descriptor)
    cls.__module__ = __name__
    cls.__qualname__ = descriptor.full_name.removeprefix("jitgraph.")
    cls.__reduce__ = _reduce
    for nested in descriptor.nested_types:
        setattr(cls, nested.name, _message_class(nested))
    return cls


def _load() -> dict[str, Any]:
    """Every top-level message and enum, by name."""
    compiled = Path(__file__).with_name("descriptors.pb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    loaded: dict[str, Any] = {}
    for file_proto in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        file = pool.AddSerializedFile(file_proto.SerializeToString())
        for name, message in file.message_types_by_name.items():
            loaded[name] = _message_class(message)
        for name, enum in file.enum_types_by_name.items():
            loaded[name] = EnumTypeWrapper(enum)
    return loaded


globals().update(_load())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
