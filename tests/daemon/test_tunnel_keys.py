"""Keys: reloading, revoking and rotating them."""

import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from model_peer import last_records, spare_to
from tunnel import ABORT, OPEN, REVOKED, dial, open_data
from tunnels import (
    assert_reset,
    copy_key,
    daemon_program,
    exchange,
    key_bytes,
    nhkexd,
    ping,
    write_key,
)

pytest_plugins = ["tunnels"]
native = pytest.mark.native


@native
@pytest.mark.parametrize("mode", [0o400, 0o440, 0o640])
def test_key_may_be_shared_with_a_group(rig, mode):
    rig.key.chmod(mode)
    ping(rig.connect(rig.forward(rig.echo()).entry))


@native
def test_key_from_a_pipe_survives_a_reload(rig):
    script = ["bash", "-c", f'exec "${{@:1:$#-1}}" <(cat {rig.key})', "-", *daemon_program()]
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
    copy_key(rig.dir / "alice", keys / "alice.key")
    copy_key(rig.dir / "bob", keys / "b\nob.key")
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
    for line in r"\(alice\).*stream open", r"\(carol\).*stream open", r"\(b\\x0aob\).*was revoked":
        server.wait_log(line)
    assert len(re.findall(r"skipped .*/(broken|open|fifo)\.key", server.log)) == 3
    bob.wait_log("the key was revoked")


@pytest.mark.threads
@native
def test_rotating_a_single_key(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo(), "--workers", "2")
    user = ping(rig.connect(tunnel.entry))
    for daemon in tunnel.server, tunnel.client:
        daemon.reload()
    ping(user)

    rig.key.unlink()
    for daemon in tunnel.client, tunnel.server:
        daemon.reload()
        assert "No such file" in daemon.log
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
        server.wait_log(rf"\({path.stem}\).*stream open")
    assert server.stats()["keys"] == 10000


@pytest.mark.plain
@pytest.mark.parametrize("holder", ["server", "server with a directory", "client"])
def test_reload_without_a_free_descriptor_revokes_nothing(rig, holder):
    key = write_key(rig.dir / "keys/board.key")
    server_key = key.parent if "directory" in holder else key
    tunnel = rig.forward(rig.echo(), server_key=server_key, client_key=key)
    daemon, user = getattr(tunnel, holder.split()[0]), ping(rig.connect(tunnel.entry))
    limit = daemon.limit("nofile", 3)
    daemon.send(signal.SIGHUP)
    daemon.wait_log("key.*Too many open files")
    daemon.limit("nofile", limit)
    ping(user)
    ping(rig.connect(tunnel.entry))


@pytest.mark.plain
@pytest.mark.parametrize("error", [5, 12], ids=["EIO", "ENOMEM"])
def test_key_that_cannot_be_read_just_now_stays_and_holds_up_no_revocation(rig, error):
    kept, revoked = (write_key(rig.dir / f"keys/{name}.key") for name in ("kept", "revoked"))
    failing = rig.dir / "failing"
    env = rig.preloading("mock_read", MOCK_ERROR=error, MOCK_FAILING=failing)
    server = rig.server(rig.echo(), key=kept.parent, env=env)
    users = [ping(rig.connect(rig.client(server.address, key=k).address)) for k in (kept, revoked)]
    failing.hardlink_to(kept)
    revoked.unlink()
    server.reload()
    assert os.strerror(error) in server.log
    assert_reset(users[1])
    ping(users[0])


DAMAGES = {
    "emptied": lambda key: key.write_text(""),
    "garbled": lambda key: key.write_text("oops"),
    "opened to everyone": lambda key: key.chmod(0o644),
}


@native
@pytest.mark.parametrize("damage", DAMAGES)
def test_client_keeps_its_key_when_the_file_is_there_but_of_no_use(rig, make_tunnel, damage):
    tunnel = make_tunnel(rig.echo())
    user = ping(rig.connect(tunnel.entry))
    DAMAGES[damage](rig.key)
    tunnel.client.reload()
    assert rig.key.name in tunnel.client.log
    ping(user)
    for _ in range(8):  # more than the spares that it had
        ping(rig.connect(tunnel.entry))


@native
@pytest.mark.parametrize("how", ["emptied", "directory removed"])
def test_server_revokes_a_key_that_it_sees_to_be_gone(rig, how):
    key = write_key(rig.dir / "keys/board.key")
    tunnel = rig.forward(rig.echo(), server_key=key.parent, client_key=key)
    user = ping(rig.connect(tunnel.entry))
    key.write_text("") if how == "emptied" else shutil.rmtree(key.parent)
    tunnel.server.reload()
    assert_reset(user)


@pytest.mark.threads
@native
def test_revoked_key_opens_neither_a_spare_nor_a_handshake_under_way(rig):
    target, key = rig.target(), key_bytes(rig.key)
    server = rig.server(target.address, "--workers", 2, control=True)
    spare, unconfirmed = spare_to(rig, server), dial(rig.connect(server.address), key)
    server.wait_spares(1)
    write_key(rig.key)
    assert nhkexd("reload", server.control).returncode == 0
    for link in spare, unconfirmed:
        link.send(OPEN, open_data())
    assert last_records(spare) == [(ABORT, bytes([REVOKED]))]
    assert last_records(unconfirmed) in ([], [(ABORT, bytes([REVOKED]))])
    assert not target.was_dialled()


@pytest.mark.threads
@native
def test_rotation_with_an_overlap_never_strands_a_board(rig):
    old, mine = write_key(rig.dir / "keys/board-7.key"), rig.dir / "board.key"
    new, inward, outward = old.with_name("board-7+new.key"), rig.address(), rig.address()
    copy_key(old, mine)
    options = "--publish", f"ssh.board-7={inward}", "--target", f"db={rig.echo()}", "--workers", 2
    server = rig.listening(
        "server", *options, "--allow", "db=board-7", key=old.parent, control=True
    )

    def boot():
        return rig.board(server.address, f"ssh={rig.echo()}", "--listen", f"db={outward}", key=mine)

    def assert_served_before_and_after_a_reboot(board):
        for reboot in False, True:
            if reboot:
                board.stop()
                board = boot()
            for entry in inward, outward:
                assert exchange(rig.connect(entry), b"data") == b"data"
        assert list(server.peers()) == ["board-7"]
        return board

    board = assert_served_before_and_after_a_reboot(boot())
    write_key(new)
    server.reload()
    board = assert_served_before_and_after_a_reboot(board)
    copy_key(new, mine)
    board.reload()
    board = assert_served_before_and_after_a_reboot(board)
    new.replace(old)
    server.reload()
    assert_served_before_and_after_a_reboot(board)
