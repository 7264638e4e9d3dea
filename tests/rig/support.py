"""What every scenario test needs: the build under test, and a way to wait."""

import os
import shlex
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("NHKEX_BUILD", "build")
RUNNER = shlex.split(os.environ.get("NHKEX_RUNNER", ""))
SANITIZER = os.environ.get("NHKEX_SANITIZER", "")
VECTORS = ROOT / "tests/vectors"
# The seconds that any one wait may take. Only a failing test gets near them.
PATIENCE = int(os.environ.get("NHKEX_PATIENCE", "60"))


def program(name):
    """The start of a command line that runs a program of the build, under its emulator if any."""
    return [*RUNNER, str(BUILD / name)]


def wait_until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value
