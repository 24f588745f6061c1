"""`Variable.SaveSliceInfo`: which block of a larger variable a variable is saved as."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jitgraph.graph.names import into_scope, out_of_scope
from jitgraph.proto import messages


class SaveSliceInfo:
    """The block of shape `var_shape` at `var_offset`, in the checkpoint's tensor `full_name`."""

    def __init__(
        self,
        full_name: str = "",
        full_shape: Sequence[int] = (),
        var_offset: Sequence[int] = (),
        var_shape: Sequence[int] = (),
        save_slice_info_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if proto := save_slice_info_def:
            full_name = into_scope(proto.full_name, import_scope)
            full_shape, var_offset, var_shape = proto.full_shape, proto.var_offset, proto.var_shape
        self.full_name = full_name
        self.full_shape = list(full_shape)
        self.var_offset = list(var_offset)
        self.var_shape = list(var_shape)

    @property
    def spec(self) -> str:
        """The slice as save and restore ops take it, such as "4 6 0,2:0,6"."""
        shape = " ".join(map(str, self.full_shape))
        extents = ":".join(f"{offset},{size}" for offset, size in zip(self.var_offset, self.var_shape))
        return f"{shape} {extents}"

    def to_proto(self, export_scope: str | None = None) -> Any:
        return messages.SaveSliceInfoDef(
            full_name=out_of_scope(self.full_name, export_scope),
            full_shape=self.full_shape,
            var_offset=self.var_offset,
            var_shape=self.var_shape,
        )
