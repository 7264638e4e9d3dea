"""The same binary on old CPUs, other compilers and flags, and what make prints and checks."""

import os
import platform
import re
import subprocess
import sys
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
        "avx512": {
            "avx512bw",
            "avx512vl",
            "avx512vbmi",
            "avx512_vbmi2",
            "avx512_bitalg",
            "avx512_vnni",
        },
        "avx2": {"avx2", "bmi2"},
        "neon": {"neon"} if "neon" in flags else {"asimd"},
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


def test_make_prints_a_line_per_step_unless_asked_for_more(tmp_path):
    def make(*words):
        target = tmp_path / "obj/src/os/json.o"
        return output("make", "-B", f"BUILD={tmp_path}", f"--directory={ROOT}", target, *words)

    assert make("--no-print-directory") == "  CC      src/os/json.c\n"
    assert make("--silent") == ""
    assert " -std=c11 " in make("V=1")


def test_a_library_that_is_too_old_is_named(tmp_path):
    (tmp_path / "libuv.pc").write_text("Name: libuv\nDescription: old\nVersion: 1.42.0\n")
    command = ["make", "-C", ROOT, f"BUILD={tmp_path}", tmp_path / "obj/src/os/json.o"]
    env = CLEAN | {"PKG_CONFIG_PATH": str(tmp_path)}
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    assert result.returncode != 0
    assert "libuv >= 1.43" in result.stderr and "1.42.0" in result.stderr


def test_lint_names_a_cycle_between_object_files(tmp_path):
    def check(**calls):
        for caller, callee in calls.items():
            source = f"void {callee}(void); void {caller}(void) {{ {callee}(); }}"
            (tmp_path / f"{caller}.c").write_text(source)
        subprocess.run(["cc", "-c", *(f"{name}.c" for name in calls)], cwd=tmp_path, check=True)
        command = [sys.executable, ROOT / "tools/object_cycles.py", *(f"{n}.o" for n in calls)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert check(a="b", b="c", c="elsewhere").returncode == 0
    result = check(a="b", b="c", c="a", d="a")
    assert result.returncode == 1
    assert sorted(re.findall(r"(\w).o uses (\w) of", result.stderr)) == [
        ("a", "b"),
        ("b", "c"),
        ("c", "a"),
    ]
