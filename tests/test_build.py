"""The same binary on old CPUs, and builds with other compilers and flags."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from support import BUILD, ROOT, program

pytestmark = pytest.mark.plain
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("NHKEX_", "MAKE", "MFLAGS"))}


def output(*command, **variables):
    return subprocess.check_output(command, text=True, input="", env=CLEAN | variables)


@x86_only
@pytest.mark.parametrize(
    "cpu, backends",
    [
        ("qemu64", ["portable"]),
        ("Haswell", ["avx2", "portable"]),
        ("Haswell,-xsave", ["portable"]),  # the system does not save the wide registers
        ("Haswell,-bmi2", ["portable"]),
    ],
)
def test_older_cpu_gets_a_slower_backend_and_the_same_key(tmp_path, cpu, backends):
    qemu = ["qemu-x86_64", "-cpu", cpu]
    # The library ignores a backend that the CPU lacks; the programs refuse it.
    found = output(*qemu, BUILD / "tests/driver", NHKEX_BACKEND="avx512").split()
    assert found == [backends[0], *backends]
    with pytest.raises(subprocess.CalledProcessError):
        output(*qemu, BUILD / "nhkex", "keygen", NHKEX_BACKEND="avx512")

    here, there = BUILD / "nhkex", f"{' '.join(qemu)} {BUILD}/nhkex"
    line = f"{here} offer -s st | {there} accept -k b.key | {here} finalize -s st -k a.key"
    subprocess.run(["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, check=True, env=CLEAN)
    assert (tmp_path / "a.key").read_bytes() == (tmp_path / "b.key").read_bytes()


def test_the_fastest_backend_is_in_use_unless_another_is_named():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "avx512": {"avx512bw", "avx512vl", "avx512vbmi", "avx512_vbmi2"},
        "avx2": {"avx2", "bmi2"},
        "neon": {"asimd"},
        "portable": set(),
    }
    usable = [name for name in needs if needs[name] <= flags]
    assert output(*program("tests/driver")).split() == [usable[0], *usable]
    for name in usable:
        assert output(*program("tests/driver"), NHKEX_BACKEND=name).split()[0] == name


def assert_hardened(folder):
    for name in "nhkex", "nhkexd", "libnhkex.so":
        elf = output("readelf", "-hldW", folder / name)
        assert re.search(r"Type: +DYN", elf) and "BIND_NOW" in elf and "GNU_RELRO" in elf
        assert re.search(r"GNU_STACK.* RW ", elf) and "TEXTREL" not in elf


def test_the_build_is_hardened():
    assert_hardened(BUILD)


@pytest.mark.timeout(600)
def test_clang_with_flags_from_the_command_line(tmp_path):
    output("make", "-C", ROOT, "-j2", "CC=clang", "CFLAGS=-O2 -Werror", f"BUILD={tmp_path}")
    assert_hardened(tmp_path)
    output(tmp_path / "nhkex", "selftest")
