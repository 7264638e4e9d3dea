"""What `status` and the metrics say of a peer's health."""

import os

import pytest

from channel import REVERSE
from model_peer import spare_to
from support import wait_until
from tunnels import nhkexd, ping, replace_file

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


def require(daemon, name):
    return nhkexd("status", daemon.control, "--require", name)


def wait_online(daemon, name, online=True):
    wait_until(lambda: daemon.peers()[name]["online"] == online, f"online to be {online}")
    assert require(daemon, name).returncode == (0 if online else 1)


def feed_server(rig):
    """A server that agrees on keys, and whose hook fails while the file `fails` exists."""
    (rig.dir / "out").mkdir(exist_ok=True)
    hook = replace_file(rig.dir / "hook", f"#!/bin/sh\n[ ! -e {rig.dir}/fails ]\n", 0o700)
    options = "--key-out", rig.dir / "out", "--on-key", hook
    return rig.listening("server", *options, key=rig.dir / "keys", control=True)


def feed_client(rig, server, key, *options):
    options = "--connect", server.address, "--key-out", rig.dir / "fed.key", *options
    return rig.start("client", *options, key=key, control=True)


def test_peer_is_online_while_it_has_a_link(rig):
    server = rig.server(rig.echo(), control=True)
    wait_online(server, "tunnel", False)
    link = spare_to(rig, server)
    wait_online(server, "tunnel")
    link.sock.close()
    wait_online(server, "tunnel", False)


def test_peer_that_exposes_is_online_only_while_it_has_a_line(rig):
    server = rig.server(rig.echo(), "--publish", rig.address(), control=True)
    line = spare_to(rig, server, use=REVERSE)
    spare_to(rig, server)
    server.wait_spares(2)
    wait_online(server, "tunnel")
    line.sock.close()
    wait_online(server, "tunnel", False)
    assert server.spares() == 1


def test_peer_that_only_agrees_on_keys_is_online_while_the_last_agreement_succeeded(rig):
    key, server = rig.keys("board")["board"], feed_server(rig)
    client = feed_client(rig, server, key, "--rekey", 1)
    for works in True, False, True:
        if works:
            (rig.dir / "fails").unlink(missing_ok=True)
        else:
            (rig.dir / "fails").touch()
        for daemon, name in (server, "board"), (client, "server"):
            wait_online(daemon, name, works)
            assert (daemon.peers()[name]["last_error"] is None) == works
            assert ("last error" in nhkexd("status", daemon.control).stdout) != works
    wait_until(lambda: server.stats()['key_installs_total{result="failed"}'] >= 1)
    wait_until(lambda: server.stats()['key_installs_total{result="ok"}'] >= 2)


def test_require_names_the_peer_and_what_is_wrong(rig):
    keys = rig.keys("on", "off")
    server = rig.server(rig.echo(), key=rig.dir / "keys", control=True)
    client = rig.client(server.address, key=keys["on"], control=True)
    wait_online(server, "on")
    wait_online(client, "server")
    for daemon, name, why in [
        (server, "off", "offline"),
        (server, "none", "not a known peer"),
        (client, "on", "not a known peer"),
    ]:
        result = require(daemon, name)
        assert result.returncode == 1 and f"{name} is {why}" in result.stderr
    server.kill()
    wait_online(client, "server", False)
    assert require(server, "on").returncode == 1


def test_last_error_says_why_the_server_is_out_of_reach_until_it_is_back(rig):
    link = rig.address()
    client = rig.client(link, control=True)
    assert "refused" in wait_until(lambda: client.peers()["server"]["last_error"])
    assert "last error: cannot reach the server" in nhkexd("status", client.control).stdout
    rig.start("server", "--listen", link, "--target", rig.echo())
    wait_until(lambda: rig.can_ping(client.address))
    ping(rig.connect(client.address))
    peer = client.peers()["server"]
    assert (peer["online"], peer["last_error"], peer["last_key"]) == (True, None, None)


def test_last_key_is_the_time_of_the_file_also_after_a_restart(rig):
    keys, server = rig.keys("board", "never"), feed_server(rig)
    assert "oldest_key_timestamp_seconds" not in server.stats()
    client = feed_client(rig, server, keys["board"])
    files = rig.dir / "out/board.key", rig.dir / "fed.key"
    for daemon, name, file in zip((server, client), ("board", "server"), files, strict=True):
        wait_online(daemon, name)
        assert abs(daemon.peers()[name]["last_key"] - file.stat().st_mtime) < 2
        assert "last key: " in nhkexd("status", daemon.control).stdout
    server.wait_stat('key_installs_total{result="ok"}', 1)
    server.wait_stat("oldest_key_timestamp_seconds", server.peers()["board"]["last_key"])
    client.stop()
    server.stop()

    for file in files:
        os.utime(file, (1_600_000_000, 1_600_000_000))
    client, server = feed_client(rig, server, keys["board"]), feed_server(rig)
    for daemon, name in (server, "board"), (client, "server"):
        peer = daemon.peers()[name]
        assert (peer["last_key"], peer["online"]) == (1_600_000_000, False)
        daemon.wait_stat("oldest_key_timestamp_seconds", 1_600_000_000)
    assert server.peers()["never"]["last_key"] is None


def test_table_cuts_no_name_off_a_terminal(rig):
    names = rig.keys("x" * 200 + "-1", "x" * 200 + "-2")
    server = rig.server(rig.echo(), key=rig.dir / "keys", control=True)
    assert set(names) <= set(nhkexd("status", server.control).stdout.split())
