"""The records of an open stream, with the model as the other side, behaving well and badly."""

import os
import socket
import time
from pathlib import Path

import pytest

from channel import AEGIS, AES_GCM, AES_OCB, CHACHA
from model_peer import ALIVE, NO_COUNT, Scene, last_records, next_record, opened, spare_to
from support import RUNNER, wait_until
from tunnel import ABORT, DATA, END, OPEN, PING, RESET, REVOKED, STOPPING, answer, open_data
from tunnels import assert_reset, key_bytes, nhkexd, read_all, read_exactly, reset, write_key

pytest_plugins = ["tunnels", "model_peer"]
CIPHER_NAMES = {CHACHA: "chacha20poly1305", AES_GCM: "aes256gcm", AES_OCB: "aes256ocb"}


@pytest.fixture(params=CIPHER_NAMES, ids=CIPHER_NAMES.get)
def cipher(request):
    has_aes = "aes" in Path("/proc/cpuinfo").read_text().split() and "cortex-a7" not in RUNNER
    if request.param != CHACHA and not has_aes:
        pytest.skip("this CPU has no AES instructions")
    return request.param


def assert_stream_and_its_close(daemon, link, app):
    data = os.urandom(65535 - 1 - (32 if link.cipher == AEGIS else 16))
    link.sock.sendall(link.seal(DATA, data) + link.seal(DATA) + link.seal(END) + link.seal(DATA))
    assert read_all(app) == data
    app.sendall(b"answer")
    assert next_record(link) == (DATA, b"answer")
    app.close()
    assert next_record(link) == (END, b"")
    assert read_all(link.sock) == b""
    link.send(ABORT, b"\2")  # after both ENDs, nothing is a failure
    link.sock.close()
    wait_until(lambda: not any(peer["open_streams"] for peer in daemon.peers().values()))
    assert daemon.complaints() == []


def test_stream_with_each_cipher(scene, cipher):
    scene = scene("-v", terms={"ciphers": cipher})
    assert_stream_and_its_close(scene.daemon, *scene.stream())
    scene.daemon.wait_log(f", {CIPHER_NAMES[cipher]},")


def test_stream_with_identities_and_any_cipher(scene):
    scene = scene(identities=True, terms={"ciphers": 0xFF})
    assert_stream_and_its_close(scene.daemon, *scene.stream())


@pytest.mark.plain
@pytest.mark.parametrize(("side", "ciphers"), [("client", CHACHA), ("server", CHACHA | AES_OCB)])
def test_both_directions_cross_a_rekey(rig, side, ciphers):
    link, app = Scene(rig, f"forward {side}", terms={"ciphers": ciphers}).stream()
    app.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.sock.sendall(b"".join(link.seal(DATA) for _ in range(65528)))
    for _ in range(12):
        link.send(DATA, b"in")
        assert read_exactly(app, 2) == b"in"
    for _ in range(65540):
        app.sendall(b"o")
        assert next_record(link) == (DATA, b"o")


def flipped(record):
    return record[:-1] + bytes([record[-1] ^ 1])


MISDEEDS = {
    "cut between records": lambda link: b"",
    "cut in a length": lambda link: link.seal(DATA, b"more")[:1],
    "cut in a record": lambda link: link.seal(DATA, b"more")[:-1],
    "forged": lambda link: flipped(link.seal(END)),
    "replayed": lambda link: link.seal(DATA) * 2,
    "skipped": lambda link: link.seal(DATA) and link.seal(END),
    "too short": lambda link: b"\0\x10" + bytes(16),
    "unknown type": lambda link: link.seal(6),
    "END with data": lambda link: link.seal(END, b"x"),
    "ABORT": lambda link: link.seal(ABORT, b"\xee"),
    "ABORT without a reason": lambda link: link.seal(ABORT),
    "ABORT after END": lambda link: link.seal(END) + link.seal(ABORT, b"\2"),
    "data after END": lambda link: link.seal(END) + link.seal(DATA, b"x"),
    "END after END": lambda link: link.seal(END) + link.seal(END),
    "second OPEN": lambda link: link.seal(OPEN, open_data()),
    "PING after OPEN": lambda link: link.seal(PING, NO_COUNT),
}


@pytest.mark.native
def test_misdeed_resets_the_application(scene):
    for name, misdeed in MISDEEDS.items():
        print(name)
        run = scene()
        link, app = run.stream()
        link.sock.sendall(link.seal(DATA, b"before") + misdeed(link))
        if name.startswith("cut"):
            link.sock.shutdown(socket.SHUT_WR)
        assert read_exactly(app, 6) == b"before"
        assert_reset(app)
        assert run.daemon.stop() == 0


@pytest.mark.parametrize("size", [1, 16, 65000])
def test_no_byte_of_a_forged_record_reaches_the_application(rig, cipher, size):
    link, app = Scene(rig, "forward server", terms={"ciphers": cipher}).stream()
    link.sock.sendall(link.seal(DATA, b"good") + flipped(link.seal(DATA, bytes(size))))
    assert read_exactly(app, 4) == b"good"
    with pytest.raises(ConnectionResetError):
        app.recv(1)


@pytest.mark.native
def test_bytes_that_come_with_the_open_and_a_failure_are_written_first(dialler):
    scene = dialler()
    link = scene.spare()
    records = (OPEN, open_data()), (DATA, b"before"), (END, b""), (ABORT, b"\2")
    link.sock.sendall(b"".join(link.seal(*record) for record in records))
    served = scene.target.accept()
    assert read_exactly(served, 6) == b"before"
    assert_reset(served)


@pytest.mark.native
def test_link_that_ends_after_only_the_peers_end_is_a_failure(scene):
    scene = scene()
    link, app = scene.stream()
    link.send(END)
    assert read_all(app) == b""
    link.sock.close()
    scene.daemon.wait_log("the link ended before the stream did")
    wait_until(lambda: app.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


@pytest.mark.plain
def test_keepalives_go_on_after_end_and_silence_ends_the_closing_quietly(rig):
    scenes = [
        Scene(rig, f"forward {side}", terms={"keepalive": 1}) for side in ("client", "server")
    ]
    for link, app in (scene.stream() for scene in scenes):
        app.shutdown(socket.SHUT_WR)
        assert next_record(link) == (END, b"")
        assert link.receive() == ALIVE
        link.send(END)
        assert read_all(app) == b""
    for scene in scenes:
        scene.daemon.wait_ended(1)
        assert scene.daemon.complaints() == []


@pytest.mark.plain
def test_junk_keeps_no_link_alive_after_its_stream(scene):
    scene = scene(terms={"keepalive": 1})
    link, app = scene.stream()
    app.shutdown(socket.SHUT_WR)
    link.send(END)
    assert last_records(link) == [(END, b"")]
    with pytest.raises(ConnectionError):
        for _ in range(200):
            link.sock.send(b"\xff")
            time.sleep(0.1)


@pytest.mark.threads
@pytest.mark.native
@pytest.mark.parametrize("last", [(END, b""), (DATA, b"")], ids=["ended", "open"])
def test_revoked_key_holds_no_slot_once_the_reload_has_returned(rig, last):
    thief, valid = rig.keys("thief", "valid").values()
    options = "--max-connections", 4, "--keepalive", 1000, "--workers", 2
    server = rig.server(rig.greeter(b""), *options, key=thief.parent, control=True)
    for _ in range(4):
        link = spare_to(rig, server, thief, keepalive=1000)
        link.sock.sendall(link.seal(OPEN, open_data()) + link.seal(*last))
        assert next_record(link) == (END, b"")
    thief.unlink()
    assert nhkexd("reload", server.control).returncode == 0
    link = spare_to(rig, server, valid)
    link.send(OPEN, open_data())
    assert next_record(link) == (END, b"")


@pytest.mark.native
@pytest.mark.parametrize("reason", [RESET, STOPPING, REVOKED])
def test_abort_is_the_last_record(rig, scene, reason):
    scene = scene()
    link, app = scene.stream()
    app.sendall(b"x")
    assert next_record(link) == (DATA, b"x")
    if reason == RESET:
        reset(app)
    elif reason == STOPPING:
        scene.daemon.stop()
    else:
        write_key(rig.key)
        scene.daemon.reload()
    assert last_records(link) == [(ABORT, bytes([reason]))]


@pytest.mark.native
def test_each_reason_to_abort_reaches_the_log_in_words(opener):
    words = ["unreachable", "reset", "shutting down", "revoked", "service", "streams", "another"]
    for reason, word in enumerate(words, 1):
        scene = opener()
        link, user = scene.stream()
        link.send(DATA, b"x")
        user.sendall(user.recv(1))
        assert next_record(link) == (DATA, b"x")
        link.send(ABORT, bytes([reason]))
        assert_reset(user)
        scene.daemon.wait_log(f"aborted.*{word}")


@pytest.mark.plain
def test_slow_link_lives_and_one_that_only_drips_does_not(rig):
    """An unfinished record buys a second for every 256 bytes of it that have come."""
    scene = Scene(rig, "forward server", terms={"keepalive": 1})
    (slow, served), (dripping, stalled) = scene.stream(), scene.stream()
    data = os.urandom(20_000)
    record, drops = slow.seal(DATA, data), dripping.seal(DATA, data)
    slow.sock.sendall(record[:10_000])
    for byte in drops[:200]:
        dripping.sock.send(bytes([byte]))
        time.sleep(0.1)
        if stalled.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            break
    else:
        pytest.fail("single bytes kept a link alive")
    time.sleep(0.3)
    slow.sock.sendall(record[10_000:])
    assert read_exactly(served, len(data)) == data


@pytest.mark.parametrize("cut", [0, 5])
def test_pipe_writes_what_came_before_a_cut_and_fails_with_its_input_open(rig, cut):
    server = rig.target()
    pipe = rig.pipe(server.address)
    link = opened([answer(server.accept(), key_bytes(rig.key))])
    link.sock.sendall(link.seal(DATA, b"part") + link.seal(END)[:cut])
    link.sock.shutdown(socket.SHUT_WR)
    assert pipe.wait() == 1 and pipe.process.stdout.read() == b"part"
    assert "the link ended" in pipe.log
    assert not server.was_dialled(), "a pipe needs no spare"
