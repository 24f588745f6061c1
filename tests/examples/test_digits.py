"""The example, run as a user runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "digits.py"


def test_a_short_training_in_native_code_reads_held_out_digits(tmp_path):
    environment = dict(os.environ, JITGRAPH_MODE="strict", JITGRAPH_CACHE_DIR=str(tmp_path))
    done = subprocess.run([sys.executable, EXAMPLE, "--steps", "400"], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", done.stdout)[1]) > 93
    assert re.findall(r"step, (\w+): +[\d.]+ us", done.stdout) == ["compiled", "interpreted"]
