import io
import wave

import numpy as np
import pytest
from PIL import Image

import jitgraph as tf

PIXELS = np.random.RandomState(0).randint(0, 256, (4, 6, 3)).astype(np.uint8)


def encoded(kind, pixels=PIXELS):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def test_lossless_images(session):
    np.testing.assert_array_equal(session.run(tf.image.decode_png(encoded("PNG"))), PIXELS)
    np.testing.assert_array_equal(session.run(tf.image.decode_bmp(encoded("BMP"))), PIXELS)
    np.testing.assert_array_equal(session.run(tf.image.decode_image(encoded("GIF"))), PIXELS[None])
    floats = session.run(tf.io.decode_image(encoded("PNG"), channels=4, dtype=tf.float32))
    np.testing.assert_allclose(floats, np.dstack([PIXELS / 255, np.ones((4, 6))]), rtol=1e-6)


def test_jpeg(session):
    image = tf.image.decode_jpeg(encoded("JPEG", np.full((9, 16, 3), 100, np.uint8)), channels=1, ratio=2)
    assert image.shape.as_list() == [None, None, 1]
    np.testing.assert_array_equal(session.run(image), np.full((5, 8, 1), 100))


@pytest.mark.parametrize("contents", [b"", b"not an image", encoded("PNG")[:60]], ids=["empty", "text", "cut"])
def test_bad_images(session, contents):
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(tf.image.decode_png(contents))


def test_pixel_types(session):
    convert = tf.image.convert_image_dtype
    assert session.run(convert([-1, 0.5, 1, 2], tf.uint8, saturate=True)).tolist() == [0, 127, 255, 255]
    assert session.run(convert(np.uint8([1, 255]), tf.int16)).tolist() == [128, 32640]
    assert session.run(convert(np.int16([128, 32767]), tf.uint8)).tolist() == [1, 255]


def test_wav(session):
    contents = session.run(tf.audio.encode_wav([[0.5], [-2.0]], 8000))
    with wave.open(io.BytesIO(contents)) as file:
        assert np.frombuffer(file.readframes(2), "<i2").tolist() == [16384, -32768]
    decoded = session.run(tf.audio.decode_wav(contents, desired_channels=2, desired_samples=3))
    assert (decoded.audio.tolist(), decoded.sample_rate) == ([[0.5, 0.5], [-1, -1], [0, 0]], 8000)
    for length in range(len(contents)):
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(tf.audio.decode_wav(contents[:length]))


def test_suppression():
    boxes, scores = [[0, 0, 1, 1.0], [0, 0, 1, 0.9], [2, 2, 3, 3]], [0.8, 0.9, 0.1]
    with tf.Session() as session:
        assert session.run(tf.image.non_max_suppression(boxes, scores, 5)).tolist() == [1, 2]
        positions, count = session.run(tf.image.non_max_suppression_padded(boxes, scores, 3, 0.5, 0.2, True))
        assert (positions.tolist(), count) == ([1, 0, 0], 1)
        _, soft = session.run(tf.image.non_max_suppression_with_scores(boxes, scores, 3, 1.0, 0.0, 0.5))
        np.testing.assert_allclose(soft, [0.9, 0.8 * np.exp(-0.81), 0.1], rtol=1e-5)
        combined = tf.image.combined_non_max_suppression([[[box] for box in boxes]], [[[x] for x in scores]], 3, 3)
        assert session.run(combined).valid_detections.tolist() == [2]


def test_crops(session):
    image, owners = np.arange(4, dtype=np.float32).reshape(1, 2, 2, 1), tf.placeholder(tf.int32, [1])
    crops = tf.image.crop_and_resize(image, [[0, 0.5, 2, 1]], owners, [3, 2], extrapolation_value=-1)
    assert session.run(crops, {owners: [0]}).reshape(3, 2).tolist() == [[0.5, 1], [2.5, 3], [-1, -1]]
    with pytest.raises(tf.errors.OpError, match="outside"):
        session.run(crops, {owners: [1]})


def test_positions_of_maxima_and_greedy_labels():
    pooled = tf.nn.max_pool_with_argmax(
        np.float32([1, 5, 7, 2]).reshape(1, 1, 4, 1), [1, 1, 2, 1], [1, 1, 2, 1], "SAME"
    )
    (labels,), _ = tf.nn.ctc_greedy_decoder(np.eye(3, dtype=np.float32)[[1, 1, 2, 1, 0]][:, None], [5])
    with tf.Session() as session:
        assert [x.ravel().tolist() for x in session.run(pooled)] == [[5, 7], [1, 2]]
        assert session.run(labels).values.tolist() == [1, 1, 0]
