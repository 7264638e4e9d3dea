"""A stream that fails ends in a reset, and strangers disturb nothing."""

import contextlib
import os
import re
import resource
import select
import socket
import time

import pytest

from support import wait_until
from tunnels import (
    Relay,
    assert_reset,
    exchange,
    ping,
    read_all,
    read_exactly,
    reset,
    with_descriptors,
    write_key,
)

pytest_plugins = ["tunnels"]
PEER = r"127\.0\.0\.1:\d+"


def open_stream(rig, tunnel, target):
    user, served = rig.connect(tunnel.entry), target.accept()
    served.sendall(b"x")
    assert user.recv(1) == b"x"
    return user, served


def assert_no_answer(sock):
    with contextlib.suppress(ConnectionResetError):
        assert read_all(sock) == b""


@pytest.mark.parametrize("side", ["server", "client"])
def test_killed_daemon_resets_both_applications(rig, make_tunnel, side):
    target = rig.target()
    tunnel = make_tunnel(target.address)
    applications = open_stream(rig, tunnel, target)
    getattr(tunnel, side).kill()
    for application in applications:
        assert_reset(application)


@pytest.mark.parametrize("side", ["server", "client"])
def test_bytes_and_a_reset_that_wait_together_stay_a_reset(rig, side):
    target = rig.target()
    tunnel = rig.forward(target.address)
    near, far = open_stream(rig, tunnel, target)[:: 1 if side == "client" else -1]
    getattr(tunnel, side).freeze()
    near.sendall(b"a few bytes")
    reset(near)
    getattr(tunnel, side).thaw()
    assert_reset(far)


@pytest.mark.native
def test_reset_that_a_blocked_write_meets_first_stays_a_reset(rig):
    target = rig.target()
    tunnel = rig.forward(target.address)
    user, served = open_stream(rig, tunnel, target)
    user.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        while True:
            user.send(bytes(1 << 20))
    user.settimeout(60)
    tunnel.server.freeze()
    served.sendall(b"a few bytes")
    reset(served)
    tunnel.server.thaw()
    assert_reset(user)


@pytest.mark.native
def test_reset_after_a_half_close_frees_the_stream(rig):
    target = rig.target()
    tunnel = rig.forward(target.address, "--keepalive", "1")
    user, served = open_stream(rig, tunnel, target)
    user.sendall(b"request")
    user.shutdown(socket.SHUT_WR)
    assert read_all(served) == b"request"
    reset(user)
    tunnel.server.wait_log("its application reset the connection")
    tunnel.server.wait_ended(1, "aborted")


def test_refused_target_resets_the_user(rig, make_tunnel):
    tunnel = make_tunnel(rig.address())
    rig.assert_turned_away(tunnel.entry)
    logs = tunnel.server.log + tunnel.client.log
    assert "connection refused" in logs and "its target is unreachable" in logs


def test_absent_server_resets_the_user(rig):
    client = rig.client(rig.address())
    rig.assert_turned_away(client.address)
    client.wait_log(rf"{PEER} for user {PEER}: cannot reach the server: connection refused")


@pytest.mark.native
@pytest.mark.parametrize(
    ("answer", "line"),
    [
        (None, "timed out"),
        (b"SSH-2.0\r\n", "not speak"),
        (bytes(3000), "X25519"),
        (b"", "no answer"),
    ],
    ids=["silence", "junk", "zeros", "end"],
)
def test_server_that_is_not_ours_resets_the_user(rig, answer, line):
    server = rig.target()
    client = rig.client(server.address, "--handshake-timeout", "2" if answer is None else "60")
    user, link = rig.connect(client.address), server.accept()
    if answer is not None:
        link.sendall(answer)
        link.shutdown(socket.SHUT_WR)
    assert_reset(user)
    client.wait_log(line)


@pytest.mark.native
def test_four_failures_have_four_lines(rig):
    target = rig.target()
    server = rig.server(target.address, "--max-connections", "1", "--handshake-timeout", "3")
    client, silent = rig.client(server.address), rig.connect(server.address)
    stranger = rig.client(server.address, key=write_key(rig.dir / "other.key"))
    user, served = rig.connect(client.address), target.accept()
    for refused in client, stranger:
        rig.assert_turned_away(refused.address)
    assert "the server is busy" in client.log and "refused the key" in stranger.log

    served.close()
    assert exchange(user, b"") == b""
    server.wait_ended(1)
    target.close()
    rig.assert_turned_away(client.address)
    assert_no_answer(silent)
    for reason in "limit of 1 connections", "unknown key", "reach the target", "timed out":
        assert len(re.findall(rf"{PEER}: .*{reason}", server.log)) == 1


@pytest.mark.native
def test_strangers_never_reach_the_target(rig):
    target = rig.target()
    server = rig.server(target.address, "--handshake-timeout", "3")
    tap = Relay(rig, server.address)
    user = rig.connect(rig.client(tap.address).address)
    user.sendall(b"secret")
    assert read_exactly(target.accept(), 6) == b"secret"
    recording = bytes(tap.recorded)
    assert b"secret" not in recording

    first_flight = 15 + 64 + 1824 + 3
    sent = {
        "junk": b"GET / HTTP/1.1\r\n",
        "short junk": b"G",
        "silence": b"",
        "half": recording[:1000],
        "replay": recording,
        "replayed handshake": recording[:first_flight],
        "damaged": recording[:500] + bytes(8) + recording[508:],
    }
    links = {name: rig.connect(server.address) for name in sent}
    for name, data in sent.items():
        links[name].sendall(data)
    for name in "junk", "short junk", "silence", "half":
        assert_no_answer(links[name])
    assert read_all(links["damaged"]) == b"\4"
    assert len(read_all(links["replayed handshake"])) == 1 + 64 + 2048 + 3
    server.wait_log("not confirmed: a record failed authentication")
    server.wait_stat('handshakes_total{result="timeout"}', 3)
    assert not target.was_dialled()


@pytest.mark.parametrize(
    ("header", "verdict"),
    [
        (b"\2\0\0", 1),
        (b"\1\1\0", 2),
        (b"\1\3\1", 2),
        (b"\1\2\xff", 3),
        (b"\1\2\7", 3),
        (b"\1\2\1", 4),
    ],
)
def test_refusal_is_the_first_that_applies_and_outlives_further_input(rig, header, verdict):
    link = rig.connect(rig.server(rig.address()).address)
    assert exchange(link, b"NHKX" + header + bytes(1 << 20)) == bytes([verdict])


@pytest.mark.native
@pytest.mark.parametrize(
    ("server", "client"), [((), ("--scheme", "newhope512-cpa")), (("--scheme", "jarjar"), ())]
)
def test_scheme_must_be_named(rig, server, client):
    tunnel = rig.forward(rig.echo(), server=server, client=client)
    rig.assert_turned_away(tunnel.entry)
    assert "refused the scheme" in tunnel.client.log


@pytest.mark.native
@pytest.mark.parametrize("workers", ["1", "2"])
def test_strangers_in_the_handshake_slots_lock_nobody_out(rig, workers):
    options = "--workers", workers, "--handshake-timeout", "100"
    server = rig.server(rig.echo(), *options, program=with_descriptors(128))
    entry = rig.client(server.address).address
    old, strangers = ping(rig.connect(entry)), [rig.connect(server.address) for _ in range(200)]
    for byte in b"NHKX":
        for stranger in strangers:
            with contextlib.suppress(OSError):
                stranger.send(bytes([byte]))
        ping(rig.connect(entry))
        ping(old)
    oldest = select.poll()
    oldest.register(strangers[0], select.POLLIN)
    while not oldest.poll(20):
        assert len(strangers) < 700, "the oldest stranger must go"
        strangers.append(rig.connect(server.address))
    assert "too many handshakes" in server.log and len(server.log.splitlines()) < 20


def assert_idle(daemon):
    before = daemon.cpu_seconds()
    time.sleep(1)
    assert daemon.cpu_seconds() - before < 0.5


def can_ping(rig, entry):
    with contextlib.suppress(OSError), rig.connect(entry) as user:
        return ping(user)


@pytest.mark.native
@pytest.mark.parametrize("side", ["server", "client"])
def test_32_descriptors_and_100_connections(rig, make_tunnel, side):
    tunnel = make_tunnel(rig.echo(), **{f"{side}_program": with_descriptors(32)})
    daemon, old, users = getattr(tunnel, side), ping(rig.connect(tunnel.entry)), []
    for _ in range(100):
        with contextlib.suppress(ConnectionResetError):
            users.append(rig.connect(tunnel.entry))
    daemon.wait_log("limit of|too many handshakes")
    assert_idle(daemon)
    ping(old)
    for user in users:
        user.close()
    wait_until(lambda: can_ping(rig, tunnel.entry))
    assert len(daemon.log.splitlines()) < 50 and "open files" not in daemon.log


@pytest.mark.plain
def test_accepting_pauses_when_descriptors_run_out(rig):
    tunnel = rig.forward(rig.echo())
    old, pid = ping(rig.connect(tunnel.entry)), tunnel.client.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (8, limits[1]))
    waiting = rig.connect(tunnel.entry)
    tunnel.client.wait_log("cannot accept on .*: Too many open files")
    assert_idle(tunnel.client)
    ping(old)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    ping(waiting)


@pytest.mark.threads
@pytest.mark.native
@pytest.mark.parametrize("side", ["server", "client"])
def test_limit_holds_across_workers(rig, make_tunnel, side):
    tunnel = make_tunnel(rig.echo(), "--workers", "3", **{side: ("--max-connections", "4")})
    users = [ping(rig.connect(tunnel.entry)) for _ in range(4)]
    rig.assert_turned_away(tunnel.entry)
    assert "limit of 4 connections" in getattr(tunnel, side).log
    assert exchange(users[0], b"bye") == b"bye"
    wait_until(lambda: can_ping(rig, tunnel.entry))


@pytest.mark.native
def test_dead_link_is_given_up_and_an_idle_one_lives(rig):
    target = rig.target()
    server = rig.server(target.address, "--keepalive", "1")
    relay = Relay(rig, server.address)
    client = rig.client(relay.address)
    dead = rig.connect(client.address), target.accept()
    relay.freeze()
    idle = rig.connect(client.address), target.accept()
    idle[0].shutdown(socket.SHUT_WR)
    for application in dead:
        assert_reset(application)
    assert "silent for 3 s" in server.log and "silent for 3 s" in client.log
    time.sleep(1.5)
    idle[1].sendall(b"alive")
    assert read_exactly(idle[0], 5) == b"alive"


@pytest.mark.native
def test_slow_application_is_not_a_silent_peer(rig):
    target, data = rig.target(), os.urandom(16 << 20)
    user = rig.connect(rig.forward(target.address, "--keepalive", "1").entry)

    def read_late(sock):
        time.sleep(4.5)
        sock.sendall(b"same" if read_all(sock) == data else b"different")

    target.serve(read_late)
    assert exchange(user, data) == b"same"


@pytest.mark.native
def test_health_checks_stay_out_of_the_log_and_floods_are_summed_up(rig):
    server = rig.server(rig.address())
    for end in [socket.socket.close, reset] * 20:
        end(rig.connect(server.address))
    server.wait_stat('handshakes_total{result="empty"}', 40)
    assert len(server.log.splitlines()) == 1

    for _ in range(100):
        link = rig.connect(server.address)
        link.sendall(b"junk")
        assert_no_answer(link)
    server.stop()
    shown = server.log.count("does not speak")
    assert shown < 40
    assert shown + sum(map(int, re.findall(r"(\d+) more lines", server.log))) == 100


@pytest.mark.native
def test_health_check_on_the_users_port_stays_out_of_both_logs(rig, make_tunnel):
    target = rig.target()
    tunnel = make_tunnel(target.address)
    user, served = open_stream(rig, tunnel, target)
    reset(user)
    assert_reset(served)
    for daemon in tunnel.server, tunnel.client:
        daemon.wait_ended(1, "empty")
        assert len(daemon.log.splitlines()) == 1
