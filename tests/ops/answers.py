"""The file of what TensorFlow 1.15 answered: compressed JSON, in which a tensor is a TensorProto in hexadecimal.

Each op type has a "signature", which is null if TensorFlow lacks the op, and "cases". A case has "inputs" and "attrs",
and then either "results", or "no_kernel", or the "error" with which TensorFlow refused it. A result that
TensorFlow left unwritten is null.
"""

import json
import lzma
from pathlib import Path

import numpy as np

import jitgraph as tf
from jitgraph.graph.serialize import make_ndarray, make_tensor_proto
from jitgraph.proto import messages

PATH = Path(__file__).with_name("answers.json.xz")


def _plain(value):
    match value:
        case np.ndarray():
            return {"tensor": make_tensor_proto(value).SerializeToString().hex()}
        case tf.DType():
            return value.name
        case tf.TensorShape():
            return value.sizes
        case bytes():
            return value.decode()
    raise TypeError(f"{value!r} cannot be recorded")


def _restored(item):
    return make_ndarray(messages.TensorProto.FromString(bytes.fromhex(item["tensor"]))) if "tensor" in item else item


def encode(value):
    return json.dumps(value, default=_plain, sort_keys=True, separators=(",", ":"))


def decode(text):
    return json.loads(text, object_hook=_restored)


def save(answers):
    PATH.write_bytes(lzma.compress(encode(answers).encode()))


def load():
    return decode(lzma.decompress(PATH.read_bytes()))
