"""Constant time on the compiled code, in the builds that mk/ct.mk makes and names here."""

import hashlib
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

import model
from support import ROOT

CAUGHT = 99
VALGRIND = ["valgrind", "-q", f"--error-exitcode={CAUGHT}", "--exit-on-first-error=yes"]
SUPPRESSIONS = f"--suppressions={ROOT}/tests/ct/verdicts.supp"
DIVIDE = re.compile(
    r"^\s+\w+:\s+(v?[isuf]?div\w*)\b|R_\w+\s+(__(?:aeabi_)?u?[ild]?(?:div|mod)\w*)", re.MULTILINE
)
FLAGS = Path("/proc/cpuinfo").read_text().split()
# By the name of a build's folder.
TOOL_PREFIX = {"arm64": "aarch64-linux-gnu-", "armhf": "arm-linux-gnueabihf-"}
QEMU = {"arm64": ["qemu-aarch64", "-cpu", "cortex-a53"], "armhf": ["qemu-arm", "-cpu", "cortex-a7"]}
ONE_OF_EACH_CONSTRUCTION = [
    "newhope",
    "newhope-simple",
    "newhope512-cpa",
    "newhope512-cca",
    "compact512-769",
    "mlkem768",
]


def builds(kind):
    return os.environ.get(f"NHKEX_CT_{kind}", "").split()


def taint(build, backend, *what):
    """Runs taint.c under MemorySanitizer for avx512, which valgrind cannot run."""
    if backend != "portable" and not {"avx2", "bmi2"} <= set(FLAGS):
        pytest.skip("this CPU lacks AVX2")
    # The runtime of clang 14 does not survive the wide address randomisation of recent kernels.
    tool = ["setarch", "-R"] if backend == "avx512" else [*VALGRIND, SUPPRESSIONS]
    return subprocess.run(
        [*tool, f"{build}/ct/taint", backend, *what],
        env=os.environ | {"MSAN_OPTIONS": f"exitcode={CAUGHT}"},
        stderr=subprocess.PIPE,
        text=True,
    )


def divides(path, tool="objdump"):
    listing = subprocess.check_output([tool, "-dr", "--no-show-raw-insn", path], text=True)
    assert re.search(r"\t(ret|bx\tlr|pop\t)", listing)
    return {"".join(found) for found in DIVIDE.findall(listing)}


@pytest.mark.parametrize("backend", ["portable", "avx2"])
@pytest.mark.parametrize("build", builds("X86"))
def test_no_branch_or_address_from_a_secret(build, backend):
    run = taint(build, backend, "channel")
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("prefix", ["", "NHKEX-SECRET-1:"])
@pytest.mark.parametrize("build", builds("X86"))
def test_reading_a_key_takes_the_same_branches_whatever_its_digits(build, prefix):
    def counts(text):
        command = ["valgrind", "--tool=lackey", f"{build}/ct/read_key"]
        report = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        return tuple(re.findall(r"(?:taken|guest instrs): +([\d,]+)", report.stderr))

    (usual,) = {counts(prefix + digit * 42 + "A=\n") for digit in "Bz0+/"}
    assert counts(" " + prefix + "B" * 42 + "A=\n") != usual


@pytest.mark.parametrize("build", builds("MSAN"))
def test_no_branch_or_address_from_a_secret_in_avx512(build):
    run = taint(build, "avx512", "exchange")
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    "leak, source",
    [
        ("branch", "newhope"),
        ("address", "newhope"),
        ("branch", "newhope512-cpa"),
        ("branch", "compact1024-769"),
        ("branch", "mlkem768"),
        ("branch", "noise"),
        ("address", "product"),
    ],
)
@pytest.mark.parametrize("kind, backend", [("X86", "portable"), ("MSAN", "avx512")])
def test_the_planted_leak_is_the_one_reported(kind, backend, leak, source):
    run = taint(builds(kind)[0], backend, leak, source)
    first, *report = run.stderr.splitlines()
    assert (run.returncode, first) == (CAUGHT, "planting a leak"), run.stderr
    assert "uninitiali" in report[0] and "unseen" not in run.stderr


def branches(folder, build, backend, *requests):
    """A digest of the addresses of the blocks that an ARM driver runs for these requests."""
    lines = "".join(f"{backend} {request}\n" for request in requests)
    qemu = [*QEMU[Path(build).name], "-d", "exec,nochain", "-D", folder / "trace"]
    output = subprocess.check_output([*qemu, f"{build}/tests/driver"], input=lines, text=True)
    _, *answers = output.splitlines()
    assert len(answers) == len(requests) and all(answers)
    with (folder / "trace").open("rb") as trace:
        return hashlib.sha256(b"".join(line.split(b"/")[1] for line in trace)).hexdigest()


def arm_backends():
    """Only 32-bit boards can lack NEON."""
    for build in builds("ARM"):
        yield build, "neon"
        if Path(build).name == "armhf":
            yield build, "portable"


@pytest.mark.parametrize("name", ONE_OF_EACH_CONSTRUCTION)
@pytest.mark.parametrize("build, backend", list(arm_backends()))
def test_other_secrets_take_the_same_branches_on_arm(tmp_path, build, backend, name):
    """Valgrind cannot follow secrets under qemu, so this compares whole runs."""
    scheme, generator = model.SCHEMES[name], random.Random(1)
    offer, secret = scheme.offer(generator.randbytes(scheme.coin_sizes[0]))

    def exchange_with(coins):
        reply, _ = scheme.accept(offer, coins)
        accept = f"{name} accept {offer.hex()} {coins.hex()}"
        finalize = f"{name} finalize {secret.hex()} {reply.hex()}"
        return branches(tmp_path, build, backend, accept, finalize)

    assert len({exchange_with(generator.randbytes(scheme.coin_sizes[1])) for _ in range(3)}) == 1


@pytest.mark.parametrize("build, backend", list(arm_backends()))
def test_other_public_seeds_take_other_branches_on_arm(tmp_path, build, backend):
    """Parse needs more output for the second seed, so the comparison above can fail."""
    offers = [bytes(896) + seed.to_bytes(32, "little") for seed in (0, 874363)]
    requests = [f"newhope512-cpa accept {offer.hex()} {bytes(32).hex()}" for offer in offers]
    assert len({branches(tmp_path, build, backend, request) for request in requests}) == 2


@pytest.mark.parametrize("build", builds("X86") + builds("ARM"))
def test_no_divide(build):
    prefix = TOOL_PREFIX.get(Path(build).name, "")
    assert divides(f"{build}/libnhkex.a", f"{prefix}objdump") == set()


@pytest.mark.parametrize("prefix", ["", *TOOL_PREFIX.values()])
@pytest.mark.parametrize("kind", ["unsigned", "long", "widest"])
def test_planted_divide_is_caught(tmp_path, prefix, kind):
    if kind == "widest":
        kind = "long long" if prefix == TOOL_PREFIX["armhf"] else "__int128"
    source = f"{kind} f({kind} a, {kind} b) {{ return a % b; }}"
    command = [f"{prefix}gcc", "-O2", "-c", "-xc", "-", "-o", tmp_path / "f.o"]
    subprocess.run(command, input=source, text=True, check=True)
    assert divides(tmp_path / "f.o", f"{prefix}objdump")


@pytest.mark.parametrize("build", builds("X86") + builds("ARM"))
def test_no_secret_remains_on_the_stack_or_in_a_register(build):
    runner = QEMU.get(Path(build).name, [])
    assert subprocess.run([*runner, f"{build}/ct/residue"]).returncode == 0
