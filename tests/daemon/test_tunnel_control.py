"""The control socket: `nhkexd status` and `nhkexd reload`."""

import contextlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_until
from tunnels import daemon_program, exchange, nhkexd, ping, write_key

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


def fleet(rig, *names):
    """A server with these keys, and the address at which it publishes the first."""
    keys, entry = [write_key(rig.dir / f"keys/{name}.key") for name in names], rig.address()
    options = "--publish", f"default.{names[0]}={entry}", "--workers", 2
    return rig.server(rig.echo(), *options, key=keys[0].parent, control=True), entry, keys


@pytest.mark.threads
def test_status_follows_a_board(rig):
    server, entry, keys = fleet(rig, "board", "never")

    def board_has(**wanted):
        wait_until(lambda: wanted.items() <= server.peers()["board"].items(), wanted)

    board_has(online=False, open_streams=0, address=None, last_seen=None)
    board = rig.board(
        server.address, rig.target().serve(lambda s: exchange(s, b"12345")), key=keys[0]
    )
    board_has(online=True)
    assert server.peers()["board"]["address"].startswith("127.0.0.1")
    user = rig.connect(entry)
    board_has(open_streams=1)
    assert exchange(user, b"123") == b"12345"
    board_has(online=True, open_streams=0, bytes_sent=3, bytes_received=5)
    board.kill()
    board_has(online=False, spare_links=0)
    server.reload()
    board_has(bytes_sent=3)
    peers = server.peers()
    assert peers["board"]["last_seen"] and not peers["never"]["online"]


def test_status_of_a_client_shows_its_server(rig):
    tunnel = rig.forward(rig.echo(), client_control=True)
    ping(rig.connect(tunnel.entry))
    [server] = tunnel.client.peers().values()
    assert server["online"] and server["open_streams"] == 1
    assert nhkexd("status", tunnel.client.control).returncode == 0


def test_table_fits_a_terminal_and_names_stay_text(rig):
    names = "board", "x" * 100, 'quote"\\', "line\nbreak\x1b[2J", "zürich"
    server, entry, keys = fleet(rig, *names)
    rig.board(server.address, rig.echo(), key=keys[0])
    ping(rig.connect(entry))
    assert set(server.peers()) == set(names)
    screen, terminal = (rig.own(open(fd, "r+b", buffering=0)) for fd in os.openpty())  # noqa: SIM115
    subprocess.run([*daemon_program(), "status", server.control], stdout=terminal, check=True)
    text = b""
    while not text.endswith(b" online\r\n"):
        text += screen.read(4096)
    lines = text.decode().splitlines()
    assert all(len(line) <= 80 and line.isprintable() for line in lines), lines
    assert any("board" in line and "127.0.0.1" in line for line in lines)


@pytest.mark.plain
def test_status_of_ten_thousand_peers_that_nobody_reads_holds_up_nothing(rig):
    server, _, keys = fleet(rig, *(f"board-{number}" for number in range(10000)))
    command = [*daemon_program(), "status", server.control, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as unread:
        unread.stdout.read(1)
        ping(rig.connect(rig.client(server.address, key=keys[-1]).address))
        assert len(server.peers()) == 10000
        unread.kill()


@pytest.mark.threads
def test_reload_returns_once_a_new_key_is_in_force(rig):
    server, _, keys = fleet(rig, "first")

    def enrol(number):
        key = write_key(keys[0].with_name(f"board-{number}.key"))
        assert nhkexd("reload", server.control).returncode == 0
        return nhkexd("pipe", "--connect", server.address, "--key", key, input="hello").stdout

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(enrol, range(9))) == {"hello"}


def test_reload_reports_every_fault_and_still_revokes(rig):
    server, _, (_, revoked) = fleet(rig, "kept", "revoked")
    write_key(revoked.with_name("cut.key")).write_text("AAAA")
    write_key(revoked.with_name("open.key"), 0o644)
    revoked.unlink()
    result = nhkexd("reload", server.control)
    assert result.returncode == 1 and "cut.key" in result.stderr and "open.key" in result.stderr
    assert list(server.peers()) == ["kept"]


@pytest.mark.parametrize("command", ["status", "reload"])
def test_command_without_a_daemon_names_the_path(rig, command):
    server = rig.server(rig.echo(), control=True)
    server.kill()
    for path in server.control, rig.dir / "absent", rig.key:
        result = nhkexd(command, path)
        assert (result.returncode, result.stdout) == (1, "") and str(path) in result.stderr


def test_control_socket_replaces_a_stale_one_only_and_is_removed_at_the_end(rig):
    options = "server", "--target", rig.address(), "--control", rig.dir / "control", "--listen"
    rig.start(*options, rig.address()).kill()
    server = rig.start(*options, rig.address())
    assert "in use" in rig.refusal(*options, rig.address())
    assert nhkexd("status", rig.dir / "control").returncode == 0
    assert server.stop() == 0 and not (rig.dir / "control").exists()


def test_control_socket_is_closed_to_other_users_whatever_the_umask(rig):
    server = rig.server(rig.echo(), control=True, umask=0)
    assert server.control.stat().st_mode & 0o077 == 0


def test_junk_and_silence_on_the_control_socket_hold_up_nothing(rig):
    server = rig.server(rig.echo(), control=True)
    for data in b"", b"\n", b"nonsense\n", b"stat", b"\0\xff" * 50_000:
        with contextlib.suppress(ConnectionError):
            rig.connect(f"unix:{server.control}").sendall(data)
    assert list(server.peers()) == ["tunnel"]
    server.assert_idle()
    assert "reloaded" not in server.log


def test_status_works_during_a_drain(rig):
    tunnel = rig.forward(rig.echo(), "--drain-timeout", 1000, server_control=True)
    ping(rig.connect(tunnel.entry))
    tunnel.server.process.terminate()
    tunnel.server.wait_log("stopping")
    assert tunnel.server.peers()["tunnel"]["open_streams"] == 1
