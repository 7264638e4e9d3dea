"""This build and release 0.2.0, in both roles."""

import fcntl
import os
import shutil
import subprocess
import time

import pytest

from support import BUILD, ROOT, wait_until
from test_tunnel_socks import GREETING, NO_AUTHENTICATION, connect_request, socks_status
from tunnels import assert_reset, daemon_program, exchange, key_bytes, ping, read_exactly

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.plain
RELEASE = "13ffbaf"


@pytest.fixture(scope="session")
def old_program():
    """Builds the release once. Other test processes wait at the lock."""
    folder = BUILD / f"release-{RELEASE}"
    git = ["git", "-C", ROOT]
    lookup = [*git, "cat-file", "-e", RELEASE]
    if not shutil.which("git") or subprocess.run(lookup, capture_output=True).returncode:
        pytest.skip(f"git lacks commit {RELEASE}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "build/nhkexd").exists():
            archive = subprocess.check_output([*git, "archive", RELEASE, "Makefile", "mk", "src"])
            subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
            make = ["make", f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0", "build/nhkexd"]
            subprocess.run(make, cwd=folder, env=os.environ | {"MAKEFLAGS": ""}, check=True)
    return daemon_program(folder / "build")


@pytest.fixture(params=["server", "client"], ids="old {}".format)
def old(request, old_program):
    """The options of `Rig.tunnel` that make one side the release."""
    return {f"{request.param}_program": old_program}


def ask(rig, socks, service):
    user = rig.connect(socks)
    user.sendall(GREETING + connect_request(service + b".tunnel"))
    assert read_exactly(user, 2) == NO_AUTHENTICATION
    return user


def test_streams_are_whole_or_reset(rig, make_tunnel, old):
    tunnel, data = make_tunnel(rig.echo(), **old), os.urandom(1 << 20)
    users = [rig.connect(tunnel.entry) for _ in range(20)]
    for user in users:
        assert exchange(user, data) == data
    assert tunnel.server.complaints() == tunnel.client.complaints() == []
    user = ping(rig.connect(tunnel.entry))
    tunnel.dialler.kill()
    assert_reset(user)


def test_socks_reaches_a_service_and_reports_an_unknown_one(rig, old):
    """Only a pair of new daemons can report a closed port."""
    socks = rig.address()
    rig.reverse(rig.echo(), server=("--socks", socks), **old).server.wait_log("online")
    assert socks_status(ask(rig, socks, b"unknown")) != 0
    for _ in range(10):
        user = ask(rig, socks, b"default")
        assert socks_status(user) == 0
        ping(user)


def test_slow_target_is_dialled_once(rig, old):
    socks, target = rig.address(), rig.target(rig.unix("target"))
    target.sock.listen(0)
    rig.connect(target.address)  # fills the backlog
    tunnel = rig.reverse(target.address, "-v", server=("--socks", socks), **old)
    tunnel.server.wait_log("online")
    user = ask(rig, socks, b"default")
    tunnel.client.wait_log("stream open")
    time.sleep(1.2)  # a server that is still waiting asks for links every second
    target.accept()
    target.accept().sendall(b"hello")
    assert socks_status(user) == 0 and read_exactly(user, 5) == b"hello"
    assert tunnel.client.log.count("stream open") == 1 and not target.was_dialled()


def test_both_ends_get_the_same_keys(rig, old):
    paths, agreed = (rig.dir / "server.out", rig.dir / "client.out"), set()
    client = "--key-out", paths[1], "--rekey", 1
    rig.forward(rig.echo(), server=("--key-out", paths[0]), client=client, **old)
    wait_until(paths[1].exists)

    def has_two_keys():
        if (key := key_bytes(paths[0])) == key_bytes(paths[1]):
            agreed.add(key)
        return len(agreed) == 2

    wait_until(has_two_keys)
