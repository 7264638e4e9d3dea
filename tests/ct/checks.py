"""Constant time on the compiled code, in the builds that mk/ct.mk makes and names here."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT

CAUGHT = 99
VALGRIND = ["valgrind", "-q", f"--error-exitcode={CAUGHT}", "--exit-on-first-error=yes"]
SUPPRESSIONS = f"--suppressions={ROOT}/tests/ct/sodium.supp"
DIVIDE = re.compile(r"^\s+\w+:\s+(v?[isuf]?div\w*)\b|R_\w+\s+(__u?(?:div|mod)\w*)", re.MULTILINE)
FLAGS = Path("/proc/cpuinfo").read_text().split()


def builds(kind):
    return os.environ.get(f"NHKEX_CT_{kind}", "").split()


def under_valgrind(build, backend, what):
    if backend == "avx2" and not {"avx2", "bmi2"} <= set(FLAGS):
        pytest.skip("this CPU lacks AVX2")
    return subprocess.run([*VALGRIND, SUPPRESSIONS, f"{build}/ct/taint", backend, what]).returncode


def under_msan(build, what):
    command, options = [f"{build}/ct/taint", "avx512", what], {"MSAN_OPTIONS": f"exitcode={CAUGHT}"}
    # The runtime of clang 14 does not survive the wide address randomisation of recent kernels.
    return subprocess.run(["setarch", "-R", *command], env=os.environ | options).returncode


def divides(path, tool="objdump"):
    listing = subprocess.check_output([tool, "-dr", "--no-show-raw-insn", path], text=True)
    assert "\tret" in listing
    return {"".join(found) for found in DIVIDE.findall(listing)}


@pytest.mark.parametrize("backend", ["portable", "avx2"])
@pytest.mark.parametrize("build", builds("X86"))
def test_no_branch_or_address_from_a_secret(build, backend):
    assert under_valgrind(build, backend, "handshake") == 0


@pytest.mark.parametrize("build", builds("X86"))
def test_reading_a_key_takes_the_same_branches_whatever_its_digits(build):
    def counts(text):
        command = ["valgrind", "--tool=lackey", f"{build}/ct/read_key"]
        report = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        return tuple(re.findall(r"(?:taken|guest instrs): +([\d,]+)", report.stderr))

    (usual,) = {counts(digit * 42 + "A=\n") for digit in "Bz0+/"}
    assert counts(" " + "B" * 42 + "A=\n") != usual


@pytest.mark.parametrize("build", builds("MSAN"))
def test_no_branch_or_address_from_a_secret_in_avx512(build):
    assert under_msan(build, "exchange") == 0


@pytest.mark.parametrize("leak", ["branch", "address"])
def test_planted_leak_is_caught(leak):
    assert under_valgrind(builds("X86")[0], "portable", leak) == CAUGHT
    assert under_msan(builds("MSAN")[0], leak) == CAUGHT


@pytest.mark.parametrize("build", builds("X86") + builds("ARM"))
def test_no_divide(build):
    tool = "aarch64-linux-gnu-objdump" if build in builds("ARM") else "objdump"
    assert divides(f"{build}/libnhkex.a", tool) == set()


@pytest.mark.parametrize("prefix", ["", "aarch64-linux-gnu-"])
@pytest.mark.parametrize("kind", ["unsigned", "long", "__int128"])
def test_planted_divide_is_caught(tmp_path, prefix, kind):
    source = f"{kind} f({kind} a, {kind} b) {{ return a % b; }}"
    command = [f"{prefix}gcc", "-O2", "-c", "-xc", "-", "-o", tmp_path / "f.o"]
    subprocess.run(command, input=source, text=True, check=True)
    assert divides(tmp_path / "f.o", f"{prefix}objdump")


@pytest.mark.parametrize("build", builds("X86") + builds("ARM"))
def test_no_secret_remains_on_the_stack(build):
    runner = ["qemu-aarch64"] if build in builds("ARM") else []
    assert subprocess.run([*runner, f"{build}/ct/residue"]).returncode == 0
