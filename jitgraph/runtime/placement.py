"""The devices of a session, and whether a graph's requests for devices can be met."""

from collections.abc import Iterable
from typing import Any

from jitgraph.graph import errors
from jitgraph.graph.devices import DeviceSpec
from jitgraph.graph.operation import Operation
from jitgraph.proto import messages

_NOMINAL_MEMORY = 256 << 20  # What TensorFlow reports for a CPU. It limits nothing.


class Placement:
    def __init__(self, config: Any) -> None:
        count = config.device_count.get("CPU", 1)
        if count < 1:
            raise errors.NotFoundError(None, None, "No CPU devices are available in this process")
        self._devices = [DeviceSpec("localhost", 0, 0, "CPU", index) for index in range(count)]
        self._soft = config.allow_soft_placement
        self._logs = config.log_device_placement
        self._placed: set[Operation] = set()
        if self._logs:
            print("Device mapping:", *(device.to_string() for device in self._devices), sep="\n")

    def describe(self) -> list[Any]:
        return [
            messages.DeviceAttributes(name=device.to_string(), device_type="CPU", memory_limit=_NOMINAL_MEMORY)
            for device in self._devices
        ]

    def place(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if (op.device or self._logs) and op not in self._placed:
                device = self._choose(op)
                self._placed.add(op)
                if self._logs:
                    print(f"{op.name}: ({op.type}): {device.to_string()}")

    def _choose(self, op: Operation) -> DeviceSpec:
        request = DeviceSpec.from_string(op.device)
        matching = [device for device in self._devices if device.make_merged_spec(request) == device]
        if matching or self._soft:
            return (matching or self._devices)[0]
        available = ", ".join(device.to_string() for device in self._devices)
        raise errors.InvalidArgumentError(
            None,
            op,
            f"Cannot assign a device for operation {op.name}: it was explicitly assigned to {op.device} but available "
            f"devices are [ {available} ]. Set allow_soft_placement in the session's config to run it on the CPU.",
        )
