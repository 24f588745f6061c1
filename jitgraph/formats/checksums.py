"""CRC-32C, as checkpoints and record files store it."""

from typing import Any

import numpy as np

_MASK_OFFSET = 0xA282EAD8


def crc32c(data: Any, so_far: int = 0) -> int:
    """The checksum of any contiguous buffer. `so_far` is that of the bytes before it."""
    import google_crc32c

    # The library takes bytes and arrays, but neither memoryviews nor bytearrays.
    buffer: Any = data if isinstance(data, bytes) else np.frombuffer(data, np.uint8)
    return google_crc32c.extend(so_far, buffer)


def mask(crc: int) -> int:
    """Scrambles a checksum for storage, since the checksum of data that holds checksums is weak."""
    return ((crc >> 15 | crc << 17) + _MASK_OFFSET) & 0xFFFFFFFF


def masked_crc32c(data: Any) -> int:
    return mask(crc32c(data))
