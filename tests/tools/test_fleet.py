"""A fleet on one port: twenty boards, each with one process and one key.

In `make test-arm64`, board-7 is the ARM build under qemu, and the others are the host's.
"""

import os
import pwd
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from support import BUILD, PATIENCE, ROOT, wait_until
from tunnels import (
    assert_reset,
    daemon_program,
    exchange,
    nhkexd,
    ping,
    port_of,
    read_exactly,
    write_key,
)

pytest_plugins = ["tunnels"]

NATIVE = daemon_program(ROOT / os.environ.get("NHKEX_HOST_BUILD", BUILD), ())
NAMES = [*(f"board-{n}" for n in range(1, 19)), "lab-1", "lab-2"]
PATIENT = ("--handshake-timeout", PATIENCE)


def web_page(text):
    """A web server that answers with this text, and then the head of the request."""

    def answer(sock):
        with sock.makefile("rb") as request:
            head = b"".join(iter(lambda: request.readline().strip(), b""))
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + text.encode() + b"\n" + head)

    return answer


def curl(*args):
    command = ["curl", "--silent", "--noproxy", "", "--max-time", str(PATIENCE), *args]
    return subprocess.run(command, capture_output=True, text=True).stdout


def page_title(socks, name):
    return curl("--proxy", f"socks5h://{socks}", f"http://web.{name}/").partition("\n")[0]


def through_socks(rig, socks, host):
    sock = rig.connect(socks)
    sock.sendall(b"\5\1\0\5\1\0\3" + bytes([len(host)]) + host.encode() + b"\0\0")
    assert read_exactly(sock, 12)[:4] == b"\5\0\5\0"
    return sock


def relay_from(host, server, near):
    far = socket.create_connection(("127.0.0.1", port_of(server)), source_address=(host, 0))

    def copy(source, sink):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    with far, ThreadPoolExecutor(1) as pool:
        pool.submit(copy, far, near)
        copy(near, far)


def start_haproxy(rig, sample, servers):
    """Runs a sample configuration on a free port, in front of those servers."""
    front, config = rig.target(), rig.dir / sample
    text = (ROOT / "examples" / sample).read_text()
    text = re.sub(r"bind \S+", f"bind fd@{front.sock.fileno()}", text)
    addresses = iter(servers)
    text, count = re.subn(r"(?m)^( *server \w+) \S+$", lambda m: f"{m[1]} {next(addresses)}", text)
    assert count == len(servers)
    config.write_text(text)
    command = ["/usr/sbin/haproxy", "-db", "-f", config]
    process = subprocess.Popen(command, pass_fds=[front.sock.fileno()])
    rig.stack.callback(process.wait)
    rig.stack.callback(process.kill)
    return front.address


def start_server(rig, *services):
    socks = rig.address()
    options = {"key": rig.dir / "boards", "control": True, "program": NATIVE}
    server = rig.listening("server", "--socks", socks, *services, *PATIENT, **options)
    server.socks = socks
    return server


def start_board(rig, name, server, *services):
    web = rig.target().serve(web_page(name))
    options = {"key": rig.dir / f"boards/{name}.key", "wait": False}
    options["program"] = None if name == "board-7" else NATIVE
    return rig.board(server, f"web={web}", *services, *PATIENT, **options)


def exposing(server):
    """The boards that users can reach there."""
    return set(re.findall(r"(\S+) is online", server.log))


def wait_online(*servers):
    """The log leaves out no line here, since each peer has its own allowance."""
    wait_until(lambda: set().union(*map(exposing, servers)) == set(NAMES), "all boards")


@pytest.fixture
def keys(rig):
    return {name: write_key(rig.dir / f"boards/{name}.key") for name in NAMES}


class Ssh:
    """A real sshd for each board, and the client's settings from the guide."""

    def __init__(self, rig):
        self.rig = rig
        for name in "host", "user":
            command = ["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", rig.dir / name]
            subprocess.run(command, check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)

    def server(self, name):
        folder = self.rig.dir
        settings = [f"HostKey={folder}/host", f"AuthorizedKeysFile={folder}/user.pub"]
        settings += ["StrictModes=no", "KexAlgorithms=curve25519-sha256", f"SetEnv=BOARD={name}"]
        sshd = ["/usr/sbin/sshd", "-iq", "-f", "/dev/null", *(f"-o{line}" for line in settings)]
        return self.rig.target().serve(lambda sock: subprocess.run(sshd, stdin=sock, stdout=sock))

    def ask_name(self, socks, name):
        folder, guide = self.rig.dir, (ROOT / "docs/deploy.md").read_text()
        proxy = re.search(r"ProxyCommand nc -X.*", guide)[0].replace("localhost:1080", socks)
        settings = [proxy, f"IdentityFile={folder}/user", "IdentityAgent=none", "BatchMode=yes"]
        settings += ["UserKnownHostsFile=/dev/null", "StrictHostKeyChecking=no", "LogLevel=ERROR"]
        ssh = ["ssh", "-nF", "/dev/null", *(f"-o{line}" for line in settings)]
        login = f"{pwd.getpwuid(os.getuid()).pw_name}@{name}"
        return subprocess.check_output([*ssh, login, "echo $BOARD"], text=True).split()[-1]


def test_twenty_boards_on_one_port(rig, keys):
    ssh, broker, database = Ssh(rig), rig.echo(), rig.greeter(b"rows")
    api = start_haproxy(rig, "haproxy-target.cfg", [rig.target().serve(web_page("api"))])
    server = start_server(
        rig,
        *("--target", f"mqtt={broker}", "--allow", "mqtt=*"),
        *("--target", f"db={database}", "--allow", "db=lab-*"),
        *("--target", f"api={api}", "--allow", "api=*", "--proxy-protocol", "api"),
    )
    # One board dials through this, and so comes from an address of its own.
    source = rig.target().serve(partial(relay_from, "127.0.0.2", server.address))
    entries = {name: {s: rig.address() for s in ("mqtt", "db", "api")} for name in NAMES}
    for name in NAMES:
        listens = [f"--listen={service}={at}" for service, at in entries[name].items()]
        route = source if name == "lab-2" else server.address
        start_board(rig, name, route, "--expose", f"ssh={ssh.server(name)}", *listens)
    wait_online(server)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(partial(ssh.ask_name, server.socks), NAMES)) == NAMES
    assert [page_title(server.socks, name) for name in NAMES] == NAMES
    for name, entry in entries.items():
        ping(rig.connect(entry["mqtt"])).close()
        if name.startswith("lab-"):
            assert rig.greeting(entry["db"]) == b"rows"
        else:
            rig.assert_turned_away(entry["db"])
    for name, address in ("board-7", "127.0.0.1"), ("lab-2", "127.0.0.2"):
        assert curl(f"http://{entries[name]['api']}/").endswith(f"x-forwarded-for: {address}")

    table = nhkexd("status", server.control).stdout.splitlines()
    assert [line.split()[:2] for line in table[1:-1]] == [[name, "online"] for name in NAMES]
    assert table[-1] == "20 of 20 online" and max(map(len, table)) <= 80


def test_a_revoked_board_has_lost_every_service_when_reload_returns(rig, keys):
    broker, shell = rig.target(), rig.echo()
    server = start_server(rig, "--target", f"mqtt={broker.address}", "--allow", "mqtt=*")
    entries = {name: rig.address() for name in ("board-7", "board-8")}
    boards, streams = {}, {}
    for name, entry in entries.items():
        services = "--expose", f"shell={shell}", "--listen", f"mqtt={entry}"
        boards[name] = start_board(rig, name, server.address, *services)
        server.wait_log(f"{name} is online")
        boards[name].wait_log("ready:")
        user = ping(through_socks(rig, server.socks, f"shell.{name}"))
        streams[name] = user, *rig.open_stream(entry, broker)

    # Frozen, the board cannot help to end anything.
    boards["board-7"].freeze()
    keys["board-7"].unlink()
    assert nhkexd("reload", server.control).returncode == 0
    user, publisher, at_broker = streams["board-7"]
    for sock in user, at_broker:
        sock.setblocking(False)
        assert_reset(sock)
    assert page_title(server.socks, "board-7") == "" and "board-7" not in server.peers()

    boards["board-7"].thaw()
    assert_reset(publisher)
    rig.assert_turned_away(entries["board-7"])
    assert not broker.was_dialled()
    user, publisher, at_broker = streams["board-8"]
    publisher.sendall(b"on")
    assert read_exactly(at_broker, 2) == b"on" and ping(user)


@pytest.mark.plain
def test_haproxy_spreads_the_boards_over_two_servers(rig, keys):
    """With random keys, all twenty would fall to one server once in 500,000 runs."""
    servers = [start_server(rig) for _ in range(2)]
    front = start_haproxy(rig, "haproxy-fleet.cfg", [server.address for server in servers])
    for name in NAMES:
        start_board(rig, name, front)
    wait_online(*servers)
    # Each request uses up a link, so its successor has to arrive at the same server.
    for server in servers:
        for name in sorted(exposing(server)) * 4:
            user = through_socks(rig, server.socks, f"web.{name}")
            assert f"\n{name}\n".encode() in exchange(user, b"GET / HTTP/1.0\r\n\r\n")
    first, second = ({n for n, p in s.peers().items() if p["last_seen"]} for s in servers)
    assert first and second and not first & second
    assert all(server.complaints() == [] for server in servers)


@pytest.mark.plain
def test_the_demo():
    demo = [sys.executable, "-B", ROOT / "tools/demo_fleet.py", BUILD]
    output = subprocess.check_output(demo, text=True, timeout=PATIENCE)
    assert "20 of 20 online" in output and output.count("News from the server.\n") == 1
    assert re.findall("Hello from board-(.)", output) == ["7", "8", "8"]
