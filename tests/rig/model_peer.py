"""A daemon with the reference model as the other end of its links.

A test module sets `pytest_plugins = ["tunnels", "model_peer"]`. Its fixtures start the daemon in
each role: `scene` in all four, `opener` in the two where users arrive, and `dialler` in the two
that dial the target. PYTEST_DONT_REWRITE.
"""

import contextlib
import functools
import time

import pytest

from channel import FORWARD, REVERSE, Pair, public_of
from support import PATIENCE
from tunnel import DATA, OPEN, PING, answer, dial, open_data
from tunnels import Identity, key_bytes, readable

ALIVE = DATA, b""
NO_COUNT = bytes(2)
STALE_AFTER = 2.2  # seconds; a link is fresh for two
OPENERS = ["forward client", "reverse server"]
DIALLERS = ["forward server", "reverse client"]


def next_record(link):
    """The next record that is more than a sign of life."""
    while (record := link.receive()) == ALIVE:
        pass
    return record


def records_within(link, seconds=0.2):
    records, deadline = [], time.monotonic() + seconds
    while readable([link.sock], max(0, deadline - time.monotonic())):
        records.append(link.receive())
    return records


def last_records(link):
    """What comes before the link's end, less signs of life and PINGs."""
    records = []
    with contextlib.suppress(EOFError, ConnectionResetError):
        while True:
            records.append(next_record(link))
    return [record for record in records if record[0] != PING]


def opened(links, answers=True):
    """Waits for an OPEN on any of the links, and returns that link, with the data in `.request`."""
    while True:
        ready = readable([link.sock for link in links], PATIENCE)
        assert ready, "no link was opened"
        link = next(link for link in links if link.sock is ready[0])
        kind, data = link.receive()
        if kind == OPEN:
            link.request = data
            return link
        assert kind == PING or (kind, data) == ALIVE, f"record {kind} on a spare link"
        if kind == PING and answers:
            link.send(DATA)


def spare_to(rig, server, key=None, use=FORWARD, **terms):
    """A link from the model to a server, confirmed. `key` is a file."""
    link = dial(rig.connect(server.address), key_bytes(key or rig.key), use=use, **terms)
    link.send(DATA)
    return link


class Scene:
    """`terms` go to the model's side of each handshake."""

    def __init__(self, rig, role, *options, identities=False, terms=None, **start):
        self.rig, self.terms = rig, terms or {}
        self.use = REVERSE if role.startswith("reverse") else FORWARD
        self.is_server, self.is_opener = role.endswith("server"), role in OPENERS
        self.key = key_bytes(rig.key)
        if identities:
            ours, theirs = Identity(rig.dir / "model"), Identity(rig.dir / "daemon")
            self.key = Pair(ours.secret, public_of(theirs.secret), initiator=self.is_server)
            start["key"] = theirs.towards(ours.public)

        self.entry, self.target, self.listener = rig.address(), rig.target(), rig.target()
        service = {
            "forward server": ("--target", self.target.address),
            "forward client": ("--listen", self.entry),
            "reverse server": ("--publish", self.entry),
            "reverse client": ("--expose", self.target.address),
        }[role]
        if self.is_server:
            self.daemon = rig.listening("server", *service, *options, control=True, **start)
        else:
            server = "--connect", self.listener.address
            self.daemon = rig.start("client", *server, *service, *options, control=True, **start)
        self.line = None

    def handshake(self, **terms):
        """A link whose handshake has ended, with no record yet sent or received."""
        terms = self.terms | terms
        if self.is_server:
            return dial(self.rig.connect(self.daemon.address), self.key, use=self.use, **terms)
        link = answer(self.listener.accept(), self.key, **terms)
        assert link.handshake.header[5] == self.use
        return link

    def spare(self, **terms):
        """A confirmed link. A server has taken note of it, so links have a known order."""
        if not self.is_server:
            link = self.handshake(**terms)
            assert link.receive() == ALIVE
            return link
        link, before = self.handshake(**terms), self.daemon.spares()
        link.send(DATA)
        self.daemon.wait_spares(before + 1)
        return link

    def usable_spare(self):
        """A spare that the next user gets. A reverse server needs a newer one as its line."""
        link = self.spare()
        if self.is_server and self.is_opener:
            self.line = self.spare()
        return link

    def supply(self):
        """Makes one more link for a user who waits, and returns the link that is opened."""
        link = self.handshake()
        if not self.is_server:
            return opened([link])
        link.send(DATA)
        link, self.line = self.line, link
        return opened([link]) if link else self.supply()

    def user(self, request=b""):
        user = self.rig.connect(self.entry)
        user.sendall(request)
        return user

    def stream(self):
        """An open stream: the model's link, and the daemon's application."""
        if self.is_opener:
            link, user = self.usable_spare(), self.user()
            opened([link]).send(DATA)
            return link, user
        link = self.spare()
        link.send(OPEN, open_data())
        return link, self.target.accept()


@pytest.fixture(params=OPENERS + DIALLERS)
def scene(request, rig):
    return functools.partial(Scene, rig, request.param)


@pytest.fixture(params=OPENERS)
def opener(request, rig):
    return functools.partial(Scene, rig, request.param)


@pytest.fixture(params=DIALLERS)
def dialler(request, rig):
    return functools.partial(Scene, rig, request.param)
