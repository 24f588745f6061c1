"""Whichever file operation of a save fails or is its last, the folder's latest checkpoint is whole."""

import builtins
import errno
import itertools
import os
import shutil

import pytest

import jitgraph as tf

WRITING_CALLS = ["replace", "link", "remove", "mkdir", "rmdir"]


class Disk:
    """Calls `before` ahead of each operation that changes a file."""

    def __init__(self, patch, before, has_links=True):
        self._before, self._busy = before, False
        for name in WRITING_CALLS:
            patch.setattr(os, name, self._watched(getattr(os, name)))
        if not has_links:
            patch.setattr(os, "link", lambda *paths: self._refuse())
        create = self._watched(plain := open)
        patch.setattr(
            builtins,
            "open",
            lambda path, mode="r", **k: self._file(create(path, mode)) if "x" in mode else plain(path, mode, **k),
        )

    def _refuse(self):
        raise OSError(errno.EPERM, "Operation not permitted")

    def _file(self, file):
        file.write, file.flush = self._watched(file.write), self._watched(file.flush)
        return file

    def _watched(self, function):
        def call(*arguments):
            if not self._busy:
                self._busy = True
                try:
                    self._before()
                finally:
                    self._busy = False
            return function(*arguments)

        return call


class Model:
    def __init__(self, sharded):
        self.variables = [tf.Variable([0, 0], name="a")]
        with tf.device("/cpu:0"):
            self.variables.append(tf.Variable([0, 0], name="b"))
        self.saver = tf.train.Saver(sharded=sharded, max_to_keep=1)
        self.session = tf.Session(mode="interpret")

    def save(self, value, path):
        for variable in self.variables:
            variable.load([value, value], self.session)
        self.saver.save(self.session, path)

    def latest(self, folder):
        """The one value that fills the latest checkpoint."""
        path = tf.train.latest_checkpoint(folder)
        assert tf.MetaGraphDef.FromString((folder / f"{os.path.basename(path)}.meta").read_bytes()).saver_def.version
        (value,) = {*tf.train.load_variable(path, "a"), *tf.train.load_variable(path, "b")}
        return value


@pytest.fixture(params=[False, True], ids=["whole", "sharded"])
def model(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Model(sharded=request.param)


@pytest.mark.parametrize(("name", "has_links"), [("first", True), ("first", False), ("second", True)])
def test_killed(model, tmp_path, name, has_links):
    """A kill leaves what is on disk at that moment, so a copy of the folder stands for it."""
    os.mkdir("run")
    model.save(1, "run/first")
    copies = []
    with pytest.MonkeyPatch.context() as patch:
        Disk(patch, lambda: copies.append(shutil.copytree("run", tmp_path / str(len(copies)))), has_links)
        model.save(2, f"run/{name}")
    values = [model.latest(folder) for folder in [*copies, tmp_path / "run"]]
    assert values == sorted(values) and set(values) == {1, 2}

    clean = sorted(os.listdir("run"))
    assert all(file.startswith((f"{name}.", "checkpoint")) for file in clean)
    for folder in copies:
        model.saver.set_last_checkpoints([])
        model.save(3, folder / name)
        assert model.latest(folder) == 3
        assert [file for file in sorted(os.listdir(folder)) if file.startswith((f"{name}.", "checkpoint"))] == clean


@pytest.mark.filterwarnings("ignore:An old checkpoint")
@pytest.mark.parametrize("name", ["first", "second"])
@pytest.mark.parametrize("stays_full", [False, True])
def test_full_disk(model, tmp_path, name, stays_full):
    failures = 0
    for failing in itertools.count():
        os.mkdir(folder := str(failing))
        model.saver.set_last_checkpoints([])
        model.save(1, f"{folder}/first")
        calls = itertools.count()

        def fill_up(calls=calls, failing=failing):
            if (call := next(calls)) == failing or (stays_full and call > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            Disk(patch, fill_up)
            try:
                model.save(2, f"{folder}/{name}")
                possible = {2}
            except tf.errors.ResourceExhaustedError:
                possible, failures = {1, 2}, failures + 1
        assert model.latest(tmp_path / folder) in possible
        if possible != {2} and not stays_full:
            assert not list((tmp_path / folder).rglob(".tmp*"))
        if next(calls) <= failing:
            break
    assert failures > 10
