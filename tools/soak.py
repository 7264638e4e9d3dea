"""Sends streams through a tunnel whose link is delayed, split, cut and corrupted at random.

Every stream must arrive whole or end in a reset, and only a damaged link may cause one.
The daemons must end with the descriptors and memory that they had after warming up.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from daemons import PATIENCE, reserved_port, running
from soak_traffic import Traffic

WORKERS = 2
# No deadline may end a handshake that hangs, or one on a busy machine, before the soak judges it.
OPTIONS = ("--workers", WORKERS, "--handshake-timeout", 600)
CLIENTS = {
    "first client": [],
    "second client": ["--scheme", "newhope-simple", "--cipher", "chacha20poly1305"],
}


def descriptors(pid: int) -> int:
    # Only root may list those of a process that forbids core dumps. Linux 6.2 gives their count.
    folder = f"/proc/{pid}/fd"
    return os.stat(folder).st_size or len(os.listdir(folder))


def memory_kib(pid: int) -> int:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


class Watched:
    def __init__(self, name: str, process: subprocess.Popen[bytes], log: Path) -> None:
        self.name, self.process, self.log = name, process, log
        # libuv opens one spare descriptor in each loop, at its first connection.
        self.idle_descriptors = descriptors(process.pid) + WORKERS
        self.memory: list[int] = []

    def settle(self) -> bool:
        """Waits for the last connections to be closed, and notes the memory then."""
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None:
            idle = descriptors(self.process.pid) <= self.idle_descriptors
            if idle or time.monotonic() > deadline:
                self.memory.append(memory_kib(self.process.pid))
                return idle
            time.sleep(0.01)
        print(f"{self.log.read_text()[-4000:]}FAILED the {self.name} died\n0 passed, 1 failed")
        sys.exit(1)

    def checks(self, slack_kib: int) -> dict[str, bool]:
        before, after = self.idle_descriptors, descriptors(self.process.pid)
        first, last = self.memory[0], self.memory[-1]
        self.process.terminate()
        status = self.process.wait(PATIENCE)
        return {
            f"{self.name}: descriptors {before} -> {after}": after <= before,
            f"{self.name}: memory {first} -> {last} KiB": last <= first + slack_kib,
            f"{self.name}: exit status {status}": status == 0,
        }


def soak(args: argparse.Namespace, folder: Path, stack: ExitStack) -> tuple[int, int]:
    def program(name: str, *words: object) -> list[str]:
        return [*shlex.split(args.runner), str(args.build / name), *map(str, words)]

    def start(name: str, *words: object) -> Watched:
        command = program("nhkexd", *words, "--key", folder / "key", *OPTIONS)
        return Watched(name, stack.enter_context(running(command, folder / name)), folder / name)

    subprocess.run(program("nhkex", "keygen", "-o", folder / "key"), check=True)
    server_port, *ports = (stack.enter_context(reserved_port()) for _ in range(1 + len(CLIENTS)))
    traffic = Traffic(args.seed, server_port)
    daemons = [start("server", "server", "--listen", server_port, "--target", traffic.target_port)]
    for port, (name, options) in zip(ports, CLIENTS.items(), strict=True):
        daemons += [
            start(name, "client", "--listen", port, "--connect", traffic.relay_port, *options)
        ]

    rounds = 10 if args.count >= 10_000 else 2  # the first is the warm-up
    began = time.monotonic()
    for index in range(rounds):
        end = args.count * (index + 1) // rounds
        traffic.run(range(args.count * index // rounds, end), ports)
        if not all([daemon.settle() for daemon in daemons]):
            break
        memory = "/".join(str(daemon.memory[-1]) for daemon in daemons)
        print(f"{end} streams in {time.monotonic() - began:.0f} s, {memory} KiB", flush=True)

    whole, reset = traffic.outcomes["closed"], traffic.outcomes["reset"]
    print(f"seed {args.seed}: {len(traffic.damaged)} links damaged; {whole} whole, {reset} reset")
    for name, fault in list(traffic.failures.items())[:20]:
        print(f"FAILED {name} {fault}")
    checks = {text: ok for daemon in daemons for text, ok in daemon.checks(args.slack).items()}
    for text, ok in checks.items():
        print(text if ok else f"FAILED {text}")
    failed = len(traffic.failures) + list(checks.values()).count(False)
    return end + len(checks) - failed, failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with nhkex and nhkexd")
    parser.add_argument("--count", type=int, required=True, help="of connections")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runner", default="", help="an emulator for the programs")
    parser.add_argument("--slack", type=int, default=1024, help="KiB that malloc may keep")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        passed, failed = soak(args, Path(name), stack)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
