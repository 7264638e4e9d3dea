"""How a client pauses between attempts that fail."""

import contextlib
import itertools
import socket

import pytest

from tunnel import ABORT, BUSY, KEY_IN_USE, OPEN, REVOKED, answer, open_data
from tunnels import (
    Clock,
    key_bytes,
    read_exactly,
    read_until_the_end,
    readable,
)

pytest_plugins = ["tunnels", "model_peer"]
pytestmark = pytest.mark.plain
PATIENT = "--handshake-timeout", 100


FEEDING = "--key-out", "fed.key"


class Attempts:
    """A client whose clock goes forward only while it pauses, and the port that it dials."""

    def __init__(self, rig, *options):
        self.server, self.clock = rig.target(), Clock(rig)
        options += (
            "--connect",
            self.server.address,
            "--handshake-timeout",
            6000,
            "--keepalive",
            6000,
        )
        self.client = rig.start("client", *options, env=self.clock.env, cwd=rig.dir)

    def fail(self, turn_away):
        with self.server.accept() as sock:
            turn_away(sock)
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_WR)
            read_until_the_end(sock)

    def pause(self):
        """The seconds until the next attempt."""
        for seconds in range(5000):
            if readable([self.server.sock], 0.003):
                return seconds
            self.clock.advance(1)
        raise AssertionError("the client has given up")

    def pauses(self, turn_away, count):
        for _ in range(count):
            self.fail(turn_away)
            yield self.pause()


def refusing(reason):
    return lambda sock: read_exactly(sock, 15) and sock.sendall(bytes([reason]))


def aborting(rig, reason):
    def turn_away(sock):
        link = answer(sock, key_bytes(rig.key))
        link.receive()
        link.send(ABORT, bytes([reason]))

    return turn_away


@pytest.mark.parametrize("why", ["version", "key", "busy", "revoked", "no room", "key in use"])
def test_board_that_is_turned_away_comes_once_a_minute_at_most(rig, why):
    turn_away = {
        "version": refusing(1),
        "key": refusing(4),
        "busy": refusing(5),
        "revoked": aborting(rig, REVOKED),
        "no room": aborting(rig, BUSY),
        "key in use": aborting(rig, KEY_IN_USE),
    }[why]
    seen = Attempts(rig, "--expose", rig.address()).pauses(turn_away, 20)
    assert any(min(pair) > 59 for pair in itertools.pairwise(seen))


def test_client_with_every_use_is_turned_away_no_more_often(rig):
    options = "--expose", rig.address(), "--listen", rig.address(), "--spare", 5, *FEEDING
    seen = Attempts(rig, *options).pauses(refusing(4), 30)
    run = itertools.groupby(seen, lambda pause: pause > 59)
    assert any(long and len(list(itertools.islice(group, 4))) == 4 for long, group in run)


@pytest.mark.parametrize("why", ["closed", "spare closed"])
def test_pause_grows_to_five_seconds_while_the_server_fails(rig, why):
    turn_away = {
        "closed": lambda sock: None,
        "spare closed": lambda sock: answer(sock, key_bytes(rig.key)).receive(),
    }[why]
    seen = list(Attempts(rig, "--expose", rig.address()).pauses(turn_away, 30))
    assert 2 <= min(seen[10:]) <= 20, seen


def test_client_that_fails_makes_one_attempt_at_a_time(rig):
    server = rig.target()
    options = "--expose", rig.address(), "--spare", 5, *FEEDING, *PATIENT
    rig.client(server.address, *options, cwd=rig.dir)
    first = [server.accept()]
    while readable([server.sock], 0.3):
        first.append(server.accept())
    for sock in first:
        sock.close()
    for _ in range(2):
        with server.accept():
            assert not readable([server.sock], 0.4)


def refused_for_long(rig, *options):
    """Attempts whose next failure starts a pause of a minute or more."""
    attempts = Attempts(rig, *options)
    assert max(attempts.pauses(refusing(4), 12)) > 59
    return attempts


@pytest.mark.parametrize("event", ["user", "reload"])
def test_user_or_reload_dials_at_once(rig, event):
    entry = rig.address()
    attempts = refused_for_long(rig, "--listen", entry)
    attempts.fail(refusing(4))
    assert not readable([attempts.server.sock], 0.3)
    rig.connect(entry) if event == "user" else attempts.client.reload()
    assert readable([attempts.server.sock], 30)


@pytest.mark.parametrize("proof", ["was opened", "lasted"])
def test_pause_starts_again_after_a_link_that(rig, proof):
    target = rig.target()
    attempts = refused_for_long(rig, "--expose", target.address)

    def serve(sock):
        link = answer(sock, key_bytes(rig.key))
        link.receive()
        if proof == "lasted":
            attempts.clock.advance(6)
        else:
            link.send(OPEN, open_data())
            target.accept()

    attempts.fail(serve)
    assert max(attempts.pauses(refusing(4), 2)) < 30
