"""Files that appear whole or not at all, and TensorFlow's errors for what the file system refuses."""

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import BinaryIO

from jitgraph.graph import errors

AnyPath = str | bytes | os.PathLike

_ERROR_TYPES = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    errno.EINVAL: errors.InvalidArgumentError,
    errno.ENAMETOOLONG: errors.InvalidArgumentError,
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), errors.PermissionDeniedError),
    **dict.fromkeys((errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY), errors.FailedPreconditionError),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE), errors.ResourceExhaustedError),
}


@contextlib.contextmanager
def op_errors(path: AnyPath) -> Iterator[None]:
    """Turns an `OSError` into the `OpError` that TensorFlow raises for it, which names `path`."""
    try:
        yield
    except OSError as error:
        error_type = _ERROR_TYPES.get(error.errno or 0, errors.UnknownError)
        raise error_type(None, None, f"{os.fsdecode(path)}; {error.strerror or error}") from None


def temporary_name(path: AnyPath) -> str:
    """An unused name beside `path`. It is hidden, so that no pattern for `path` matches it."""
    return os.path.join(os.path.dirname(os.fsdecode(path)), f".tmp-{os.urandom(8).hex()}")


def discard(path: AnyPath) -> None:
    """Removes a file that nobody needs, if it can."""
    with contextlib.suppress(OSError):
        os.remove(path)


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A new binary file, which takes the place of `path` only if the block succeeds."""
    temporary = temporary_name(path)
    try:
        with op_errors(path):
            with open(temporary, "xb") as file:
                yield file
            os.replace(temporary, path)
    except BaseException:
        discard(temporary)
        raise
