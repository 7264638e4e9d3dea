"""Crowds and scarce descriptors: nobody is locked out, and nothing spins or grows."""

import contextlib
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from channel import FORWARD, REVERSE
from model_peer import ALIVE, NO_COUNT, Scene, next_record, opened, spare_to
from support import wait_until
from tunnel import DATA, OPEN, PING, dial, open_data
from tunnels import (
    Relay,
    exchange,
    key_bytes,
    need_descriptors,
    ping,
    read_exactly,
    readable,
    reset,
    send_until_blocked,
    socket_address,
    with_descriptors,
    write_key,
)

pytest_plugins = ["tunnels", "model_peer"]
pytestmark = pytest.mark.native
PATIENT = "--handshake-timeout", 100


@pytest.mark.parametrize("workers", ["1", "2"])
def test_strangers_in_the_handshake_slots_lock_nobody_out(rig, workers):
    server = rig.server(rig.echo(), "--workers", workers, *PATIENT, program=with_descriptors(128))
    entry = rig.client(server.address, "--spare", 0).address
    old, strangers = ping(rig.connect(entry)), [rig.connect(server.address) for _ in range(200)]
    for byte in b"NHKX":
        for stranger in strangers:
            with contextlib.suppress(OSError):
                stranger.send(bytes([byte]))
        ping(rig.connect(entry))
        ping(old)
    while not readable(strangers[:1], 0.02):
        assert len(strangers) < 700, "the oldest stranger must go"
        strangers.append(rig.connect(server.address))
    server.wait_log("too many handshakes")
    assert len(server.log.splitlines()) < 20


def crowd(rig, address, first_flight, count):
    """Connects that often, and waits until the server has answered all or dropped half."""
    need_descriptors(count + 200)
    strangers = []
    for _ in range(count):
        strangers.append(rig.connect(address))
        with contextlib.suppress(OSError):
            strangers[-1].sendall(first_flight)
    wait_until(lambda: len(readable(strangers)) > (count - 1 if first_flight[15:] else count / 2))


@pytest.mark.parametrize("shown", [b"", b"NHKX"], ids=["nothing", "four bytes"])
def test_strangers_never_evict_a_key_holder_who_is_far_away(rig, make_tunnel, shown):
    link, entry, reverse = rig.address(), rig.address(), make_tunnel.args[0]
    service = ("--publish", entry) if reverse else ("--target", rig.echo())
    rig.start("server", "--listen", link, *service, *PATIENT, program=with_descriptors(256))
    relay = Relay(rig, link)
    relay.confirmations.clear()
    # With a spare, the relay could hold back a PING, and the client would rightly change links.
    service = ("--expose", rig.echo()) if reverse else ("--listen", entry, "--spare", 0)
    client = rig.start("client", "--connect", relay.address, *service, *PATIENT)
    user = rig.connect(entry)
    wait_until(lambda: relay.links and all(link.sent["server"] for link in relay.links))

    crowd(rig, link, shown, 600)
    relay.confirmations.set()
    ping(user)
    assert client.complaints() == []


def test_replays_of_one_key_crowd_out_no_other(rig):
    alice, bob = (write_key(rig.dir / "keys" / f"{name}.key") for name in ("alice", "bob"))
    server = rig.server(rig.echo(), *PATIENT, key=alice.parent, program=with_descriptors(256))
    relay = Relay(rig, server.address)
    relay.confirmations.clear()
    pipes = []
    for key in alice, bob:
        pipes.append(rig.pipe(relay.address, *PATIENT, key=key))
        wait_until(lambda: len(relay.links) == len(pipes) and relay.links[-1].sent["server"])

    crowd(rig, server.address, bytes(relay.links[1].sent["client"]), 600)
    late = rig.pipe(server.address, key=alice)
    assert late.process.communicate(b"hello")[0] == b"hello"
    relay.confirmations.set()
    assert pipes[0].process.communicate(b"hello")[0] == b"hello"


def assert_all_served(rig, entry, count):
    users = [rig.connect(entry) for _ in range(count)]
    for number, user in enumerate(users):
        user.sendall(b"%4d" % number)
    assert [int(read_exactly(user, 4)) for user in users] == list(range(count))


@pytest.mark.plain
def test_key_holders_who_come_at_once_get_in_up_to_the_stream_limit(rig, make_tunnel):
    need_descriptors(4000)
    tunnel = make_tunnel(
        rig.echo(), "--handshake-timeout", 30, via=100, server_program=with_descriptors(1024)
    )
    limit = tunnel.server.stats()["max_streams"]
    assert limit > 300
    assert_all_served(rig, tunnel.entry, min(limit, 400))


@pytest.mark.plain
def test_five_hundred_users_at_once_are_served_from_afar(rig, make_tunnel):
    need_descriptors(5000)
    tunnel = make_tunnel(rig.echo(), "--handshake-timeout", 30, via=100)
    assert_all_served(rig, tunnel.entry, 500)
    assert tunnel.server.complaints() == tunnel.client.complaints() == []


@pytest.mark.parametrize("side", ["server", "client"])
def test_few_descriptors_and_100_connections(rig, make_tunnel, side):
    tunnel = make_tunnel(rig.echo(), **{f"{side}_program": with_descriptors(48)})
    daemon, old, users = getattr(tunnel, side), ping(rig.connect(tunnel.entry)), []
    for _ in range(100):
        with contextlib.suppress(ConnectionResetError):
            users.append(rig.connect(tunnel.entry))
    daemon.wait_log("limit of|too many handshakes")
    wait_until(lambda: len(readable(users)) > len(users) - 24)
    daemon.assert_idle()
    ping(old)
    for user in users:
        user.close()
    wait_until(lambda: rig.can_ping(tunnel.entry))
    assert len(daemon.log.splitlines()) < 50 and "open files" not in daemon.log


@pytest.mark.plain
def test_flood_and_reloads_never_overrun_the_descriptors_of_a_full_server(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo(), "--workers", 2, server_program=with_descriptors(256))
    streams = [ping(rig.connect(tunnel.entry)) for _ in range(tunnel.server.stats()["max_streams"])]

    def flood(address):
        for _ in range(30):
            strangers = [socket.socket() for _ in range(150)]
            for stranger in strangers:
                stranger.setblocking(False)
                stranger.connect_ex(socket_address(address)[1])
            for stranger in strangers:
                reset(stranger)

    with ThreadPoolExecutor() as pool:
        floods = [pool.submit(flood, address) for address in (tunnel.link, tunnel.entry)]
        while not all(flood.done() for flood in floods):
            tunnel.server.send(signal.SIGHUP)
            time.sleep(0.002)
    for stream in streams:
        ping(stream)
    assert "reloaded" in tunnel.server.log and "open files" not in tunnel.server.log


@pytest.mark.plain
def test_accepting_pauses_when_descriptors_run_out(rig, make_tunnel):
    tunnel = make_tunnel(rig.echo())
    old = ping(rig.connect(tunnel.entry))
    limit = tunnel.opener.limit("nofile", 8)
    waiting = rig.connect(tunnel.entry)
    tunnel.opener.wait_log("cannot accept on .*: Too many open files")
    tunnel.opener.assert_idle()
    ping(old)
    tunnel.opener.limit("nofile", limit)
    ping(waiting)


@pytest.mark.threads
@pytest.mark.parametrize("side", ["server", "client"])
def test_limit_holds_across_workers_and_both_logs_name_it(rig, make_tunnel, side):
    tunnel = make_tunnel(rig.echo(), "--workers", "3", **{side: ("--max-connections", "4")})
    users = [ping(rig.connect(tunnel.entry)) for _ in range(4)]
    rig.assert_turned_away(tunnel.entry)
    tunnel.opener.wait_log("limit of 4 |too many streams|busy|unreachable")
    assert "unreachable" not in tunnel.opener.log
    getattr(tunnel, side).wait_log("limit of 4 ")
    assert exchange(users[0], b"bye") == b"bye"
    wait_until(lambda: rig.can_ping(tunnel.entry))


@pytest.mark.threads
@pytest.mark.parametrize("use", [FORWARD, REVERSE])
def test_peer_with_the_most_spares_loses_one_when_room_runs_out(rig, use):
    modest, greedy = (write_key(rig.dir / "keys" / f"{name}.key") for name in ("modest", "greedy"))
    entry, target = rig.address(), rig.target()
    options = "--publish", f"default.modest={entry}", "--workers", 2, "--handshake-timeout", 100
    limited = {"key": modest.parent, "program": with_descriptors(128), "control": True}
    server = rig.server(target.address, *options, **limited)
    kept = [spare_to(rig, server, modest, use) for _ in range(2)]
    for _ in range(110):
        with contextlib.suppress(ValueError, EOFError, OSError):
            spare_to(rig, server, greedy, use)
    kept.append(spare_to(rig, server, modest, use))
    wait_until(lambda: server.peers()["modest"]["spare_links"] == 3)

    urgent = dial(rig.connect(server.address), key_bytes(greedy))
    urgent.send(OPEN, open_data())  # such a link needs no room among the spares
    target.accept()
    if use == REVERSE:
        rig.connect(entry)
        opened(kept)
    else:
        for link in kept:
            link.send(PING, NO_COUNT)
            assert link.receive() == ALIVE
    assert "open files" not in server.log


@pytest.mark.plain
def test_pings_whose_answers_nobody_reads_take_no_memory(dialler):
    scene = dialler("--workers", 1)
    (other, served), link = scene.stream(), scene.spare()
    link.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    before = scene.daemon.rss_kib()
    for _ in range(30):
        link.sock.sendall(b"".join(link.seal(PING, NO_COUNT) for _ in range(5000)))
    served.sendall(b"other")
    assert next_record(other) == (DATA, b"other")
    link.send(OPEN, open_data())
    scene.target.accept()
    assert scene.daemon.rss_kib() - before < 1500


@pytest.mark.plain
def test_bytes_for_a_target_that_does_not_answer_take_no_memory(rig):
    scene = Scene(rig, "forward server", *PATIENT)
    scene.target.sock.listen(0)
    rig.connect(scene.target.address)  # the kernel drops every further SYN
    link, before = scene.spare(), scene.daemon.rss_kib()
    link.send(OPEN, open_data())
    records = b"".join(link.seal(DATA, bytes(65000)) for _ in range(400))
    assert send_until_blocked(link.sock, memoryview(records), len(records)) < len(records)
    assert scene.daemon.rss_kib() - before < 1500
    scene.daemon.assert_idle()


@pytest.mark.plain
def test_reserve_that_the_server_has_no_room_for_is_not_dialled_without_end(rig, make_tunnel):
    opener = "server" if make_tunnel.args[0] else "client"
    options = {opener: ("--spare", 64), "server_program": with_descriptors(64)}
    tunnel = make_tunnel(rig.echo(), via="relay", **options)
    tunnel.server.wait_log("no room")
    time.sleep(1)
    assert len(tunnel.relay.links) < 4 * 64
    ping(rig.connect(tunnel.entry))


@pytest.mark.plain
def test_users_who_wait_for_a_banner_from_afar_cause_one_dial_each(rig, make_tunnel):
    need_descriptors(4000)
    dials = []
    target = rig.target().serve(lambda sock: (dials.append(sock), sock.sendall(b"banner")))
    tunnel = make_tunnel(target, "--workers", 1, *PATIENT, via=200)
    users = []
    for _ in range(200):
        users.append(rig.connect(tunnel.entry))
        time.sleep(0.005)
    assert {read_exactly(user, 6) for user in users} == {b"banner"}
    assert len(dials) == len(users)
