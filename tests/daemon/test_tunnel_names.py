"""Choosing an address to dial. Names go through a mock of getaddrinfo."""

import contextlib
import socket

import pytest

from support import wait_until
from tunnels import Clock, assert_reset, echo, ping, port_of, read_exactly, unshared

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


class Names:
    def __init__(self, rig):
        self.path = rig.dir / "answer"
        self.env = rig.preloading("mock_lookup", MOCK_LOOKUP=self.path)

    def answer(self, text):
        new = self.path.with_suffix(".new")
        new.write_text(text)
        new.replace(self.path)


@pytest.fixture
def names(rig):
    return Names(rig)


def greeter(rig, address, text):
    target = rig.target(address)
    target.serve(lambda sock: sock.sendall(text))
    return target


def test_name_fails_then_resolves_then_changes(rig, names):
    port = port_of(rig.address("0.0.0.0"))
    old, _ = (greeter(rig, f"127.0.0.{n}:{port}", b"%d" % n) for n in (2, 3))
    server = rig.server(f"target.test:{port}", env=names.env)
    entry = rig.client(server.address).address
    server.wait_log("cannot resolve target.test")
    rig.assert_turned_away(entry)
    server.wait_log(f"cannot reach the target target.test:{port}: unknown node")

    names.answer("127.0.0.2")
    assert read_exactly(rig.connect(entry), 1) == b"2"
    names.answer("127.0.0.3")
    old.close()
    assert read_exactly(rig.connect(entry), 1) == b"3"


@pytest.mark.plain
def test_stale_name_is_followed_although_the_old_address_works(rig, names):
    port = port_of(rig.address("0.0.0.0"))
    for n in 2, 3:
        greeter(rig, f"127.0.0.{n}:{port}", b"%d" % n)
    names.answer("127.0.0.2")
    clock = Clock(rig, names.env)
    server = rig.server(f"target.test:{port}", "--handshake-timeout", 100, env=clock.env)
    entry = rig.client(server.address).address

    def greeting():
        with rig.connect(entry) as user:
            return read_exactly(user, 1)

    assert greeting() == b"2"
    names.answer("127.0.0.3")
    clock.advance(6)
    wait_until(lambda: greeting() == b"3")

    names.answer("hang")  # once it is stale, the last answer still has to do
    clock.advance(6)
    assert greeting() == b"3"


def test_hanging_lookup_holds_up_neither_streams_nor_the_exit(rig, names):
    target = rig.target()
    target.serve(echo)
    names.answer("127.0.0.1")
    name = f"target.test:{port_of(target.address)}"
    server = rig.server(name, "--handshake-timeout", "3", "--workers", "1", env=names.env)
    entry = rig.client(server.address).address
    old = ping(rig.connect(entry))

    names.answer("hang")
    target.close()
    new = rig.connect(entry)
    ping(old)
    assert_reset(new)
    ping(old)
    assert server.stop() == 0


def test_lookup_that_hangs_from_the_start_fails_the_pipe(rig, names):
    names.answer("hang")
    pipe = rig.pipe("server.test:1", "--handshake-timeout", "1", env=names.env)
    assert pipe.wait() == 1 and "server.test:1: cannot reach the server" in pipe.log


def test_only_the_second_address_listens(rig, names):
    server = rig.server(rig.echo())
    names.answer("::1 127.0.0.1")
    client = rig.client(f"server.test:{port_of(server.address)}", env=names.env)
    for _ in range(2):
        ping(rig.connect(client.address))


def test_address_that_never_answers_gets_only_its_share_of_the_time(rig, names):
    port = port_of(rig.address("0.0.0.0"))
    full = rig.own(socket.create_server(("127.0.0.2", port), backlog=0))
    rig.connect(f"{full.getsockname()[0]}:{port}")  # the kernel drops every further SYN
    rig.echo(f"127.0.0.3:{port}")
    names.answer("127.0.0.2 127.0.0.3")
    server = rig.server(f"target.test:{port}", "--handshake-timeout", "4", env=names.env)
    ping(rig.connect(rig.client(server.address).address))


def test_listening_name_binds_each_of_its_addresses(rig, names):
    port = port_of(rig.address("0.0.0.0"))
    options = "--listen", f"here.test:{port}", "--target", rig.echo()
    failed = rig.start("server", *options, env=names.env, wait=False)
    assert failed.wait() == 1 and f"cannot listen on here.test:{port}" in failed.log
    names.answer("127.0.0.2 127.0.0.3 127.0.0.2")
    rig.start("server", *options, env=names.env)
    for n in 2, 3:
        ping(rig.connect(rig.client(f"127.0.0.{n}:{port}").address))


ROLES = ["server", "board", "client", "pipe"]


@pytest.mark.plain
@pytest.mark.parametrize("role", ROLES)
def test_dial_that_connects_to_itself_counts_as_refused(rig, role):
    """The daemon has a network of its own, where the kernel has only that port to dial from."""
    setup = "ip link set lo up && echo 50000 50000 >/proc/sys/net/ipv4/ip_local_port_range"
    alone, nobody = unshared("--net", setup), "127.0.0.1:50000"
    sockets = {"entry": rig.unix("entry"), "link": rig.unix("link")}
    if role == "server":
        daemon = rig.forward(nobody, server_program=alone, **sockets).server
    elif role == "board":
        daemon = rig.reverse(nobody, client_program=alone, **sockets).client
    elif role == "client":
        daemon = rig.start(role, "--listen", sockets["entry"], "--connect", nobody, program=alone)
    else:
        daemon = rig.pipe(nobody, program=alone)
    if role != "pipe":
        user = rig.connect(sockets["entry"])
        with contextlib.suppress(ConnectionError):
            user.sendall(b"mine")
            assert user.recv(4) == b""
    daemon.wait_log("cannot reach .*: connection refused")


@pytest.mark.parametrize("role", ROLES[:3])
def test_addresses_of_a_bare_port_are_always_tried_in_their_order(rig, ipv6, role):
    right = rig.address()
    port = port_of(right)

    def start(address, text):
        if role != "client":
            return rig.greeter(text, address)
        return rig.start("server", "--listen", address, "--target", rig.greeter(text))

    start(f"{ipv6}:{port}", b"other")
    make = {"server": rig.forward, "board": rig.reverse}.get(role)
    entry = make(port).entry if make else rig.client(port).address
    assert rig.greeting(entry) == b"other"
    start(right, b"right")
    greetings = [rig.greeting(entry) for _ in range(12)]  # a client first uses up its spares
    assert set(greetings[6 if role == "client" else 0 :]) == {b"right"}
