"""Clients that come and go: asking for links, and one client per name."""

import contextlib
import functools
import itertools
import re
import time

import pytest

from model_peer import STALE_AFTER, Scene, last_records, next_record, opened, records_within
from support import wait_until
from tunnel import ABORT, DATA, OPEN, PING, open_data
from tunnels import (
    assert_reset,
    exchange,
    need_descriptors,
    ping,
    read_exactly,
    read_until_the_end,
    readable,
    write_key,
)

pytest_plugins = ["tunnels", "model_peer"]
pytestmark = pytest.mark.native
PATIENT = "--handshake-timeout", 100
VERDICT_AFTER = 3.2  # seconds; a holder has three to answer a newcomer


def count(number):
    return number.to_bytes(2, "big")


def wait_for_request(line, number):
    while (record := next_record(line)) != (PING, count(number)):
        assert record[0] == PING and record[1] < count(number), record
        line.send(DATA)
    line.send(DATA)


@pytest.mark.parametrize(("options", "reserve"), [((), 4), (("--spare", 2), 2)])
@pytest.mark.plain
def test_server_asks_on_the_line_for_what_it_lacks_and_never_opens_that(rig, options, reserve):
    scene = Scene(rig, "reverse server", *options, *PATIENT)
    line = scene.spare()
    wait_for_request(line, reserve)
    wait_for_request(line, reserve)  # again, a second later
    scene.user()
    wait_for_request(line, reserve + 1)
    scene.handshake().send(DATA)
    opened([line])  # a newer link has become the line


@pytest.mark.plain
def test_server_with_many_keys_keeps_one_spare_and_then_stops_asking(rig):
    write_key(rig.dir / "keys/other.key")
    (rig.dir / "keys/board.key").hardlink_to(rig.key)
    options = "--publish", f"default.board={rig.address()}"
    server = rig.listening("server", *options, key=rig.dir / "keys", control=True)
    rig.board(server.address, rig.address())
    server.wait_spares(2)
    time.sleep(1.2)
    assert server.peers()["board"]["spare_links"] == 2


def test_client_dials_until_as_many_handshakes_are_in_flight_as_are_lacking(rig):
    need_descriptors(2000)
    scene = Scene(rig, "reverse client", *PATIENT)
    line, in_flight = scene.spare(), 0
    for lacking, expected in (0, 0), (5, 5), (3, 5), (7, 7), (65535, 512), (65535, 512):
        line.send(PING, count(lacking))
        assert line.receive() == (DATA, b"")
        for _ in range(expected - in_flight):
            scene.listener.accept()
        assert not readable([scene.listener.sock], 0.1), lacking
        in_flight = expected


def test_client_dials_once_when_an_open_leaves_it_fewer_than_two_spares(rig):
    scene = Scene(rig, "reverse client", *PATIENT)
    links = [scene.spare()]
    links[0].send(PING, count(2))
    links += scene.spare(), scene.spare()
    links[0].send(OPEN, open_data())
    scene.target.accept()
    assert not readable([scene.listener.sock], 0.2)
    links[1].send(OPEN, open_data())
    scene.spare()
    assert not readable([scene.listener.sock], 0.2)


def test_board_waits_for_its_server_and_comes_back_after_a_restart(rig):
    link, entry = rig.address(), rig.address()
    board = rig.board(link, rig.echo())
    board.wait_log("cannot reach the server")
    for end in "kill", "stop", "stop":
        server = rig.start("server", "--listen", link, "--publish", entry, *PATIENT, control=True)
        ping(rig.connect(entry))
        server.wait_spares(5)
        board.wait_log("reached the server")
        getattr(server, end)()


def test_forward_client_loses_no_user_to_a_restart_of_its_server(rig):
    tunnel, target = rig.forward(rig.echo(), server_control=True), rig.echo()
    server = tunnel.server
    for end in "stop", "kill":
        server.wait_spares(1)
        getattr(server, end)()
        server = rig.start("server", "--listen", tunnel.link, "--target", target, control=True)
        assert exchange(rig.connect(tunnel.entry), b"data") == b"data"


@pytest.mark.threads
def test_second_client_with_one_key_gets_no_user(rig):
    tunnel = rig.reverse(rig.greeter(b"first"), "--workers", 2)
    assert rig.greeting(tunnel.entry) == b"first"
    rig.board(tunnel.link, rig.greeter(b"second"))
    for _ in range(50):
        assert rig.greeting(tunnel.entry) == b"first"
    tunnel.server.wait_log(r"(?=.*another client)(.*127\.0\.0\.1:\d+){2}")
    assert rig.greeting(tunnel.entry) == b"first"


def test_any_number_of_forward_clients_share_a_key(rig):
    server = rig.server(rig.echo())
    for client in [rig.client(server.address) for _ in range(3)] * 2:
        ping(rig.connect(client.address))
    assert server.complaints() == []


def newcomer_to(scene):
    link = scene.handshake(instance=b"newcomer")
    link.send(DATA)
    return link


def test_newcomer_stands_by_if_the_old_client_answers(rig):
    scene = Scene(rig, "reverse server", "--spare", 0, *PATIENT)
    old = scene.spare()
    newcomer = newcomer_to(scene)
    assert next_record(old)[0] == PING
    old.send(DATA)
    assert records_within(newcomer, VERDICT_AFTER) == []
    scene.user()
    wait_for_request(old, 1)
    for link in old, newcomer:
        scene.daemon.wait_log(
            rf"another client.*:{link.sock.getsockname()[1]}\b|"
            rf":{link.sock.getsockname()[1]}\b.*another client"
        )


@pytest.mark.threads
def test_newcomer_replaces_a_silent_client_and_leaves_its_streams_alone(rig):
    scene = Scene(rig, "reverse server", "--workers", 2, *PATIENT)
    stream, user = scene.stream()
    old = [scene.line, scene.spare()]
    newcomer = newcomer_to(scene)
    assert not any(kind == OPEN for kind, _ in records_within(newcomer))
    for link in old:
        assert all(kind == ABORT for kind, _ in last_records(link))
    stream.send(DATA, b"alive")
    assert read_exactly(user, 5) == b"alive"
    scene.user()
    opened([newcomer, newcomer_to(scene)])


@pytest.mark.threads
def test_no_user_is_lost_to_the_dead_links_of_a_rebooted_board(rig):
    target = rig.echo()
    tunnel = rig.reverse(target, "--workers", 2, *PATIENT, via="relay", server_control=True)
    tunnel.server.wait_spares(5)
    tunnel.relay.freeze()
    tunnel.client.kill()
    time.sleep(STALE_AFTER)
    early = rig.connect(tunnel.entry)
    early.sendall(b"early")
    rig.board(tunnel.link, target)
    assert exchange(early, b"") == b"early"
    ping(rig.connect(tunnel.entry))


@pytest.mark.plain
def test_user_of_a_link_that_was_just_cut_is_reset_within_the_handshake_timeout(rig):
    options = "--handshake-timeout", 1, "--keepalive", 1000
    users = []
    for make_tunnel, request in itertools.product((rig.forward, rig.reverse), (b"", b"request")):
        tunnel = make_tunnel(rig.echo(), *options, via="relay", server_control=True)
        wait_until(functools.partial(rig.can_ping, tunnel.entry))
        tunnel.server.wait_spares(4 if tunnel.opener is tunnel.server else 1)
        tunnel.relay.admits = False
        tunnel.relay.freeze()
        users.append(rig.connect(tunnel.entry))
        users[-1].sendall(request)
    for _ in range(2):  # a server's own deadlines are the clock, however busy the machine is
        read_until_the_end(rig.connect(tunnel.link))
    assert readable(users) == users
    for user in users:
        assert_reset(user)


@pytest.mark.plain
def test_board_that_is_gone_and_one_short_of_links_have_their_own_words(rig):
    def words(server):
        server.wait_log("user .*: ")
        return re.sub(r"[\d.:]+", "", re.findall("user .*", server.log)[-1])

    entry, timeout = rig.address(), ("--handshake-timeout", 1)
    alone = rig.listening("server", "--publish", entry, *timeout)
    rig.assert_turned_away(entry)

    tunnel = rig.reverse(rig.echo(), server=timeout, client=PATIENT, via="relay")
    wait_until(lambda: rig.can_ping(tunnel.entry))
    tunnel.relay.admits = False
    for user in [rig.connect(tunnel.entry) for _ in range(12)]:
        with contextlib.suppress(ConnectionError):
            ping(user)
    assert words(alone) != words(tunnel.server)
