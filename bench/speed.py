"""Times `Session.run` on jitgraph, its interpreter and any TensorFlows, and checks that their values agree.

Each engine has a process of its own, and they take turns, so a noisy machine slows all alike. The values that
count as right are those of the first TensorFlow, or without one the interpreter's.
"""

import argparse
import contextlib
import json
import statistics
import sys
from dataclasses import dataclass, field, replace

from tqdm import tqdm

from bench.engines import INTERPRETER, JITGRAPH, EngineError, check_values, tensorflow_engine
from bench.report import print_failure, print_table
from bench.workloads import WORKLOADS

ROUNDS = 5
LEGEND = f"""\
Microseconds a run, the median of {ROUNDS} rounds. In brackets: the first run in seconds, from an empty cache.
A ratio is the other engine's time over jitgraph's; for TF, that of the fastest TensorFlow."""


@dataclass
class Timing:
    first: float
    values: list
    rounds: list = field(default_factory=list)

    @property
    def seconds(self):
        return statistics.median(self.rounds)

    def __str__(self):
        return f"{self.seconds * 1e6:,.1f} ({self.first:.2f})"


def measure(name, engines):
    """The timing of each engine that runs the workload and agrees with the first that does."""
    timings, workers = {}, {}

    @contextlib.contextmanager
    def dropped_on_failure(engine):
        try:
            yield
        except (EngineError, BrokenPipeError) as error:
            print_failure(name, engine, error)
            timings.pop(engine, None)

    with contextlib.ExitStack() as processes:
        for engine in engines:
            with dropped_on_failure(engine):
                read_line, _ = workers[engine] = processes.enter_context(engine.start("bench.worker", name))
                timings[engine] = Timing(**json.loads(read_line()))
                reference = next(iter(timings))
                check_values(timings[engine].values, timings[reference].values, reference)
        for _ in range(ROUNDS):
            for engine in list(timings):
                with dropped_on_failure(engine):
                    read_line, requests = workers[engine]
                    requests.write(b"\n")
                    timings[engine].rounds.append(float(read_line()))
    return timings


def speedup(timings, rivals):
    """jitgraph's lead over the fastest rival, or None if one side has no time."""
    seconds = [timings[rival].seconds for rival in rivals if rival in timings]
    return min(seconds) / timings[JITGRAPH].seconds if seconds and JITGRAPH in timings else None


def print_results(results, tensorflows):
    engines = [JITGRAPH, INTERPRETER, *tensorflows]
    rivals = {"vs interpreter": [INTERPRETER]} | ({"vs TF": tensorflows} if tensorflows else {})
    ratios = [[speedup(timings, group) for group in rivals.values()] for timings in results.values()]
    means = [statistics.geometric_mean(column) if all(column) else None for column in zip(*ratios)]

    rows = [[name, *(str(timings.get(engine, "failed")) for engine in engines)] for name, timings in results.items()]
    rows.append(["geometric mean"] + [""] * len(engines))
    for row, numbers in zip(rows, [*ratios, means]):
        row += [f"{number:.2f}x" if number else "-" for number in numbers]
    print_table(["workload", *(engine.name for engine in engines), *rivals], rows)
    print(LEGEND)


def main():
    known = [*dict.fromkeys(group for group, _ in WORKLOADS.values()), *WORKLOADS]
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME_OR_GROUP", help=f"by default all: {', '.join(known)}")
    parser.add_argument(
        "--tensorflow",
        action="append",
        default=[],
        type=tensorflow_engine,
        metavar="PYTHON",
        help="an interpreter that has TensorFlow; repeatable. TensorFlow 2 runs both with XLA and without",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.only if name not in known]:
        parser.error(f"no workload or group {unknown[0]!r}; there are: {', '.join(known)}")
    wanted = set(arguments.only or known)
    names = [name for name, (group, _) in WORKLOADS.items() if {name, group} & wanted]

    tensorflows = list(dict.fromkeys(arguments.tensorflow))
    tensorflows += [replace(e, name=f"{e.name} XLA", kind="xla") for e in tensorflows if e.name.startswith("TF 2.")]
    results = {}
    for name in (progress := tqdm(names, unit="workload", leave=False)):
        progress.set_description(name)
        results[name] = measure(name, [*tensorflows, INTERPRETER, JITGRAPH])
    print_results(results, tensorflows)
    if not all(JITGRAPH in timings and INTERPRETER in timings for timings in results.values()):
        sys.exit(1)


if __name__ == "__main__":
    main()
