"""Nobody takes another's place on a full server, and an overload ends when its cause does."""

import itertools
import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from support import wait_until
from tunnels import Network, Relay, ping, with_descriptors

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.plain
PATIENT = "--handshake-timeout", 100


def small_server(rig, descriptors, *options):
    options = "--workers", 1, *options, *PATIENT
    program = with_descriptors(descriptors)
    return rig.server(rig.echo(), *options, key=rig.dir / "keys", program=program, control=True)


def start_boards(rig, address, keys):
    target = rig.echo()
    return [rig.board(address, target, "--workers", 1, *PATIENT, key=key) for key in keys.values()]


def online(server):
    return {name for name, peer in server.peers().items() if peer["online"]}


def test_boards_stay_online_and_quiet_while_one_peer_holds_all_the_streams_it_may(rig):
    keys, greedy = rig.keys(*(f"board-{n}" for n in range(20))), rig.keys("greedy")["greedy"]
    inward = rig.address()
    server = small_server(rig, 128, "--publish", f"default.board-0={inward}")
    relay = Relay(rig, server.address)
    start_boards(rig, relay.address, keys)
    wait_until(lambda: online(server) == set(keys))
    outward = rig.client(server.address, "--spare", 0, key=greedy).address
    with pytest.raises(ConnectionError):
        for _ in range(64):
            ping(rig.connect(outward))

    def is_quiet():
        before = len(relay.links)
        time.sleep(1.5)  # a server that lacks links asks every second
        assert online(server) == {*keys, "greedy"}
        return len(relay.links) == before

    wait_until(is_quiet, "an end to the handshakes")
    ping(rig.connect(inward))
    assert "went offline" not in server.log


def test_boards_that_fit_keep_their_places_while_the_others_are_turned_away(rig):
    keys = rig.keys(*(f"board-{n}" for n in range(32)))
    server = small_server(rig, 64, "--socks", rig.address())
    relay = Relay(rig, server.address)
    for board in start_boards(rig, relay.address, keys):
        board.wait_log("\n", 2)  # "ready", and how its first link fared
    admitted, before = online(server), len(relay.links)
    wait_until(lambda: len(relay.links) >= before + len(keys) - len(admitted), "more attempts")
    assert admitted and admitted <= online(server) < set(keys)
    assert "went offline" not in server.log


def test_narrow_link_serves_everyone_again_after_a_burst(rig, make_tunnel):
    """The link carries about eleven handshakes a second, and the steady users need six."""
    network, target = Network(rig), rig.echo(rig.unix("target"))
    network.run("sh", "-c", "tc qdisc add dev lo root tbf rate 512kbit burst 4kb limit 1mb")
    entry = make_tunnel(target, "--handshake-timeout", 3, **network.sides).entry
    wait_until(lambda: rig.can_ping(entry))
    users = rig.own(ThreadPoolExecutor(100))
    visits = [users.submit(rig.can_ping, entry) for _ in range(60)]

    def results():
        ended = itertools.takewhile(Future.done, visits[60:])
        return "".join("." if visit.result() else "X" for visit in ended)

    while "." * 42 not in results():  # longer than a lull in an overload that goes on
        assert len(visits) < 400, results()
        visits.append(users.submit(rig.can_ping, entry))
        time.sleep(1 / 6)
