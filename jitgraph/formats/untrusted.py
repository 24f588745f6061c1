"""Reading parts of a file whose sizes and offsets may be wrong. All damage is a `DataLossError` that names it."""

import os
import weakref
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from jitgraph.formats import atomic
from jitgraph.graph import errors


def damaged(path: str, reason: str) -> errors.OpError:
    return errors.DataLossError(None, None, f"{path} is damaged: {reason}")


def varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


class Source:
    """An open file. It keeps its contents even if another takes its name, and threads may share it."""

    def __init__(self, path: str) -> None:
        self.path = path
        with atomic.op_errors(path):
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # A pipe must not make it wait.
            weakref.finalize(self, os.close, self._descriptor)
            self.size = os.fstat(self._descriptor).st_size

    def damaged(self, reason: str) -> errors.OpError:
        return damaged(self.path, reason)

    def check_holds(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise self.damaged(f"it has {self.size} bytes, but should have {size} from offset {offset}")

    def read(self, offset: int, size: int) -> bytes:
        self.check_holds(offset, size)
        self.read_into(offset, buffer := np.empty(size, np.uint8))
        return buffer.tobytes()

    def read_into(self, offset: int, buffer: np.ndarray) -> None:
        """Fills a vector of bytes."""
        done = 0
        while done < len(buffer):
            with atomic.op_errors(self.path):
                count = os.preadv(self._descriptor, [buffer[done:].data], offset + done)
            if not count:
                raise self.damaged("it was truncated while being read")
            done += count

    def varints(self, data: bytes, position: int, count: int) -> tuple[list[int], int]:
        """Decodes numbers from some of this file's bytes, and returns them with the position that follows."""
        numbers: list[int] = []
        number = shift = 0
        while len(numbers) < count:
            if position >= len(data) or shift > 63:
                raise self.damaged("a number does not end")
            byte = data[position]
            position += 1
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                numbers.append(number)
                number = shift = 0
        return numbers, position

    def parse(self, message_type: Any, data: bytes) -> Any:
        try:
            return message_type.FromString(data)
        except (DecodeError, UnicodeDecodeError):
            raise self.damaged(f"an entry is not a {message_type.__name__}") from None
