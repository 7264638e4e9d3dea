"""A stream waits only for its own sockets: not for a disk, nor for the lookup of another name."""

import pytest

from support import wait_until
from tunnels import assert_reset, nhkexd, ping, port_of, replace_file

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


@pytest.mark.parametrize("writes", ["statistics", "keys", "log"])
def test_frozen_disk_holds_up_neither_a_stream_nor_a_revocation(rig, writes):
    keys, disk = rig.keys("kept", "revoked"), rig.dir / "disk"
    feeders = rig.keys(*"abcd" if writes == "keys" else "")  # as many as libuv has threads
    disk.mkdir()
    options = {"statistics": ["--stats-file", disk / "stats"], "keys": ["--key-out", disk]}
    start = {"env": rig.preloading("mock_write", MOCK_DISK=disk), "control": True, "wait": False}
    if writes == "log":
        start["stderr"] = rig.own((disk / "log").open("w"))
    server = rig.server(
        rig.echo(), "-v", "--workers", 1, *options.get(writes, []), key=rig.dir / "keys", **start
    )
    wait_until(lambda: nhkexd("status", server.control).returncode == 0)
    entries = [rig.client(server.address, key=key).address for key in keys.values()]
    kept, revoked = (ping(rig.connect(entry)) for entry in entries)

    (disk / "frozen").touch()
    try:
        rig.connect(entries[0])  # something to count and to log
        for name, key in feeders.items():
            rig.start("client", "--connect", server.address, "--key-out", rig.dir / name, key=key)
        wait_until(lambda: len(list(disk.glob("stuck-*"))) >= max(1, len(feeders)), "the writes")
        ping(kept)
        ping(rig.connect(entries[0]))
        keys["revoked"].unlink()
        assert nhkexd("reload", server.control).returncode == 0
        assert_reset(revoked)
        ping(kept)
    finally:
        (disk / "frozen").unlink()


def test_target_is_served_while_the_lookups_of_two_others_hang(rig):
    port, entry = port_of(rig.echo()), rig.address()
    env = rig.preloading("mock_lookup", MOCK_LOOKUP=replace_file(rig.dir / "answer", "127.0.0.1"))
    targets = [f"--target={name}={name}.test:{port}" for name in ("silent1", "silent2", "third")]
    server = rig.listening("server", *targets, "--handshake-timeout", 100, env=env)
    for name in "silent1", "silent2":
        rig.pipe(server.address, "--service", name)
    server.wait_stat("open_streams", 2)
    rig.start("client", "--connect", server.address, "--listen", f"third={entry}")
    ping(rig.connect(entry))
