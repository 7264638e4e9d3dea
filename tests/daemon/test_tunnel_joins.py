"""SERVICE.PEER: a stream from one client, through the server, to another."""

import contextlib
import os
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from channel import REVERSE, Refused
from model_peer import last_records, next_record, spare_to
from support import wait_until
from tunnel import ABORT, DATA, NO_SERVICE, OPEN, RESET, UNREACHABLE, open_data
from tunnels import (
    Identity,
    assert_reset,
    exchange,
    nhkexd,
    ping,
    read_all,
    read_exactly,
    reset,
    send_until_blocked,
)

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


class Fleet:
    """A server with these rules. The peer `board-1` is online, and its `ssh` is `target`."""

    def __init__(self, rig, *options, rules=("ssh.board-*=alice",), board=(), name="board-1"):
        self.rig, self.target = rig, rig.target()
        self.keys = rig.keys(name, "board-off", "lab-1", "alice", "bob")
        rules = [word for rule in rules for word in ("--allow", rule)]
        self.server = rig.listening("server", *rules, *options, key=rig.dir / "keys", control=True)
        self.board = self.expose(name, f"ssh={self.target.address}", *board)

    def expose(self, name, *options):
        board = self.rig.board(self.server.address, *options, key=self.keys[name])
        wait_until(lambda: self.server.peers()[name]["online"])
        return board

    def entry(self, *options, service="ssh.board-1", caller="alice"):
        address = self.rig.address()
        options = "--connect", self.server.address, "--listen", f"{service}={address}", *options
        self.rig.start("client", *options, key=self.keys[caller])
        return address

    def stream(self, **names):
        return self.rig.open_stream(self.entry(**names), self.target)

    def ask(self, service, caller="alice", origin=None):
        link = spare_to(self.rig, self.server, self.keys[caller])
        link.send(OPEN, open_data(service, origin))
        return link

    def refusal(self, service, caller="alice"):
        [(kind, reason)] = last_records(self.ask(service, caller))
        assert kind == ABORT
        return reason[0]

    def reaches(self, service, caller="alice"):
        link = self.ask(service, caller)
        link.send(DATA, b"hello")
        return next_record(link) == (DATA, b"hello")

    def wait_no_streams(self):
        wait_until(lambda: not any(p["open_streams"] for p in self.server.peers().values()))


def echo_back(sock):
    sock.sendall(sock.recv(100))


def test_pipe_of_an_operator_reaches_a_board_and_each_has_a_directory(rig):
    hub, board, alice = (Identity(rig.dir / name) for name in ("hub", "board", "alice"))
    board.publish(rig.dir / "boards/board-7.pub")
    alice.publish(rig.dir / "operators/alice.pub")
    keys = [*hub.towards(rig.dir / "boards"), "--peer", rig.dir / "operators"]
    server = rig.listening("server", "--allow", "ssh.board-*=alice", key=keys, control=True)
    rig.board(server.address, f"ssh={rig.echo()}", key=board.towards(hub.public))
    wait_until(lambda: server.peers()["board-7"]["online"])
    assert rig.gets_in(server, alice.towards(hub.public), "--service", "ssh.board-7")
    pipe = rig.pipe(server.address, "--service", "web.board-7", key=alice.towards(hub.public))
    assert pipe.wait() == 1 and "web.board-7" in pipe.log


@pytest.mark.threads
def test_bulk_passes_both_ways_on_several_workers(rig):
    fleet = Fleet(rig, "--workers", 3, board=("--expose", f"echo={rig.echo()}"), rules=["*.*=*"])
    entry, blocks = fleet.entry(service="echo.board-1"), [os.urandom(3 << 20) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda block: exchange(rig.connect(entry), block) == block, blocks))
    fleet.wait_no_streams()
    assert not fleet.server.complaints()


@pytest.mark.threads
@pytest.mark.parametrize("first", ["user", "target"])
def test_one_direction_goes_on_after_the_other_has_ended(rig, first):
    ends, data = Fleet(rig, "--workers", 2).stream(), os.urandom(1 << 20)
    early, late = ends if first == "user" else ends[::-1]
    early.shutdown(socket.SHUT_WR)
    assert read_all(late) == b""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(exchange, late, data)
        assert read_all(early) == data


@pytest.mark.threads
@pytest.mark.parametrize("used", [True, False])
@pytest.mark.parametrize("first", ["user", "target"])
def test_reset_passes_through(rig, first, used):
    fleet = Fleet(rig, "--workers", 2)
    ends = fleet.stream() if used else (rig.connect(fleet.entry()), fleet.target.accept())
    breaking, other = ends if first == "user" else ends[::-1]
    reset(breaking)
    assert_reset(other)
    fleet.wait_no_streams()


@pytest.mark.threads
@pytest.mark.parametrize("reader", ["user", "target"])
def test_stalled_reader_loses_nothing(rig, reader):
    ends, block = Fleet(rig, "--workers", 2).stream(), os.urandom(1 << 20)
    stalled, sender = ends if reader == "user" else ends[::-1]
    sent = send_until_blocked(sender, block, total=256 << 20)
    assert sent < 256 << 20
    sender.shutdown(socket.SHUT_WR)
    whole = read_all(stalled) == (block * (1 + (sent >> 20)))[:sent]
    assert whole


def test_without_a_rule_the_answer_does_not_tell_whether_the_peer_exists(rig):
    fleet = Fleet(rig)
    for service in "ssh.board-1", "ssh.board-off", "ssh.board-none":
        assert fleet.refusal(service, "bob") == NO_SERVICE
    for service in "web.board-1", "ssh.lab-1", "ssh.none", "ssh":
        assert fleet.refusal(service) == NO_SERVICE
    assert not fleet.target.was_dialled()


def test_offline_peer_and_closed_port_are_unreachable_and_a_missing_service_is_unknown(rig):
    fleet = Fleet(rig, rules=["*.*=alice"])
    fleet.target.close()
    assert fleet.refusal("ssh.board-off") == UNREACHABLE
    assert fleet.refusal("ssh.board-1") == UNREACHABLE
    assert fleet.refusal("web.board-1") == NO_SERVICE


def test_each_of_the_three_patterns_must_match(rig):
    fleet = Fleet(rig, rules=["s?h.board-[0-9]=a*", "*.lab-*=bob"])
    fleet.target.serve(echo_back)
    fleet.expose("lab-1", f"web={rig.echo()}")
    assert fleet.reaches("ssh.board-1") and fleet.reaches("web.lab-1", "bob")
    for service, caller in [
        ("ssh.board-1", "bob"),
        ("web.lab-1", "alice"),
        ("web.board-1", "alice"),
        ("ssh.board-off", "alice"),
    ]:
        assert fleet.refusal(service, caller) == NO_SERVICE


def test_request_finds_a_dotted_name_in_any_case_but_a_rule_needs_the_stored_one(rig):
    fleet = Fleet(rig, name="Pi.Lab.example", rules=["ssh.Pi.Lab.*=alice", "ssh.pi.lab.*=bob"])
    fleet.target.serve(echo_back)
    for name in "Pi.Lab.example", "pi.lab.EXAMPLE", "pi.lab.example.":
        assert fleet.reaches(f"ssh.{name}")
        assert fleet.refusal(f"ssh.{name}", "bob") == NO_SERVICE


@pytest.mark.parametrize("service", ["_key.board-1", "ssh.", ".board-1", "SSH.board-1"])
def test_key_feed_and_malformed_names_reach_no_peer(rig, service):
    fleet = Fleet(rig, rules=["*.*=*"])
    assert all(kind == ABORT for kind, _ in last_records(fleet.ask(service)))
    assert not fleet.target.was_dialled() and not fleet.board.complaints()


def test_origin_is_the_callers_address_and_it_cannot_claim_another(rig):
    fleet = Fleet(rig, board=("--proxy-protocol", "ssh"))
    last_records(fleet.ask("ssh.board-1", origin=(("127.9.9.9", 9), ("127.8.8.8", 8))))
    link = fleet.ask("ssh.board-1")
    host, port = struct.unpack_from("!4s4xH", read_exactly(fleet.target.accept(), 28), 16)
    assert (socket.inet_ntoa(host), port) == link.sock.getsockname()


@pytest.mark.threads
@pytest.mark.parametrize("lost", ["alice", "board-1", "rule"])
def test_losing_either_key_or_the_rule_resets_both_ends_and_no_other_stream(rig, lost):
    fleet = Fleet(rig, "--workers", 2, rules=["ssh.board-*=alice", "ssh.lab-*=bob"])
    fleet.expose("lab-1", f"ssh={rig.echo()}")
    other = ping(rig.connect(fleet.entry(service="ssh.lab-1", caller="bob")))
    ends, words = fleet.stream(), []
    if lost == "rule":
        words = fleet.server.process.args
        words = ["--", *(w.replace("=alice", "=carol") for w in words[words.index("server") :])]
    else:
        fleet.keys[lost].unlink()
    assert nhkexd("reload", fleet.server.control, *words).returncode == 0
    for end in ends:
        assert_reset(end)
    ping(other)


@pytest.mark.threads
@pytest.mark.parametrize("how", ["abort", "reset", "revoked"])
def test_caller_that_goes_while_it_waits_leaves_nothing_behind(rig, how):
    fleet = Fleet(rig, "--workers", 2, "--handshake-timeout", 1000, "--max-connections", 8)
    server = fleet.server
    spare_to(rig, server, fleet.keys["board-off"], use=REVERSE)  # a line, and never a spare
    wait_until(lambda: server.peers()["board-off"]["online"])

    def links():
        """The server's sockets, less those of the control socket."""
        local = {f"socket:[{row.split()[6]}]" for row in server.proc("net/unix").splitlines()}
        held = set()
        for entry in os.scandir(f"/proc/{server.process.pid}/fd"):
            held.add(os.path.basename(os.path.realpath(entry)))
        return {name for name in held - local if name.startswith("socket:")}

    wait_until(lambda: server.peers()["board-1"]["spare_links"] == 2)
    before = links()
    for _ in range(1 if how == "revoked" else 10):  # more than there are slots
        link = fleet.ask("ssh.board-off")
        wait_until(lambda: server.peers()["alice"]["open_streams"] == 1)
        if how == "revoked":
            fleet.keys["alice"].unlink()
            server.reload()
        elif how == "abort":
            link.send(ABORT, bytes([RESET]))
            last_records(link)
        reset(link.sock)
        fleet.wait_no_streams()
    wait_until(lambda: links() <= before, "the caller's descriptors to be closed")
    server.process.terminate()  # a user that still waited would hold up the drain
    server.wait_log("draining 0 open streams")


@pytest.mark.parametrize("limit", [24, 25, 64])
def test_joined_streams_count_against_the_callers_share(rig, limit):
    fleet, taken = Fleet(rig, "--max-connections", limit, rules=["ssh.*=*"]), 0
    fleet.target.serve(lambda sock: (echo_back(sock), rig.over.wait()))
    with contextlib.suppress(Refused):
        while taken < limit and fleet.reaches("ssh.board-1"):
            taken += 1
    assert 0 < taken < limit
    wait_until(lambda: fleet.server.peers()["alice"]["open_streams"] == taken)
    assert fleet.reaches("ssh.board-1", "bob")


def test_verbose_log_says_who_reached_what(rig):
    fleet = Fleet(rig, "-v")
    user, served = fleet.stream()
    fleet.server.wait_log(r"alice.*stream open.*ssh\.board-1")
    user.sendall(bytes(99))
    user.shutdown(socket.SHUT_WR)
    exchange(served, bytes(6))
    read_all(user)
    fleet.server.wait_log(r"alice.*ended.*ssh\.board-1, 7 bytes sent, 100 received, \d+\.\d s")

    reset(fleet.stream()[0])
    fleet.server.wait_log(r"alice.*ended.*ssh\.board-1", 2)
    fleet.refusal("ssh.board-1", "bob")
    fleet.server.wait_log(r"bob is not allowed.*ssh\.board-1")


@pytest.mark.parametrize(
    ("role", "option", "value", "cause"),
    [
        ("server", "--allow", "ssh.board-*", "SERVICE=PATTERN"),
        ("server", "--allow", "ssh.board-*=", "SERVICE=PATTERN"),
        ("server", "--allow", "ssh.=alice", "name the peer"),
        ("server", "--allow", ".board=alice", "service's name"),
        ("server", "--allow", "_key.board=alice", "service's name"),
        ("client", "--listen", "ssh.=1", "name the peer"),
        ("client", "--listen", "_key.board=1", "service's name"),
        ("client", "--expose", "ssh.board=1", "service's name"),
        ("pipe", "--service", "ssh.", "name the peer"),
        ("pipe", "--service", "_key.board", "service's name"),
        pytest.param("pipe", "--service", "ssh." + "x" * 252, "255 bytes", id="long"),
    ],
)
def test_bad_value_names_the_option_and_the_cause(rig, role, option, value, cause):
    link = "--listen" if role == "server" else "--connect"
    line = rig.refusal(role, link, rig.address(), option, value)
    assert re.search(f"{option} {re.escape(value[:20])}.*{cause}", line)
