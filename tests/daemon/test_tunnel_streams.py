"""Streams that go well."""

import contextlib
import json
import os
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import PATIENCE, program, wait_until
from tunnels import (
    exchange,
    in_background,
    need_descriptors,
    ping,
    port_of,
    read_all,
    read_exactly,
    send_until_blocked,
)

pytest_plugins = ["tunnels"]
MIB = 1 << 20


def test_any_size_arrives_unchanged(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo())
    for size in 0, 1, 32768, 65502, 65503, 65518, 65519, 8 * 65502 + 1, 3 * MIB:
        data = random.Random(size).randbytes(size)
        assert exchange(rig.connect(tunnel.entry), data) == data
    assert tunnel.server.complaints() == tunnel.client.complaints() == []


@pytest.mark.parametrize("first", ["user", "target"])
def test_answer_after_a_half_close_arrives_whole(rig, make_tunnel, first):
    target = rig.target()
    user = rig.connect(make_tunnel(target.address).entry)
    asker, answerer = (user, target.accept())[:: 1 if first == "user" else -1]
    answer = os.urandom(2 * MIB)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(exchange, asker, b"question")
        assert read_all(answerer) == b"question"
        answerer.sendall(answer)
        answerer.close()
        assert asking.result() == answer


@pytest.mark.native
def test_every_scheme(rig):
    listing = subprocess.check_output([*program("nhkex"), "schemes", "--json"])
    names = [scheme["name"] for scheme in json.loads(listing)]
    assert len(names) >= 23
    server = rig.server(rig.echo(), "-v", *(f"--scheme={name}" for name in names))
    for name in names:
        pipe = rig.pipe(server.address, "--scheme", name)
        assert pipe.process.communicate(name.encode())[0] == name.encode()
        assert pipe.wait() == 0
        server.wait_log(rf" {name} \+ X25519")


def test_server_takes_both_default_schemes_and_names_the_cipher(rig):
    server = rig.server(rig.echo(), "-v")
    for scheme in "newhope", "newhope-simple":
        options = "--scheme", scheme, "--cipher", "chacha20poly1305", "--keepalive", "7"
        ping(rig.connect(rig.client(server.address, *options).address))
        server.wait_log(rf"{scheme} \+ X25519, chacha20poly1305, keepalive 7 s")


def test_unix_sockets_everywhere(rig):
    target, link, entry = (f"unix:{rig.dir}/{name}" for name in ("target", "link", "entry"))
    server = "server", "--listen", link, "--target", rig.echo(target)
    rig.start(*server).kill()
    daemons = rig.start(*server), rig.start("client", "--listen", entry, "--connect", link)
    data = os.urandom(MIB)
    assert exchange(rig.connect(entry), data) == data
    assert [daemon.stop() for daemon in daemons] == [0, 0]
    assert not (rig.dir / "link").exists() and not (rig.dir / "entry").exists()


@pytest.mark.native
@pytest.mark.parametrize("style", ["blocking", "polling"])
@pytest.mark.parametrize("end", ["user", "target"])
def test_unix_application_with_a_small_send_buffer_sends_megabytes(rig, make_tunnel, end, style):
    """What the daemon leaves unread, to be able to reset, counts against that buffer."""
    target, data = rig.target(rig.unix("target")), os.urandom(2 * MIB)
    tunnel = make_tunnel(target.address, entry=rig.unix("entry"))
    sender, receiver = rig.open_stream(tunnel.entry, target)[:: 1 if end == "user" else -1]
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    sender.settimeout(None if style == "blocking" else PATIENCE)  # with a timeout, Python polls
    in_background(sender.sendall, data)
    assert read_exactly(receiver, len(data)) == data


@pytest.mark.native
def test_full_backlog_of_a_unix_target_is_waited_out(rig):
    target = rig.target(f"unix:{rig.dir}/target")
    target.sock.listen(0)
    tunnel = rig.forward(target.address, "-v")
    users = [rig.connect(tunnel.entry) for _ in range(4)]
    tunnel.server.wait_log("stream open", 4)
    for _ in users:
        target.accept().sendall(b"hello")
    assert [read_exactly(user, 5) for user in users] == [b"hello"] * 4


@pytest.mark.native
def test_ipv6(rig, ipv6):
    link, entry = rig.address(ipv6), rig.address(ipv6)
    rig.start("server", "--listen", link, "--target", rig.echo(rig.address(ipv6)))
    rig.start("client", "--listen", entry, "--connect", link)
    ping(rig.connect(entry))


@pytest.mark.native
def test_bare_port_means_loopback(rig):
    link = rig.address()
    server = rig.start("server", "--listen", port_of(link), "--target", port_of(rig.echo()))
    ping(rig.connect(rig.client(port_of(link)).address))
    assert f"listening on {link}" in server.log
    with pytest.raises(ConnectionRefusedError):
        rig.connect(f"127.0.0.2:{port_of(link)}")


@pytest.mark.threads
@pytest.mark.native
def test_many_streams_on_several_workers(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo(), "--workers", "3")

    def one(seed):
        data = random.Random(seed).randbytes(seed * 1000)
        return exchange(rig.connect(tunnel.entry), data) == data

    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(one, range(120)))
    for daemon in tunnel.server, tunnel.client:
        daemon.wait_ended(120)


@pytest.mark.plain
def test_target_that_does_not_read_blocks_only_its_user(rig):
    target, block, total = rig.target(), memoryview(os.urandom(MIB)), 256 * MIB
    tunnel = rig.forward(target.address)
    user, stalled = rig.connect(tunnel.entry), target.accept()
    before = [daemon.rss_kib() for daemon in (tunnel.server, tunnel.client)]
    sent = send_until_blocked(user, block, total)
    assert sent < total
    for daemon, old in zip((tunnel.server, tunnel.client), before, strict=True):
        assert daemon.rss_kib() - old < 2048

    other = rig.connect(tunnel.entry)
    target.accept().sendall(b"other")
    stalled.sendall(b"back")
    assert (read_exactly(other, 5), read_exactly(user, 4)) == (b"other", b"back")

    def send_the_rest():
        user.sendall(block[sent % MIB :])
        for _ in range(total // MIB - sent // MIB - 1):
            user.sendall(block)
        user.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(send_the_rest)
        assert all(read_exactly(stalled, MIB) == block.obj for _ in range(total // MIB))
        assert read_all(stalled) == b""


@pytest.mark.plain
def test_stalled_streams_share_a_fixed_budget(rig):
    count = 150
    link = f"unix:{rig.dir}/link"  # small kernel buffers, so that every stream stalls soon
    rig.start("server", "--listen", link, "--target", rig.target(f"unix:{rig.dir}/t").address)
    client = rig.client(link, "--workers", "1")
    before, block = client.rss_kib(), bytes(MIB)
    users = [rig.connect(client.address) for _ in range(count)]
    for user in users:
        user.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)
        user.setblocking(False)
    for user in users * 3:
        with contextlib.suppress(BlockingIOError):
            user.send(block)
    wait_until(lambda: client.stats()['bytes_total{direction="sent"}'] > count * 200_000)
    assert client.rss_kib() - before < 33 * 576 + count * 40


@pytest.mark.plain
def test_a_gibibyte_each_way(rig):
    user = rig.connect(rig.forward(rig.echo()).entry)
    pattern = os.urandom(MIB + 1024)

    def send():
        for shift in range(1024):
            user.sendall(memoryview(pattern)[shift : shift + MIB])
        user.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor(1) as pool, user.makefile("rb") as answer:
        sending = pool.submit(send)
        assert all(answer.read(MIB) == pattern[n : n + MIB] for n in range(1024))
        assert answer.read() == b""
        sending.result()


@pytest.mark.plain
def test_five_thousand_idle_streams_take_little_memory(rig):
    count = 5000
    need_descriptors(16000)
    target = rig.target()
    # A worker that lags can get a link overtaken, and then its user makes a second dial.
    tunnel = rig.forward(target.address, "--workers", 1)
    before, pairs = tunnel.server.rss_kib(), []
    for _ in range(count // 100):
        users = [rig.connect(tunnel.entry) for _ in range(100)]
        pairs += [(user, target.accept()) for user in users]
    for _, served in pairs:
        served.sendall(b"x")
    assert all(user.recv(1) == b"x" for user, _ in pairs)
    tunnel.server.wait_stat("open_streams", count)
    assert (tunnel.server.rss_kib() - before) / count <= 3


@pytest.mark.plain
def test_spare_link_takes_at_most_two_kibibytes(rig):
    need_descriptors(16000)
    server = rig.server(rig.echo(), control=True)
    rig.client(server.address, "--spare", 60)
    server.wait_spares(60)
    before = server.rss_kib()
    for clients in range(2, 22):
        rig.client(server.address, "--spare", 60)
        server.wait_spares(60 * clients)
    assert (server.rss_kib() - before) / 1200 <= 2
