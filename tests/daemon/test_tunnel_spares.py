"""Spare links, with the model as the other side: how they are opened, replaced and retired."""

import signal
import socket
import time

import pytest

from model_peer import (
    ALIVE,
    NO_COUNT,
    OPENERS,
    STALE_AFTER,
    Scene,
    last_records,
    next_record,
    opened,
    records_within,
)
from support import wait_until
from tunnel import (
    ABORT,
    BUSY,
    CONNECTED,
    DATA,
    END,
    NO_SERVICE,
    OPEN,
    PING,
    RETIRE,
    SENDS_CONNECTED,
    UNREACHABLE,
    open_data,
)
from tunnels import Clock, assert_reset, exchange, ping, read_all, read_exactly, readable, reset

pytest_plugins = ["tunnels", "model_peer"]
pytestmark = pytest.mark.native
PATIENT = "--handshake-timeout", 100
ORIGIN = ("127.0.0.1", 1), ("127.0.0.1", 2)


def test_spare_answers_pings_and_dials_nothing_until_it_is_opened(dialler):
    scene = dialler()
    link = scene.spare()
    for _ in range(3):
        link.send(DATA)
        link.send(PING, NO_COUNT)
        assert link.receive() == ALIVE
    assert not scene.target.was_dialled()
    link.sock.sendall(link.seal(PING, NO_COUNT) + link.seal(OPEN, open_data()))
    assert link.receive() == ALIVE
    link.send(DATA, b"request")
    assert read_exactly(scene.target.accept(), 7) == b"request"


def test_closing_a_spare_is_no_failure(dialler):
    scene = dialler()
    scene.spare().sock.close()
    wait_until(lambda: scene.daemon.spares() == 0)
    scene.stream()
    assert scene.daemon.complaints() == []


@pytest.mark.plain
def test_spare_carries_keepalives_and_fails_when_silent(rig):
    roles = [f"{use} {side}" for use in ("forward", "reverse") for side in ("server", "client")]
    links = [Scene(rig, role, "--keepalive", 1, *PATIENT).spare() for role in roles]
    for link in links:
        assert link.receive()[0] in (DATA, PING)
    assert [last_records(link) for link in links] == [[]] * 4


ON_ANY_SPARE = [
    (DATA, b"x"),
    (END, b""),
    (CONNECTED, b""),
    (7, b""),
    (RETIRE, b"x"),
    (ABORT, b"\2"),
]
FROM_THE_OTHER_SIDE = [(OPEN, open_data()), (PING, NO_COUNT)]
FROM_THE_OPENER = [
    (RETIRE, b""),
    *((OPEN, open_data(name)) for name in ("a.", ".b", "A.b", "_key.b", "a.b\0")),
    *((PING, bytes(size)) for size in (0, 1, 3)),
    *((OPEN, data) for data in (b"", b"\0", b"\x08default", open_data() + bytes(11))),
    *((OPEN, open_data(name)) for name in ("Default", "a\nb", "a\0", "_other", "x" * 33)),
]
FROM_A_REVERSE_SERVER = [(OPEN, open_data("a.b"))]
FROM_A_FORWARD_CLIENT = [(PING, b"\0\1"), (OPEN, open_data(origin=ORIGIN))]


def test_misdeed_ends_a_spare(scene):
    run = scene(*PATIENT)
    misdeeds = ON_ANY_SPARE + (FROM_THE_OTHER_SIDE if run.is_opener else FROM_THE_OPENER)
    if not run.is_opener:
        misdeeds += FROM_A_FORWARD_CLIENT if run.is_server else FROM_A_REVERSE_SERVER
    for misdeed in misdeeds:
        link = run.spare()
        link.send(*misdeed)
        assert last_records(link) == [], misdeed
        assert not run.target.was_dialled()
        if not run.is_server:  # a client would pause ever longer
            assert run.daemon.stop() == 0
            run = scene(*PATIENT)


@pytest.mark.parametrize(
    ("service", "reason"), [("other", NO_SERVICE), ("x" * 32, NO_SERVICE), ("default", UNREACHABLE)]
)
def test_open_that_leads_nowhere_is_aborted(dialler, service, reason):
    scene = dialler()
    scene.target.close()
    link = scene.spare()
    link.sock.sendall(link.seal(OPEN, open_data(service)) + link.seal(DATA, b"request"))
    assert last_records(link) == [(ABORT, bytes([reason]))]
    scene.daemon.wait_log(service if reason == NO_SERVICE else "connection refused")


@pytest.mark.parametrize("features", [0, SENDS_CONNECTED])
def test_only_a_reverse_client_says_that_its_target_has_accepted(dialler, features):
    scene = dialler(terms={"features": features})
    link, target = scene.stream()
    target.sendall(b"banner")
    if features and not scene.is_server:
        assert next_record(link) == (CONNECTED, b"")
    assert next_record(link) == (DATA, b"banner")


def test_open_past_the_stream_limit_is_aborted(rig, dialler):
    scene = dialler("--max-connections", 1)
    early = scene.is_server and scene.spare()  # a full server may refuse new links as busy
    scene.stream()
    link = early or scene.spare()
    link.send(OPEN, open_data())
    assert last_records(link) == [(ABORT, bytes([BUSY]))] and not scene.target.was_dialled()


@pytest.mark.threads
@pytest.mark.parametrize("answer", ["close", "open", "silence"])
def test_draining_side_retires_its_spare_and_honours_an_open_that_crosses(dialler, answer):
    timeout = 1 if answer == "silence" else 1000
    scene = dialler("--handshake-timeout", timeout, "--drain-timeout", 1000, "--workers", 2)
    link = scene.spare()
    scene.daemon.send(signal.SIGTERM)
    assert next_record(link) == (RETIRE, b"")
    if answer == "open":
        for record in (PING, NO_COUNT), (OPEN, open_data()), (DATA, b"request"), (END, b""):
            link.send(*record)
        assert exchange(scene.target.accept(), b"") == b"request"
        assert last_records(link) == [(END, b"")]
    if answer != "silence":
        link.sock.close()
    assert scene.daemon.wait() == 0
    assert answer == "silence" or scene.daemon.complaints() == []


def test_users_bytes_follow_the_open_at_once_on_a_fresh_link(opener):
    scene = opener(*PATIENT)
    link = scene.usable_spare()
    link.send(DATA)
    user = scene.user(b"request")
    origin = (user.getsockname(), user.getpeername()) if scene.is_server else None
    assert opened([link], answers=False).request == open_data(origin=origin)
    assert next_record(link) == (DATA, b"request")


def test_user_whose_bytes_were_sent_is_reset_and_they_are_never_sent_again(opener):
    scene = opener(*PATIENT)
    link = scene.usable_spare()
    link.send(DATA)
    user = scene.user(b"once")
    assert next_record(opened([link], answers=False)) == (DATA, b"once")
    link.sock.close()
    assert_reset(user)
    scene.user(b"next")
    assert next_record(scene.supply()) == (DATA, b"next")


@pytest.mark.threads
@pytest.mark.parametrize("failure", ["close", "reset", "misdeed"])
def test_user_who_sent_nothing_gets_no_second_open(opener, failure):
    scene = opener(*PATIENT, "--workers", 2)
    link = scene.usable_spare()
    link.send(DATA)
    user = scene.user()
    opened([link], answers=False)
    if failure == "misdeed":
        link.sock.sendall(b"\0\x11" + bytes(17))
    else:
        reset(link.sock) if failure == "reset" else link.sock.close()
    assert_reset(user)


def test_user_is_reset_when_a_link_fails_that_has_answered(opener):
    link, user = opener(*PATIENT).stream()
    link.sock.shutdown(socket.SHUT_WR)
    assert_reset(user)


def stale_spares(rig, *options):
    """For each opener: its scene, a stale link that it has just pinged, and the user who waits."""
    scenes = [Scene(rig, role, *options, "--workers", 2) for role in OPENERS]
    links = [scene.usable_spare() for scene in scenes]
    for link in links:
        records_within(link, 0)  # what a server asked for while this link was its line
        link.send(DATA)
    time.sleep(STALE_AFTER)
    for scene, link in zip(scenes, links, strict=True):
        user = scene.user(b"request")
        assert next_record(link) == (PING, NO_COUNT)
        assert records_within(link) == []
        yield scene, link, user


@pytest.mark.plain
def test_stale_link_is_opened_once_it_has_answered(rig):
    for _, link, _ in stale_spares(rig, *PATIENT):
        link.send(DATA)
        assert next_record(opened([link])) == (DATA, b"request")


@pytest.mark.threads
def test_stale_link_that_fails_loses_no_user(rig):
    for scene, link, _ in stale_spares(rig, *PATIENT):
        reset(link.sock)
        assert next_record(scene.supply()) == (DATA, b"request")


@pytest.mark.threads
def test_new_link_takes_the_user_while_a_stale_one_stays_silent(rig):
    for scene, link, _ in stale_spares(rig, *PATIENT):
        assert next_record(scene.supply()) == (DATA, b"request")
        link.send(DATA)
        assert all(kind != OPEN for kind, _ in records_within(link))


@pytest.mark.plain
def test_link_is_stale_after_the_machine_slept(rig, opener):
    clock = Clock(rig)
    scene = opener(*PATIENT, env=clock.env)
    link = scene.usable_spare()
    records_within(link, 0)
    link.send(DATA)
    assert all(kind == PING for kind, _ in records_within(link))
    clock.advance(10, asleep=True)
    scene.user(b"request")
    assert next_record(link) == (PING, NO_COUNT)
    assert records_within(link) == []


def test_unanswered_ping_fails_the_link_within_the_handshake_timeout(opener):
    scene = opener("--handshake-timeout", 1, "--keepalive", 1000, terms={"keepalive": 1000})
    link, user = scene.usable_spare(), scene.user(b"request")
    opened([link], answers=False)
    assert_reset(user)


def test_opener_closes_a_spare_that_is_retired(opener):
    scene = opener()
    link = scene.usable_spare()
    link.send(RETIRE)
    assert last_records(link) == []
    scene.user(b"request")
    assert next_record(scene.supply()) == (DATA, b"request")
    assert scene.daemon.complaints() == []


def test_opener_ignores_a_retire_that_crosses_its_open(opener):
    scene = opener()
    link, user = scene.usable_spare(), scene.user()
    opened([link], answers=False)
    for record in (RETIRE, b""), (DATA, b"banner"), (END, b""):
        link.send(*record)
    assert read_all(user) == b"banner"


@pytest.mark.threads
def test_users_wait_in_order_and_one_who_left_takes_no_link(opener):
    scene = opener(*PATIENT, "--workers", 2)
    users = []
    for name in b"first", b"left", b"second", b"third":
        users.append(scene.user(name))
        scene.daemon.peers()  # by its answer, the daemon has had time to accept the user
    reset(users[1])
    served = [next_record(scene.supply())[1] for _ in range(3)]
    assert served == [b"first", b"second", b"third"]


@pytest.mark.parametrize(("options", "count"), [((), 1), (("--spare", 3), 3), (("--spare", 0), 0)])
def test_forward_client_keeps_its_reserve(rig, options, count):
    scene = Scene(rig, "forward client", *options, *PATIENT)
    links = [scene.spare() for _ in range(count)]
    assert not readable([scene.listener.sock], 0.2)
    scene.user()
    if count:
        opened(links).send(DATA)
        scene.spare()
    else:
        assert scene.handshake().receive() == (OPEN, open_data()), "it confirms, with no PING"
    assert not readable([scene.listener.sock], 0.2)


@pytest.mark.plain
def test_reserve_grows_to_64_at_most_for_a_crowd_and_goes_back_in_two_minutes(rig, make_tunnel):
    clock, slow = Clock(rig), ("--handshake-timeout", 6000, "--keepalive", 6000)
    sides = {"server_env": clock.env, "client_env": clock.env, "server_control": True}
    tunnel = make_tunnel(rig.echo(), *slow, via=20, **sides)
    for user in [rig.connect(tunnel.entry) for _ in range(120)]:
        ping(user)
    line, reserve = (1, 4) if tunnel.opener is tunnel.server else (0, 1)
    tunnel.server.wait_spares(line + reserve + 1)
    wait_until(lambda: tunnel.server.spares() <= line + 64)
    for _ in range(120):
        clock.advance(1)
        time.sleep(0.005)
    wait_until(lambda: tunnel.server.spares() == line + reserve)
