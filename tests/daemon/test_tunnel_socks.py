"""Reaching the services of boards by name, through SOCKS."""

import socket
import time

import pytest

from model_peer import Scene
from tunnels import (
    assert_reset,
    exchange,
    nhkexd,
    ping,
    port_of,
    read_all,
    read_exactly,
    read_until_the_end,
    readable,
    reset,
    write_key,
)

pytest_plugins = ["tunnels"]
native = pytest.mark.native
GREETING, NO_AUTHENTICATION = b"\5\1\0", b"\5\0"


def connect_request(host, command=1):
    return bytes([5, command, 0, 3, len(host)]) + host + b"\0\x50"


def socks_status(sock):
    version, status, _, kind = read_exactly(sock, 4)
    read_exactly(sock, {1: 4, 4: 16}[kind] + 2)
    assert version == 5
    return status


class Proxy:
    """A server with SOCKS, and keys for the boards `on`, which runs, and `off`, which does not."""

    def __init__(self, rig, *options, address=None):
        self.rig, self.address, self.keys = rig, address or rig.address(), rig.keys("on", "off")
        options = "--socks", self.address, "--workers", 2, *options
        self.server = rig.listening("server", *options, key=rig.dir / "keys", control=True)
        self.board = rig.board(self.server.address, f"echo={rig.echo()}", key=self.keys["on"])
        self.server.wait_spares(2)

    def ask(self, request):
        user = self.rig.connect(self.address)
        user.sendall(GREETING)
        assert read_exactly(user, 2) == NO_AUTHENTICATION
        user.sendall(request)
        return user

    def stream(self):
        user = self.ask(connect_request(b"echo.on"))
        assert socks_status(user) == 0
        return ping(user)


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["tcp", "unix"])
def test_socks_reaches_a_service_by_name(rig, kind):
    proxy = Proxy(rig, address=rig.unix("socks") if kind == "unix" else None)
    users = [proxy.stream() for _ in range(8)]
    assert exchange(users[0], bytes(1 << 20)) == bytes(1 << 20)
    proxy.board.kill()
    assert_reset(users[1])


@native
def test_socks_user_on_a_unix_socket_is_reset_though_it_sent_only_its_request(rig):
    proxy = Proxy(rig, address=rig.unix("socks"))
    user = proxy.ask(connect_request(b"echo.on"))
    assert socks_status(user) == 0
    proxy.server.kill()
    assert_reset(user)


@native
def test_socks_ignores_case_and_a_final_dot_whatever_names_came_and_went(rig):
    proxy = Proxy(rig)
    namesake = write_key(rig.dir / "keys/ON.key")
    for change in lambda: None, namesake.unlink:
        change()
        proxy.server.reload()
        for host in b"ECHO.ON", b"echo.on.", b"Echo.On.":
            assert socks_status(proxy.ask(connect_request(host))) == 0, host


@native
def test_socks_request_may_come_byte_by_byte_or_with_the_stream(rig):
    proxy, whole = Proxy(rig), b"\5\2\2\0" + connect_request(b"echo.on") + b"early"
    for pieces in [whole], [bytes([byte]) for byte in whole]:
        user = rig.connect(proxy.address)
        user.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            user.sendall(piece)
            time.sleep(0.002)
        user.shutdown(socket.SHUT_WR)
        assert read_exactly(user, 2) == NO_AUTHENTICATION and socks_status(user) == 0
        assert read_all(user) == b"early"


@native
def test_socks_refusals_are_prompt_and_each_has_its_own_line(rig):
    proxy = Proxy(rig, "--handshake-timeout", 1000)
    for host in b"echo.nobody", b"echo.off", b"echo", b"_key.on":
        assert socks_status(proxy.ask(connect_request(host))) != 0, host
    proxy.server.wait_log("user", 4)
    unknown, offline, *_ = proxy.server.complaints()
    assert "nobody" in unknown and unknown.split()[-3:] != offline.split()[-3:]


@native
def test_socks_dials_nothing_else(rig):
    proxy, target = Proxy(rig), rig.target()
    port = port_of(target.address).to_bytes(2, "big")
    for request in (
        b"\5\1\0\1\x7f\0\0\1" + port,
        b"\5\1\0\4" + bytes(15) + b"\1" + port,
        connect_request(b"localhost")[:-2] + port,
        connect_request(b"127.0.0.1")[:-2] + port,
        connect_request(b"echo.on", command=2),
        connect_request(b"echo.on", command=3),
        *(
            connect_request(host)
            for host in (b"", b".", b".on", b"echo.", b"echo.on\0", b"x" * 255)
        ),
    ):
        assert socks_status(proxy.ask(request)) != 0, request
    assert not target.was_dialled()
    proxy.stream()


@native
def test_malformed_and_slow_socks_requests_are_refused(rig):
    proxy = Proxy(rig, "--handshake-timeout", 1)
    sent = [b"\5\1\2", b"\5\0", b"\4\1\0\x50\0\0\0\1\0", b"GET / HTTP/1.1\r\n\r\n", b"\5", b""]
    users = [rig.connect(proxy.address) for _ in sent]
    for user, data in zip(users, sent, strict=True):
        user.sendall(data)
    half = proxy.ask(connect_request(b"echo.on")[:8])
    reset(proxy.ask(connect_request(b"echo.on")[:8]))
    assert read_exactly(users[0], 2) == b"\5\xff"
    for user in *users, half:
        assert read_until_the_end(user)[:2] != NO_AUTHENTICATION
    proxy.server.wait_log("SOCKS.*timed out|timed out.*SOCKS")
    proxy.stream()


@native
def test_name_from_a_socks_user_stays_text(rig):
    proxy = Proxy(rig)
    assert socks_status(proxy.ask(connect_request(b"echo.a\nforged \x1b[2J%n\xff"))) != 0
    proxy.server.wait_log("user")
    assert len(proxy.server.complaints()) == 1 and proxy.server.complaints()[0].isprintable()


@native
def test_socks_succeeds_only_with_a_live_link(rig):
    socks = rig.address()
    scene = Scene(rig, "reverse server", "--socks", socks, "--handshake-timeout", 1)
    scene.spare()  # only a line, which is never opened
    user = rig.connect(socks)
    user.sendall(GREETING + connect_request(b"ssh.tunnel"))
    assert read_exactly(user, 2) == NO_AUTHENTICATION and socks_status(user) != 0


@pytest.mark.threads
@native
def test_revoked_board_has_lost_everything_by_the_time_reload_returns(rig):
    target, outward = rig.target(), rig.address()
    proxy = Proxy(rig, "--target", target.address)
    client = rig.start(
        "client", "--connect", proxy.server.address, "--listen", outward, key=proxy.keys["on"]
    )
    served = [rig.open_stream(outward, target)[1] for _ in range(6)]
    users = [proxy.stream() for _ in range(6)]
    for daemon in proxy.board, client:  # it must not depend on their help
        daemon.freeze()
    proxy.keys["on"].unlink()
    assert nhkexd("reload", proxy.server.control).returncode == 0
    assert readable(served + users) == served + users
    for application in served + users:
        assert_reset(application)
    assert socks_status(proxy.ask(connect_request(b"echo.on"))) != 0
    assert list(proxy.server.peers()) == ["off"]
