"""Records TensorFlow's signature for each op and its results for the op's samples, for the tests in tests/ops.

Run it from the root of the repository after adding an op or changing a sample:

    python -m tools.record_answers PYTHON_WITH_TENSORFLOW_1_15
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from jitgraph.ops.record import RECORDS
from tests.ops import answers
from tests.ops.cases import NATIVE_TYPES, SAMPLED, Case, Form, draw_sample, flat_inputs, main_types

TYPES = ("float32", *NATIVE_TYPES, "float16", "complex64")
CANDIDATES = 18
FEWEST_CASES, MOST_CASES = 3, 9
BYTES_PER_OP = 8000

# Some kernels leave a result unwritten. This makes that visible, and keeps the file the same from run to run.
MARK_NEW_MEMORY = {"MALLOC_PERTURB_": "90", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def size(case: Case) -> int:
    """Roughly the bytes that the case takes in the file."""
    results = sum((x.shape.num_elements() or 0) * x.dtype.size for x in (*case.op.outputs, *case.variables))
    return results + sum(x.nbytes for x in flat_inputs(case.sample))


def chosen_cases(name: str) -> list[Case]:
    """As many small cases as the op's share of the file has room for."""
    samples = (draw_sample(name, number, main_types(name, TYPES)) for number in range(CANDIDATES))
    candidates = [Case(name, sample, Form.CONSTANTS) for sample in samples]
    chosen, room = [], BYTES_PER_OP
    for case in candidates:
        if size(case) <= room / 3 and len(chosen) < MOST_CASES:
            chosen.append(case)
            room -= size(case)
    filled = [case for case in candidates if all(x.size for x in flat_inputs(case.sample))]
    spare = sorted((case for case in filled if case not in chosen), key=size)
    return chosen + spare[: max(FEWEST_CASES - len(set(chosen) & set(filled)), 0)]


def question(case: Case) -> dict[str, Any]:
    runs = case.initializers, [*case.op.outputs, case.op], case.variables
    graph = case.graph.as_graph_def().SerializeToString().hex()
    return {"graph": graph, "runs": [[fetch.name for fetch in fetches] for fetches in runs]}


def ask(python: str, questions: list[dict[str, Any]]) -> list[Any]:
    """TensorFlow's reply to each question. Where it dies, which some empty operands make it do, a new one goes on."""
    command = [python, str(Path(answers.__file__).with_name("ask_tensorflow.py"))]
    replies: list[Any] = []
    while len(replies) < len(questions):
        lines = "\n".join(map(answers.encode, questions[len(replies) :]))
        process = subprocess.run(command, input=lines, capture_output=True, text=True, env=os.environ | MARK_NEW_MEMORY)
        if process.returncode > 0:
            sys.exit(process.stderr)
        replies += map(answers.decode, process.stdout.splitlines())
        if len(replies) < len(questions):
            replies.append({"no_kernel": True})
    return replies


def entry(case: Case, reply: dict[str, Any]) -> dict[str, Any]:
    attrs = {name: case.op.attrs[name] for name in case.sample.attrs}
    return {"inputs": RECORDS[case.op.type].group(flat_inputs(case.sample), case.op.attrs), "attrs": attrs, **reply}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="a Python that has TensorFlow 1.15")
    python = parser.parse_args().python

    signatures = dict(zip(RECORDS, ask(python, [{"op_type": name} for name in RECORDS])))
    sampled = [name for name in SAMPLED if signatures[name]]
    cases = [case for name in sampled for case in chosen_cases(name)]
    recorded = {name: {"signature": signature, "cases": []} for name, signature in signatures.items()}
    for case, reply in zip(cases, ask(python, [question(case) for case in cases])):
        recorded[case.op.type]["cases"].append(entry(case, reply))
    answers.save(recorded)
    print(f"{len(cases)} cases of {len(recorded)} ops take {answers.PATH.stat().st_size} bytes in {answers.PATH}")


if __name__ == "__main__":
    main()
