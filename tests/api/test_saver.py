"""Saver, the `checkpoint` file and the readers. Names and errors are those of TensorFlow 1.15."""

import os
import time
import tracemalloc

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.ops import raw

KINDS = pytest.mark.parametrize("resource", [False, True])


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, **values):
    with tf.Graph().as_default(), tf.Session() as session:
        for name, value in values.items():
            tf.Variable(value, name=name)
        session.run(tf.global_variables_initializer())
        return tf.train.Saver().save(session, path, write_meta_graph=False)


def test_nodes():
    tf.Variable([1.0, 2.0], name="b")
    tf.Variable(3, name="a", use_resource=True)
    saver_def = tf.train.Saver().as_saver_def()
    names = [op.name.removeprefix("save/") for op in tf.get_default_graph().get_operations() if "save/" in op.name]
    assert " ".join(names) == (
        "filename/input filename Const SaveV2/tensor_names SaveV2/shape_and_slices SaveV2 control_dependency "
        "RestoreV2/tensor_names RestoreV2/shape_and_slices RestoreV2 Identity AssignVariableOp Assign restore_all"
    )
    assert (saver_def.filename_tensor_name, saver_def.max_to_keep, saver_def.version) == ("save/Const:0", 5, 2)
    scoped = tf.train.Saver.from_proto(saver_def, "outer")
    assert scoped.saver_def.restore_op_name == "outer/save/restore_all"
    assert (scoped.to_proto("outer"), scoped.to_proto("other")) == (saver_def, None)


@KINDS
@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("version", [1, 2])
def test_round_trip_compiles_nothing(session, resource, sharded, version, tmp_path):
    values = [np.float16([1, 2]), np.int64(3), np.array([b"a", b""], object), np.zeros((0, 2)), np.complex64([1j])]
    variables = [tf.Variable(value, use_resource=resource) for value in values]
    with tf.device("/cpu:0"):
        variables.append(tf.Variable(b"text", use_resource=resource))
    saver = tf.train.Saver(sharded=sharded, write_version=version)
    session.run(tf.global_variables_initializer())
    (folder := tmp_path / "模型 [1]").mkdir()
    path = saver.save(session, folder / "m", tf.constant(4))
    assert tf.train.latest_checkpoint(os.fsencode(folder)) == path
    assert (folder / "m-4.meta").exists()
    saver.restore(session, path)
    assert session.stats.compilations == 0

    with tf.Session(mode="interpret") as other:
        saver.restore(other, path)
        np.testing.assert_equal(other.run(variables), [*values, b"text"])


@KINDS
def test_restore_reaches_compiled_code(session, resource):
    total = tf.reduce_sum(tf.Variable([0.0, 0.0], name="w", use_resource=resource) * 2)
    saver = tf.train.Saver()
    for value in (1.0, 2.0, 3.0):
        saver.restore(session, save("m", w=[value, value]))
        assert [session.run(total) for _ in range(3)] == [4 * value] * 3


@KINDS
def test_maps_reshaping_and_slices(session, resource):
    path = save("m", w=np.arange(6).reshape(2, 3))
    flat, left, right = (tf.Variable(np.zeros(shape, int), use_resource=resource) for shape in (6, (2, 1), (2, 2)))
    tf.train.Saver({"w": flat}, reshape=True).restore(session, path)
    assert session.run(flat).tolist() == [0, 1, 2, 3, 4, 5]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"6 values.* for w"):
        tf.train.Saver({"w": left}, reshape=True).restore(session, path)

    left._set_save_slice_info(tf.Variable.SaveSliceInfo("w", [2, 3], [0, 0], [2, 1]))
    right._set_save_slice_info(tf.Variable.SaveSliceInfo("w", [2, 3], [0, 1], [2, 2]))
    saver = tf.train.Saver([left, right])
    saver.restore(session, path)
    assert session.run(right).tolist() == [[1, 2], [4, 5]]
    assert tf.train.load_variable(saver.save(session, "again"), "w:0").tolist() == [[0, 1, 2], [3, 4, 5]]


def old_style_restore(variables):
    """What a MetaGraph from before 2016 holds: an op for each variable, each waiting for the one before."""
    path, assignments = tf.placeholder(tf.string), []
    for variable in variables:
        with tf.control_dependencies(assignments[-1:]):
            value = raw.RestoreSlice(path, variable.op.name, "", dt=tf.float32)
            assignments.append(variable.assign(value, read_value=False))
    restore = tf.group(assignments)
    return lambda session, prefix: session.run(restore, {path: prefix})


@KINDS
@pytest.mark.parametrize("make_restore", [old_style_restore, lambda variables: tf.train.Saver(variables).restore])
@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        ({}, tf.errors.NotFoundError, "Key z not found in checkpoint"),
        ({"z": [5.0]}, tf.errors.InvalidArgumentError, "shapes of both tensors to match.* variable z "),
        ({"z": [5, 5]}, tf.errors.InvalidArgumentError, "tensor_name = z; expected dtype"),
        ({"z": [5.0, 5.0]}, tf.errors.DataLossError, "m.data-00000-of-00001 .*Checksum does not match for z"),
    ],
)
def test_failed_restore_changes_nothing(session, resource, make_restore, last, error, message):
    a, unset, z = (tf.Variable([0.0, 0.0], name=name, use_resource=resource) for name in ("a", "unset", "z"))
    session.run([a.initializer, z.initializer])
    path = save("m", a=[5.0, 5.0], unset=[5.0, 5.0], **last)
    if error is tf.errors.DataLossError:
        with open("m.data-00000-of-00001", "r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"!")
    with pytest.raises(error, match=message):
        make_restore([a, unset, z])(session, path)
    assert not np.any(session.run([a, z]))
    assert not session.run(tf.is_variable_initialized(unset))


def test_large_restore_is_all_or_nothing_too(session):
    variables = [tf.Variable(tf.zeros([400_000]), name=name) for name in "abc"]
    saver = tf.train.Saver()
    saver.restore(session, save("good", **{name: np.full(400_000, k, np.float32) for k, name in enumerate("abc")}))
    save("bad", **dict.fromkeys("abc", np.full(400_000, 9, np.float32)))
    with open("bad.data-00000-of-00001", "r+b") as file:
        file.seek(2_000_000)
        file.write(b"!")
    with pytest.raises(tf.errors.DataLossError, match="does not match for b"):
        saver.restore(session, "bad")
    assert [np.unique(value).tolist() for value in session.run(variables)] == [[0], [1], [2]]


def test_ops_on_their_own(session):
    session.run(raw.Save("old", ["x"], [tf.constant([1, 2])]))
    restored = raw.Restore("ol?", "x", dt=tf.int32)
    variable = tf.Variable([0, 0])
    with tf.control_dependencies([variable.assign(restored)]):
        assert session.run(restored + variable.read_value()).tolist() == [2, 4]
    assert session.run(raw.RestoreV2("old", ["x"], ["2 1,1"], dtypes=[tf.int32])) == [[2]]
    assert session.run(raw.ShardedFilename("m", 1, 12)) == b"m-00001-of-00012"
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        session.run(raw.Restore("absent", "x", dt=tf.int32))


@KINDS
def test_neither_direction_copies_the_model(session, resource):
    variable = tf.Variable(tf.zeros([size := 2_000_000]), use_resource=resource)
    saver = tf.train.Saver()
    session.run(variable.initializer)
    tracemalloc.start()
    try:
        saver.restore(session, saver.save(session, "m", write_meta_graph=False))
        assert tracemalloc.get_traced_memory()[1] < size
        with tf.Session() as fresh:
            saver.restore(fresh, "m")
        assert tracemalloc.get_traced_memory()[1] < 5 * size
    finally:
        tracemalloc.stop()


def test_rotation_and_recovery(session):
    session.run(tf.Variable(1.0).initializer)
    saver = tf.train.Saver(max_to_keep=2)
    for path in ("run/a", "run/b", "./run/a", "run/c"):
        saver.save(session, path)
    assert saver.last_checkpoints == ["./run/a", "run/c"]
    assert {name.partition(".")[0] for name in os.listdir("run")} == {"a", "c", "checkpoint"}
    state = tf.train.get_checkpoint_state("run")
    assert state.all_model_checkpoint_paths == ["run/a", "run/c"]

    resumed = tf.train.Saver(max_to_keep=2, pad_step_number=True)
    resumed.recover_last_checkpoints(["run/b", *state.all_model_checkpoint_paths])
    assert resumed.save(session, "run/d", 3) == "run/d-00000003"
    assert [tf.train.checkpoint_exists(f"run/{name}") for name in "abc"] == [False, False, True]
    tf.train.remove_checkpoint("run/d-00000003")
    assert tf.train.latest_checkpoint("run") is None


def test_one_checkpoint_is_kept_every_n_hours(session, monkeypatch):
    session.run(tf.Variable(1.0).initializer)
    hour = 0
    monkeypatch.setattr(time, "time", lambda: hour * 3600)
    saver = tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=2.5)
    for hour in range(1, 9):
        saver.save(session, "m", hour, write_meta_graph=False)
    assert [step for step in range(9) if tf.train.checkpoint_exists(f"m-{step}")] == [3, 6, 8]


@pytest.mark.parametrize("relative", [False, True])
def test_moved_folder(session, tmp_path, relative):
    session.run(tf.Variable(1.0).initializer)
    tf.train.Saver(save_relative_paths=relative).save(session, tmp_path / "run" / "m")
    assert (str(tmp_path) in (tmp_path / "run" / "checkpoint").read_text()) != relative
    os.rename("run", "moved")
    assert tf.train.latest_checkpoint("moved") == "moved/m"


def test_state_files(tmp_path):
    save("run/模型", w=1)
    state = tmp_path / "run" / "checkpoint"
    state.write_bytes('\ufeffmodel_checkpoint_path: "C:\\\\runs\\\\模型"\r\n'.encode())
    assert tf.train.latest_checkpoint("run") == "run/模型"
    tf.train.update_checkpoint_state("run", "run/b", ["run/a"], latest_filename="best")
    assert tf.train.get_checkpoint_state("run", "best").all_model_checkpoint_paths == ["run/a", "run/b"]
    assert tf.train.get_checkpoint_state("absent") is None
    for text in (b"", b'model_checkpoint_path: "m', b"\xff"):
        state.write_bytes(text)
        with pytest.raises(tf.errors.DataLossError, match="run/checkpoint"):
            tf.train.latest_checkpoint("run")


def test_readers():
    reader = tf.train.NewCheckpointReader(save("run/m", w=[[1.0, 2.0]], s="text"))
    assert tf.train.list_variables("run") == [("s", []), ("w", [1, 2])]
    assert reader.get_variable_to_dtype_map() == {"s": tf.string, "w": tf.float32}
    assert reader.debug_string() == b"s (DT_STRING) []\nw (DT_FLOAT) [1,2]\n"
    assert (reader.get_tensor("s"), reader.has_tensor("w"), reader.has_tensor("x")) == (b"text", True, False)
    with pytest.raises(tf.errors.NotFoundError, match="Key x not found"):
        reader.get_tensor("x")
    with pytest.raises(ValueError, match="Couldn't find 'checkpoint' file"):
        tf.train.load_checkpoint(".")


@KINDS
def test_init_from_checkpoint(session, resource):
    save("run/m", **{"old/a": [1.0], "old/b": [2.0], "c": [3.0]})
    names = ["new/a", "new/b", "named", "given", "newer/untouched"]
    variables = [tf.get_variable(name, initializer=[0.0], use_resource=resource) for name in names]
    tf.train.init_from_checkpoint("run", {"old/": "new/", "c": "named", "old/a": variables[3]})
    variables.append(tf.Variable(variables[0].initialized_value() * 10))
    session.run(tf.global_variables_initializer())
    assert np.ravel(session.run(variables)).tolist() == [1, 2, 3, 1, 0, 10]
    for wrong, message in [
        ({"x": "named"}, "x is not found"),
        ({"c": tf.Variable(1.0)}, "Shape"),
        ({"c": "new/"}, "only"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.train.init_from_checkpoint("run", wrong)


def test_bad_arguments(session):
    with pytest.raises(ValueError, match="No variables to save"):
        tf.train.Saver()
    assert tf.train.Saver(allow_empty=True).save(session, "m", write_meta_graph=False) is None
    saver = tf.train.Saver(defer_build=True)
    variable = tf.Variable(1.0)
    with pytest.raises(RuntimeError, match="build"):
        saver.save(session, "m")
    saver.build()
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized"):
        saver.save(session, "m")
    session.run(variable.initializer)
    for call, error, message in [
        (lambda: tf.train.Saver({"a": variable, "b": variable}), ValueError, "two names"),
        (lambda: tf.train.Saver([tf.constant(1)]), TypeError, "not a Variable"),
        (lambda: tf.train.Saver(variable), TypeError, "dict or a list"),
        (lambda: saver.save(session, "no/such/m"), ValueError, "Parent directory"),
        (lambda: saver.save(session, "checkpoint"), ValueError, "collides"),
        (lambda: saver.restore(session, None), ValueError, "None"),
        (lambda: saver.restore(session, "absent"), ValueError, "not a valid checkpoint"),
        (lambda: saver.restore(session, "."), tf.errors.DataLossError, "directory"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert os.listdir() == []
