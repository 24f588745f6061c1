"""Writes the checkpoints in this folder. Run it here, with TensorFlow 1.15."""

import numpy as np
import tensorflow as tf

with tf.device("/cpu:0"):
    tf.Variable(np.arange(6.0).reshape(2, 3), name="double")
    tf.Variable([b"ab", b"", b"\0\xff" * 100], name="text")
with tf.device("/cpu:1"):
    tf.Variable(7, name="scalar")
    tf.Variable([1 + 2j], dtype=tf.complex64, name="complex")
    tf.Variable([True, False], name="bool")
    tf.Variable([0.5, -2], dtype=tf.float16, name="half")
    tf.Variable([-3, 4], dtype=tf.int8, name="byte")
sliced = tf.get_variable("sliced", [2, 150], partitioner=tf.fixed_size_partitioner(3, axis=1))

with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
    session.run(tf.global_variables_initializer())
    for part, value in zip(sliced, np.split(np.arange(300).reshape(2, 150), 3, axis=1)):
        part.load(value, session)
    for version in (1, 2):
        saver = tf.train.Saver(sharded=True, write_version=version)
        saver.save(session, f"./v{version}", write_meta_graph=False, write_state=False)
