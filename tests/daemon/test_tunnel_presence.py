"""Which client has a name, and whether `status` and the log tell the truth about it."""

import json
import re

import pytest

from support import wait_until
from tunnels import Clock, Network, Relay, daemon_program, nhkexd, ping

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native
PATIENT = "--handshake-timeout", 100, "--keepalive", 1000


def state(server):
    return server.peers()["tunnel"]


def test_board_is_back_as_soon_as_its_own_user_finds_a_dead_link(rig):
    clock, outward, inward = Clock(rig), rig.address(), rig.address()
    server = rig.server(rig.echo(), "--publish", inward, *PATIENT, env=clock.env, control=True)
    relay, options = Relay(rig, server.address), ("--listen", outward, "--spare", 1, *PATIENT)
    rig.board(relay.address, rig.echo(), *options, env=clock.env)
    server.wait_spares(6)  # the line, four in reserve, and the board's own
    relay.freeze()
    clock.advance(3)  # the spares are stale
    ping(rig.connect(outward))
    ping(rig.connect(inward))


def test_board_whose_path_died_is_offline_once_a_keepalive_goes_unacknowledged(rig):
    network, clock = Network(rig), Clock(rig)
    options = "--keepalive", 100, "--handshake-timeout", 3
    start = {"server_env": clock.env, "server_control": True, **network.sides}
    server = rig.reverse(rig.unix("target"), *options, **start).server

    def board():
        text = network.run(*daemon_program(), "status", server.control, "--json")
        return json.loads(text)["peers"][0]

    wait_until(lambda: board()["spare_links"] == 5)
    network.run("nft", "table ip t { chain c { type filter hook input priority 0; drop; }; }")
    assert board()["online"]
    clock.advance(110)  # one period of the three that make a link silent
    wait_until(lambda: not board()["online"], "the board to be offline")
    server.wait_log("went offline")


@pytest.mark.parametrize("spare", [0, 4])
def test_second_client_stands_by_until_the_first_stops(rig, spare):
    clock, options = Clock(rig), ("--spare", spare, *PATIENT)
    tunnel = rig.reverse(
        rig.greeter(b"first"), server=options, server_env=clock.env, server_control=True
    )
    server = tunnel.server
    assert rig.greeting(tunnel.entry) == b"first"
    second = rig.board(tunnel.link, rig.greeter(b"second"))
    wait_until(lambda: rig.greeting(tunnel.entry) != b"first" or "another client" in server.log)
    for _ in range(3):
        assert rig.greeting(tunnel.entry) == b"first"
        clock.advance(2)  # in all, longer than the holder has for its answer

    standby = state(server)["standby"]
    assert standby != state(server)["address"]
    table = nhkexd("status", server.control).stdout
    assert standby in table and len(set(re.findall(r"127\.0\.0\.1:\d+", table))) == 2
    server.wait_log(rf"{standby}.*stands by.*127\.0\.0\.1:\d+")

    second.freeze()  # the name must pass on with no new dial
    tunnel.client.stop()
    server.wait_log(rf"{standby} takes over.*127\.0\.0\.1:\d+")
    second.thaw()
    assert rig.greeting(tunnel.entry) == b"second"
    assert "offline" not in server.log


def test_last_word_on_a_board_that_flaps_and_stays_away_is_offline(rig):
    clock, target = Clock(rig), rig.address()
    server = rig.listening("server", "--publish", rig.address(), env=clock.env, control=True)
    for _ in range(4):
        board = rig.board(server.address, target)
        server.wait_spares(5)
        board.kill()
        wait_until(lambda: not state(server)["online"])
    clock.advance(11)  # the log takes lines about this peer again
    wait_until(lambda: re.findall("is online|went offline", server.log)[-1] == "went offline")
