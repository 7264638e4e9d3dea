"""A stream that fails delivers what came before the failure, and ends in a reset."""

import fcntl
import os
import socket
import termios
import time

import pytest

from support import wait_until
from tunnels import (
    assert_reset,
    exchange,
    in_background,
    read_all,
    read_exactly,
    read_until_the_end,
    reset,
    send_until_blocked,
)

pytest_plugins = ["tunnels"]
both_ends = pytest.mark.parametrize("end", ["user", "target"])
UPLOAD = bytes(2 << 20)


def ends_from(end, rig, tunnel, target):
    """Opens a stream. Returns the application at that end, its daemon, and the other one."""
    user, served = rig.open_stream(tunnel.entry, target)
    return (user, tunnel.opener, served) if end == "user" else (served, tunnel.dialler, user)


def on_unix_sockets(rig, make_tunnel):
    target = rig.target(rig.unix("target"))
    return make_tunnel(target.address, entry=rig.unix("entry")), target


@pytest.mark.parametrize("side", ["server", "client"])
def test_killed_daemon_resets_both_applications(rig, make_tunnel, side):
    target = rig.target()
    tunnel = make_tunnel(target.address)
    applications = rig.connect(tunnel.entry), target.accept()
    applications[1].sendall(b"x")
    assert applications[0].recv(1) == b"x"
    getattr(tunnel, side).kill()
    for application in applications:
        assert_reset(application)


@pytest.mark.parametrize("how", ["kill", "stop"])
@pytest.mark.parametrize("side", ["server", "client"])
def test_cut_stream_is_a_reset_on_unix_sockets_too(rig, make_tunnel, side, how):
    tunnel, target = on_unix_sockets(rig, make_tunnel)
    applications = rig.open_stream(tunnel.entry, target)
    getattr(getattr(tunnel, side), how)()
    for application in applications:
        assert_reset(application)


@pytest.mark.native
@both_ends
@pytest.mark.parametrize("side", ["server", "client"])
def test_answer_cut_after_a_half_close_is_a_reset_on_a_unix_socket(rig, make_tunnel, end, side):
    tunnel, target = on_unix_sockets(rig, make_tunnel)
    asker, _, answerer = ends_from(end, rig, tunnel, target)
    asker.sendall(b"question")
    asker.shutdown(socket.SHUT_WR)
    assert read_all(answerer) == b"question"
    answerer.sendall(b"half")
    assert read_exactly(asker, 4) == b"half"
    getattr(tunnel, side).kill()
    assert_reset(asker)


@pytest.mark.native
@pytest.mark.parametrize("size", [500, 30_000, 1 << 20])
def test_reset_on_a_unix_socket_outlasts_a_large_request_and_a_pause(rig, size):
    tunnel, target = on_unix_sockets(rig, rig.forward)
    user, served = rig.open_stream(tunnel.entry, target)
    for sender, receiver in (user, served), (served, user):
        in_background(sender.sendall, bytes(size))
        read_exactly(receiver, size)
    time.sleep(0.2)
    tunnel.server.kill()
    for application in user, served:
        assert_reset(application)


@both_ends
def test_whole_stream_is_no_reset_on_unix_sockets(rig, make_tunnel, end):
    tunnel, target = on_unix_sockets(rig, make_tunnel)
    first, _, second = ends_from(end, rig, tunnel, target)
    for sender, receiver in (first, second), (second, first):
        for piece in b"a", b"bc", os.urandom(50_000), b"d":
            sender.sendall(piece)
            assert read_exactly(receiver, len(piece)) == piece
        sender.shutdown(socket.SHUT_WR)
        assert read_all(receiver) == b""
    for daemon in tunnel.server, tunnel.client:
        daemon.wait_ended(1)
    assert (first.recv(1), second.recv(1)) == (b"", b"")


@pytest.mark.plain
def test_byte_left_unread_on_a_unix_socket_does_not_make_a_daemon_spin(rig):
    tunnel, target = on_unix_sockets(rig, rig.forward)
    user, _ = rig.open_stream(tunnel.entry, target)
    tunnel.server.assert_idle()
    user.shutdown(socket.SHUT_WR)
    tunnel.client.assert_idle()


@both_ends
@pytest.mark.parametrize("sockets", ["tcp", "unix"])
def test_early_answer_to_an_upload_arrives(rig, make_tunnel, end, sockets):
    """As when a web server reads the head of a request, says 413, and closes."""
    if sockets == "unix":
        tunnel, target = on_unix_sockets(rig, make_tunnel)
    else:
        target = rig.target()
        tunnel = make_tunnel(target.address)
    for _ in range(20):
        uploader, _, refuser = ends_from(end, rig, tunnel, target)
        in_background(uploader.sendall, UPLOAD)
        read_exactly(refuser, 4096)
        refuser.sendall(b"413")
        refuser.close()
        assert read_until_the_end(uploader) == b"413"


@pytest.mark.native
@both_ends
@pytest.mark.parametrize("carried", [0, 4 << 20], ids=["new stream", "after bulk"])
def test_long_answer_to_an_upload_arrives_as_far_as_tcp_took_it(rig, make_tunnel, end, carried):
    """A stream that has carried bulk has larger buffers, which must all be emptied first."""
    target, answer = rig.target(), os.urandom(1 << 20)
    uploader, _, refuser = ends_from(end, rig, make_tunnel(target.address), target)
    in_background(refuser.sendall, bytes(carried))
    read_exactly(uploader, carried)

    def refuse():
        read_exactly(refuser, 4096)
        refuser.sendall(answer)
        wait_until(lambda: fcntl.ioctl(refuser, termios.TIOCOUTQ, bytes(4)) == bytes(4))
        refuser.close()  # its reset would have discarded whatever was still unsent

    in_background(refuse)
    in_background(uploader.sendall, UPLOAD * 16)
    assert read_until_the_end(uploader) == answer


def test_early_answer_to_an_upload_leaves_a_pipe(rig):
    target, upload = rig.target(), rig.dir / "upload"
    server = rig.server(target.address)
    upload.write_bytes(UPLOAD * 8)
    for _ in range(10):
        pipe = rig.pipe(server.address, stdin=rig.own(upload.open()))
        with target.accept() as refuser:
            read_exactly(refuser, 4096)
            refuser.sendall(b"413")
        assert pipe.process.stdout.read() == b"413" and pipe.wait() == 1


@both_ends
def test_bytes_and_a_reset_that_wait_together_both_arrive(rig, make_tunnel, end):
    target = rig.target()
    near, daemon, far = ends_from(end, rig, make_tunnel(target.address), target)
    daemon.freeze()
    near.sendall(b"a few bytes")
    reset(near)
    daemon.thaw()
    assert read_exactly(far, 11) == b"a few bytes"
    assert_reset(far)


@pytest.mark.native
@both_ends
def test_bytes_and_a_reset_that_a_blocked_write_meets_first_both_arrive(rig, make_tunnel, end):
    target, answer = rig.target(), os.urandom(20_000)
    near, daemon, far = ends_from(end, rig, make_tunnel(target.address), target)
    send_until_blocked(far)
    daemon.freeze()
    near.sendall(answer)
    reset(near)
    daemon.thaw()
    assert read_exactly(far, len(answer)) == answer
    assert_reset(far)


@pytest.mark.native
def test_reset_after_a_half_close_frees_the_stream(rig):
    target = rig.target()
    tunnel = rig.forward(target.address, "--keepalive", "1")
    user, served = rig.open_stream(tunnel.entry, target)
    user.shutdown(socket.SHUT_WR)
    assert read_all(served) == b""
    reset(user)
    tunnel.server.wait_log("its application reset the connection")
    tunnel.server.wait_ended(1, "aborted")


def test_refused_target_resets_the_user(rig, make_tunnel):
    tunnel = make_tunnel(rig.address())
    rig.assert_turned_away(tunnel.entry)
    tunnel.dialler.wait_log("connection refused")
    tunnel.opener.wait_log("its target is unreachable")


@pytest.mark.native
def test_dead_link_is_given_up_and_an_idle_one_lives(rig):
    target = rig.target()
    cut = [
        make(target.address, "--keepalive", 1, via="relay") for make in (rig.forward, rig.reverse)
    ]
    kept = [make(target.address, "--keepalive", 1) for make in (rig.forward, rig.reverse)]
    idle = [rig.open_stream(tunnel.entry, target) for tunnel in kept]
    dead = [rig.open_stream(tunnel.entry, target) for tunnel in cut]
    for tunnel, (user, _) in zip(cut, idle, strict=True):
        tunnel.relay.freeze()
        user.shutdown(socket.SHUT_WR)
    for tunnel, applications in zip(cut, dead, strict=True):
        for application in applications:
            assert_reset(application)
        for daemon in tunnel.server, tunnel.client:
            daemon.wait_log("silent for 3 s")
    time.sleep(1)
    for user, served in idle:
        served.sendall(b"alive")
        assert read_exactly(user, 5) == b"alive"


@pytest.mark.plain
def test_damaged_length_does_not_stall_a_quiet_stream(rig):
    """The keepalives that follow look like the rest of a record of 32 KiB."""
    target, applications = rig.target(), []
    for make_tunnel in rig.forward, rig.reverse:
        for sender in "client", "server":
            tunnel = make_tunnel(target.address, "--keepalive", 1, via="relay")
            applications += rig.open_stream(tunnel.entry, target)
            tunnel.relay.damage(sender)
    for application in applications:
        assert_reset(application)


@pytest.mark.plain
def test_slow_application_is_not_a_silent_peer(rig):
    target, data = rig.target(), os.urandom(16 << 20)
    user = rig.connect(rig.forward(target.address, "--keepalive", "1").entry)

    def read_late(sock):
        time.sleep(4.5)
        sock.sendall(b"same" if read_all(sock) == data else b"different")

    target.serve(read_late)
    assert exchange(user, data) == b"same"
