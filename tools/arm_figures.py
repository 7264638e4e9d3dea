"""Counts ARM instructions under qemu, and estimates a Cortex-A53's cycles with llvm-mca.

Usage: arm_figures.py ARM64 ARMHF, which are static builds of repeat.c.

qemu logs each instruction that runs. Two runs that differ in their number of repetitions leave out
start-up, and llvm-mca then schedules the very instructions that one more repetition ran.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

KERNELS = ["Parse", "noise", "NTT", "inverse NTT", "pointwise product", "HelpRec", "Rec"]
EXCHANGES = 10  # Parse needs one more permutation for half of all seeds
SCHEMES = ["newhope", "mlkem768"]
CPUS = {
    "arm64": ["qemu-aarch64", "-cpu", "cortex-a53"],
    "armhf": ["qemu-arm", "-cpu", "cortex-a7"],
    "armhf without NEON": ["qemu-arm", "-cpu", "cortex-a7,neon=off"],
}


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, check=True, text=True, stdout=subprocess.PIPE).stdout


def disassemble(program: str) -> dict[int, str]:
    """The model knows neither branch targets nor calls, so all become plain branches."""
    listing = output("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    code = {}
    for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.MULTILINE):
        text = re.sub(r"\b[0-9a-f]+ <.*", "target", text)
        code[int(address, 16)] = re.sub(r"^blr?\b", lambda call: call[0].replace("l", ""), text)
    return code


def trace(cpu: str, program: str, scheme: str, what: str, count: int) -> Iterator[bytes]:
    """A line for each instruction that runs."""
    log = ["-singlestep", "-d", "exec,nochain", "-D", "/dev/stdout"]
    command = [*CPUS[cpu], *log, program, scheme, what, f"{count:03}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as qemu:
        yield from qemu.stdout or []
    if qemu.returncode != 0:
        raise subprocess.CalledProcessError(qemu.returncode, command)


def repetition(program: str, what: str) -> list[int]:
    """The addresses that a second repetition adds: it ends where the two runs end alike."""
    once, twice = (
        [int(line.split(b"/")[1], 16) for line in trace("arm64", program, "newhope", what, count)]
        for count in (1, 2)
    )
    pairs = enumerate(zip(reversed(once), reversed(twice), strict=False))
    end = len(twice) - min(100, next(i for i, (a, b) in pairs if a != b))
    return twice[end - (len(twice) - len(once)) : end]


def estimate_cycles(code: dict[int, str], addresses: list[int]) -> int:
    options = ["-mtriple=aarch64", "-mcpu=cortex-a53", "-iterations=1", "-all-views=false"]
    text = "".join(f"{code[address]}\n" for address in addresses)
    report = subprocess.run(
        ["llvm-mca", *options, "-summary-view"], input=text, text=True, capture_output=True
    )
    found = re.search(r"Instructions: +(\d+)\nTotal Cycles: +(\d+)", report.stdout)
    if not found or int(found[1]) != len(addresses):
        raise SystemExit(f"llvm-mca did not take every instruction:\n{report.stderr[:1000]}")
    return int(found[2])


def mean_exchange(cpu: str, program: str, scheme: str) -> int:
    few, many = (
        sum(1 for _ in trace(cpu, program, scheme, "exchange", count))
        for count in (1, 1 + EXCHANGES)
    )
    return (many - few) // EXCHANGES


def main(arm64: str, armhf: str) -> None:
    print(f"{f'mean of {EXCHANGES} exchanges':20}" + "".join(f"{name:>14}" for name in SCHEMES))
    for cpu in CPUS:
        means = (mean_exchange(cpu, arm64 if cpu == "arm64" else armhf, name) for name in SCHEMES)
        print(f"{cpu:20}" + "".join(f"{mean:14}" for mean in means))

    code = disassemble(arm64)
    print(f"\n{'newhope on arm64':20}{'instructions':>14}{'estimated cycles':>18}")
    for what in [*KERNELS, "exchange"]:
        addresses = repetition(arm64, what)
        print(f"{what:20}{len(addresses):14}{estimate_cycles(code, addresses):18}")


if __name__ == "__main__":
    main(*sys.argv[1:])
