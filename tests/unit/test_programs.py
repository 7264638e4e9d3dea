"""Runs each cmocka program."""

import subprocess

import pytest

from support import ROOT, program


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name):
    result = subprocess.run(program(f"tests/{name}"), capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASSED" in result.stderr
    assert "SKIPPED" not in result.stdout + result.stderr
