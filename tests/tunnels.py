"""Daemons, targets and relays on loopback, for tests of nhkexd.

A test module sets `pytest_plugins = ["tunnels"]` and takes the `rig` fixture; other code can use
`with Rig() as rig`. Addresses are strings, as nhkexd takes them.

    tunnel = rig.forward(rig.echo(), client_program=["qemu-aarch64", "build/arm64/nhkexd"])
    assert exchange(rig.connect(tunnel.entry), b"hello") == b"hello"

Test modules import it before pytest sees it as a plugin: PYTEST_DONT_REWRITE.
"""

import base64
import contextlib
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import support
from support import PATIENCE, wait_until


def socket_address(address):
    """The family and the address, as the socket module wants them."""
    if address.startswith("unix:"):
        return socket.AF_UNIX, address.removeprefix("unix:")
    host, _, port = address.rpartition(":")
    return socket.AF_INET6 if ":" in host else socket.AF_INET, (host.strip("[]"), int(port))


def port_of(address):
    return int(address.rpartition(":")[2])


def read_all(sock):
    """Everything up to a clean end. A reset raises ConnectionResetError."""
    return b"".join(iter(lambda: sock.recv(1 << 18), b""))


def read_exactly(sock, size):
    data = bytearray()
    while len(data) < size:
        more = sock.recv(size - len(data))
        assert more, f"the stream ended after {len(data)} of {size} bytes"
        data += more
    return bytes(data)


def exchange(sock, data):
    """Sends the data and the end, and returns the whole answer."""

    def send():
        sock.sendall(data)
        sock.shutdown(socket.SHUT_WR)

    with sock, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        answer = read_all(sock)
        sending.result()
    return answer


def echo(sock):
    while data := sock.recv(1 << 18):
        sock.sendall(data)


def ping(sock):
    """One round trip to an echo target. Returns the socket, still open."""
    sock.sendall(b"ping")
    assert read_exactly(sock, 4) == b"ping"
    return sock


def assert_reset(sock):
    with pytest.raises(ConnectionResetError):
        read_all(sock)


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def with_descriptors(limit):
    """The `program` that runs nhkexd under `ulimit -n`."""
    return ["prlimit", f"--nofile={limit}", *support.program("nhkexd")]


def write_key(path, mode=0o600):
    """Replaces the file in one step, so that a reload never sees half a key."""
    new = path.with_name(f".{path.name}.new")
    new.write_bytes(base64.b64encode(os.urandom(32)) + b"\n")
    new.chmod(mode)
    return new.replace(path)


def key_bytes(path):
    return base64.b64decode(path.read_bytes())


def in_background(function, *args):
    def run():
        with contextlib.suppress(OSError):
            function(*args)

    threading.Thread(target=run, daemon=True).start()


class Daemon:
    """A running nhkexd, with its standard error in a file."""

    def __init__(self, command, log_path, stats_path, **popen):
        self.log_path, self.stats_path = log_path, stats_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command, stderr=log, **{"stdin": subprocess.DEVNULL, **popen}
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_log(self, pattern, count=1):
        def found():
            running = self.process.poll() is None
            enough = len(re.findall(pattern, self.log)) >= count
            assert enough or running, f"it ended without {pattern!r}:\n{self.log}"
            return enough

        wait_until(found, f"{pattern!r} in the log")

    def stats(self):
        """The statistics file, by series, without the prefix `nhkexd_`."""
        lines = re.findall(r"^nhkexd_(\S+) (\d+)$", self.stats_path.read_text(), re.MULTILINE)
        return {series: int(value) for series, value in lines}

    def wait_stat(self, series, value):
        wait_until(lambda: self.stats()[series] == value, f"{series} to be {value}")

    def wait_ended(self, count, result="ok"):
        """Waits until that many streams have ended so, and none is open."""
        wanted = {"open_streams": 0, f'streams_total{{result="{result}"}}': count}
        wait_until(lambda: wanted.items() <= self.stats().items(), wanted)

    def send(self, number):
        self.process.send_signal(number)

    def reload(self):
        before = self.log.count("reloaded")
        self.send(signal.SIGHUP)
        self.wait_log("reloaded", before + 1)

    def freeze(self):
        self.send(signal.SIGSTOP)
        wait_until(lambda: "(stopped)" in self.proc("status"))

    def thaw(self):
        self.send(signal.SIGCONT)

    def wait(self):
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.wait()

    def stop(self):
        """Two signals end it at once. They differ, so that the kernel cannot merge them."""
        for number in signal.SIGCONT, signal.SIGTERM, signal.SIGINT:
            self.send(number)
        return self.wait()

    def proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def rss_kib(self):
        return int(re.search(r"VmRSS:\s*(\d+)", self.proc("status"))[1])

    def cpu_seconds(self):
        fields = self.proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Target:
    """A listening socket whose connections the test takes one by one."""

    def __init__(self, rig, address):
        self.rig, self.address = rig, address
        family, where = socket_address(address)
        self.sock = rig.own(socket.socket(family))
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.sock.bind(where)
        self.sock.listen(4096)
        self.sock.settimeout(PATIENCE)
        rig.stack.callback(self.close)

    def accept(self):
        sock = self.rig.own(self.sock.accept()[0])
        sock.settimeout(PATIENCE)
        return sock

    def serve(self, handler):
        """Runs the handler on every connection, each in a thread. Returns the address."""

        def handle(sock):
            with sock:
                handler(sock)

        def loop():
            while True:
                in_background(handle, self.sock.accept()[0])

        self.sock.settimeout(None)
        in_background(loop)
        return self.address

    def was_dialled(self):
        self.sock.settimeout(0)
        try:
            self.accept()
        except BlockingIOError:
            return False
        finally:
            self.sock.settimeout(PATIENCE)
        return True

    def close(self):
        with contextlib.suppress(OSError):
            self.sock.shutdown(socket.SHUT_RDWR)  # wakes a thread in accept()
        self.sock.close()


class Relay:
    """Stands in a link. It records what clients send, and can freeze the links open so far."""

    def __init__(self, rig, server):
        self.rig, self.server, self.recorded, self.generation = rig, server, bytearray(), 0
        self.address = rig.target().serve(self.carry)

    def freeze(self):
        self.generation += 1

    def carry(self, client):
        server, generation = self.rig.connect(self.server), self.generation
        in_background(self.copy, server, client, generation, bytearray())
        self.copy(client, server, generation, self.recorded)
        self.rig.over.wait()

    def copy(self, source, sink, generation, record):
        while (data := source.recv(1 << 16)) and generation == self.generation:
            record += data
            sink.sendall(data)
        if generation == self.generation:
            sink.shutdown(socket.SHUT_WR)


@dataclass
class Tunnel:
    server: Daemon
    client: Daemon
    entry: str  # where users connect
    link: str  # where the server listens


class Rig:
    """Owns what a test starts. At the end, each daemon must stop cleanly."""

    def __init__(self):
        self.stack, self.daemons, self.over = contextlib.ExitStack(), [], threading.Event()
        self.dir = Path(tempfile.mkdtemp(prefix="nhkexd"))  # short enough for Unix sockets
        self.stack.callback(shutil.rmtree, self.dir)
        self.key = write_key(self.dir / "tunnel.key")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.stack:
            self.over.set()
            for daemon in self.daemons:
                self.stack.callback(daemon.kill)
            services = [d for d in self.daemons if "pipe" not in d.process.args]
            statuses = [d.stop() for d in reversed(services) if d.process.returncode is None]
            logs = "\n".join(daemon.log for daemon in self.daemons)
            print(logs)
            assert not any(statuses) and not re.search("Sanitizer|runtime error", logs), statuses

    def own(self, resource):
        return self.stack.enter_context(resource)

    def address(self, host="127.0.0.1"):
        """A free address. A socket stays bound to it, without listening, to keep it free."""
        family, where = socket_address(f"{host}:0")
        holder = self.own(socket.socket(family))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(where)
        return f"{host}:{holder.getsockname()[1]}"

    def connect(self, address):
        family, where = socket_address(address)
        sock = self.own(socket.socket(family))
        sock.settimeout(PATIENCE)
        sock.connect(where)
        return sock

    def assert_turned_away(self, address):
        """The reset may come so soon that connect() reports it."""
        with pytest.raises(ConnectionResetError):
            read_all(self.connect(address))

    def target(self, address=None):
        return Target(self, address or self.address())

    def echo(self, address=None):
        """Starts a target that sends back what it gets, and returns its address."""
        return self.target(address).serve(echo)

    def start(self, role, *args, key=None, program=None, wait=True, **popen):
        """Runs `nhkexd ROLE ARGS --key KEY`. `program` is the argv prefix of another build."""
        name = self.dir / f"{role}{len(self.daemons)}"
        log, stats = name.with_suffix(".log"), name.with_suffix(".prom")
        command = [*(program or support.program("nhkexd")), role, *args]
        if role != "pipe" and "--stats-file" not in args:
            command += ["--stats-file", stats]
        command += ["--key", key or self.key]
        daemon = Daemon(list(map(str, command)), log, stats, **popen)
        self.daemons.append(daemon)
        if wait:
            daemon.wait_log("ready:")
        return daemon

    def server(self, target, *args, **options):
        """A forward server. Its `address` is where it listens."""
        address = self.address()
        daemon = self.start("server", "--listen", address, "--target", target, *args, **options)
        daemon.address = address
        return daemon

    def client(self, server, *args, **options):
        """A forward client. Its `address` is where users connect."""
        address = self.address()
        daemon = self.start("client", "--listen", address, "--connect", server, *args, **options)
        daemon.address = address
        return daemon

    def pipe(self, server, *args, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        daemon = self.start("pipe", "--connect", server, *args, wait=False, **(streams | options))
        for stream in filter(None, (daemon.process.stdin, daemon.process.stdout)):
            self.own(stream)
        return daemon

    def forward(
        self, target, *both, server=(), client=(), server_program=None, client_program=None
    ):
        """`both`, `server` and `client` are further options."""
        far = self.server(target, *both, *server, program=server_program)
        near = self.client(far.address, *both, *client, program=client_program)
        return Tunnel(far, near, near.address, far.address)

    def reverse(
        self, target, *both, server=(), client=(), server_program=None, client_program=None
    ):
        link, entry = self.address(), self.address()
        far = self.start(
            "server", "--listen", link, "--publish", entry, *both, *server, program=server_program
        )
        near = self.start(
            "client", "--connect", link, "--expose", target, *both, *client, program=client_program
        )
        return Tunnel(far, near, entry, link)


@pytest.fixture
def rig():
    with Rig() as made:
        yield made


@pytest.fixture(params=["forward", "reverse"])
def make_tunnel(request, rig):
    """Runs a test on each kind of tunnel."""
    return getattr(rig, request.param)


@pytest.fixture
def ipv6(rig):
    try:
        rig.address("[::1]")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    return "[::1]"
