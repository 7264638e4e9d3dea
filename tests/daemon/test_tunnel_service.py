"""The daemon as a service: stopping, signals and systemd."""

import contextlib
import os
import re
import resource
import signal
import socket
from pathlib import Path

import pytest

from support import PATIENCE, wait_until
from tunnels import assert_reset, daemon_program, exchange, ping, unshared

pytest_plugins = ["tunnels"]
native = pytest.mark.native


@pytest.mark.threads
@pytest.mark.parametrize("side", ["server", "client"])
def test_drain_lets_streams_finish(rig, make_tunnel, side):
    tunnel = make_tunnel(rig.echo(), "--drain-timeout", "1000", "--workers", "2")
    daemon, users = getattr(tunnel, side), [ping(rig.connect(tunnel.entry)) for _ in range(2)]
    daemon.send(signal.SIGTERM)
    daemon.wait_log("stopping")
    for address in [tunnel.link] * (side == "server") + [tunnel.entry] * (daemon is tunnel.opener):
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
def test_socket_activation_on_two_families(rig, ipv6):
    addresses = rig.address(), rig.address(ipv6)
    activate = ["systemd-socket-activate", *(f"--listen={address}" for address in addresses)]
    activate += [f"--setenv={name}" for name in os.environ if name.endswith("SAN_OPTIONS")]
    command = [*activate, *daemon_program()]
    server = rig.start("server", "--target", rig.echo(), program=command, wait=False)
    server.wait_log("Listening on", 2)
    for address in addresses:
        ping(rig.connect(rig.client(address).address))


def inheriting(pid="$$"):
    """The `program` that gets its standard input as a passed socket."""
    script = f'LISTEN_PID={pid} LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
    return ["sh", "-c", script, "-", *daemon_program()]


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
    assert "not a listening" in rig.refusal(*options, program=inheriting())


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
def test_readiness_waits_for_room_in_the_managers_socket(rig):
    manager, other = (rig.own(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) for _ in range(2))
    manager.bind(path := f"{rig.dir}/notify")
    manager.settimeout(PATIENCE)
    with contextlib.suppress(BlockingIOError):
        while True:  # a sender's own buffer may fill first
            other.sendto(b"x", socket.MSG_DONTWAIT, path)
            other.close()
            other = rig.own(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    server = rig.server(rig.echo(), env=os.environ | {"NOTIFY_SOCKET": path})
    ping(rig.connect(rig.client(server.address).address))
    while not manager.recv(4096).startswith(b"READY=1"):
        pass


@pytest.mark.plain
def test_cut_stream_is_a_reset_where_accepted_sockets_inherit_no_linger(rig, make_tunnel):
    env = rig.preloading("mock_accept")
    tunnel = make_tunnel(rig.echo(), server_env=env, client_env=env)
    user = ping(rig.connect(tunnel.entry))
    tunnel.opener.kill()
    assert_reset(user)


@native
def test_inherited_socket_serves_the_default_service_beside_a_named_one(rig):
    passed, named = rig.target(), rig.address()
    server = rig.server(rig.greeter(b"default"), "--target", f"other={rig.greeter(b'other')}")
    options = "client", "--connect", server.address, "--listen", f"other={named}"
    rig.start(*options, program=inheriting(), stdin=passed.sock)
    assert (rig.greeting(passed.address), rig.greeting(named)) == (b"default", b"other")


@pytest.mark.plain
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
@pytest.mark.parametrize("role", ["server", "client", "pipe"])
def test_signal_ends_a_daemon_that_is_process_1(rig, role, number):
    target, first = rig.target(), unshared("--pid --kill-child")
    if role == "pipe":
        daemon = rig.pipe(rig.server(target.address).address, program=first)
        served = target.accept()
    else:
        daemon = getattr(rig, role)(target.address, program=first)
    os.kill(int(daemon.proc(f"task/{daemon.process.pid}/children")), number)
    assert (daemon.wait() != 0) == (role == "pipe")
    if role == "pipe":
        assert_reset(served)


@native
@pytest.mark.parametrize(("quota", "most"), [("max", None), ("100000", 1), ("25000", 1)])
def test_default_workers_respect_the_cpu_quota(rig, quota, most):
    """The quota is on the root of a made-up tree, so above the daemon's own group, or on it."""
    if "0::" not in Path("/proc/self/cgroup").read_text():
        pytest.skip("this machine has no version 2 of cgroups")
    setup = f"mount -t tmpfs none /sys/fs/cgroup && echo {quota} 100000 >/sys/fs/cgroup/cpu.max"
    server = rig.server(rig.address(), program=unshared("--mount", setup))
    cpus = min(len(os.sched_getaffinity(0)), resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 64)
    assert f" {most or min(cpus, 256)} worker" in server.log
