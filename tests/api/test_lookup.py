import pytest

import jitgraph as tf
from jitgraph.ops import raw

LINES = tf.lookup.TextFileIndex


def from_file(path, *columns, **options):
    columns = columns or (tf.string, LINES.WHOLE_LINE, tf.int64, LINES.LINE_NUMBER)
    return tf.lookup.TextFileInitializer(str(path), *columns, **options)


def test_a_table_is_initialized_before_use(session):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    found = table.lookup(tf.constant([["b", "c"]])) * 2
    with pytest.raises(tf.errors.FailedPreconditionError, match="Table not initialized"):
        session.run(found)
    session.run(tf.tables_initializer())
    assert session.run(found).tolist() == [[4, -2]]
    assert session.run(table.size()) == 2
    assert dict(zip(*session.run(table.export()))) == {b"a": 1, b"b": 2}


def test_a_key_has_one_value(session):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "a"], [1, 2]), -1)
    with pytest.raises(tf.errors.FailedPreconditionError, match="different value for same key"):
        session.run(table.initializer)


def test_text_files(session, tmp_path):
    path = tmp_path / "词 表.txt"
    path.write_bytes(b"a,1.5\r\nb,2.5\r\nc,3.5")
    columns = tf.lookup.StaticHashTable(from_file(path, tf.string, 0, tf.float32, 1, delimiter=",", vocab_size=2), 0)
    vocabulary = tf.lookup.StaticVocabularyTable(from_file(path), 1)
    session.run(tf.tables_initializer())
    assert session.run(columns.lookup(tf.constant(["b", "c"]))).tolist() == [2.5, 0]
    assert session.run(vocabulary.lookup(tf.constant(["b,2.5", "z"]))).tolist() == [1, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid vocab_size"):
        session.run(tf.lookup.StaticHashTable(from_file(path, vocab_size=4), 0).initializer)
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        session.run(tf.lookup.StaticHashTable(from_file(tmp_path / "absent"), 0).initializer)


def test_tables_of_one_name_are_one_table(session):
    one, same, other = (raw.HashTable(key_dtype=tf.string, value_dtype=tf.int64, shared_name=name) for name in "aab")
    session.run(raw.InitializeTable(table_handle=one, keys=["k"], values=tf.constant([7], tf.int64)))
    assert session.run([raw.LookupTableSize(table_handle=table) for table in (same, other)]) == [1, 0]


def test_a_mutable_table_changes_inside_a_loop(session):
    table = raw.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)

    def step(k):
        with tf.control_dependencies([raw.LookupTableInsertV2(table_handle=table, keys=k, values=k * k)]):
            return k + 1

    session.run(tf.while_loop(lambda k: k < 4, step, [tf.constant(0, tf.int64)]))
    keys = tf.constant([2, 3], tf.int64)
    session.run(raw.LookupTableRemoveV2(table_handle=table, keys=keys[:1]))
    found = raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=tf.constant(-1, tf.int64))
    assert session.run(found).tolist() == [-1, 9]
