from pathlib import Path

import pytest

import jitgraph as tf


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tf.gfile.MakeDirs("d/内 层")
    Path("d/.hidden").touch()
    Path("f").write_bytes("猫\r\nb".encode())


def test_reading():
    assert tf.gfile.GFile("f").read() == "猫\r\nb"
    assert tf.gfile.Open(Path("f")).readlines() == ["猫\n", "b"]
    with tf.gfile.FastGFile(b"f", "rb") as file:
        file.seek(-3, 2)
        assert (file.read(2), file.tell(), file.size()) == (b"\r\n", 5, 6)


def test_writing_takes_text_or_bytes():
    for mode, content in ("w", b"a"), ("ab", "猫"):
        with tf.io.gfile.GFile("g", mode) as file:
            file.write(content)
    assert Path("g").read_bytes() == "a猫".encode()


def test_folders():
    assert tf.gfile.ListDirectory("d") == [".hidden", "内 层"]
    assert tf.gfile.Glob(["d/*", "f"]) == ["d/.hidden", "d/内 层", "./f"]
    assert list(tf.gfile.Walk("d")) == [("d", ["内 层"], [".hidden"]), ("d/内 层", [], [])]
    tf.gfile.MkDir("d")
    tf.gfile.Copy("f", "g")
    tf.gfile.Rename("g", "d/.hidden", overwrite=True)
    assert (tf.gfile.Stat("d/.hidden").length, tf.gfile.IsDirectory("d")) == (6, True)
    tf.gfile.DeleteRecursively("d")
    tf.gfile.Remove("f")
    assert not any(map(tf.gfile.Exists, "dfg"))


@pytest.mark.parametrize(
    "action, error",
    [
        (lambda: tf.gfile.GFile("absent").read(), tf.errors.NotFoundError),
        (lambda: tf.gfile.GFile("d").read(), tf.errors.FailedPreconditionError),
        (lambda: tf.gfile.GFile("f").write("a"), tf.errors.PermissionDeniedError),
        (lambda: tf.gfile.GFile("f", "w").read(), tf.errors.PermissionDeniedError),
        (lambda: tf.gfile.GFile("f", "x"), tf.errors.InvalidArgumentError),
        (lambda: tf.gfile.ListDirectory("f"), tf.errors.NotFoundError),
        (lambda: tf.gfile.DeleteRecursively("absent"), tf.errors.NotFoundError),
        (lambda: tf.gfile.Copy("f", "d/.hidden"), tf.errors.AlreadyExistsError),
        (lambda: tf.gfile.MakeDirs("scheme://name"), tf.errors.UnimplementedError),
    ],
)
def test_errors_have_tensorflows_classes(action, error):
    with pytest.raises(error):
        action()


def test_text_and_bytes():
    assert tf.compat.as_bytes("猫") == tf.compat.as_bytes(bytearray(b"\xe7\x8c\xab")) == b"\xe7\x8c\xab"
    assert tf.compat.as_str(b"\xe7\x8c\xab") == tf.compat.as_text("猫") == "猫"
    assert (tf.compat.as_str_any(1), tf.compat.path_to_str(Path("f"))) == ("1", "f")
    with pytest.raises(TypeError, match="Expected binary or unicode string"):
        tf.compat.as_bytes(1)
