"""The log and the statistics."""

import contextlib
import os
import re
import signal
import socket

import pytest

from support import PATIENCE, wait_until
from tunnel import OPEN, answer
from tunnels import (
    assert_reset,
    exchange,
    in_background,
    key_bytes,
    ping,
    read_until_the_end,
    reset,
    write_key,
)

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


def test_health_checks_stay_out_of_the_log_and_floods_are_summed_up(rig):
    server = rig.server(rig.address())
    for end in [socket.socket.close, reset] * 20:
        end(rig.connect(server.address))
    server.wait_stat('handshakes_total{result="empty"}', 40)
    assert len(server.log.splitlines()) == 1

    for _ in range(100):
        link = rig.connect(server.address)
        link.sendall(b"junk")
        assert read_until_the_end(link) == b""
    server.stop()
    shown = server.log.count("does not speak")
    assert shown < 40
    assert shown + sum(map(int, re.findall(r"(\d+) more lines", server.log))) == 100


def test_health_check_on_the_users_port_stays_out_of_both_logs(rig, make_tunnel):
    target = rig.target()
    tunnel = make_tunnel(target.address)
    user, served = rig.connect(tunnel.entry), target.accept()
    served.sendall(b"x")
    assert user.recv(1) == b"x"
    reset(user)
    assert_reset(served)
    for daemon in tunnel.server, tunnel.client:
        daemon.wait_ended(1, "empty")
        assert daemon.complaints() == []


def test_log_says_when_a_board_comes_and_goes(rig):
    tunnel = rig.reverse(rig.echo())
    tunnel.client.wait_log("reached")
    for _ in range(10):
        ping(rig.connect(tunnel.entry)).close()
    # A link that was confirmed only after the others had ended would bring the board back.
    for daemon in tunnel.server, tunnel.client:
        daemon.wait_ended(10)
    wait_until(
        lambda: tunnel.server.stats()["parked_links"] == tunnel.client.stats()["parked_links"] >= 5
    )
    tunnel.client.stop()
    tunnel.server.wait_log("tunnel.*offline")
    assert tunnel.server.log.count("online") == tunnel.client.log.count("reached") == 1


@pytest.mark.plain
def test_server_that_comes_and_goes_does_not_flood_its_clients_log(rig):
    server, key = rig.target(), key_bytes(rig.key)
    client = rig.client(server.address, "--spare", 0)
    for _ in range(40):
        user = rig.connect(client.address)
        server.accept().sendall(b"\5")  # busy
        assert_reset(user)
        rig.connect(client.address)
        assert answer(server.accept(), key).receive()[0] == OPEN
    assert len(client.log.splitlines()) < 30


class StalledLog:
    """A pipe or a socket for standard error, which nobody reads and which is already full."""

    def __init__(self, rig, kind):
        ends = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
        self.reader, self.writer = (
            rig.own(os.fdopen(ends[0], "rb")),
            rig.own(os.fdopen(ends[1], "wb", 0)),
        )

    def wait_for(self, text):
        while text not in (line := self.reader.readline()):
            assert line

    def fill(self):
        os.set_blocking(self.writer.fileno(), False)
        while self.writer.write(b"\n" * 512) or self.writer.write(b"\n"):
            pass
        os.set_blocking(self.writer.fileno(), True)


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["pipe", "socket"])
@pytest.mark.parametrize("role", ["server", "client"])
def test_log_that_nobody_reads_holds_up_neither_streams_nor_the_exit(rig, role, kind):
    log, target = StalledLog(rig, kind), rig.echo()
    beyond = target if role == "server" else rig.server(target).address
    daemon = getattr(rig, role)(beyond, "-v", "--workers", 1, stderr=log.writer, wait=False)
    log.wait_for(b"ready:")
    entry = rig.client(daemon.address).address if role == "server" else daemon.address
    old = ping(rig.connect(entry))
    log.fill()
    daemon.send(signal.SIGHUP)
    for _ in range(3):
        ping(rig.connect(entry))
    ping(old)
    assert daemon.stop() == 0


def test_log_that_nobody_reads_does_not_hold_up_a_pipe(rig):
    log = StalledLog(rig, "pipe")
    log.fill()
    pipe = rig.pipe(rig.server(rig.echo()).address, "-v", stderr=log.writer)
    assert pipe.process.communicate(b"hello", PATIENCE)[0] == b"hello" and pipe.wait() == 0


@pytest.mark.plain
def test_lines_that_the_log_has_no_room_for_are_counted(rig):
    log, count, lines = StalledLog(rig, "pipe"), 3000, []
    server = rig.server(rig.greeter(b"hello"), "-v", stderr=log.writer, wait=False)
    log.wait_for(b"ready:")
    entry = rig.client(server.address).address
    log.fill()
    for _ in range(count):
        assert rig.greeting(entry) == b"hello"

    def read():
        with contextlib.suppress(ValueError):
            for line in log.reader:
                lines.append(line.decode())

    in_background(read)
    try:
        wait_until(lambda: any("stream open" in line for line in lines))
        server.stop()
    finally:
        server.kill()
        log.writer.close()
    lost = r"(\d+) (?:\w+ )*lines? (?:\w+ )*(?:lost|dropped)"
    wait_until(lambda: re.search(lost, "".join(lines)), "a count of lost lines")
    text = "".join(lines)
    written = len(re.findall("stream open|stream ended", text))
    assert written + sum(map(int, re.findall(lost, text))) in (2 * count, 2 * count + 1)


def test_statistics(rig):
    tunnel = rig.forward(
        rig.target().serve(lambda sock: exchange(sock, b"12345")), client=("--spare", 0)
    )
    assert exchange(rig.connect(tunnel.entry), b"123") == b"12345"
    with tunnel.server.stats_path.open() as earlier:
        text = earlier.read()
        tunnel.server.wait_stat('streams_total{result="ok"}', 1)
        tunnel.server.stop()
        earlier.seek(0)
        assert earlier.read() == text, "the file is replaced, not rewritten"
    stats = tunnel.server.stats()
    assert stats['handshakes_total{result="ok"}'] == 1 and stats["open_streams"] == 0
    assert stats['bytes_total{direction="sent"}'] == 5
    assert stats['bytes_total{direction="received"}'] == 3
    assert tunnel.server.stats_path.stat().st_mode & 0o777 == 0o644
    assert not list(rig.dir.glob("server*.prom.*"))


def test_series_of_several_daemons_differ_and_name_the_service(rig):
    keys, web, ssh = write_key(rig.dir / "keys/board.key").parent, rig.address(), rig.address()
    options = (
        "--target",
        f"db={rig.greeter(b'db')}",
        "--allow",
        "db=*",
        "--publish",
        f"ssh.board={ssh}",
    )
    server = rig.listening("server", *options, key=keys)
    options = "--listen", f"db={web}"
    board = rig.board(
        server.address, f"ssh={rig.greeter(b'ssh')}", *options, key=keys / "board.key"
    )
    assert [rig.greeting(entry) for entry in (web, ssh, ssh)] == [b"db", b"ssh", b"ssh"]
    series = []
    for daemon in server, board:
        daemon.wait_ended(3)
        assert [daemon.stats(name)['streams_total{result="ok"}'] for name in ("db", "ssh")] == [
            1,
            2,
        ]
        series += re.findall(r"(?m)^(nhkexd_\S+) \d+$", daemon.stats_path.read_text())
    assert len(set(series)) == len(series) and all('{daemon="' in name for name in series)
    assert server.stats("db")['bytes_total{direction="sent"}'] == 2
    assert server.stats("ssh")['bytes_total{direction="received"}'] == 6


def test_made_up_services_add_no_series(rig):
    server = rig.server(rig.echo())
    before = server.stats_path.read_text().count("\n")
    for number in range(5):
        assert rig.pipe(server.address, "--service", f"made-up-{number}").wait() == 1
    server.stop()
    assert server.stats_path.read_text().count("\n") <= before + 1
