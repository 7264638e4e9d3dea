"""Counts AArch64 instructions under qemu, and estimates Cortex-A53 cycles with llvm-mca.

Usage: arm_figures.py REPEAT [SCHEME], where REPEAT is a static build of repeat.c.

qemu logs each instruction that runs. Two runs that differ in their number of repetitions leave out
start-up, and llvm-mca then schedules the very instructions that one more repetition ran.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

KERNELS = ["Parse", "noise", "NTT", "inverse NTT", "pointwise product", "HelpRec", "Rec"]
EXCHANGES = 10  # Parse needs one more permutation for half of all seeds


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


def trace(program: str, scheme: str, what: str, count: int) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        qemu = ["qemu-aarch64", "-cpu", "cortex-a53", "-singlestep", "-d", "exec,nochain"]
        output(*qemu, "-D", str(log), program, scheme, what, f"{count:03}")
        with log.open() as lines:
            return [int(line.split("/")[1], 16) for line in lines]


def repetition(program: str, scheme: str, what: str) -> list[int]:
    """What a second repetition adds: it ends where the two runs end alike."""
    once, twice = (trace(program, scheme, what, count) for count in (1, 2))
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


def main(program: str, scheme: str = "newhope") -> None:
    code = disassemble(program)
    print(f"{scheme:20}{'instructions':>14}{'estimated cycles':>18}")
    for what in [*(KERNELS if scheme == "newhope" else []), "exchange"]:
        addresses = repetition(program, scheme, what)
        print(f"{what:20}{len(addresses):14}{estimate_cycles(code, addresses):18}")
    few, many = (len(trace(program, scheme, "exchange", n)) for n in (1, 1 + EXCHANGES))
    print(f"{f'mean of {EXCHANGES} exchanges':20}{(many - few) // EXCHANGES:14}")


if __name__ == "__main__":
    main(*sys.argv[1:])
