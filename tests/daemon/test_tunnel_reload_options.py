"""`nhkexd reload PATH -- OPTION...`: a new command line for a running daemon."""

import os
import socket
import subprocess

import pytest

from support import PATIENCE, wait_until
from tunnels import (
    AS_NOBODY,
    IS_ROOT,
    NOBODY,
    Identity,
    assert_reset,
    daemon_program,
    exchange,
    give,
    nhkexd,
    ping,
    read_all,
    read_exactly,
    write_key,
)

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


def words_of(daemon, without=()):
    """The command line that it started with, less the options that have these values."""
    words = daemon.process.args
    words = words[next(i for i, word in enumerate(words) if word in ("server", "client")) :]
    for value in without:
        at = words.index(str(value))
        del words[at - 1 : at + 1]
    return words


def change(daemon, *added, without=(), status=0):
    """Returns what the reload printed. Each change is to the first command line."""
    result = nhkexd("reload", daemon.control, "--", *words_of(daemon, without), *added)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def assert_closed(rig, address):
    with pytest.raises(ConnectionRefusedError):
        rig.connect(address)


def assert_refused(rig, address):
    with pytest.raises(ConnectionResetError):
        ping(rig.connect(address))


def controlled(make, rig, *options, **sides):
    """A tunnel to an echo target, and a stream through it."""
    tunnel = make(rig.echo(), *options, server_control=True, client_control=True, **sides)
    return tunnel, ping(rig.connect(tunnel.entry))


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["forward", "reverse"])
def test_service_is_added_retargeted_and_removed_beside_a_stream(rig, kind):
    tunnel, stream = controlled(getattr(rig, kind), rig, "--workers", 2)
    far, near = ("--target", "--listen") if kind == "forward" else ("--expose", "--publish")
    entry, first, second = rig.address(), rig.echo(), rig.greeter(b"second")
    assert f"added {far} web={first}" in change(tunnel.dialler, far, f"web={first}")
    assert f"added {near} web={entry}" in change(tunnel.opener, near, f"web={entry}")
    web = ping(rig.connect(entry))

    output = change(tunnel.dialler, far, f"web={second}")
    assert f"removed {far} web={first}" in output and f"added {far} web={second}" in output
    assert rig.greeting(entry) == b"second"

    assert f"removed {far} web={second}" in change(tunnel.dialler)
    rig.assert_turned_away(entry)
    assert f"removed {near} web={entry}" in change(tunnel.opener)
    assert_closed(rig, entry)
    for user in stream, web, rig.connect(tunnel.entry):
        ping(user)


def test_socks_is_added_moved_and_removed(rig):
    tunnel, stream = controlled(rig.reverse, rig)

    def through(proxy):
        user, host = rig.connect(proxy), b"default.tunnel"
        user.sendall(b"\5\1\0\5\1\0\3" + bytes([len(host)]) + host + b"\0\0")
        assert read_exactly(user, 12)[:4] == b"\5\0\5\0"
        return ping(user)

    first, second = rig.address(), rig.address()
    assert f"added --socks {first}" in change(tunnel.server, "--socks", first)
    user = through(first)
    change(tunnel.server, "--socks", second)
    assert_closed(rig, first)
    through(second)
    assert f"removed --socks {second}" in change(tunnel.server)
    assert_closed(rig, second)
    ping(user)
    ping(stream)


def test_listener_that_stays_is_never_closed_even_for_another_service(rig):
    path, entry = rig.dir / "entry", rig.unix("entry")
    other = "--target", f"other={rig.greeter(b'other')}"
    tunnel, stream = controlled(rig.forward, rig, entry=entry, server=other)

    def listeners():
        rows = [line.split() for line in tunnel.client.proc("net/unix").splitlines()]
        return [row[6] for row in rows if row[-1] == str(path) and row[3] == "00010000"]

    [before] = listeners()
    assert "--listen" not in change(tunnel.client)
    change(tunnel.client, "--listen", f"other={entry}", without=[entry])
    assert rig.greeting(entry) == b"other" and listeners() == [before]
    ping(stream)


def test_address_that_is_spelt_another_way_is_not_busy(rig):
    tunnel, _ = controlled(rig.forward, rig)
    host, _, port = tunnel.entry.partition(":")
    change(tunnel.client, "--listen", port, without=[tunnel.entry])
    ping(rig.connect(f"{host}:{port}"))


def test_proxy_protocol_is_turned_on_and_off(rig):
    tunnel, stream = controlled(rig.forward, rig)
    change(tunnel.server, "--proxy-protocol", "default")
    assert exchange(rig.connect(tunnel.entry), b"x").startswith(b"\r\n\r\n\0\r\nQUIT\n")
    change(tunnel.server)
    assert exchange(rig.connect(tunnel.entry), b"x") == b"x"
    ping(stream)


@pytest.mark.threads
def test_narrower_rule_resets_only_the_streams_that_lost_their_right(rig):
    keys, options = rig.keys("alice", "bob"), ("--target", f"db={rig.echo()}", "--allow", "db=*")
    server = rig.server(rig.echo(), *options, "--workers", 2, key=rig.dir / "keys", control=True)
    db, streams = {name: rig.address() for name in keys}, {}
    for name, key in keys.items():
        client = rig.client(server.address, "--listen", f"db={db[name]}", key=key)
        streams[name] = [ping(rig.connect(entry)) for entry in (db[name], client.address)]
    change(server, "--allow", "db=alice", without=["db=*"])
    assert_reset(streams["bob"][0])
    assert_refused(rig, db["bob"])
    for user in *streams["alice"], streams["bob"][1], rig.connect(db["alice"]):
        ping(user)


def test_shared_key_moves_to_a_new_path_at_both_ends(rig):
    tunnel, stream = controlled(rig.forward, rig)
    new = write_key(rig.dir / "new.key")
    assert f"added --key {new}" in change(tunnel.server, "--key", new, without=[rig.key])
    assert_reset(stream)
    change(tunnel.client, "--key", new, without=[rig.key])
    wait_until(lambda: rig.can_ping(tunnel.entry))


def test_both_identities_are_rotated_and_another_peers_stream_lasts(rig):
    old, new, board, next_board, alice = (
        Identity(rig.dir / name) for name in ("old", "new", "board", "next", "alice")
    )
    server = rig.server(
        rig.echo(), "--peer", alice.public, key=old.towards(board.public), control=True
    )
    client = rig.client(server.address, key=board.towards(old.public), control=True)
    stream = ping(rig.connect(rig.client(server.address, key=alice.towards(old.public)).address))
    assert "added the peer next" in change(server, *new.towards(next_board.public))
    change(client, *next_board.towards(new.public), without=[board.path, old.public])
    rotated = wait_until(lambda: rig.can_ping(client.address) and rig.connect(client.address))
    ping(rotated)
    ping(stream)

    output = change(server, *new.towards(next_board.public), without=[old.path, board.public])
    assert "dropped the peer board" in output
    assert_reset(stream)
    ping(rotated)
    assert not rig.gets_in(server, board.towards(new.public))


@pytest.mark.parametrize("role", ["server", "client"])
def test_key_from_a_pipe_stays(rig, role):
    reader, writer = os.pipe()
    os.write(writer, rig.key.read_bytes())
    os.close(writer)
    with os.fdopen(reader) as pipe:
        piped = {f"{role}_key": ["--key", "-"], f"{role}_stdin": pipe}
        tunnel, stream = controlled(rig.forward, rig, **piped)
    option = "--target" if role == "server" else "--listen"
    change(getattr(tunnel, role), option, f"web={rig.address()}")
    ping(stream)
    for _ in range(4):  # more than there are spares
        ping(rig.connect(tunnel.entry))


@pytest.mark.parametrize("role", ["server", "client"])
def test_faulty_options_are_all_named_and_change_nothing(rig, role):
    tunnel, stream = controlled(rig.forward, rig)
    daemon, entry, absent = getattr(tunnel, role), rig.address(), rig.dir / "absent.key"
    listen = "--publish" if role == "server" else "--listen"
    for words, without, named in [
        (["--exopse", "22"], [], ["--exopse"]),
        ([listen, "Web=1", listen, "db=1.2.3.4:99999"], [], ["Web=1", "db=1.2.3.4:99999"]),
        (["--key", absent], [rig.key], [str(absent), "No such file"]),
        (["--keepalive", "7"], [], ["--keepalive 7", "restart"]),
        (["-v"], [], ["--verbose", "restart"]),
        ([], [daemon.stats_path], ["--stats-file", "restart"]),
        (["--help"], [], ["--help"]),
        (["--check"], [], ["--check"]),
        ([listen], [], [listen]),
        (
            ["--exopse=22", "--workers", "1", "--key", absent],
            [rig.key],
            ["--exopse", "--workers", str(absent)],
        ),
    ]:
        output = change(daemon, listen, f"web={entry}", *words, without=without, status=1)
        assert all(text in output for text in named) and "added --" not in output, output
        assert_closed(rig, entry)
        ping(stream)
        ping(rig.connect(tunnel.entry))


def test_two_options_with_one_address_are_refused(rig):
    tunnel, _ = controlled(rig.reverse, rig)
    for address in tunnel.entry, tunnel.link:
        assert address in change(tunnel.server, "--publish", f"web={address}", status=1)
    ping(rig.connect(tunnel.entry))


def test_client_refuses_a_damaged_new_key(rig):
    tunnel, stream = controlled(rig.reverse, rig)
    damaged = write_key(rig.dir / "damaged.key")
    damaged.write_text("AAAA")
    assert str(damaged) in change(tunnel.client, "--key", damaged, without=[rig.key], status=1)
    assert nhkexd("reload", tunnel.client.control).returncode == 0
    ping(stream)
    ping(rig.connect(tunnel.entry))


def test_another_role_is_refused(rig):
    tunnel, stream = controlled(rig.forward, rig)
    for daemon, other in (tunnel.server, tunnel.client), (tunnel.client, tunnel.server):
        result = nhkexd("reload", daemon.control, "--", *words_of(other))
        assert result.returncode == 1 and "another role needs a restart" in result.stderr
    for words in [], ["pipe"], ["--target", "22"]:
        result = nhkexd("reload", tunnel.server.control, "--", *words)
        assert result.returncode != 0 and "server or client" in result.stderr
    ping(stream)


def test_junk_or_a_cut_request_changes_nothing(rig):
    tunnel, stream = controlled(rig.reverse, rig)
    entry = rig.address()
    words = "\0".join([*words_of(tunnel.server), "--socks", entry, ""]).encode()
    for size, body in [
        (len(words) + 1, words),
        (len(words) - 1, words[:-1]),
        (0, b""),
        (-1, b""),
        (1 << 40, b""),
        ("many", b""),
        (3, b"\0\0\0"),
        (7, b"server\0"),
        (11, b"server\0\xff\n\0\0"),
    ]:
        sock = rig.connect(f"unix:{tunnel.server.control}")
        sock.sendall(f"options {size}\n".encode() + body)
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock).startswith(b"fault=")
    assert_closed(rig, entry)
    ping(stream)


def test_failed_change_on_a_server_still_revokes(rig):
    keys = rig.keys("kept", "revoked")
    server = rig.server(rig.echo(), key=rig.dir / "keys", control=True)
    kept, revoked = (rig.client(server.address, key=key).address for key in keys.values())
    kept, revoked = ping(rig.connect(kept)), ping(rig.connect(revoked))
    keys["revoked"].unlink()
    assert "dropped the peer revoked" in change(server, "--tagret", 22, status=1)
    assert list(server.peers()) == ["kept"]
    assert_reset(revoked)
    ping(kept)


@pytest.mark.threads
def test_busy_address_fails_no_reload_shows_and_is_taken_later(rig):
    server = rig.server(rig.echo(), "--target", f"web={rig.greeter(b'web')}")
    client, busy, dropped = rig.client(server.address, control=True), rig.target(), rig.target()
    wanted = "--listen", f"web={busy.address}"
    output = change(client, *wanted, "--listen", f"db={dropped.address}")
    for text in output, client.log, nhkexd("status", client.control).stdout:
        assert f"{busy.address}: Address already in use" in text
    assert f"{dropped.address}: Address" not in change(client, *wanted)
    ping(rig.connect(client.address))
    busy.close()
    dropped.close()
    wait_until(lambda: busy.address not in nhkexd("status", client.control).stdout)
    assert rig.greeting(busy.address) == b"web"
    assert_closed(rig, dropped.address)


def test_busy_address_stops_a_start_only_with_nothing_else_to_do(rig):
    server, busy = rig.server(rig.echo()), rig.target().address
    assert busy in rig.refusal("client", "--connect", server.address, "--listen", busy)
    client = rig.client(server.address, "--listen", f"web={busy}")
    ping(rig.connect(client.address))
    client.wait_log(f"{busy}: Address already in use")


@pytest.mark.skipif(not IS_ROOT, reason="it takes root to hand out a capability")
@pytest.mark.parametrize("capable", [False, True])
def test_only_root_changes_a_daemon_that_holds_a_capability(rig, capable):
    program = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    program += ["--inh-caps=+net_bind_service", "--ambient-caps=+net_bind_service"] * capable
    give(rig.dir)
    server = rig.server(rig.echo(), program=[*program, *daemon_program()], root=True, control=True)
    added = "--socks", rig.address()

    def as_its_user(*words):
        command = [*daemon_program(), "reload", server.control, *words]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, **AS_NOBODY
        )

    result = as_its_user("--", *words_of(server), *added)
    assert (result.returncode, "only root" in result.stderr) == (int(capable), capable)
    assert as_its_user().returncode == 0
    assert ("added --socks" in change(server, *added)) == capable


def test_server_takes_a_new_use_and_gives_it_up(rig):
    server, entry = rig.server(rig.echo(), control=True), rig.address()
    stream = ping(rig.connect(rig.client(server.address).address))
    change(server, "--publish", entry)
    rig.board(server.address, rig.echo())
    inward = ping(rig.connect(entry))
    change(server)
    assert_closed(rig, entry)
    ping(stream)
    ping(inward)


def test_both_ends_of_a_tunnel_take_up_the_other_direction(rig, make_tunnel):
    tunnel, stream = controlled(make_tunnel, rig)
    entry, target = rig.address(), rig.greeter(b"back")
    if tunnel.opener is tunnel.client:
        change(tunnel.server, "--publish", entry)
        change(tunnel.client, "--expose", target)
    else:
        change(tunnel.server, "--target", target)
        change(tunnel.client, "--listen", entry)
    assert rig.greeting(entry) == b"back"
    ping(stream)


def test_client_that_no_longer_exposes_is_online_while_it_has_a_link(rig):
    inward, outward, target = rig.address(), rig.address(), rig.echo()
    server = rig.server(rig.echo(), "--publish", inward, control=True)
    board = rig.board(server.address, target, "--listen", outward, control=True)
    streams = [ping(rig.connect(entry)) for entry in (inward, outward)]
    change(board, without=[target])
    wait_until(lambda: server.spares() == 1, "only the spare for its own users")
    for user in *streams, rig.connect(outward):
        ping(user)
    wait_until(lambda: server.peers()["tunnel"]["online"], "the client to be online")


def test_client_that_only_agreed_on_keys_gets_a_tunnel(rig):
    inward, outward = rig.address(), rig.address()
    server = rig.server(rig.echo(), "--publish", inward, "--key-out", rig.dir / "far.out")
    options = "--connect", server.address, "--key-out", rig.dir / "near.out"
    client = rig.start("client", *options, control=True)
    change(client, "--expose", rig.echo(), "--listen", outward)
    ping(rig.connect(inward))
    ping(rig.connect(outward))
