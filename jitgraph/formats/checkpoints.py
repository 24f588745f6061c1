"""Finds the files that a checkpoint's path stands for, and opens them in whichever format they have."""

import glob
import os

from jitgraph.formats.bundles import Bundle, index_path
from jitgraph.formats.slice_tables import SliceTables
from jitgraph.formats.stored import Checkpoint
from jitgraph.graph import errors


def matching_files(pattern: str) -> list[str]:
    """What exists under its literal name is not taken for a pattern, so folders may have brackets in theirs."""
    if os.path.exists(pattern):
        return [pattern]
    folder, name = os.path.split(pattern)
    return sorted(glob.glob(os.path.join(glob.escape(folder) if os.path.isdir(folder) else folder, name)))


def leading_files(path: str) -> list[str]:
    """The files that show a checkpoint to exist: the index of a V2 one, or the shards of a V1 one."""
    return matching_files(index_path(path)) or matching_files(path)


def open_checkpoint(path: str) -> Checkpoint:
    """`path` is the prefix of a V2 checkpoint, or the file or the pattern of files of a V1 one."""
    if os.path.exists(index_path(path)):
        return Bundle(path)
    if files := matching_files(path):
        return SliceTables(path, files)
    raise errors.NotFoundError(None, None, f"Failed to find any matching files for {path}")
