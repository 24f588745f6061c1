"""The messages read and write what TensorFlow 1.15 does, and behave like generated classes."""

import copy
import pickle

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, text_format

from jitgraph.proto import messages
from tools.compile_protos import DESCRIPTORS, compile_protos

# The text and the bytes that TensorFlow 1.15.5 writes for one message of each class.
RECORDED = {
    "GraphDef": (
        'node { name: "c" op: "Const" input: "^a" device: "/device:CPU:0" attr { key: "value" value { tensor { '
        "dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 1.5 } } } } library { function { signature {"
        ' name: "f" } ret { key: "y" value: "x" } } } versions { producer: 134 }',
        "0a380a01631205436f6e73741a025e61220d2f6465766963653a4350553a302a190a0576616c75651210420e0801120412020802"
        "2a040000c03f120f0a0d0a030a016622060a01791201782203088601",
    ),
    "AttrValue": (
        'list { i: 1 i: -2 type: DT_INT64_REF shape { unknown_rank: true } func { name: "f" } }',
        "0a191a0b01feffffffffffffffff0132016d3a0218014a030a0166",
    ),
    "ConfigProto": (
        'device_count { key: "GPU" } intra_op_parallelism_threads: 2 gpu_options { '
        "per_process_gpu_memory_fraction: 0.5 allow_growth: true } allow_soft_placement: true graph_options { "
        "optimizer_options { opt_level: L0 global_jit_level: ON_1 } rewrite_options { constant_folding: OFF } }",
        "0a070a0347505510001002320b09000000000000e03f2001380152131a0d18ffffffffffffffffff01280152021802",
    ),
    "RunOptions": (
        "trace_level: FULL_TRACE timeout_in_ms: 500 report_tensor_allocations_upon_oom: true",
        "080310f4033801",
    ),
    "RunMetadata": (
        'step_stats { dev_stats { device: "cpu" node_stats { node_name: "a" all_end_rel_micros: 9 } } }',
        "0a0e0a0c0a0363707512050a01612809",
    ),
    "DeviceAttributes": (
        'name: "/device:CPU:0" device_type: "CPU" memory_limit: 268435456 incarnation: 7',
        "0a0d2f6465766963653a4350553a301203435055208080808001310700000000000000",
    ),
    "OpList": (
        'op { name: "Neg" input_arg { name: "x" type_attr: "T" } attr { name: "T" type: "type" } is_stateful: true }',
        "0a1b0a034e656712060a017822015422090a0154120474797065880101",
    ),
}


@pytest.mark.parametrize("name", RECORDED)
def test_text_and_bytes_match_tensorflow(name):
    text, wire = RECORDED[name]
    cls = getattr(messages, name)
    assert text_format.Parse(text, cls()).SerializeToString().hex() == wire
    assert text_format.MessageToString(cls.FromString(bytes.fromhex(wire)), as_one_line=True) == text


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda message: pickle.loads(pickle.dumps(message))])
def test_messages_are_cloned(clone):
    config = messages.ConfigProto(device_count={"GPU": 0}, experimental={"executor_type": "x"})
    for message in (config, config.experimental, messages.TensorShapeProto.Dim(size=3), messages.GraphDef()):
        cloned = clone(message)
        assert cloned == message
        assert cloned is not message
        assert type(cloned) is type(message)


def test_enum_values_are_attributes():
    assert messages.DataType.DT_FLOAT == messages.OptimizerOptions.ON_1 == 1
    assert messages.RunOptions.TraceLevel.Name(messages.RunOptions.FULL_TRACE) == "FULL_TRACE"


def test_the_default_pool_is_untouched():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName(messages.GraphDef.DESCRIPTOR.full_name)


def test_descriptors_are_in_step_with_the_proto_files(tmp_path):
    compile_protos(tmp_path / "fresh.pb")
    fresh = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "fresh.pb").read_bytes())
    committed = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS.read_bytes())
    assert fresh == committed, "run tools/compile_protos.py"
