import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import jitgraph as tf
from jitgraph.proto import messages

DATA = Path(__file__).with_name("models")


def call(session, meta_graph, scope=None, **inputs):
    signature = meta_graph.signature_def["serving_default"]

    def find(info):
        return tf.saved_model.get_tensor_from_tensor_info(info, session.graph, scope)

    feeds = {find(signature.inputs[key]): value for key, value in inputs.items()}
    return session.run({key: find(info) for key, info in signature.outputs.items()}, feeds)


def save_scaler(folder, factor=3.0, use_resource=False, as_text=False):
    factor = np.float32(factor) if isinstance(factor, float) else factor
    with tf.Graph().as_default(), tf.Session(mode="interpret") as session:
        x = tf.placeholder(factor.dtype)
        w = tf.Variable(np.zeros_like(factor), use_resource=use_resource)
        w.load(factor, session)
        builder = tf.saved_model.Builder(folder)
        signature = tf.saved_model.predict_signature_def({"x": x}, {"y": x * w})
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
        assert not tf.saved_model.contains_saved_model(folder)
        return Path(os.fsdecode(builder.save(as_text)))


@given(
    arrays(st.sampled_from([np.float32, np.int64]), array_shapes(min_dims=0, min_side=0)),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, "a/b"]),
)
def test_round_trip(tmp_path_factory, factor, use_resource, as_text, scope):
    folder = tmp_path_factory.mktemp("saved") / "模型 1"
    save_scaler(folder, factor, use_resource, as_text)
    with tf.Session(graph=tf.Graph(), mode="interpret") as session:
        meta_graph = tf.saved_model.load(session, ["serve"], folder, scope)
        np.testing.assert_array_equal(call(session, meta_graph, scope, x=1)["y"], factor)


def test_a_loaded_model_can_be_saved_again(session, tmp_path):
    save_scaler(tmp_path / "first")
    tf.saved_model.loader.load(session, ["serve"], tmp_path / "first")
    x = tf.placeholder(tf.float32)
    tf.saved_model.simple_save(session, tmp_path / "second", {"x": x}, {"y": x + tf.global_variables()[0]})
    with tf.Session(graph=tf.Graph()) as other:
        assert call(other, tf.saved_model.load(other, ["serve"], tmp_path / "second"), x=1) == {"y": 4}


def save_with_assets(tmp_path, convention="main_op"):
    with tf.Graph().as_default(), tf.Session(mode="interpret") as session:
        assets = []
        for content in "aba":
            (tmp_path / content).mkdir(exist_ok=True)
            (tmp_path / content / "words").write_text(content)
            assets.append(tf.constant(str(tmp_path / content / "words")))
        paths = tf.Variable([""] * 3, name="paths", collections=[])
        builder = tf.saved_model.builder.SavedModelBuilder(tmp_path / "model")
        init = {convention: paths.assign(assets).op}
        builder.add_meta_graph_and_variables(session, ["serve"], assets_collection=assets, **init)
        return Path(os.fsdecode(builder.save()))


@pytest.mark.parametrize("convention", ["main_op", "legacy_init_op", "old collection", "signature"])
def test_the_init_op_is_fed_the_assets(session, tmp_path, convention):
    path = save_with_assets(tmp_path, convention if convention.endswith("_op") else "main_op")
    if not convention.endswith("_op"):
        model = messages.SavedModel.FromString(path.read_bytes())
        meta_graph = model.meta_graphs[0]
        (name,) = meta_graph.collection_def["saved_model_main_op"].node_list.value
        del meta_graph.collection_def["saved_model_main_op"]
        if convention == "signature":
            meta_graph.signature_def["__saved_model_init_op"].outputs["__saved_model_init_op"].name = name
        else:
            meta_graph.collection_def["legacy_init_op"].node_list.value.append(name)
        path.write_bytes(model.SerializeToString())

    moved = shutil.move(tmp_path / "model", tmp_path / "moved")
    tf.saved_model.load(session, ["serve"], moved, import_scope="s")
    paths = [Path(os.fsdecode(path)) for path in session.run("s/paths:0")]
    assert paths == [moved / "assets" / name for name in ("words", "words_1", "words")]
    assert [path.read_text() for path in paths] == list("aba")


def test_assets_stay_inside_their_folder(session, tmp_path):
    path = save_with_assets(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"words_1", b"../../a"))
    with pytest.raises(tf.errors.DataLossError, match="outside its assets folder"):
        tf.saved_model.load(session, ["serve"], path.parent)


def test_tags_choose_a_meta_graph(session, tmp_path):
    builder = tf.saved_model.Builder(tmp_path)
    with tf.Graph().as_default(), tf.Session() as first:
        tf.Variable(5, name="v").initializer.run()
        with pytest.raises(AssertionError, match="not been saved"):
            builder.add_meta_graph(["train"])
        builder.add_meta_graph_and_variables(first, ["train"])
    with tf.Graph().as_default():
        tf.negative(tf.Variable(0, name="v"), name="y")
        builder.add_meta_graph(["serve", "gpu"])
    builder.save()

    with pytest.raises(RuntimeError, match="could not be found"):
        tf.saved_model.load(session, ["serve"], tmp_path)
    tf.saved_model.load(session, ["gpu", "serve"], tmp_path)
    assert session.run("y:0") == -5
    with pytest.raises(AssertionError, match="already exists"):
        tf.saved_model.Builder(tmp_path)
    with pytest.raises(OSError, match="does not exist"):
        tf.saved_model.load(session, ["serve"], tmp_path / "variables")


def test_signatures():
    text, scores = tf.placeholder(tf.string, [None]), tf.placeholder(tf.float32)
    utils = tf.saved_model.signature_def_utils
    assert utils.is_valid_signature(utils.regression_signature_def(text, scores))
    classify = utils.classification_signature_def(text, None, scores)
    assert utils.is_valid_signature(classify) and list(classify.outputs) == ["scores"]
    classify.outputs["other"].name = "other:0"
    assert not utils.is_valid_signature(classify)
    with pytest.raises(ValueError, match="string"):
        utils.classification_signature_def(scores, text, scores)
    with pytest.raises(ValueError, match="outputs"):
        utils.predict_signature_def({"x": text}, {})


def test_sparse_tensor_info():
    sparse = tf.SparseTensor([[1]], [2.0], [3])
    found = tf.saved_model.utils.get_tensor_from_tensor_info(tf.saved_model.utils.build_tensor_info(sparse))
    assert (found.indices, found.values, found.dense_shape) == (sparse.indices, sparse.values, sparse.dense_shape)


def test_a_model_from_tensorflow_1(session):
    """Text form, with a partitioned variable, a queue runner, a loop, a cond, and a table filled from an asset."""
    meta_graph = tf.saved_model.load(session, ["serve"], DATA / "tf1")
    assert call(session, meta_graph, word="b") == {"y": 16}
    assert [part._save_slice_info.spec for part in tf.global_variables()] == ["4 0,2", "4 2,2"]


def test_a_model_from_tensorflow_2(session):
    """A tf.Module that computes the same."""
    assert call(session, tf.saved_model.load(session, ["serve"], DATA / "tf2"), word="b") == {"y": 16}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("as_text", [False, True])
def test_damage_is_reported_or_harmless(tmp_path, damage, as_text):
    def load():
        with tf.Session(mode="interpret") as session:
            try:
                tf.saved_model.load(session, ["serve"], tmp_path)
            except RuntimeError as error:  # With no checksum, this is just a model with other tags.
                assert "could not be found in SavedModel" in str(error)
            except tf.errors.UnimplementedError as error:  # And this is one with an op of another name.
                assert "cannot run" in error.message

    assert damage(save_scaler(tmp_path, as_text=as_text), load, 12 if as_text else 60) > 0
