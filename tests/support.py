"""What every scenario test needs: the build under test, and the reference models if present."""

import importlib
import os
import shlex
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("NHKEX_BUILD", "build")
RUNNER = shlex.split(os.environ.get("NHKEX_RUNNER", ""))
SANITIZER = os.environ.get("NHKEX_SANITIZER", "")
SHARED = ROOT.parent / "shared"
PATIENCE = 60  # seconds that any one wait may take; only a failing test gets near it


def program(name):
    """The start of a command line that runs a program of the build, under its emulator if any."""
    return [*RUNNER, str(BUILD / name)]


def shared_file(path):
    """A file of the optional reference folder. Skips the test without it."""
    if not (SHARED / path).exists():
        pytest.skip("the reference folder is absent")
    return SHARED / path


def reference(module):
    """The reference model `model` or `channel`. Skips the test without it."""
    folder = str(shared_file("spec"))
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(module)


def wait_until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value
