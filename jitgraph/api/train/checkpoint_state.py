"""The text file called `checkpoint`, which names the checkpoints of a folder, and what else looks after their files."""

import contextlib
import ntpath
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf import text_format

from jitgraph.formats import atomic
from jitgraph.formats.atomic import AnyPath
from jitgraph.formats.bundle_writing import remove_bundle
from jitgraph.formats.checkpoints import leading_files, matching_files
from jitgraph.formats.untrusted import Source
from jitgraph.proto import messages

STATE_FILENAME = "checkpoint"
MOST_STATE_BYTES = 64 << 20


def state_path(folder: AnyPath, latest_filename: AnyPath | None) -> str:
    return os.path.join(os.fsdecode(folder), os.fsdecode(latest_filename or STATE_FILENAME))


def meta_graph_path(checkpoint: str, suffix: str) -> str:
    """All the shards of a V1 checkpoint have one MetaGraph."""
    return re.sub(r"-[\d?]+-of-\d+$", "", checkpoint) + f".{suffix}"


def checkpoint_exists(checkpoint_prefix: AnyPath) -> bool:
    return bool(leading_files(os.fsdecode(checkpoint_prefix)))


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[AnyPath]) -> list[float]:
    """When each of those that exist was written."""
    found = (leading_files(os.fsdecode(prefix)) for prefix in checkpoint_prefixes)
    return [os.path.getmtime(files[0]) for files in found if files]


def remove_checkpoint(
    checkpoint_prefix: AnyPath, checkpoint_format_version: int = messages.SaverDef.V2, meta_graph_suffix: str = "meta"
) -> None:
    prefix = os.fsdecode(checkpoint_prefix)
    is_bundle = checkpoint_format_version == messages.SaverDef.V2
    if is_bundle:
        remove_bundle(prefix)
    for path in [*([] if is_bundle else matching_files(prefix)), meta_graph_path(prefix, meta_graph_suffix)]:
        with atomic.op_errors(path), contextlib.suppress(FileNotFoundError):
            os.remove(path)


def get_checkpoint_state(checkpoint_dir: AnyPath, latest_filename: AnyPath | None = None) -> Any:
    """The folder's CheckpointState, with paths that can be restored from, or None if it has none."""
    folder, path = os.fsdecode(checkpoint_dir), state_path(checkpoint_dir, latest_filename)
    if not os.path.isfile(path):
        return None
    source = Source(path)
    if source.size > MOST_STATE_BYTES:
        raise source.damaged(f"it has more than {MOST_STATE_BYTES} bytes")
    try:
        state = text_format.Merge(source.read(0, source.size).decode("utf-8-sig"), messages.CheckpointState())
    except (text_format.ParseError, ValueError) as error:
        raise source.damaged(str(error)) from None
    paths = [state.model_checkpoint_path, *state.all_model_checkpoint_paths]
    if not paths[0] or "\0" in "".join(paths):
        raise source.damaged("it names no checkpoint")
    state.model_checkpoint_path, *others = (_located(folder, written) for written in paths)
    state.all_model_checkpoint_paths[:] = others
    return state


def _located(folder: str, written: str) -> str:
    """A checkpoint that is not where it was written may have moved with its folder, even from Windows."""
    named, beside = os.path.join(folder, written), os.path.join(folder, ntpath.basename(written))
    return beside if named != beside and not checkpoint_exists(named) and checkpoint_exists(beside) else named


def latest_checkpoint(checkpoint_dir: AnyPath, latest_filename: AnyPath | None = None) -> str | None:
    """The path of the checkpoint that was saved last in a folder, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    return state.model_checkpoint_path if state and checkpoint_exists(state.model_checkpoint_path) else None


def generate_checkpoint_state_proto(
    save_dir: AnyPath,
    model_checkpoint_path: AnyPath,
    all_model_checkpoint_paths: Iterable[AnyPath] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    """A CheckpointState. If `save_dir` is a relative path, the other relative paths are made relative to it."""
    folder, latest = os.fsdecode(save_dir), os.fsdecode(model_checkpoint_path)
    paths = [os.fsdecode(path) for path in all_model_checkpoint_paths or ()]
    if paths[-1:] != [latest]:
        paths.append(latest)
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(f"Checkpoint timestamps, if provided, must match checkpoint paths: {paths}")
    if not os.path.isabs(folder):
        paths = [path if os.path.isabs(path) else os.path.relpath(path, folder or os.curdir) for path in paths]
    return messages.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state(
    save_dir: AnyPath,
    model_checkpoint_path: AnyPath,
    all_model_checkpoint_paths: Iterable[AnyPath] | None = None,
    latest_filename: AnyPath | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replaces the folder's `checkpoint` file."""
    path = state_path(save_dir, latest_filename)
    if os.path.abspath(path) == os.path.abspath(os.fsdecode(model_checkpoint_path)):
        raise RuntimeError(f"Save path '{path}' conflicts with path used for checkpoint state.")
    times = all_model_checkpoint_timestamps, last_preserved_timestamp
    state = generate_checkpoint_state_proto(save_dir, model_checkpoint_path, all_model_checkpoint_paths, *times)
    write_state(path, state)


def write_state(path: str, state: Any) -> None:
    with atomic.replacing(path) as file:
        file.write(text_format.MessageToString(state, as_utf8=False).encode())
