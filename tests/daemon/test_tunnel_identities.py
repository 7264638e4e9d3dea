"""Identities in place of shared keys."""

import base64

import pytest

from channel import Pair, Refused, public_of
from tunnel import dial
from tunnels import Identity, assert_reset, exchange, nhkexd, ping, replace_file, write_key

pytest_plugins = ["tunnels"]
native = pytest.mark.native


def identities(rig, *names):
    return [Identity(rig.dir / name) for name in names]


@pytest.mark.threads
def test_tunnel(rig, make_tunnel):
    hub, board = identities(rig, "hub", "board")
    keys = {"server_key": hub.towards(board.public), "client_key": board.towards(hub.public)}
    tunnel = make_tunnel(rig.echo(), "--workers", 2, server_control=True, **keys)
    for _ in range(8):
        assert exchange(rig.connect(tunnel.entry), b"data") == b"data"
    assert list(tunnel.server.peers()) == ["board"]


@native
def test_wrong_identity_or_peer_is_refused(rig):
    hub, board, other = identities(rig, "hub", "board", "other")
    server = rig.server(rig.echo(), key=hub.towards(board.public))
    for key in other.towards(hub.public), board.towards(other.public), rig.key:
        pipe = rig.pipe(server.address, key=key)
        assert pipe.wait() == 1 and "refused" in pipe.log
    with pytest.raises(Refused, match="reason 4"):  # the server's own secret, in the other role
        dial(rig.connect(server.address), Pair(hub.secret, public_of(board.secret), True))
    assert rig.gets_in(server, board.towards(hub.public))


@pytest.mark.threads
@native
def test_directories_of_both_kinds_with_names_rights_and_revocation(rig):
    hub, lab, guest = identities(rig, "hub", "lab", "guest")
    public, shared = (
        lab.publish(rig.dir / "peers/lab-1+new.pub"),
        write_key(rig.dir / "keys/lab-2.key"),
    )
    guest.publish(rig.dir / "peers/guest.pub")
    keys = [*hub.towards(public.parent), "--key", shared.parent]
    server = rig.server(
        rig.echo(), "--allow", "default=lab-*", "--workers", 2, key=keys, control=True
    )
    assert set(server.peers()) == {"lab-1", "lab-2", "guest"}
    assert not rig.gets_in(server, guest.towards(hub.public))
    clients = [rig.client(server.address, key=key) for key in (lab.towards(hub.public), shared)]
    cut, kept = (ping(rig.connect(client.address)) for client in clients)
    public.unlink()
    assert nhkexd("reload", server.control).returncode == 0
    assert_reset(cut)
    ping(kept)


@native
def test_server_rotates_its_identity_with_an_overlap(rig):
    old, new, board = identities(rig, "old", "new", "board")
    entry, known = rig.address(), old.publish(rig.dir / "hub.pub")
    keys = [*old.towards(board.public), "--identity", new.path]
    server = rig.server(rig.echo(), "--publish", entry, key=keys, control=True)
    client = rig.board(server.address, rig.echo(), key=board.towards(known))
    before = ping(rig.connect(entry))
    new.publish(known)
    client.reload()
    assert_reset(before)
    after = ping(rig.connect(entry))
    assert rig.gets_in(server, board.towards(old.public)) and list(server.peers()) == ["board"]
    old.path.unlink()
    server.reload()
    assert not rig.gets_in(server, board.towards(old.public))
    ping(after)


@native
@pytest.mark.parametrize("file", ["identity", "peer"])
def test_client_keeps_its_pair_when_a_file_is_garbled(rig, file):
    hub, board = identities(rig, "hub", "board")
    keys = {"server_key": hub.towards(board.public), "client_key": board.towards(hub.public)}
    tunnel = rig.reverse(rig.echo(), **keys)
    (board.path if file == "identity" else hub.public).write_text("oops")
    tunnel.client.reload()
    for _ in range(8):
        ping(rig.connect(tunnel.entry))


@native
@pytest.mark.parametrize(
    "role", ["server --listen 1 --target 2", "client --listen 1 --connect 2", "pipe --connect 2"]
)
def test_each_wrong_file_is_named(rig, role):
    me, peer = identities(rig, "me", "peer")
    zero = replace_file(
        rig.dir / "zero.pub", "nhkex-public-1:" + base64.b64encode(bytes(32)).decode()
    )
    cut = replace_file(rig.dir / "cut.pub", peer.public.read_text()[:30])
    private = replace_file(rig.dir / "private.pub", peer.public.read_text())
    for key, culprit, word in [
        (["--key", me.path], me.path, "identity"),
        (["--key", private], private, "public"),
        (["--identity", rig.key, "--peer", peer.public], rig.key, "shared"),
        (["--identity", private, "--peer", me.public], private, "public"),
        (me.towards(peer.path), peer.path, "identity"),
        (me.towards(rig.key), rig.key, "shared"),
        (me.towards(me.public), me.public, "own"),
        (me.towards(zero), zero, ""),
        (me.towards(cut), cut, ""),
        (["--identity", me.path], "--peer", ""),
        (["--peer", peer.public], "--identity", ""),
        ([], "--key", ""),
    ]:
        line = rig.refusal(*role.split(), key=key)
        assert str(culprit) in line and word in line.replace(str(culprit), "")
        assert me.path.read_text()[15:40] not in line and peer.path.read_text()[15:40] not in line
    me.path.chmod(0o644)
    assert "chmod" in rig.refusal(*role.split(), key=me.towards(peer.public))
