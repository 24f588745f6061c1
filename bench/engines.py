"""The engines that are compared, and how one is started in a process of its own."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
TOLERANCE = 2e-3


class EngineError(Exception):
    """An engine could not run a benchmark, or computed the wrong values."""


@dataclass(frozen=True)
class Engine:
    name: str
    kind: str  # As `apis.load` knows it.
    python: str = sys.executable

    @contextlib.contextmanager
    def start(self, module, *arguments):
        """Runs a module with an empty cache. Yields a function that reads a line of its output, and its input."""
        with tempfile.TemporaryDirectory() as cache, tempfile.NamedTemporaryFile("a") as log:
            process = subprocess.Popen(
                [self.python, "-m", module, self.kind, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=ROOT,
                env=dict(os.environ, JITGRAPH_CACHE_DIR=cache),
            )

            def read_line():
                if line := process.stdout.readline():
                    return line
                status = process.wait()
                raise EngineError(f"exit status {status}: {_last_error(Path(log.name).read_text(errors='replace'))}")

            with process:
                try:
                    yield read_line, process.stdin
                finally:
                    process.kill()


JITGRAPH = Engine("jitgraph", "jit")
INTERPRETER = Engine("interpreter", "interpret")


def tensorflow_engine(python):
    """The TensorFlow that an interpreter has installed, named by its version. An argparse type."""
    if (found := shutil.which(python)) is None:
        raise argparse.ArgumentTypeError(f"{python} is not a program")
    probe = subprocess.run(
        [found, "-c", "import tensorflow as t; print(t.__version__)"], capture_output=True, text=True
    )
    if probe.returncode:
        raise argparse.ArgumentTypeError(f"{python} cannot import TensorFlow: {_last_error(probe.stderr)}")
    return Engine(f"TF {probe.stdout.split()[-1]}", "tensorflow", os.path.abspath(found))


def check_values(values, expected, source):
    """Raises unless `values` are close to those that the engine `source` computed."""
    floor = TOLERANCE * np.abs(expected).mean() if expected else 0
    if len(values) != len(expected) or not np.allclose(values, expected, TOLERANCE, floor):
        raise EngineError(f"its values differ from those of {source.name}")


def _last_error(log):
    """The line that follows the frames of the last traceback, or else the last line."""
    _, found, traceback = log.rpartition("Traceback (most recent call last):")
    lines = [line for line in traceback.splitlines() if line[:1].strip()] or ["no message"]
    return lines[0 if found else -1][:200]
