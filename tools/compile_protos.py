"""Rebuilds jitgraph/proto/descriptors.pb. Run it after changing a .proto file; it needs grpcio-tools."""

from pathlib import Path

from grpc_tools import protoc

PROTO_DIRECTORY = Path(__file__).resolve().parent.parent / "jitgraph" / "proto"
DESCRIPTORS = PROTO_DIRECTORY / "descriptors.pb"
WELL_KNOWN_TYPES = Path(protoc.__file__).with_name("_proto")


def compile_protos(output: Path) -> None:
    """Writes one descriptor set for all the .proto files, each file after those that it imports."""
    sources = sorted(path.name for path in PROTO_DIRECTORY.glob("*.proto"))
    folders = [f"--proto_path={folder}" for folder in (PROTO_DIRECTORY, WELL_KNOWN_TYPES)]
    options = [*folders, f"--descriptor_set_out={output}", "--include_imports"]
    if protoc.main(["protoc", *options, *sources]) != 0:
        raise SystemExit("The .proto files did not compile.")


if __name__ == "__main__":
    compile_protos(DESCRIPTORS)
