"""Daemons, targets and relays on loopback, for tests of nhkexd.

A test module sets `pytest_plugins = ["tunnels"]` and takes the `rig` fixture; other code can use
`with Rig() as rig`. Addresses are strings, as nhkexd takes them.

    tunnel = rig.forward(rig.echo(), client_program=["qemu-aarch64", "build/arm64/nhkexd"])
    assert exchange(rig.connect(tunnel.entry), b"hello") == b"hello"

Each daemon runs as the units run it: as an ordinary user, with its log on a pipe. Where the tests
run as root, that user is `nobody`, and gets the files that the rig writes.

Test modules import it before pytest sees it as a plugin: PYTEST_DONT_REWRITE.
"""

import atexit
import base64
import contextlib
import functools
import json
import os
import re
import resource
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import support
from far import Far
from support import PATIENCE, wait_until
from tunnel import identity_file, public_file

NOBODY = 65534
IS_ROOT = os.geteuid() == 0
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}


def give(path):
    """Hands a file to the daemons' user, and returns it."""
    if IS_ROOT:
        with contextlib.suppress(FileNotFoundError):  # a daemon may be replacing it
            os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
    return path


@functools.cache
def daemon_program(build=support.BUILD, runner=tuple(support.RUNNER)):
    """The start of a command line for a copy of nhkexd, since the build may be closed to others."""
    folder = Path(tempfile.mkdtemp(prefix="nhkexd-copy"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    names = "uv", "sodium", "gcrypt", "gpg-error"
    libraries = [f for name in names for f in build.glob(f"libraries/lib/lib{name}.so.*")]
    for file in build / "nhkexd", *libraries:
        Path(shutil.copy(file, folder)).chmod(0o755)
    return ("env", f"LD_LIBRARY_PATH={folder}") * bool(libraries) + (*runner, f"{folder}/nhkexd")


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


def read_until_the_end(sock):
    """Everything up to a clean end or a reset."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := sock.recv(1 << 18):
            data += more
    return data


def readable(socks, seconds=0):
    """Those sockets that have bytes, an end or an error to read within that time."""
    poll = select.poll()
    for sock in socks:
        poll.register(sock, select.POLLIN)
    ready = dict(poll.poll(1000 * seconds))
    return [sock for sock in socks if sock.fileno() in ready]


def send_until_blocked(sock, block=bytes(1 << 20), total=1 << 30, seconds=0.3):
    """Repeats the block until no byte is taken for that long. Returns how many were."""
    sent = 0
    sock.settimeout(seconds)
    with contextlib.suppress(TimeoutError):
        while sent < total:
            sent += sock.send(block[sent % len(block) :])
    sock.settimeout(PATIENCE)
    return sent


def need_descriptors(count):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < count:
        pytest.skip("the hard limit on descriptors is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def nhkexd(*args, **options):
    """Runs a command that ends by itself, such as `status`."""
    command = [*support.program("nhkexd"), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def unshared(namespaces, setup="true"):
    """The `program` that runs nhkexd in namespaces of its own, after a shell command there."""
    prefix = ["unshare", "--map-root-user", *namespaces.split(), "sh", "-c"]
    if subprocess.run([*prefix, "true"], capture_output=True, **AS_NOBODY).returncode:
        pytest.skip("this machine does not allow namespaces")
    return [*prefix, f'{setup} && exec "$@"', "-", *daemon_program()]


@functools.cache
def mock_library(name):
    """The bytes of tests/rig/NAME.c as a shared library."""
    with tempfile.NamedTemporaryFile() as output:
        source = support.ROOT / f"tests/rig/{name}.c"
        compiler = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC"]
        subprocess.run([*compiler, source, "-o", output.name], check=True)
        return Path(output.name).read_bytes()


def with_descriptors(limit):
    """The `program` that runs nhkexd under `ulimit -n`."""
    return ["prlimit", f"--nofile={limit}", *daemon_program()]


def replace_file(path, text, mode=0o600):
    """Replaces the file in one step, so that a reload never sees half of it."""
    path.parent.mkdir(exist_ok=True)
    give(path.parent)
    new = path.with_name(f".{path.name}.new")
    new.write_text(text)
    new.chmod(mode)
    return give(new).replace(path)


def copy_key(source, path):
    return replace_file(path, source.read_text(), source.stat().st_mode & 0o777)


def write_key(path, mode=0o600):
    return replace_file(path, base64.b64encode(os.urandom(32)).decode() + "\n", mode)


class Identity:
    """A secret in NAME.id, and its public line in NAME.pub."""

    def __init__(self, stem):
        self.secret = os.urandom(32)
        self.path = replace_file(stem.with_suffix(".id"), identity_file(self.secret))
        self.public = self.publish(stem.with_suffix(".pub"))

    def publish(self, path):
        return replace_file(path, public_file(self.secret), 0o644)

    def towards(self, peer):
        """The `key` of a daemon that is this identity, and knows a public file or a directory."""
        return ["--identity", self.path, "--peer", peer]


def key_bytes(path):
    return base64.b64decode(path.read_bytes())


def in_background(function, *args):
    def run():
        with contextlib.suppress(OSError):
            function(*args)

    threading.Thread(target=run, daemon=True).start()


class Log:
    """A pipe that is read as fast as it is written."""

    def __init__(self):
        self.reader, self.writer = os.pipe()
        self.data, self.lock = b"", threading.Lock()
        os.set_blocking(self.reader, False)
        in_background(self.follow)

    def follow(self):
        poll = select.poll()
        poll.register(self.reader, select.POLLIN)
        while self.reader is not None and poll.poll():
            self.text()

    def text(self):
        with self.lock, contextlib.suppress(BlockingIOError):
            while self.reader is not None:
                more = os.read(self.reader, 1 << 16)
                self.data += more
                if not more:
                    os.close(self.reader)
                    self.reader = None
        return self.data.decode()


class Daemon:
    """A running nhkexd."""

    def __init__(self, command, stats_path, control=None, **popen):
        self.stats_path, self.control, self.pipe = stats_path, control, Log()
        try:
            self.process = subprocess.Popen(
                command, **{"stdin": subprocess.DEVNULL, "stderr": self.pipe.writer, **popen}
            )
        finally:
            os.close(self.pipe.writer)

    @property
    def log(self):
        return self.pipe.text()

    def wait_log(self, pattern, count=1):
        def found():
            running = self.process.poll() is None
            enough = len(re.findall(pattern, self.log)) >= count
            assert enough or running, f"it ended without {pattern!r}:\n{self.log}"
            return enough

        wait_until(found, f"{pattern!r} in the log")

    def complaints(self):
        """The lines of the log, less those that a daemon writes when all goes well."""
        usual = "ready:|stream (open|ended)|reached|online|offline|reloaded|ed the peer|stopping"
        return [line for line in self.log.splitlines() if not re.search(usual, line)]

    def stats(self, service=None):
        """The statistics by series, without `nhkexd_` and the labels `daemon` and `service`.

        They are those of one service if that is given, and otherwise the sums over all.
        """
        totals, text = Counter(), self.stats_path.read_text()
        for name, inside, value in re.findall(r"(?m)^nhkexd_(\w+)(\S*) (\d+)$", text):
            labels = dict(re.findall(r'(\w+)="([^"]*)"', inside))
            if service in (None, labels.get("service")):
                rest = [f'{k}="{v}"' for k, v in labels.items() if k not in ("daemon", "service")]
                totals[f"{name}{{{','.join(rest)}}}" if rest else name] += int(value)
        return totals

    def peers(self):
        """What `status --json` says of each peer, by name. It needs `control=True`."""
        result = nhkexd("status", self.control, "--json")
        assert result.returncode == 0, result.stderr
        return {peer["name"]: peer for peer in json.loads(result.stdout)["peers"]}

    def spares(self):
        if self.control:  # the statistics file can be a second old
            return sum(peer["spare_links"] for peer in self.peers().values())
        return self.stats()["parked_links"]

    def wait_spares(self, count):
        wait_until(lambda: self.spares() >= count, f"{count} spare links")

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

    def limit(self, name, soft):
        """Sets a soft limit, as the daemon's own user, and returns the old one."""
        command = ["prlimit", f"--pid={self.process.pid}"]
        asking = [*command, f"--{name}", "--raw", "--noheadings", "--output=SOFT"]
        old = subprocess.check_output(asking, text=True, **AS_NOBODY).strip()
        subprocess.run([*command, f"--{name}={soft}:"], check=True, **AS_NOBODY)
        return old

    def proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def assert_idle(self):
        before = self.cpu_seconds()
        time.sleep(0.5)
        assert self.cpu_seconds() - before < 0.2

    def rss_kib(self):
        return int(re.search(r"VmRSS:\s*(\d+)", self.proc("status"))[1])

    def cpu_seconds(self):
        fields = self.proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Clock:
    """Puts forward the time of the daemons that are started with `env`."""

    def __init__(self, rig, env=os.environ):
        self.awake, self.asleep = rig.dir / "awake", rig.dir / "asleep"
        self.env = rig.preloading("mock_clock", env, MOCK_AWAKE=self.awake, MOCK_ASLEEP=self.asleep)

    def advance(self, seconds, asleep=False):
        with (self.asleep if asleep else self.awake).open("ab") as file:
            file.write(bytes(seconds))


class Network:
    """A network namespace. `sides` are the options of `Rig.tunnel` that put both daemons in it.

    Only links cross its loopback. Users and targets are outside, on Unix sockets.
    """

    def __init__(self, rig):
        setup = "ip link set lo up mtu 1500 && echo up && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = rig.own(subprocess.Popen(unshared("--net", setup), **pipes, **AS_NOBODY))
        assert holder.stdout.readline() == b"up\n"
        self.enter = ["nsenter", f"--target={holder.pid}", "-U", "-n", "--preserve-credentials"]
        programs = {f"{s}_program": [*self.enter, *daemon_program()] for s in ("server", "client")}
        self.sides = {"entry": rig.unix("entry"), **programs}

    def run(self, *command):
        """The output of a command that runs there, as the daemons' user."""
        return subprocess.check_output([*self.enter, *command], text=True, **AS_NOBODY)


class Target:
    """A listening socket whose connections the test takes one by one."""

    def __init__(self, rig, address):
        self.rig, self.address = rig, address
        family, where = socket_address(address)
        self.sock = rig.own(socket.socket(family))
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.sock.bind(where)
        if family == socket.AF_UNIX:
            give(where)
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
    """Stands in the links of a client, records what it sends, and disturbs them on request."""

    def __init__(self, rig, server):
        self.rig, self.server, self.links = rig, server, []
        self.admits = True  # while it is false, new links lead nowhere
        self.confirmations = threading.Event()  # while it is clear, no handshake gets to its end
        self.confirmations.set()
        self.address = rig.target().serve(self.carry)

    def freeze(self):
        """Silences the links that exist, as a dead network would."""
        for link in self.links:
            link.frozen = True

    def hold(self, sender):
        """Delays what "client" or "server" sends on the links that exist, until `release`."""
        for link in self.links:
            link.passes[sender].clear()

    def release(self, sender):
        for link in self.links:
            link.passes[sender].set()

    def damage(self, sender):
        """On each link, flips the top bit of the next byte from "client" or from "server"."""
        for link in self.links:
            link.damage = sender

    def carry(self, client):
        if self.admits:
            server, link = self.rig.connect(self.server), RelayedLink()
            self.links.append(link)
            in_background(self.copy, link, "server", server, client)
            self.copy(link, "client", client, server)
        self.rig.over.wait()

    def copy(self, link, sender, source, sink):
        with contextlib.suppress(ConnectionResetError):
            while (data := source.recv(1 << 16)) and not link.frozen:
                if sender == "client" and link.sent["server"]:
                    self.confirmations.wait(PATIENCE)
                link.passes[sender].wait(PATIENCE)
                if link.damage == sender:
                    data, link.damage = bytes([data[0] ^ 0x80]) + data[1:], None
                link.sent[sender] += data
                sink.sendall(data)
        if not link.frozen:
            sink.shutdown(socket.SHUT_WR)


class RelayedLink:
    def __init__(self):
        self.sent = {"client": bytearray(), "server": bytearray()}
        self.frozen, self.damage = False, None
        self.passes = {sender: threading.Event() for sender in self.sent}
        for event in self.passes.values():
            event.set()


@dataclass
class Tunnel:
    server: Daemon
    client: Daemon
    entry: str  # where users connect
    link: str  # where the server listens
    opener: Daemon  # the daemon at which users arrive
    dialler: Daemon  # the daemon that dials the target
    relay: Relay | None = None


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

    def keys(self, *names):
        """New key files in the directory `keys`, by name."""
        return {name: write_key(self.dir / f"keys/{name}.key") for name in names}

    def unix(self, name):
        return f"unix:{self.dir}/{name}"

    def far(self, address, milliseconds):
        """An address that leads to this one, with that round trip."""
        return f"127.0.0.1:{Far(port_of(address), milliseconds / 1000).port}"

    def preloading(self, mock, env=os.environ, **variables):
        """Adds to `env` what puts tests/rig/MOCK.c in front of a daemon's C library."""
        library = self.dir / f"{mock}.so"
        if not library.exists():
            library.write_bytes(mock_library(mock))
        libraries = f"{env.get('LD_PRELOAD', '')} {library}"
        preload = {"LD_PRELOAD": libraries, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        return env | preload | {name: str(value) for name, value in variables.items()}

    def connect(self, address):
        family, where = socket_address(address)
        sock = self.own(socket.socket(family))
        sock.settimeout(PATIENCE)
        sock.connect(where)
        return sock

    def can_ping(self, address):
        with contextlib.suppress(OSError), self.connect(address) as user:
            return ping(user)

    def greeting(self, address):
        with self.connect(address) as user:
            return read_all(user)

    def open_stream(self, entry, target):
        """The user's and the target's end of a stream that has carried a byte each way."""
        user = self.connect(entry)
        user.sendall(b"?")
        served = target.accept()
        served.sendall(b"!")
        assert (served.recv(1), user.recv(1)) == (b"?", b"!")
        return user, served

    def gets_in(self, server, key, *args):
        """Whether that key reaches an echo target of the server."""
        pipe = self.pipe(server.address, *args, key=key)
        return pipe.process.communicate(b"hello")[0] == b"hello"

    def assert_turned_away(self, address):
        """The reset may come so soon that connect() reports it."""
        with pytest.raises(ConnectionResetError):
            read_all(self.connect(address))

    def target(self, address=None):
        return Target(self, address or self.address())

    def echo(self, address=None):
        """Starts a target that sends back what it gets, and returns its address."""
        return self.target(address).serve(echo)

    def greeter(self, text, address=None):
        """Starts a target that sends this text and closes, and returns its address."""
        return self.target(address).serve(lambda sock: sock.sendall(text))

    def start(
        self, role, *args, key=None, program=None, control=False, wait=True, root=False, **popen
    ):
        """Runs `nhkexd ROLE ARGS --key KEY`.

        A list as `key` takes the place of that option. `program` is the argv prefix of another
        build. `control` adds a control socket. With `root`, it keeps the rights of the tests.
        """
        name = self.dir / f"{role}{len(self.daemons)}"
        stats = name.with_suffix(".prom")
        command = [*(program or daemon_program()), role, *args]
        if role != "pipe" and "--stats-file" not in args:
            command += ["--stats-file", stats]
        if control := control and name.with_suffix(".control"):
            command += ["--control", control]
        command += key if isinstance(key, list) else ["--key", key or self.key]
        if not root:
            for path in self.dir, *self.dir.glob("*"):
                give(path)
            popen |= AS_NOBODY
        daemon = Daemon(list(map(str, command)), stats, control, **popen)
        self.daemons.append(daemon)
        if wait:
            daemon.wait_log("ready:")
        return daemon

    def refusal(self, *args, status=(1, 2), **options):
        """The one line with which a daemon refuses to start."""
        daemon = self.start(*args, wait=False, **options)
        wait_until(lambda: daemon.process.poll() is not None or "ready:" in daemon.log)
        assert "ready:" not in daemon.log
        assert daemon.wait() in (status if isinstance(status, tuple) else [status]), daemon.log
        assert len(daemon.log.splitlines()) == 1, daemon.log
        return daemon.log

    def listening(self, role, *args, **options):
        """A daemon with `--listen` on a free address, which becomes its `address`."""
        address = self.address()
        daemon = self.start(role, "--listen", address, *args, **options)
        daemon.address = address
        return daemon

    def server(self, target, *args, **options):
        """A forward server. Its `address` is where it listens."""
        return self.listening("server", "--target", target, *args, **options)

    def client(self, server, *args, **options):
        """A forward client. Its `address` is where users connect."""
        return self.listening("client", "--connect", server, *args, **options)

    def board(self, server, target, *args, **options):
        """A reverse client."""
        return self.start("client", "--connect", server, "--expose", target, *args, **options)

    def pipe(self, server, *args, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        daemon = self.start("pipe", "--connect", server, *args, wait=False, **(streams | options))
        for stream in filter(None, (daemon.process.stdin, daemon.process.stdout)):
            self.own(stream)
        return daemon

    def tunnel(self, reverse, target, *both, entry=None, link=None, via=None, **sides):
        """`both`, `server` and `client` are further options.

        `server_program`, `client_key` and the like go to that side's `start`. `via` is "relay" for
        a Relay in the links, or a round trip in milliseconds.
        """
        entry, link = entry or self.address(), link or self.address()

        def start(role, *args):
            options = {k.partition("_")[2]: v for k, v in sides.items() if k.startswith(role + "_")}
            return self.start(role, *args, *both, *sides.get(role, ()), **options)

        service = ("--publish", entry) if reverse else ("--target", target)
        server = start("server", "--listen", link, *service)
        relay = Relay(self, link) if via == "relay" else None
        route = relay.address if relay else self.far(link, via) if via else link
        service = ("--expose", target) if reverse else ("--listen", entry)
        client = start("client", "--connect", route, *service)
        opener, dialler = (server, client) if reverse else (client, server)
        return Tunnel(server, client, entry, link, opener, dialler, relay)

    forward = functools.partialmethod(tunnel, False)
    reverse = functools.partialmethod(tunnel, True)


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
