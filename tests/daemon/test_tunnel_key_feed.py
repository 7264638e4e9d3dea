"""--key-out, --on-key and --rekey: fresh keys for other programs."""

import base64
import shlex
import time
from pathlib import Path

import pytest

from channel import REVERSE
from model_peer import last_records, next_record, records_within, spare_to
from support import wait_until
from tunnel import ABORT, DATA, END, OPEN, UNREACHABLE, answer, dial, exported_key, open_data
from tunnels import exchange, key_bytes, nhkexd, ping, replace_file, unshared, write_key

pytest_plugins = ["tunnels"]
native = pytest.mark.native
INSTALLED = [(END, b"")]


class Feed:
    """A key file, and a hook that notes each call. Files beside it make it fail or hang."""

    def __init__(self, rig, side):
        self.dir = rig.dir / f"{side}'s $feed"  # no shell may see this name
        self.path, self.fails, self.hangs = (self.dir / n for n in ("fed.key", "fails", "hangs"))
        script = f"""#!/bin/sh
            cd {shlex.quote(str(self.dir))}
            printf '%s\\t%s\\t%s\\n' "$@" "$(cat "$2")" >>calls
            while [ -e hangs ]; do sleep 0.02; done
            [ ! -e fails ]
            """
        self.hook = replace_file(self.dir / "hook", script, 0o700)
        self.options = "--key-out", self.path, "--on-key", self.hook

    def calls(self):
        """The peer, the path and the key of each call so far."""
        text = (self.dir / "calls").read_text() if (self.dir / "calls").exists() else ""
        return [tuple(line.split("\t")) for line in text.split("\n")[:-1]]

    def wait_calls(self, count):
        wait_until(lambda: len(self.calls()) >= count, f"{count} calls of the hook")

    def keys(self):
        return [base64.b64decode(call[-1]) for call in self.calls()]


def wait_agreed(ours, theirs):
    wait_until(lambda: ours.keys() and ours.keys()[-1:] == theirs.keys()[-1:], "the same key")


def ask(link):
    link.sock.sendall(link.seal(OPEN, open_data("_key")) + link.seal(END))
    return link


def new_link(rig, server, key=None, **terms):
    return dial(rig.connect(server.address), key_bytes(key or rig.key), **terms)


@pytest.mark.threads
def test_both_ends_get_the_same_new_keys_with_no_tunnel(rig):
    near, far = Feed(rig, "client"), Feed(rig, "server")
    server = rig.listening("server", *far.options, "-v", "--workers", 2, umask=0)
    client = rig.start("client", "--connect", server.address, *near.options, "--rekey", 1, "-v")
    near.wait_calls(3)
    assert near.keys()[:3] == far.keys()[:3] and len(set(near.keys())) >= 3
    for feed in near, far:
        _, path, line = feed.calls()[0]
        assert path == str(feed.path) and len(line) == 44
        assert feed.path.stat().st_mode & 0o777 == 0o600
        assert line not in server.log + client.log
    assert far.calls()[0][0] == "tunnel"


@pytest.mark.plain
def test_one_key_is_agreed_at_the_start_beside_a_tunnel(rig, make_tunnel):
    paths = rig.dir / "server.out", rig.dir / "client.out"
    tunnel = make_tunnel(rig.echo(), server=("--key-out", paths[0]), client=("--key-out", paths[1]))
    wait_until(paths[1].exists)
    first = key_bytes(paths[1])
    assert exchange(rig.connect(tunnel.entry), b"data") == b"data"
    time.sleep(1.2)  # a needless retry would come within a second
    assert key_bytes(paths[0]) == key_bytes(paths[1]) == first


def test_server_installs_the_models_key_by_name_before_it_answers(rig):
    key, feed, folder = (
        write_key(rig.dir / "keys/board-7+new.key"),
        Feed(rig, "server"),
        rig.dir / "out",
    )
    folder.mkdir()
    server = rig.listening("server", "--key-out", folder, "--on-key", feed.hook, key=key.parent)
    feed.hangs.touch()
    link = new_link(rig, server, key)
    link.send(OPEN, open_data("_key"))
    assert records_within(link) == [] and not list(folder.iterdir())
    link.send(END)
    feed.wait_calls(1)
    assert records_within(link) == []
    feed.hangs.unlink()
    assert last_records(link) == INSTALLED
    assert feed.calls()[0][:2] == ("board-7", str(folder / "board-7.key"))
    assert [key_bytes(path) for path in folder.iterdir()] == [exported_key(link)]


def test_client_installs_only_on_the_servers_end_and_tries_again_until_then(rig):
    server, feed = rig.target(), Feed(rig, "client")
    rig.start("client", "--connect", server.address, *feed.options)
    for last in None, (ABORT, bytes([UNREACHABLE])), (DATA, b"x"), (END, b""):
        link = answer(server.accept(), key_bytes(rig.key))
        assert not feed.path.exists()
        assert link.receive() == (OPEN, open_data("_key")) and next_record(link) == (END, b"")
        if last:
            link.send(*last)
        link.sock.close()
    feed.wait_calls(1)
    assert feed.keys() == [exported_key(link)]


@pytest.mark.threads
@native
@pytest.mark.parametrize("trouble", ["fails", "hangs"])
@pytest.mark.parametrize("side", ["server", "client"])
def test_hook_in_trouble_is_logged_and_tried_again_and_blocks_nothing(rig, side, trouble):
    feeds = {name: Feed(rig, name) for name in ("server", "client")}
    getattr(feeds[side], trouble).touch()
    options = {name: feed.options for name, feed in feeds.items()}
    tunnel = rig.forward(rig.echo(), "--handshake-timeout", 2, "--workers", 1, **options)
    feeds[side].wait_calls(1)
    ping(rig.connect(tunnel.entry))
    getattr(tunnel, side).wait_log("hook|--on-key")
    feeds[side].wait_calls(2)
    getattr(feeds[side], trouble).unlink()
    wait_agreed(*feeds.values())


@native
@pytest.mark.parametrize("trouble", ["hook fails", "hook is gone", "folder is gone"])
def test_server_that_cannot_install_a_key_aborts(rig, trouble):
    feed = Feed(rig, "server")
    server = rig.listening("server", *feed.options)
    {
        "hook fails": feed.fails.touch,
        "hook is gone": feed.hook.unlink,
        "folder is gone": lambda: feed.dir.rename(rig.dir / "moved"),
    }[trouble]()
    assert last_records(ask(new_link(rig, server))) == [(ABORT, bytes([UNREACHABLE]))]
    wait_until(server.complaints)


@pytest.mark.threads
@native
def test_server_installs_one_key_at_a_time_for_a_name_and_holds_up_no_other(rig):
    slow, other = (write_key(rig.dir / f"keys/{name}.key") for name in ("slow", "other"))
    feed = Feed(rig, "server")
    options = "--key-out", feed.dir, "--on-key", feed.hook, "--workers", 2
    server = rig.listening("server", *options, "--handshake-timeout", 100, key=slow.parent)
    feed.hangs.touch()
    links = [ask(new_link(rig, server, slow))]
    feed.wait_calls(1)
    links += [ask(new_link(rig, server, slow)) for _ in range(4)]
    ask(new_link(rig, server, other))
    feed.wait_calls(2)
    time.sleep(0.2)
    assert [call[0] for call in feed.calls()] == ["slow", "other"]
    feed.hangs.unlink()
    installed = [link for link in links if last_records(link) == INSTALLED]
    assert key_bytes(feed.dir / "slow.key") == exported_key(installed[-1])


@pytest.mark.threads
@native
def test_server_refuses_a_handshake_older_than_its_key_and_logs_another_client(rig):
    feed = Feed(rig, "server")
    server = rig.listening("server", *feed.options, "--workers", 2)
    older, newer = new_link(rig, server), new_link(rig, server)
    assert last_records(ask(newer)) == INSTALLED
    assert [kind for kind, _ in last_records(ask(older))] == [ABORT]
    assert feed.keys() == [exported_key(newer)] == [key_bytes(feed.path)]
    assert "instance" not in server.log
    assert last_records(ask(new_link(rig, server, instance=b"newcomer"))) == INSTALLED
    server.wait_log("instance|another client")


@native
def test_only_a_new_forward_link_without_stream_bytes_gets_a_key(rig):
    feed = Feed(rig, "server")
    server = rig.listening("server", *feed.options, "--publish", rig.address())
    talker = new_link(rig, server)
    talker.sock.sendall(
        talker.seal(OPEN, open_data("_key")) + talker.seal(DATA, b"x") + talker.seal(END)
    )
    links = [talker, ask(spare_to(rig, server)), ask(new_link(rig, server, use=REVERSE))]
    links.append(ask(new_link(rig, rig.server(rig.address()))))
    for link in links:
        assert all(kind == ABORT for kind, _ in last_records(link))
    assert not feed.path.exists()


@native
def test_server_cannot_open_the_key_service_of_a_board(rig):
    server, feed = rig.target(), Feed(rig, "client")
    rig.board(server.address, rig.address(), *feed.options)
    links = [answer(server.accept(), key_bytes(rig.key)) for _ in range(2)]
    [spare] = [link for link in links if link.handshake.header[5] == REVERSE]
    assert [kind for kind, _ in last_records(ask(spare))] == [ABORT]
    assert not feed.path.exists()


@native
def test_client_says_that_its_server_feeds_no_keys(rig):
    tunnel = rig.forward(rig.echo(), client=("--key-out", rig.dir / "out"))
    tunnel.client.wait_log("no such service|--key-out")
    ping(rig.connect(tunnel.entry))
    assert not (rig.dir / "out").exists()


@native
def test_key_out_is_never_where_keys_are_read_from(rig):
    key, alias = write_key(rig.dir / "keys/board.key"), rig.dir / "alias"
    alias.symlink_to(key.parent)
    before, server = key.read_bytes(), ("server", "--listen", rig.address())
    for role, keys, out in [
        (server, key.parent, key.parent),
        (server, key.parent, alias),
        (server, key, alias / key.name),
        (("client", "--connect", rig.address()), key, alias / key.name),
    ]:
        assert "--key-out" in rig.refusal(*role, "--key-out", out, key=keys)
    assert key.read_bytes() == before


@native
def test_hanging_hook_does_not_hold_up_the_exit_or_keep_a_port(rig):
    feed = Feed(rig, "server")
    feed.hangs.touch()
    rig.stack.callback(feed.hangs.unlink)
    server = rig.listening("server", *feed.options, "--handshake-timeout", 1000)
    ask(new_link(rig, server))
    feed.wait_calls(1)
    assert server.stop() == 0
    with pytest.raises(ConnectionRefusedError):
        rig.connect(server.address)


@native
@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_client_that_cannot_store_a_key_changes_neither_end(rig, trouble):
    near, far = rig.dir / "near/fed.key", rig.dir / "far.key"
    near.parent.mkdir()
    server = rig.listening("server", "--key-out", far)
    client = rig.start("client", "--connect", server.address, "--key-out", near, "--rekey", 1)
    wait_until(near.exists)
    client.freeze()
    if trouble == "full":
        client.limit("fsize", 0)
    else:
        near.parent.chmod(0o500)
    client.thaw()
    client.wait_log("cannot install", 2)
    old = key_bytes(far)
    client.wait_log("cannot install", 4)
    assert key_bytes(far) == old
    client.limit("fsize", "unlimited")
    near.parent.chmod(0o700)
    wait_until(lambda: old != key_bytes(near) == key_bytes(far))


@pytest.mark.threads
@native
def test_four_hooks_run_at_a_time_and_a_revoked_peers_turn_never_comes(rig):
    keys, feed = rig.keys(*"abcdefg"), Feed(rig, "server")
    options = "--key-out", feed.dir, "--on-key", feed.hook, "--handshake-timeout", 100
    server = rig.listening("server", *options, key=rig.dir / "keys", control=True)
    feed.hangs.touch()
    links = [ask(new_link(rig, server, key)) for key in keys.values()]
    feed.wait_calls(4)
    time.sleep(0.3)
    called = {call[0] for call in feed.calls()}
    assert len(called) == 4
    revoked = min(set(keys) - called)
    keys[revoked].unlink()
    assert nhkexd("reload", server.control).returncode == 0
    feed.hangs.unlink()
    assert sum(last_records(link) == INSTALLED for link in links) == 6
    assert not (feed.dir / f"{revoked}.key").exists()


@pytest.mark.plain
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_no_hook_outlives_the_daemon(rig, end):
    child = rig.dir / "child"
    script = f"#!/bin/sh\nsleep 100 & echo $! >{child}.new && mv {child}.new {child}\nwait\n"
    options = (
        "--key-out",
        rig.dir / "out",
        "--on-key",
        replace_file(rig.dir / "hook", script, 0o700),
    )
    server = rig.listening("server", *options, "--handshake-timeout", 1000)
    ask(new_link(rig, server))
    wait_until(child.exists)
    status = Path(f"/proc/{int(child.read_text())}/status")
    getattr(server, end)()

    def has_ended():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    wait_until(has_ended, "the hook's child to end")


@native
@pytest.mark.parametrize("trouble", ["no hook", "read-only disk"])
def test_feed_that_cannot_work_does_not_cost_the_tunnel_beside_it(rig, trouble):
    feed = Feed(rig, "client")
    options = {"client": (*feed.options, "--stats-file", feed.dir / "stats")}
    if trouble == "no hook":
        feed.hook.unlink()
    else:
        folder = shlex.quote(str(feed.dir))
        options["client_program"] = unshared("--mount", f"mount --bind -o ro {folder} {folder}")
    tunnel = rig.reverse(rig.echo(), **options)
    ping(rig.connect(tunnel.entry))
    assert ("--on-key" if trouble == "no hook" else "Read-only") in tunnel.client.log
