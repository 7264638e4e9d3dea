"""Paths that drop large packets, addresses that say nothing, and a change of servers."""

import os

import pytest

from support import wait_until
from tunnels import Network, exchange, nhkexd, ping, port_of

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


def test_path_that_silently_drops_large_packets_carries_bulk_both_ways(rig, make_tunnel):
    network = Network(rig)
    network.run("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    network.run("ip", "link", "set", "lo", "gso_max_segs", "1")  # the filter must see real sizes
    rule = "type filter hook input priority 0; meta length > 1280 drop;"
    network.run("nft", f"table ip t {{ chain c {{ {rule} }}; }}")
    tunnel = make_tunnel(rig.echo(rig.unix("target")), link="192.0.2.1:7000", **network.sides)
    data = os.urandom(1 << 20)
    assert exchange(rig.connect(tunnel.entry), data) == data


@pytest.mark.parametrize("role", ["client", "board", "pipe"])
def test_address_that_accepts_and_stays_silent_loses_its_place(rig, role):
    port, entry = port_of(rig.address("0.0.0.0")), rig.address()
    silent = rig.target(f"127.0.0.2:{port}")
    rig.start("server", "--listen", f"127.0.0.3:{port}", "--target", rig.echo(), "--publish", entry)
    (rig.dir / "answer").write_text("127.0.0.2 127.0.0.3")
    env = rig.preloading("mock_lookup", MOCK_LOOKUP=rig.dir / "answer")
    name, quick = f"server.test:{port}", ("--handshake-timeout", 1)
    if role == "pipe":
        assert rig.pipe(name, *quick, env=env).process.communicate(b"hello")[0] == b"hello"
        return
    if role == "client":
        entry = rig.client(name, *quick, env=env).address
    else:
        rig.board(name, rig.echo(), *quick, env=env)
    wait_until(lambda: rig.can_ping(entry))
    assert silent.was_dialled()
    for _ in range(8):  # more than there are spares
        ping(rig.connect(entry))


def test_server_listens_on_every_address_that_it_is_given(rig):
    others = rig.address(), rig.unix("link")
    server = rig.server(rig.echo(), "--listen", others[0], "--listen", others[1])
    for address in server.address, *others:
        ping(rig.connect(rig.client(address).address))


def test_server_does_not_start_without_one_of_its_addresses(rig):
    busy = rig.target().address
    options = "--listen", rig.address(), "--listen", busy, "--target", rig.address()
    assert f"{busy}: Address already in use" in rig.refusal("server", *options)


def test_successor_starts_while_its_predecessor_drains(rig):
    link, control = rig.address(), rig.dir / "control"
    options = "--listen", link, "--control", control, "--drain-timeout", 1000, "--target"
    old = rig.start("server", *options, rig.echo())
    entry = rig.client(link, "--spare", 0).address
    stream = ping(rig.connect(entry))
    old.process.terminate()
    old.wait_log("stopping")
    rig.start("server", *options, rig.greeter(b"new"))
    assert rig.greeting(entry) == b"new"
    assert exchange(stream, b"last") == b"last"
    assert old.wait() == 0
    assert nhkexd("status", control).returncode == 0
