import numpy as np
import pytest

import jitgraph as tf


def run(tensor):
    with tf.Session() as session:
        value = session.run(tensor)
    return value.tolist() if hasattr(value, "tolist") else value


def rows(sparse):
    value = run(sparse)
    return [value.values[value.indices[:, 0] == row].tolist() for row in range(value.dense_shape[0])]


def test_joining():
    assert run(tf.strings.join([["a", "b"], "x\0"], "/")) == [b"a/x\0", b"b/x\0"]
    matrix = [["a", "b"], ["c", "d"]]
    assert run(tf.reduce_join(matrix)) == b"abcd"
    assert run(tf.reduce_join(matrix, [0, 1])) == b"acbd"
    assert run(tf.reduce_join(matrix, -1, keepdims=True, separator="-")) == [[b"a-b"], [b"c-d"]]


def test_bytes_or_characters():
    assert run(tf.strings.lower("ÉA")) == "Éa".encode()
    assert run(tf.strings.upper("éa", encoding="utf-8")) == "ÉA".encode()
    assert run(tf.string_strip(" a b\n")) == b"a b"
    assert run([tf.strings.length("世界"), tf.strings.length("世界", unit="UTF8_CHAR")]) == [6, 2]
    assert run(tf.substr(["héllo", "world"], -4, 2, unit="UTF8_CHAR")) == ["él".encode(), b"or"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        run(tf.substr("abc", 4, 1))


def test_splitting():
    texts = ["a,b;;c", "", " d  e"]
    assert rows(tf.string_split(texts, ",;")) == [[b"a", b"b", b"c"], [], [b" d  e"]]
    assert rows(tf.string_split(["a,,b"], ",", skip_empty=False)) == [[b"a", b"", b"b"]]
    assert rows(tf.string_split(["ab"], "")) == [[b"a", b"b"]]
    assert rows(tf.strings.split(texts)) == [[b"a,b;;c"], [], [b"d", b"e"]]
    assert rows(tf.strings.split(texts, ";", maxsplit=1)) == [[b"a,b", b";c"], [b""], [b" d  e"]]


def test_patterns():
    assert run(tf.strings.regex_full_match(["s3://a", "/s3://a"], "^s3://.*")) == [True, False]
    assert run(tf.regex_replace("é1 b2", r"(\pL)(\d)", r"\2\1")) == "1é 2b".encode()
    assert run(tf.regex_replace("axé", tf.constant("x*"), "-")) == "-a-é-".encode()
    assert run(tf.regex_replace("aa", "a", "b", replace_global=False)) == b"ba"
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid pattern"):
        run(tf.regex_replace("a", "(", ""))


def test_numbers():
    assert run(tf.string_to_number([" 1.5", "-1e2", "inf"])) == [1.5, -100, np.inf]
    assert run(tf.as_string([1.5, np.inf], precision=2, width=6, fill="0")) == [b"001.50", b"   inf"]
    assert run(tf.as_string([True, False])) == [b"true", b"false"]
    for text in "1.5", "1_0", "", "9999999999":
        with pytest.raises(tf.errors.InvalidArgumentError, match="could not correctly convert"):
            run(tf.string_to_number(text, tf.int32))


def test_hashes():
    texts = ["", "Hello", "more than sixteen bytes"]
    assert run(tf.strings.to_hash_bucket_fast(texts, 10**6)) == [397263, 526151, 843058]
    assert run(tf.strings.to_hash_bucket(texts, 10**6)) == [283899, 971941, 694587]
    assert run(tf.strings.to_hash_bucket_strong(texts, 10**6, [1, 2])) == [117435, 365274, 11261]


def test_crosses():
    words, numbers = tf.SparseTensor([[0, 0], [0, 1]], ["a", "b"], [2, 2]), tf.constant([["1"], ["2"]])
    assert rows(tf.sparse.cross([numbers, words])) == [[b"a_X_1", b"b_X_1"], []]
    assert rows(tf.sparse.cross([numbers, numbers])) == [[b"1_X_1"], [b"2_X_2"]]
    assert rows(tf.sparse.cross_hashed([words, numbers], 10**6)) == [[975208, 392162], []]


def test_sparse_features():
    x = tf.SparseTensor([[0, 1], [2, 0]], [b"a", b"b"], [3, 2])
    filled, empty = tf.sparse.fill_empty_rows(x, "?")
    assert (rows(filled), run(empty)) == ([[b"a"], [b"?"], [b"b"]], [False, True, False])
    assert rows(tf.sparse.slice(x, [1, 0], [5, 1])) == [[], [b"b"]]
    short = tf.SparseTensor([[0, 0]], [b"c"], [1, 1])
    assert rows(tf.sparse.concat(1, [x, short], expand_nonconcat_dim=True)) == [[b"a", b"c"], [], [b"b"]]
    assert run(tf.setdiff1d(["a", "b", "c"], ["b"]).idx) == [0, 2]
