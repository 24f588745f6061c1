"""`Saver`: writes the variables of a session to checkpoints, keeps the latest few, and reads them back."""

from __future__ import annotations

import numbers
import os
import time
import warnings
from collections.abc import Iterable
from typing import Any

from jitgraph.api.meta_graphs import export_meta_graph
from jitgraph.api.train import checkpoint_state
from jitgraph.api.train.checkpoint_state import checkpoint_exists, get_checkpoint_mtimes
from jitgraph.api.train.saver_graph import build_saver, saved_parts
from jitgraph.formats.atomic import AnyPath
from jitgraph.graph import errors
from jitgraph.graph.collection import GraphKeys
from jitgraph.graph.names import into_scope, is_in_scope, out_of_scope
from jitgraph.graph.scopes import get_collection
from jitgraph.proto import messages

_NODE_FIELDS = ("filename_tensor_name", "save_tensor_name", "restore_op_name")
_SECONDS_AN_HOUR = 3600


class Saver:
    """A save that is cut short leaves `latest_checkpoint` whole, and a restore that fails changes no variable."""

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,  # Variables are always restored one after another.
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = messages.SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: AnyPath | None = None,
    ) -> None:
        if builder is not None:
            raise NotImplementedError("A Saver with a custom builder is not supported.")
        if defer_build and var_list:
            raise ValueError("If `var_list` is provided then build cannot be deferred.")
        if write_version not in (messages.SaverDef.V1, messages.SaverDef.V2):
            raise ValueError(f"Unexpected write_version: {write_version}")
        self.saver_def = saver_def
        self._var_list = var_list
        self._name = name
        self._filename = os.fsdecode(filename or "model")
        self._write_version = write_version
        self._sharded = sharded
        self._reshape = reshape
        self._max_to_keep = max_to_keep
        self._keep_checkpoint_every_n_hours = keep_checkpoint_every_n_hours
        self._allow_empty = allow_empty
        self._pad_step_number = pad_step_number
        self._save_relative_paths = save_relative_paths
        self._last_checkpoints: list[tuple[str, float]] = []  # With their times, oldest first.
        self._last_preserved = time.time()
        self._is_built = False
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Adds the saver's nodes to the graph, unless it has them."""
        if self._is_built:
            return
        self.saver_def = self._add_nodes() if self.saver_def is None else _in_scope(self.saver_def, self._name)
        self._is_built = True

    def _add_nodes(self) -> Any:
        if self._var_list is None:
            self._var_list = get_collection(GraphKeys.GLOBAL_VARIABLES) + get_collection(GraphKeys.SAVEABLE_OBJECTS)
        if not (parts := saved_parts(self._var_list)):
            if self._allow_empty:
                return None
            raise ValueError("No variables to save")
        saver_def = build_saver(parts, self._name, self._filename, self._write_version, self._sharded, self._reshape)
        saver_def.max_to_keep = self._max_to_keep or 0
        saver_def.keep_checkpoint_every_n_hours = self._keep_checkpoint_every_n_hours or 0
        return saver_def

    # As a message.

    def as_saver_def(self) -> Any:
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Any:
        """The SaverDef, or None for a saver outside `export_scope`."""
        if not export_scope or self.saver_def is None:
            return self.saver_def
        if not all(is_in_scope(getattr(self.saver_def, field), export_scope) for field in _NODE_FIELDS):
            return None
        return _renamed(self.saver_def, out_of_scope, export_scope)

    @staticmethod
    def from_proto(saver_def: Any, import_scope: str | None = None) -> Saver:
        return Saver(saver_def=saver_def, name=import_scope)

    def export_meta_graph(
        self,
        filename: AnyPath | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Any:
        """The MetaGraphDef of the default graph, with this as its saver."""
        return export_meta_graph(
            filename=filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )

    # Saving and restoring.

    def save(
        self,
        sess: Any,
        save_path: AnyPath,
        global_step: Any = None,
        latest_filename: AnyPath | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Returns the path to restore from, or None if there are no variables."""
        self._check_built()
        if not hasattr(sess, "run"):
            raise TypeError(f"'sess' must be a Session; {sess}")
        prefix = self._prefix(sess, os.fsdecode(save_path), global_step)
        folder, state_name = os.path.dirname(prefix), os.fsdecode(latest_filename or checkpoint_state.STATE_FILENAME)
        if os.path.dirname(state_name):
            raise ValueError("'latest_filename' must not contain path components")
        if os.path.basename(prefix) == state_name:
            raise ValueError(f"'latest_filename' collides with 'save_path': '{state_name}' and '{prefix}'")

        path = self.saver_def and self._write_values(sess, prefix)
        if write_meta_graph:
            with sess.graph.as_default():
                self.export_meta_graph(
                    checkpoint_state.meta_graph_path(prefix, meta_graph_suffix),
                    strip_default_attrs=strip_default_attrs,
                    save_debug_info=save_debug_info,
                )
        # Only a whole checkpoint is named, and only one that is named no more is removed.
        if path and write_state:
            for expired in self._record(path, checkpoint_state.state_path(folder, state_name)):
                self._retire(*expired, meta_graph_suffix)
        return path

    def restore(self, sess: Any, save_path: AnyPath | None) -> None:
        """Gives the variables their saved values, whether or not they have any yet."""
        self._check_built()
        if self.saver_def is None:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None.")
        if not checkpoint_exists(save_path):
            raise ValueError(f"The passed save_path is not a valid checkpoint: {os.fsdecode(save_path)}")
        sess.run(self.saver_def.restore_op_name, {self.saver_def.filename_tensor_name: os.fsencode(save_path)})

    def _check_built(self) -> None:
        if not self._is_built:
            raise RuntimeError("`build()` should be called before save or restore if defer_build==True")

    def _prefix(self, sess: Any, save_path: str, step: Any) -> str:
        if step is None:
            return save_path
        number = step if isinstance(step, numbers.Integral) else sess.run(step)
        return f"{save_path}-{int(number):0{8 if self._pad_step_number else 1}d}"

    def _write_values(self, sess: Any, prefix: str) -> str:
        try:
            written = sess.run(
                self.saver_def.save_tensor_name, {self.saver_def.filename_tensor_name: os.fsencode(prefix)}
            )
        except (errors.NotFoundError, errors.FailedPreconditionError) as error:
            if os.path.isdir(os.path.dirname(prefix) or os.curdir) or "uninitialized" in error.message:
                raise
            raise ValueError(f"Parent directory of {prefix} doesn't exist, can't save.") from error
        return os.fsdecode(written)

    # The checkpoints that are kept.

    @property
    def last_checkpoints(self) -> list[str]:
        """Those that this saver will remove in time, oldest first."""
        return [path for path, _ in self._last_checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Iterable[AnyPath]) -> None:
        """Their times are unknown, so `keep_checkpoint_every_n_hours` preserves them all, as in TensorFlow."""
        self.set_last_checkpoints_with_time((path, float("inf")) for path in last_checkpoints)

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[AnyPath, float]]) -> None:
        self._last_checkpoints = [(os.fsdecode(path), moment) for path, moment in last_checkpoints_with_time]

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[AnyPath]) -> None:
        """Takes over those checkpoints of an earlier run that still exist."""
        self.set_last_checkpoints_with_time(
            (path, moment) for path in checkpoint_paths for moment in get_checkpoint_mtimes([path])
        )

    def _record(self, path: str, state_path: str) -> list[tuple[str, float]]:
        """Makes `path` the latest checkpoint, and returns the one, if any, that is now too old."""
        kept, expired = self._last_checkpoints, []
        if (most := self.saver_def.max_to_keep) > 0:
            kept = [old for old in kept if os.path.realpath(old[0]) != os.path.realpath(path)] + [(path, time.time())]
            if len(kept) > most:
                expired = [kept.pop(0)]

        folder, paths = os.path.dirname(state_path), [old for old, _ in kept if old != path] + [path]
        if self._save_relative_paths:
            folder, paths = os.curdir, [os.path.relpath(old, folder or os.curdir) for old in paths]
        state = checkpoint_state.generate_checkpoint_state_proto(folder, paths[-1], paths)
        checkpoint_state.write_state(state_path, state)
        self._last_checkpoints = kept
        return expired

    def _retire(self, path: str, moment: float, meta_graph_suffix: str) -> None:
        due = self._last_preserved + self.saver_def.keep_checkpoint_every_n_hours * _SECONDS_AN_HOUR
        if moment > due:
            self._last_preserved = due
            return
        try:
            checkpoint_state.remove_checkpoint(path, self.saver_def.version, meta_graph_suffix)
        except errors.OpError as error:
            warnings.warn(f"An old checkpoint could not be removed: {error}", stacklevel=3)


def _in_scope(saver_def: Any, scope: str | None) -> Any:
    if not isinstance(saver_def, messages.SaverDef):
        raise ValueError(f"saver_def must be a SaverDef: {saver_def}")
    for field in ("save_tensor_name", "restore_op_name"):
        if not getattr(saver_def, field):
            raise ValueError(f"saver_def must specify the {field}: {saver_def}")
    return _renamed(saver_def, into_scope, scope)


def _renamed(saver_def: Any, rename: Any, scope: str | None) -> Any:
    renamed = messages.SaverDef()
    renamed.CopyFrom(saver_def)
    for field in _NODE_FIELDS:
        setattr(renamed, field, rename(getattr(saver_def, field), scope))
    return renamed
