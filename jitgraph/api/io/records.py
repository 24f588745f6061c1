"""Writing and reading TFRecord files from Python."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from jitgraph.api.io.files import local_path
from jitgraph.formats.atomic import AnyPath
from jitgraph.formats.records import RecordWriter, read_records, zlib_window
from jitgraph.graph import errors


class TFRecordCompressionType:
    NONE = 0
    ZLIB = 1
    GZIP = 2


@dataclass
class TFRecordOptions:
    """How a file is compressed. The settings are zlib's; the sizes of buffers change no result."""

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    compression_type_map: ClassVar = {
        TFRecordCompressionType.ZLIB: "ZLIB",
        TFRecordCompressionType.GZIP: "GZIP",
        TFRecordCompressionType.NONE: "",
    }

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """One of "GZIP", "ZLIB" and "", for options, a `TFRecordCompressionType`, a name or None."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        name = cls.compression_type_map.get(kind, kind or "")
        if name not in cls.compression_type_map.values():
            raise ValueError(f'Not a valid compression_type: "{kind}"')
        return name


def _compressor(options: TFRecordOptions) -> Any:
    compression = options.get_compression_type_string(options)
    if not compression:
        return None
    settings = {
        "level": options.compression_level,
        "method": options.compression_method,
        "wbits": zlib_window(compression, (options.window_bits or zlib.MAX_WBITS) % 16),
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    try:
        return zlib.compressobj(**given)
    except ValueError:
        raise errors.InvalidArgumentError(None, None, f"zlib does not accept the settings {given}") from None


class TFRecordWriter:
    """Writes byte strings to a new TFRecord file."""

    def __init__(self, path: AnyPath, options: Any = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._writer = RecordWriter(local_path(path), _compressor(options))
        self._always_flushes = bool(options.flush_mode)

    def write(self, record: bytes) -> None:
        if not isinstance(record, bytes):
            raise TypeError(f"expected bytes, {type(record).__name__} found")
        self._writer.write(record)
        if self._always_flushes:
            self.flush()

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def tf_record_iterator(path: AnyPath, options: Any = None) -> Iterator[bytes]:
    """The records of a file, read as they are asked for."""
    return read_records(local_path(path), TFRecordOptions.get_compression_type_string(options))
