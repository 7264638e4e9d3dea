"""A user reaches its target at most once, and learns what the target did."""

import socket

import pytest

from support import wait_until
from test_tunnel_socks import Proxy, connect_request, socks_status
from tunnels import Clock, assert_reset, ping, read_all, read_exactly, reset

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


@pytest.mark.parametrize("sent", [b"", b"request"], ids=["silent", "talking"])
def test_target_sees_a_user_once_though_the_answers_on_the_spares_are_late(rig, make_tunnel, sent):
    target, clock = rig.target(), Clock(rig)
    start = {"server_env": clock.env, "client_env": clock.env, "server_control": True}
    tunnel = make_tunnel(target.address, "--handshake-timeout", 100, via="relay", **start)
    dialler = "server" if tunnel.dialler is tunnel.server else "client"
    tunnel.server.wait_spares(1 if dialler == "server" else 5)
    wait_until(lambda: tunnel.server.spares() == len(tunnel.relay.links))
    tunnel.relay.hold(dialler)
    clock.advance(3)  # the spares are stale

    user = rig.connect(tunnel.entry)
    user.sendall(sent)
    user.shutdown(socket.SHUT_WR)
    with target.accept() as served:
        assert read_all(served) == sent
        tunnel.relay.release(dialler)
        served.sendall(b"answer")
    assert read_all(user) == b"answer"
    tunnel.dialler.wait_ended(1)
    assert not target.was_dialled()


def test_two_small_pieces_arrive_before_the_reset_that_follows_them(rig, make_tunnel):
    """Under Nagle's algorithm, the second leaves only if the first is acknowledged at once."""

    def answer(sock):
        read_exactly(sock, 7)
        sock.sendall(b"head")
        sock.sendall(b"body")
        reset(sock)

    tunnel = make_tunnel(rig.target().serve(answer))
    for _ in range(20):
        user = rig.connect(tunnel.entry)
        user.sendall(b"request")
        assert read_exactly(user, 8) == b"headbody"
        assert_reset(user)


def test_socks_reports_a_target_whose_port_is_closed(rig):
    proxy, target = Proxy(rig), rig.address()
    rig.board(proxy.server.address, f"web={target}", key=proxy.keys["off"])
    proxy.server.wait_log("off is online")
    assert socks_status(proxy.ask(connect_request(b"web.off"))) != 0
    listener = rig.target(target)
    assert socks_status(proxy.ask(connect_request(b"web.off"))) == 0
    listener.close()
    assert socks_status(proxy.ask(connect_request(b"web.off"))) != 0


def test_socks_reports_an_unknown_service_after_a_known_one_has_worked(rig):
    proxy = Proxy(rig)
    rig.board(proxy.server.address, f"web={rig.echo()}", key=proxy.keys["off"])
    proxy.server.wait_log("off is online")
    for number in range(40):
        user = proxy.ask(connect_request(b"web.off"))
        assert socks_status(user) == 0
        ping(user).close()
        assert socks_status(proxy.ask(connect_request(b"nope%d.off" % number))) != 0, number
