"""Handshakes that must not lead to a stream: strangers, other versions, and bad terms."""

import re
import socket

import pytest

import channel
from channel import AES_GCM, CHACHA, FORWARD, REVERSE, Handshake, Refused
from model_peer import NO_COUNT, Scene, last_records, next_record, spare_to
from tunnel import ABORT, DATA, END, OPEN, PING, RETIRE, dial, open_data
from tunnels import (
    Relay,
    assert_reset,
    exchange,
    key_bytes,
    read_all,
    read_exactly,
    read_until_the_end,
    write_key,
)

pytest_plugins = ["tunnels", "model_peer"]
pytestmark = pytest.mark.native
PEER = r"127\.0\.0\.1:\d+"
FIRST_FLIGHT, ANSWER = 15 + 64 + 1824 + 12, 1 + 64 + 2048 + 4  # bytes, with the scheme newhope


def test_absent_server_resets_the_user(rig):
    client = rig.client(rig.address(), "--handshake-timeout", "1000")
    rig.assert_turned_away(client.address)
    client.wait_log(rf"{PEER}.*: cannot reach the server: connection refused")


@pytest.mark.parametrize(
    ("answer", "line"),
    [
        (None, "timed out"),
        (b"SSH-2.0\r\n", "not speak"),
        (bytes(3000), "X25519"),
        (b"", "no answer"),
    ],
    ids=["silence", "junk", "zeros", "end"],
)
def test_server_that_is_not_ours_resets_the_user(rig, answer, line):
    server, timeout = rig.target(), 1 if answer is None else 1000
    client = rig.client(server.address, "--handshake-timeout", timeout, "--spare", 0)
    user, link = rig.connect(client.address), server.accept()
    if answer is not None:
        link.sendall(answer)
        link.shutdown(socket.SHUT_WR)
    assert_reset(user)
    client.wait_log(line)


def test_four_failures_have_four_lines(rig):
    target = rig.target()
    server = rig.server(target.address, "--max-connections", "1", "--handshake-timeout", "2")
    client, silent = rig.client(server.address, "--spare", 0), rig.connect(server.address)
    stranger = rig.client(server.address, "--spare", 0, key=write_key(rig.dir / "other.key"))
    user, served = rig.connect(client.address), target.accept()
    for refused in client, stranger:
        rig.assert_turned_away(refused.address)
    client.wait_log("busy|too many streams")
    stranger.wait_log("refused the key")

    served.close()
    assert exchange(user, b"") == b""
    server.wait_ended(1)
    target.close()
    rig.assert_turned_away(client.address)
    assert read_until_the_end(silent) == b""
    server.stop()
    for reason in "limit of 1 ", "unknown key", "reach the target", "timed out":
        assert len(re.findall(rf"{PEER}.*: .*{reason}", server.log)) == 1


def test_strangers_never_reach_the_target(rig):
    target = rig.target()
    server = rig.server(target.address, "--handshake-timeout", "2")
    tap = Relay(rig, server.address)
    user = rig.connect(rig.client(tap.address, "--spare", 0).address)
    user.sendall(b"secret")
    assert read_exactly(target.accept(), 6) == b"secret"
    recording = bytes(tap.links[0].sent["client"])
    assert b"secret" not in recording and b"default" not in recording

    sent = {
        "junk": b"GET / HTTP/1.1\r\n",
        "short junk": b"G",
        "silence": b"",
        "half": recording[:1000],
        "replay": recording,
        "replayed handshake": recording[:FIRST_FLIGHT],
        "damaged": recording[:500] + bytes(8) + recording[508:],
    }
    links = {name: rig.connect(server.address) for name in sent}
    for name, data in sent.items():
        links[name].sendall(data)
    for name in "junk", "short junk", "silence", "half":
        assert read_until_the_end(links[name]) == b""
    assert read_all(links["damaged"]) == b"\4"
    assert len(read_all(links["replayed handshake"])) == ANSWER
    server.wait_log("not confirmed: a record failed authentication")
    server.wait_stat('handshakes_total{result="timeout"}', 3)
    assert not target.was_dialled()


def test_refusal_is_the_first_that_applies_and_outlives_further_input(rig):
    forward = rig.server(rig.address())
    reverse = rig.listening("server", "--publish", rig.address())
    for server, header, verdict in [
        (forward, b"\1\2\1", 1),
        (forward, b"\3\0\0", 1),
        (forward, b"\2\1\0", 2),
        (forward, b"\2\3\1", 2),
        (reverse, b"\2\2\1", 2),
        (forward, b"\2\2\xff", 3),
        (forward, b"\2\2\7", 3),
        (forward, b"\2\2\1", 4),
        (reverse, b"\2\3\1", 4),
    ]:
        link = rig.connect(server.address)
        assert exchange(link, b"NHKX" + header + bytes(1 << 20)) == bytes([verdict]), header


@pytest.mark.parametrize(
    ("server", "client"), [((), ("--scheme", "newhope512-cpa")), (("--scheme", "jarjar"), ())]
)
def test_scheme_must_be_named(rig, server, client):
    tunnel = rig.forward(rig.echo(), server=server, client=client)
    rig.assert_turned_away(tunnel.entry)
    tunnel.client.wait_log("refused the scheme")


@pytest.mark.parametrize("use", [FORWARD, REVERSE])
def test_server_tells_a_client_of_version_1_from_a_newer_one(rig, use):
    server = rig.server(rig.address(), "--publish", rig.address())
    with pytest.raises(Refused, match="reason 1"):
        channel.dial(rig.connect(server.address), key_bytes(rig.key), use=use)
    server.wait_log("upgrade the client|client is too old")
    assert exchange(rig.connect(server.address), b"NHKX\3" + bytes(10)) == b"\1"
    server.wait_log("upgrade th(e|is) server|server is too old")


@pytest.mark.parametrize("role", ["client", "board", "pipe"])
def test_client_says_that_a_server_of_version_1_is_too_old(rig, role):
    server, target = rig.target(), [rig.address()] * (role == "board")
    daemon = getattr(rig, role)(server.address, *target)
    with pytest.raises(Refused, match="reason 1"):
        channel.answer(server.accept(), key_bytes(rig.key))
    daemon.wait_log("upgrade the server|server is too old")


@pytest.mark.parametrize("role", ["forward server", "reverse server"])
def test_only_an_empty_record_or_a_forward_open_confirms(rig, role):
    scene = Scene(rig, role, "--handshake-timeout", 1000)
    firsts = [
        (DATA, b"x"),
        (END, b""),
        (ABORT, b"\2"),
        (OPEN, b""),
        (PING, NO_COUNT),
        (RETIRE, b""),
    ]
    for first in firsts + [(OPEN, open_data())] * (scene.use == REVERSE):
        link = scene.handshake()
        link.send(*first)
        assert read_until_the_end(link.sock) == b"", first
    assert not scene.target.was_dialled()


def test_long_first_record_is_refused_at_its_length(rig):
    link = Scene(rig, "forward server", "--handshake-timeout", 1000).handshake()
    link.sock.sendall(b"\xff\xff")
    assert read_all(link.sock) == b""


def test_unconfirmed_link_gets_no_record_and_no_slot(rig):
    options = "--keepalive", 1, "--handshake-timeout", 2, "--max-connections", 1
    scene = Scene(rig, "forward server", *options)
    unconfirmed = scene.handshake()
    scene.handshake().send(OPEN, open_data())
    scene.target.accept()
    assert read_all(unconfirmed.sock) == b"" and not scene.target.was_dialled()


@pytest.mark.parametrize("terms", [{"ciphers": 0}, {"ciphers": 0x8A}, {"keepalive": 0}])
def test_bad_terms_get_no_answer(rig, terms):
    scene = Scene(rig, "forward server", "--cipher", "chacha20poly1305")
    with pytest.raises(EOFError, match="after 0 of 1"):
        scene.handshake(**terms)


def test_server_takes_the_smaller_keepalive_and_no_unknown_feature(rig):
    server = rig.server(rig.address(), "--keepalive", 20)
    for ours, agreed in (7, 7), (30, 20):
        assert spare_to(rig, server, keepalive=ours).keepalive == agreed
    sock, key = rig.connect(server.address), key_bytes(rig.key)
    state = Handshake(channel.make_header(FORWARD, "newhope", key, 2), key, None, None)
    sock.sendall(state.header + state.write1(bytes([CHACHA, 0, 7, 0xFF]) + b"instance"))
    assert state.read2(read_exactly(sock, ANSWER)[1:]) == bytes([CHACHA, 0, 7, 1])


BAD_ANSWERS = {
    "no cipher": [0, 0, 25, 0],
    "a cipher that was not offered": [AES_GCM, 0, 25, 0],
    "two ciphers": [CHACHA | AES_GCM, 0, 25, 0],
    "no keepalive": [CHACHA, 0, 0, 0],
    "a longer keepalive": [CHACHA, 0, 26, 0],
    "a feature that was not offered": [CHACHA, 0, 25, 2],
}


@pytest.mark.parametrize("name", BAD_ANSWERS)
def test_client_refuses_terms_that_it_did_not_offer(rig, name):
    server = rig.target()
    pipe, sock = rig.pipe(server.address, "--cipher", "chacha20poly1305"), server.accept()
    state = Handshake(read_exactly(sock, 15), key_bytes(rig.key), None, None)
    assert state.read1(read_exactly(sock, state.sizes[0]))[:4] == bytes([CHACHA, 0, 25, 1])
    sock.sendall(b"\0" + state.write2(bytes(BAD_ANSWERS[name])))
    assert read_until_the_end(sock) == b""
    assert pipe.wait() == 1 and "handshake failed" in pipe.log


def test_instance_is_the_same_for_all_links_of_one_process_only(rig):
    def instance_and_use(sock):
        state = Handshake(read_exactly(sock, 15), key_bytes(rig.key), None, None)
        return state.read1(read_exactly(sock, state.sizes[0]))[4:], state.header[5]

    seen = []
    for _ in range(2):
        server = rig.target()
        rig.client(server.address, "--expose", rig.address(), "--workers", 2)
        seen += [instance_and_use(server.accept()) for _ in range(2)]
    instances, uses = zip(*seen, strict=True)
    assert instances[0] == instances[1] != instances[2] == instances[3]
    assert set(uses) == {FORWARD, REVERSE}


def test_handshake_may_arrive_byte_by_byte(rig):
    class Trickle(socket.socket):
        def sendall(self, data):
            for byte in data:
                super().sendall(bytes([byte]))

    sock = rig.own(Trickle(fileno=rig.connect(rig.server(rig.echo()).address).detach()))
    sock.settimeout(60)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link = dial(sock, key_bytes(rig.key), "newhope-simple")
    for record in (OPEN, open_data()), (DATA, b"hello"), (END, b""):
        link.send(*record)
    assert next_record(link) == (DATA, b"hello")
    assert last_records(link) == [(END, b"")]
