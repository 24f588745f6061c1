"""Object code on disk. The cache is disposable: whatever goes wrong with it costs a compilation and nothing else."""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

import llvmlite
import platformdirs

_PACKAGE = Path(__file__).parents[1]
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    return Path(os.environ.get("JITGRAPH_CACHE_DIR") or platformdirs.user_cache_dir("jitgraph"))


@functools.cache
def _compiler_version() -> bytes:
    """The compiler's own source stands for its version, so no change to it can meet stale code."""
    sources = sorted(path for package in ("codegen", "ir") for path in (_PACKAGE / package).rglob("*.py"))
    return hashlib.sha256(b"".join([llvmlite.__version__.encode(), *map(Path.read_bytes, sources)])).digest()


def _path(key: str) -> Path:
    return folder() / f"{hashlib.sha256(_compiler_version() + key.encode()).hexdigest()[:40]}.o"


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def load(key: str) -> bytes | None:
    path = _path(key)
    with contextlib.suppress(OSError), path.open("rb") as file:
        content = file.read()
        code, checksum = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
        # This code will run, so only the user's own files are trusted.
        if os.fstat(file.fileno()).st_uid == os.geteuid() and checksum == _checksum(path, code):
            return code
    return None


def save(key: str, code: bytes) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(".tmp", dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(code + _checksum(path, code))
            os.replace(temporary, path)
        finally:
            Path(temporary).unlink(missing_ok=True)
