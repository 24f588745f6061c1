"""The base of all layers: scopes, names, sharing and bookkeeping, as in TensorFlow 1.15."""

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.api.layer import Layer


class MyRNNScale(Layer):
    def build(self, input_shape):
        self.gain = self.add_weight("gain", input_shape[-1:], regularizer=tf.reduce_sum)
        self.count = self.add_variable("count", [], tf.int32, trainable=False)

    def call(self, inputs):
        return inputs * self.gain


def names(items):
    return [item.name for item in items]


def test_a_layer_builds_once_in_a_scope_of_its_own():
    x = tf.ones([1, 2], tf.float64)
    first, second = MyRNNScale(), MyRNNScale()
    outputs = [second(x), first(x), second.apply(x)]
    assert names([first, second]) == ["my_rnn_scale_1", "my_rnn_scale_2"]
    assert [first.scope_name, second.scope_name] == ["my_rnn_scale_1", "my_rnn_scale"]
    assert names(outputs) == ["my_rnn_scale/mul:0", "my_rnn_scale_1/mul:0", "my_rnn_scale/mul_1:0"]
    assert names(second.trainable_weights) == ["my_rnn_scale/gain:0"]
    assert names(second.non_trainable_variables) == ["my_rnn_scale/count:0"]
    assert (second.dtype, second.count_params()) == ("float64", 3)


def test_a_shared_weight_is_regularised_once():
    x = np.ones([1, 2], np.float32)
    first, second = MyRNNScale(name="a"), MyRNNScale(name="a", _reuse=True)
    first(x), second(x)
    assert second.weights == first.weights
    assert names(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == ["a/gain/Regularizer/Sum:0"]
    assert (len(first.losses), len(second.losses)) == (1, 0)


def test_a_scope_that_is_given_must_not_hold_the_weights_yet():
    x = tf.ones([1, 2])
    MyRNNScale(_scope="a")(x)
    with pytest.raises(ValueError, match="a/gain already exists"):
        MyRNNScale()(x, scope="a")


def test_the_scope_gives_the_default_initializer(session):
    with tf.variable_scope("outer", initializer=tf.constant_initializer(3)):
        layer = MyRNNScale(activity_regularizer=tf.reduce_sum)
        layer(tf.ones([4, 2]))
    session.run(tf.global_variables_initializer())
    assert session.run(layer.losses) == [6, 6]


def test_layers_nest_their_scopes_but_keep_their_own_weights():
    class Pair(Layer):
        def call(self, inputs):
            self.add_update(tf.no_op("update"))
            return self.parts[1](self.parts[0](inputs))

    pair = Pair()
    pair.parts = [MyRNNScale(trainable=False), MyRNNScale()]
    pair(tf.ones([1, 2]))
    assert names(tf.trainable_variables()) == ["pair/my_rnn_scale_1/gain:0"]
    assert [len(layer.non_trainable_weights) for layer in (pair, *pair.parts)] == [0, 2, 1]
    assert names(pair.updates) == names(tf.get_collection(tf.GraphKeys.UPDATE_OPS)) == ["pair/update"]


def test_unknown_arguments_are_refused():
    with pytest.raises(TypeError, match="Keyword argument not understood"):
        Layer(units=3)
