"""Times the tunnel at a distance, under awkward loads, and through each of its interfaces.

Everything runs on loopback and stops by itself. docs/performance.md has the figures.
"""

import argparse
import base64
import contextlib
import os
import resource
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench_rig import BLOCK, ECHO, SINK, SOURCE, Rig, Tunnel, connect, port_of
from daemons import LOOPBACK
from far import Far  # type: ignore[import-not-found]

ROUND_TRIP = 0.1
CROWD = 500
STALLED = 400, 2000
SECONDS = 1.5
PEERS = 10000
RELOADS = 5


def echo(sock: socket.socket, size: int = 64) -> float:
    start = time.monotonic()
    sock.sendall(ECHO * size)
    if sock.recv(size, socket.MSG_WAITALL) != ECHO * size:
        raise ConnectionError("wrong echo")
    return time.monotonic() - start


def request(tunnel: Tunnel) -> float:
    """The seconds from connecting to the answer."""
    start = time.monotonic()
    with tunnel.dial() as sock:
        echo(sock)
    return time.monotonic() - start


def upload(tunnel: Tunnel, write: int = len(BLOCK), seconds: float = SECONDS) -> tuple[int, float]:
    """The bytes that arrived, and the seconds that took."""
    start, block = time.monotonic(), BLOCK[:write]
    with tunnel.dial() as sock:
        sent = sock.send(SINK)
        while time.monotonic() - start < seconds:
            sent += sock.send(block)
        sock.shutdown(socket.SHUT_WR)
        sock.recv(1)
    return sent, time.monotonic() - start


def megabytes_a_second(tunnel: Tunnel) -> float:
    sent, seconds = upload(tunnel)
    return sent / seconds / 1e6


def row(*cells: object) -> None:
    print(f"{cells[0]:<28}" + "".join(f"{cell:>13}" for cell in cells[1:]), flush=True)


def far_away(rig: Rig, address: str) -> str:
    relay = rig.address()

    def run() -> None:
        Far(port_of(address), ROUND_TRIP, port_of(relay))
        time.sleep(600)

    rig.in_child(run)
    time.sleep(0.1)
    return f"{LOOPBACK}:{port_of(relay)}"


def after(pause: float, tunnel: Tunnel) -> float:
    time.sleep(pause)
    return request(tunnel) / ROUND_TRIP


def crowd(tunnel: Tunnel) -> list[float]:
    with ThreadPoolExecutor(CROWD) as pool:
        users = [pool.submit(request, tunnel) for _ in range(CROWD)]
    return [user.result() / ROUND_TRIP for user in users if not user.exception()]


def distance(build: Path) -> None:
    row("round trips, 100 ms away", "back to back", "0.5 s apart", "after 3 s", f"last of {CROWD}")
    for kind in "direct", "-L", "-R", "forward", "reverse":
        with Rig(build) as rig:
            via = partial(far_away, rig)
            tunnel = rig.ssh(kind, via) if kind[0] == "-" else rig.tunnel(kind, via=via)
            times = [
                statistics.median(after(pause, tunnel) for _ in range(count))
                for pause, count in ((3, 1), (0.5, 5), (0, 15))
            ]
            served = crowd(tunnel)
        last = f"{max(served):.1f}" if len(served) == CROWD else f"{len(served)} served"
        row(f"ssh {kind}" if kind[0] == "-" else kind, *(f"{t:.2f}" for t in times[::-1]), last)


def kernel_tcp_mib() -> int:
    words = Path("/proc/net/sockstat").read_text().split()
    return int(words[words.index("mem") + 1]) * resource.getpagesize() >> 20


def stall_downloads(rig: Rig, tunnel: Tunnel, count: int) -> None:
    """Returns once the kernel has stopped taking bytes for them."""
    for _ in range(count):
        rig.enter_context(tunnel.dial()).sendall(SOURCE)
    held = -100
    for _ in range(20):
        before, held = held, kernel_tcp_mib()
        if held < before + 10:
            break
        time.sleep(1)


def stalled(build: Path) -> None:
    row(
        "downloads that nobody reads",
        "MiB for 100",
        "MB/s alone",
        *(f"beside {n}" for n in STALLED),
    )
    for kind in "direct", "forward", "reverse":
        with Rig(build) as rig:
            tunnel = rig.tunnel(kind)
            speeds, before = [megabytes_a_second(tunnel)], kernel_tcp_mib()
            stall_downloads(rig, tunnel, 100)
            held = kernel_tcp_mib() - before
            for so_far, count in zip((100, *STALLED), STALLED, strict=False):
                stall_downloads(rig, tunnel, count - so_far)
                speeds.append(megabytes_a_second(tunnel))
            row(kind, held, *map(round, speeds))


def round_trips(sock: socket.socket) -> list[str]:
    times, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        times.append(echo(sock) * 1000)
    return [f"{statistics.quantiles(times, n=100)[rank - 1]:.2f}" for rank in (50, 99)]


def fairness(build: Path) -> None:
    row("round trip in ms", "alone", "99% of them", "with 8 bulk", "99% of them")
    for kind in "forward", "reverse":
        with Rig(build) as rig:
            tunnel = rig.tunnel(kind)
            small = rig.enter_context(tunnel.dial())
            alone = round_trips(small)
            for _ in range(8):
                rig.in_child(partial(upload, tunnel, seconds=3 * SECONDS))
            time.sleep(0.5)
            row(kind, *alone, *round_trips(small))


def pipe_speeds(build: Path) -> None:
    size = 2 << 30
    with Rig(build) as rig:
        link, file = rig.address(), rig.folder / "input"
        rig.daemon("server", "--listen", link, "--target", rig.target(), "--workers", "1", *rig.key)
        with file.open("wb") as sparse:
            sparse.write(SINK)
            sparse.truncate(size)
        pipe = f"{build}/nhkexd pipe --connect {link} {' '.join(rig.key)}"
        for name, script in ("a file", f"{pipe} <{file}"), ("a pipe", f"cat {file} | {pipe}"):
            times = []
            for _ in range(2):
                start = time.monotonic()
                subprocess.run(script, shell=True, check=True)
                times.append(time.monotonic() - start)
            row(f"pipe, from {name}", round(size / min(times) / 1e6))


def speed_and_costs(tunnel: Tunnel) -> tuple[int, str, int]:
    """MB/s, CPU seconds for a GB, and CPU microseconds for a connection."""
    marks = [tunnel.cpu_seconds()]
    sent, seconds = upload(tunnel)
    marks.append(tunnel.cpu_seconds())
    with ThreadPoolExecutor(16) as pool:
        made = len(list(pool.map(request, [tunnel] * 4000)))
    marks.append(tunnel.cpu_seconds())
    return (
        round(sent / seconds / 1e6),
        f"{(marks[1] - marks[0]) / sent * 1e9:.2f}",
        round((marks[2] - marks[1]) / made * 1e6),
    )


def interfaces(build: Path) -> None:
    cases: dict[str, Callable[[Rig], Tunnel]] = {
        "no tunnel": lambda rig: rig.tunnel("direct"),
        "forward": lambda rig: rig.tunnel("forward"),
        "reverse": lambda rig: rig.tunnel("reverse"),
        "SOCKS": lambda rig: rig.tunnel("socks"),
        "Unix applications": lambda rig: rig.tunnel("forward", unix=True),
        "identities": lambda rig: rig.tunnel("forward", identities=True),
        "two workers": lambda rig: rig.tunnel("forward", workers=2),
    }
    row("", "MB/s", "CPU s/GB", "writes/s", "CPU us/conn")
    for name, start in cases.items():
        with Rig(build) as rig:
            tunnel = start(rig)
            speed, per_gigabyte, per_connection = speed_and_costs(tunnel)
            small, small_seconds = upload(tunnel, 64, SECONDS / 2)
        row(name, speed, per_gigabyte, round(small / 64 / small_seconds), per_connection)
    pipe_speeds(build)


def write_keys(rig: Rig, names: list[str]) -> Path:
    folder = rig.folder / "keys"
    folder.mkdir()
    for name in names:
        file = folder / f"{name}.key"
        file.touch(0o600)
        file.write_bytes(base64.b64encode(os.urandom(32)) + b"\n")
    return folder


def joined_tunnel(rig: Rig) -> Tunnel:
    link, entry, keys = rig.address(), rig.address(), write_keys(rig, ["board", "alice"])
    board = "client", "--connect", link, "--expose", f"bench={rig.target()}"
    alice = "client", "--connect", link, "--listen", f"bench.board={entry}"
    commands = [
        ("server", "--listen", link, "--allow", "bench.board=alice", "--key", str(keys)),
        (*board, "--key", f"{keys}/board.key"),
        (*alice, "--key", f"{keys}/alice.key"),
    ]
    processes = [rig.daemon(*command, "--workers", "1") for command in commands]
    time.sleep(0.2)
    return Tunnel(lambda: connect(entry), processes)


def joined(build: Path) -> None:
    cases: dict[str, Callable[[Rig], Tunnel]] = {
        "plain": lambda rig: rig.tunnel("forward"),
        "joined": joined_tunnel,
    }
    row("stream", "MB/s", "% of plain", "CPU s/GB", "CPU us/conn")
    speeds = []
    for name, start in cases.items():
        with Rig(build) as rig:
            speed, *costs = speed_and_costs(start(rig))
        speeds.append(speed)
        row(name, speed, round(100 * speed / speeds[0]), *costs)


def longest_round_trip(sock: socket.socket, command: list[str]) -> tuple[float, float]:
    """The longest while the command runs, and how long it ran, both in ms."""
    start, longest = time.monotonic(), 0.0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            longest = max(longest, echo(sock))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return 1000 * longest, 1000 * (time.monotonic() - start)


def reloads(build: Path) -> None:
    row(f"{PEERS} peers, in ms", "median stall", "worst stall", "command")
    with Rig(build) as rig:
        keys = write_keys(rig, [f"board-{number}" for number in range(PEERS)])
        link, entry, target, control = rig.address(), rig.address(), rig.target(), rig.folder / "c"
        server = ["server", "--listen", link, "--target", target, "--key", str(keys)]
        server += ["--control", str(control), "--workers", "1"]
        rig.daemon(*server)
        rig.daemon("client", "--connect", link, "--listen", entry, "--key", f"{keys}/board-0.key")
        sock = rig.enter_context(connect(entry))
        echo(sock)
        reload = [str(build / "nhkexd"), "reload", str(control)]
        cases = {
            "no reload": [["sleep", "0.2"]] * RELOADS,
            "reload of keys": [reload] * RELOADS,
            "reload of options": [
                [*reload, "--", *server, "--allow", f"default=board-[0-{n}]*"]
                for n in range(RELOADS)
            ],
        }
        for name, commands in cases.items():
            stalls, times = zip(*(longest_round_trip(sock, c) for c in commands), strict=True)
            cells = statistics.median(stalls), max(stalls), statistics.median(times)
            row(name, *(f"{cell:.1f}" for cell in cells))


def main() -> None:
    every = distance, stalled, fairness, interfaces, joined, reloads
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (default: all)")
    args = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.suppress(KeyboardInterrupt):
        for name in args.parts or parts:
            parts[name](args.build.resolve())
            print()


if __name__ == "__main__":
    main()
