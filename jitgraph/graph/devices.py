"""Device names such as "/job:worker/device:GPU:0": parsing them, merging them, and their canonical form."""

from __future__ import annotations

import functools
from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")
_SHORT_TYPES = ("CPU", "GPU")


class DeviceSpec:
    """A device name whose parts may each be left open, as None."""

    def __init__(
        self,
        job: str | None = None,
        replica: int | None = None,
        task: int | None = None,
        device_type: str | None = None,
        device_index: int | None = None,
    ) -> None:
        self.job = None if job is None else str(job)
        self.replica = None if replica is None else int(replica)
        self.task = None if task is None else int(task)
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type
        self.device_index = None if device_index is None else int(device_index)

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        return cls(**_parse(spec))

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Replaces every part with that of `spec`."""
        vars(self).update(vars(self.from_string(spec)))
        return self

    def merge_from(self, dev: DeviceSpec) -> None:
        """Takes over the parts that `dev` specifies."""
        vars(self).update(dev._specified())

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """Returns a copy in which the parts that `dev` specifies win."""
        return self.replace(**dev._specified())

    def replace(self, **kwargs: Any) -> DeviceSpec:
        return type(self)(**(self._specified() | kwargs))

    def to_string(self) -> str:
        specified = self._specified()
        text = "".join(f"/{field}:{specified[field]}" for field in ("job", "replica", "task") if field in specified)
        if self.device_type is not None:
            text += f"/device:{self.device_type}:{specified.get('device_index', '*')}"
        return text

    def _specified(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in _FIELDS if getattr(self, field) is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())


def _parse(spec: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for part in filter(None, spec.split("/")):
        match part.split(":"):
            case ["job" | "replica" | "task" as field, value]:
                fields[field] = value
                continue
            case ["device", device_type, *index] if len(index) <= 1:
                pass
            case [device_type, *index] if device_type.upper() in _SHORT_TYPES and len(index) <= 1:
                device_type = device_type.upper()
            case _:
                raise ValueError(f"Unknown attribute: '{part.partition(':')[0]}' in '{spec}'")

        if "device_type" in fields:
            raise ValueError(f"Cannot specify multiple device types: {spec}")
        fields["device_type"] = device_type
        if index and index[0] != "*":
            fields["device_index"] = index[0]
    return fields


def device_name(device: str | DeviceSpec | None) -> str:
    """Returns a device as text, without changing how a string spells it."""
    return device.to_string() if isinstance(device, DeviceSpec) else device or ""


def canonical_name(device: str | DeviceSpec | None) -> str:
    return merge_names("", device_name(device))


@functools.lru_cache(maxsize=1024)
def merge_names(outer: str, inner: str) -> str:
    """Returns the canonical name of `inner`, with its open parts filled from `outer`."""
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
