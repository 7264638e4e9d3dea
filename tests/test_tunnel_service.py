"""The daemon as a service: starting, keys, stopping, systemd, and boards that come and go."""

import os
import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import PATIENCE, program, wait_until
from tunnels import Relay, assert_reset, exchange, ping, with_descriptors, write_key

pytest_plugins = ["tunnels"]
native = pytest.mark.native


def failure(rig, *args, status=1, **options):
    daemon = rig.start(*args, wait=False, **options)
    assert daemon.wait() == status and len(daemon.log.splitlines()) == 1
    return daemon.log


@native
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("server --listen 1", "either --target"),
        ("server --listen 1 --target 2 --publish 3", "either --target"),
        ("server --target 2", "--listen"),
        ("client --connect 1", "either --listen"),
        ("client --connect 1 --listen 2 --expose 3", "either --listen"),
        ("pipe --connect 1 --workers 2", "--workers"),
        ("pipe --connect 0", "1 to 65535"),
        ("pipe --connect localhost:65536", "1 to 65535"),
        ("pipe --connect localhost", "no port"),
        ("pipe --connect [::1]", "no port"),
        ("pipe --connect :1", "host is missing"),
        ("pipe --connect ::1:1", "in brackets"),
        ("pipe --connect [localhost]:1", "not an IPv6"),
        ("pipe --connect 127.0.0.256:1", "not an IPv4"),
        ("pipe --connect a/b:1", "not a host name"),
        ("pipe --connect unix:", "path is missing"),
        ("pipe --connect unix:" + "x" * 108, "107 bytes"),
        ("pipe --connect 1 --cipher rot13", "choose chacha20poly1305"),
        ("pipe --connect 1 --scheme kyber", "kyber"),
        ("pipe --connect 1 --keepalive 0", "65535"),
    ],
)
def test_wrong_usage(rig, line, cause):
    assert cause in failure(rig, *line.split(), status=2)


def test_second_daemon_on_a_port_fails(rig):
    for address in rig.address(), f"unix:{rig.dir}/link":
        options = "server", "--listen", address, "--target", rig.address(), "--workers", "2"
        rig.start(*options)
        assert f"{address}: Address already in use" in failure(rig, *options)


@native
def test_bad_files_stop_the_start(rig):
    options = "server", "--listen", rig.address(), "--target", rig.address()
    keys, before = rig.dir / "keys", rig.key.read_bytes()
    assert "No such file" in failure(rig, *options, key=keys)
    assert "chmod" in failure(rig, *options, key=write_key(rig.dir / "open.key", 0o644))
    assert "is the key" in failure(rig, *options, "--stats-file", rig.key)
    assert "cannot write" in failure(rig, *options, "--stats-file", keys / "stats")
    assert "in use" in failure(rig, "server", "--listen", f"unix:{rig.key}", *options[3:])
    assert "ulimit" in failure(rig, *options, "--workers", "9", program=with_descriptors(32))
    assert rig.key.read_bytes() == before

    keys.mkdir()
    assert "one key" in failure(rig, *options[:3], "--publish", rig.address(), key=keys)
    assert "one key" in failure(rig, "pipe", "--connect", rig.address(), key=keys)
    write_key(keys / "cut.key").write_text("AAAA")
    assert "cut.key" in failure(rig, *options, key=keys)


@native
@pytest.mark.parametrize("mode", [0o400, 0o440, 0o640])
def test_key_may_be_shared_with_a_group(rig, mode):
    rig.key.chmod(mode)
    ping(rig.connect(rig.forward(rig.echo()).entry))


@native
def test_key_from_a_pipe_survives_a_reload(rig):
    script = ["bash", "-c", f'exec "${{@:1:$#-1}}" <(cat {rig.key})', "-", *program("nhkexd")]
    server = rig.server(rig.echo(), program=script)
    server.reload()
    ping(rig.connect(rig.client(server.address).address))
    assert "its key stays" in server.log


@pytest.mark.threads
def test_reload_cuts_only_the_revoked_client(rig):
    keys = rig.dir / "keys"
    keys.mkdir()
    server = rig.server(rig.echo(), "--workers", "3", "-v", key=keys)
    alice, bob = (
        rig.client(server.address, key=write_key(rig.dir / name)) for name in ("alice", "bob")
    )
    rig.assert_turned_away(alice.address)
    shutil.copy(rig.dir / "alice", keys / "alice.key")
    shutil.copy(rig.dir / "bob", keys / "b\nob.key")
    server.reload()
    kept = ping(rig.connect(alice.address))
    cut = [ping(rig.connect(bob.address)) for _ in range(4)]

    data = os.urandom(4 << 20)
    with ThreadPoolExecutor(1) as pool:
        transfer = pool.submit(exchange, kept, data)
        (keys / "b\nob.key").rename(keys / "bob.key.old")
        (keys / "alice.key").rename(keys / "renamed.key")
        write_key(keys / "broken.key").write_text("oops")
        write_key(keys / "open.key", 0o644)
        os.mkfifo(keys / "fifo.key")
        carol = write_key(keys / "carol.key")
        server.reload()
        assert transfer.result() == data
    for stream in cut:
        assert_reset(stream)
    rig.assert_turned_away(bob.address)
    ping(rig.connect(rig.client(server.address, key=carol).address))
    assert "(alice): stream open" in server.log and "(carol): stream open" in server.log
    assert r"(b\x0aob): aborted: its key was revoked" in server.log
    assert len(re.findall(r"skipped .*/(broken|open|fifo)\.key", server.log)) == 3
    assert "the key was revoked" in bob.log


@pytest.mark.threads
@native
def test_rotating_a_single_key(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo(), "--workers", "2")
    user = ping(rig.connect(tunnel.entry))
    for daemon in tunnel.server, tunnel.client:
        daemon.reload()
    ping(user)

    rig.key.write_text("")
    for daemon in tunnel.client, tunnel.server:
        daemon.reload()
        assert "no key is left" in daemon.log
    assert_reset(user)
    write_key(rig.key)
    for daemon in tunnel.server, tunnel.client:
        daemon.reload()
    ping(rig.connect(tunnel.entry))


@pytest.mark.threads
@native
def test_reloads_under_load_lose_nothing(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo(), "--workers", "2")

    def one(_):
        for daemon in tunnel.server, tunnel.client:
            daemon.send(signal.SIGHUP)
        return exchange(rig.connect(tunnel.entry), b"data")

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(one, range(100))) == {b"data"}


@pytest.mark.plain
def test_ten_thousand_keys(rig):
    keys = rig.dir / "keys"
    keys.mkdir()
    paths = [write_key(keys / f"{number}.key") for number in range(10000)]
    server = rig.server(rig.echo(), "-v", key=keys)
    for path in paths[::1111]:
        pipe = rig.pipe(server.address, key=path)
        assert pipe.process.communicate(b"hello")[0] == b"hello"
        assert f"({path.stem}): stream open" in server.log
    assert server.stats()["keys"] == 10000


@pytest.mark.threads
@pytest.mark.parametrize("side", ["server", "client"])
def test_drain_lets_streams_finish(rig, make_tunnel, side):
    tunnel = make_tunnel(rig.echo(), "--drain-timeout", "1000", "--workers", "2")
    daemon, users = getattr(tunnel, side), [ping(rig.connect(tunnel.entry)) for _ in range(2)]
    daemon.send(signal.SIGTERM)
    daemon.wait_log("stopping")
    for address in re.findall(r"(?:listening on|publishing) ([\d.:]+)", daemon.log):
        with pytest.raises(ConnectionRefusedError):
            rig.connect(address)
    assert [exchange(user, b"rest") for user in users] == [b"rest"] * 2
    assert daemon.wait() == 0
    assert daemon.stats()['streams_total{result="ok"}'] == 2


@native
@pytest.mark.parametrize("limit", ["1", "1000"])
def test_drain_ends_at_its_limit_or_at_a_second_signal(rig, limit):
    target = rig.target()
    tunnel = rig.forward(target.address, "--drain-timeout", limit)
    applications = rig.connect(tunnel.entry), target.accept()
    tunnel.server.send(signal.SIGTERM)
    tunnel.server.wait_log("stopping")
    if limit == "1000":
        tunnel.server.send(signal.SIGTERM)
    assert tunnel.server.wait() == 0
    for application in applications:
        assert_reset(application)


@native
def test_drain_serves_connections_that_were_still_queued(rig):
    tunnel = rig.forward(rig.echo())
    for _ in range(20):  # a busy port closes in two steps
        assert exchange(rig.connect(tunnel.entry), b"data") == b"data"
    tunnel.client.freeze()
    users = [rig.connect(tunnel.entry) for _ in range(60)]
    tunnel.client.send(signal.SIGTERM)
    tunnel.client.thaw()
    assert {exchange(user, b"data") for user in users} == {b"data"}
    assert tunnel.client.wait() == 0


@native
def test_board_waits_for_its_server_and_comes_back_after_a_restart(rig):
    link, entry = rig.address(), rig.address()
    board = rig.start("client", "--connect", link, "--expose", rig.echo())
    board.wait_log("cannot reach the server")
    for end in "kill", "stop":
        server = rig.start(
            "server", "--listen", link, "--publish", entry, "--handshake-timeout", "60"
        )
        ping(rig.connect(entry))
        server.wait_stat("parked_links", 4)
        getattr(server, end)()


@native
def test_board_backs_off(rig):
    attempts = []
    server = rig.target().serve(lambda _: attempts.append(time.monotonic()))
    started = time.monotonic()
    rig.start("client", "--connect", server, "--expose", rig.address())
    wait_until(lambda: len(attempts) >= 4 * 5)
    assert attempts[-1] - started > 0.7  # four pauses of at least 50, 100, 200 and 400 ms


@pytest.mark.threads
@native
def test_no_user_is_lost_to_the_dead_links_of_a_rebooted_board(rig):
    link, entry, target = rig.address(), rig.address(), rig.echo()
    options = "--handshake-timeout", "3", "--workers", "2"
    server = rig.start("server", "--listen", link, "--publish", entry, *options)
    relay = Relay(rig, link)
    board = rig.start("client", "--connect", relay.address, "--expose", target)
    server.wait_stat("parked_links", 4)
    relay.freeze()
    board.kill()
    early = rig.connect(entry)
    early.sendall(b"early")
    wait_until(lambda: server.stats()["parked_links"] < 4)
    rig.start("client", "--connect", link, "--expose", target)
    assert exchange(early, b"") == b"early"
    ping(rig.connect(entry))
    assert "a parked link timed out" in server.log


@native
def test_user_is_reset_when_no_board_comes(rig):
    entry, options = rig.address(), ("--handshake-timeout", "1")
    server = rig.start("server", "--listen", rig.address(), "--publish", entry, *options)
    rig.assert_turned_away(entry)
    assert "no client has a link parked" in server.log


@native
def test_socket_activation_on_two_families(rig, ipv6):
    addresses = rig.address(), rig.address(ipv6)
    activate = ["systemd-socket-activate", *(f"--listen={address}" for address in addresses)]
    activate += [f"--setenv={name}" for name in os.environ if name.endswith("SAN_OPTIONS")]
    command = [*activate, *program("nhkexd")]
    server = rig.start("server", "--target", rig.echo(), program=command, wait=False)
    server.wait_log("Listening on", 2)
    for address in addresses:
        ping(rig.connect(rig.client(address).address))


def inheriting(pid="$$"):
    """The `program` that gets its standard input as a passed socket."""
    script = f'LISTEN_PID={pid} LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
    return ["sh", "-c", script, "-", *program("nhkexd")]


def test_user_queued_on_an_inherited_socket_is_reset_by_a_kill(rig):
    passed = rig.target()
    user = rig.connect(passed.address)
    options = "client", "--connect", rig.server(rig.echo()).address
    client = rig.start(*options, program=inheriting(), stdin=passed.sock)
    ping(user)
    client.kill()
    assert_reset(user)


@native
def test_inherited_socket_outlives_the_daemon(rig):
    passed = rig.target(f"unix:{rig.dir}/passed")
    options = {"program": inheriting(), "stdin": passed.sock}
    client, target = rig.client(passed.address), rig.echo()
    for _ in range(2):
        user = rig.connect(client.address)
        server = rig.server(target, **options)
        ping(user)
        assert server.stop() == 0


@native
def test_sockets_for_another_process_are_ignored_and_others_are_checked(rig):
    passed = rig.target()
    server = rig.server(rig.echo(), program=inheriting(pid="1"), stdin=passed.sock)
    ping(rig.connect(rig.client(server.address).address))
    assert passed.address not in server.log
    options = "server", "--target", rig.address()
    assert "not a listening" in failure(rig, *options, program=inheriting())


@pytest.mark.parametrize("abstract", [False, True])
def test_notifications(rig, abstract):
    manager, path = rig.own(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)), f"{rig.dir}/notify"
    manager.bind("\0" * abstract + path)
    manager.settimeout(PATIENCE)

    def expect(pattern):
        wait_until(lambda: re.search(pattern, manager.recv(4096).decode()), pattern)

    env = os.environ | {"NOTIFY_SOCKET": "@" * abstract + path, "WATCHDOG_USEC": "2000000"}
    address = rig.address()
    client = rig.client(address)
    options = "--listen", address, "--target", rig.echo(), "--workers", "2", "-q"
    server = rig.start("server", *options, env=env, wait=False)
    expect("^READY=1\nSTATUS=0 streams open")
    user = ping(rig.connect(client.address))
    for pattern in "^STATUS=1 streams open", "^WATCHDOG=1$", "^WATCHDOG=1$":
        expect(pattern)
    server.send(signal.SIGHUP)
    expect(r"^RELOADING=1\nMONOTONIC_USEC=\d+$")
    expect("^READY=1")
    server.send(signal.SIGTERM)
    expect("^STOPPING=1$")
    user.close()
    assert server.wait() == 0 and server.log == ""


@native
def test_statistics(rig):
    tunnel = rig.forward(rig.target().serve(lambda sock: exchange(sock, b"12345")))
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
