"""Constant time, wiping and stack use of the library's public exchange."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from checks import CAUGHT, SUPPRESSIONS, VALGRIND, builds

from support import ROOT, program


def taint(build, *words):
    command = [*VALGRIND, SUPPRESSIONS, f"{build}/ct/hybrid_taint", *words]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("build", builds("X86"))
def test_no_branch_or_address_from_a_secret(build):
    run = taint(build)
    assert run.returncode == 0, run.stderr


def test_the_planted_leak_is_the_one_reported():
    run = taint(builds("X86")[0], "branch")
    assert (run.returncode, run.stderr.splitlines()[0]) == (CAUGHT, "planting a branch"), run.stderr


@pytest.mark.parametrize("backend", ["", "portable"])
@pytest.mark.parametrize("build", builds("X86") + builds("ARM"))
def test_no_secret_remains_and_the_stack_is_as_documented(build, backend):
    runner = {"arm64": ["qemu-aarch64"], "armhf": ["qemu-arm"]}.get(Path(build).name, [])
    command = [*runner, f"{build}/ct/hybrid_residue"]
    env = os.environ | {"NHKEX_BACKEND": backend}
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=env)
    assert run.returncode == 0, run.stdout
    manual = (ROOT / "man/nhkex.3").read_text()
    usual, unoptimised = re.search(r"at most (\d+) KiB of stack, or (\d+) KiB", manual).groups()
    assert 32 * 1024 < int(run.stdout) <= int(unoptimised if "-O0" in build else usual) * 1024


@pytest.mark.parametrize("form", ["hex", "age", "age-pq"])
@pytest.mark.parametrize("build", builds("X86"))
def test_reading_an_exported_key_takes_the_same_branches_whatever_its_digits(build, form):
    def counts():
        text = subprocess.check_output([*program("nhkex"), "keygen", "--format", form], text=True)
        command = ["valgrind", "--tool=lackey", f"{build}/ct/read_key"]
        report = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        return tuple(re.findall(r"(?:taken|guest instrs): +([\d,]+)", report.stderr))

    (usual,) = {counts() for _ in range(4)}
    assert usual
