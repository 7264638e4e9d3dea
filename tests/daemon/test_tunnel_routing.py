"""Named services and peers: who reaches what, and what a target is told."""

import socket
import struct

import pytest

from model_peer import last_records, spare_to
from tunnel import ABORT, NO_SERVICE, OPEN, open_data
from tunnels import (
    assert_reset,
    nhkexd,
    ping,
    read_exactly,
)

pytest_plugins = ["tunnels"]
native = pytest.mark.native


def repeated(option, **services):
    return [word for name, value in services.items() for word in (option, f"{name}={value}")]


@pytest.mark.threads
def test_one_process_serves_many_services_and_peers_in_both_directions(rig):
    keys, services = rig.keys("a", "board.b"), ("ssh", "web")
    inward = {f"{service}.{peer}": rig.address() for service in services for peer in keys}
    options = repeated("--target", mqtt=rig.greeter(b"mqtt"), db=rig.greeter(b"db"))
    options += repeated("--allow", mqtt="*", db="*") + repeated("--publish", **inward)
    server = rig.server(rig.greeter(b"default"), *options, "--workers", 2, key=rig.dir / "keys")
    for peer, key in keys.items():
        outward = {service: rig.address() for service in ("mqtt", "db", "default")}
        exposed = {service: rig.greeter(f"{service}.{peer}".encode()) for service in services}
        options = repeated("--listen", **outward) + repeated("--expose", **exposed)
        rig.start("client", "--connect", server.address, *options, "--workers", 2, key=key)
        assert [rig.greeting(entry).decode() for entry in outward.values()] == list(outward)
    assert [rig.greeting(entry).decode() for entry in inward.values()] == list(inward)
    pipe = rig.pipe(server.address, "--service", "db", key=keys["a"])
    assert pipe.process.communicate(b"")[0] == b"db"
    assert server.complaints() == []


@native
def test_equals_sign_after_a_colon_names_no_service(rig):
    ping(rig.connect(rig.forward(rig.echo(rig.unix("a=b")), entry=rig.unix("c=d")).entry))


@native
@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        (
            ["db=lab-*"],
            {"db": ["lab-1", "lab-2+new"], "default": ["lab-1", "lab-2+new", "my-lab-3"]},
        ),
        (
            ["db=lab-2", "db=my-*", "default=lab-[01]"],
            {"db": ["lab-2+new", "my-lab-3"], "default": ["lab-1"]},
        ),
    ],
)
def test_allow_decides_who_opens_a_service(rig, rules, allowed):
    keys, options = rig.keys("lab-1", "lab-2+new", "my-lab-3"), [f"--allow={r}" for r in rules]
    server = rig.server(rig.echo(), "--target", f"db={rig.echo()}", *options, key=rig.dir / "keys")
    for service, peers in allowed.items():
        assert [n for n in keys if rig.gets_in(server, keys[n], "--service", service)] == peers


@native
def test_denied_and_unknown_services_differ_in_the_log_but_not_to_the_peer(rig):
    key, target = rig.keys("guest")["guest"], rig.target()
    server = rig.server(f"db={target.address}", "--allow", "db=lab-*", key=key.parent)
    for service in "db", "nosuch", "default":
        link = spare_to(rig, server, key)
        link.send(OPEN, open_data(service))
        assert last_records(link) == [(ABORT, bytes([NO_SERVICE]))]
    server.wait_log(r"\(guest\)", 3)
    denied, unknown, _ = server.complaints()
    assert "allow" in denied and "db" in denied and "allow" not in unknown and "nosuch" in unknown
    assert not target.was_dialled()


@native
def test_name_and_its_rights_are_looked_up_when_the_open_arrives(rig):
    key = rig.keys("lab-1")["lab-1"]
    server = rig.server(f"db={rig.echo()}", "--allow", "db=lab-*", key=key.parent, control=True)
    link = spare_to(rig, server, key)
    server.wait_spares(1)
    key.rename(key.with_name("guest.key"))
    assert nhkexd("reload", server.control).returncode == 0
    link.send(OPEN, open_data("db"))
    assert [kind for kind, _ in last_records(link)] == [ABORT]


@native
def test_renamed_key_loses_only_the_streams_that_its_new_name_may_not_have(rig):
    key, db = rig.keys("lab-1")["lab-1"], rig.address()
    options = "--target", f"db={rig.echo()}", "--allow", "db=lab-*"
    server = rig.server(rig.echo(), *options, key=key.parent, control=True)
    client = rig.client(server.address, "--listen", f"db={db}", key=key)
    kept, cut = ping(rig.connect(client.address)), ping(rig.connect(db))
    key.rename(key.with_name("guest.key"))
    assert nhkexd("reload", server.control).returncode == 0
    assert_reset(cut)
    ping(kept)


@native
@pytest.mark.parametrize("name", ["BOARD-7", "board-7.", "Board-7."])
def test_publish_finds_a_name_in_any_case_and_with_a_final_dot(rig, name):
    key, entry = rig.keys("Board-7")["Board-7"], rig.address()
    server = rig.listening("server", "--publish", f"ssh.{name}={entry}", key=key.parent)
    rig.board(server.address, f"ssh={rig.echo()}", key=key)
    ping(rig.connect(entry))


@native
def test_renamed_board_gets_the_users_of_its_new_name_only(rig):
    key, entries = rig.keys("old")["old"], {"ssh.old": rig.address(), "ssh.new": rig.address()}
    options = *repeated("--publish", **entries), "--handshake-timeout", 2
    server = rig.listening("server", *options, key=key.parent)
    rig.board(server.address, f"ssh={rig.echo()}", key=key)
    ping(rig.connect(entries["ssh.old"]))
    key.rename(key.with_name("new.key"))
    server.reload()
    rig.assert_turned_away(entries["ssh.old"])
    ping(rig.connect(entries["ssh.new"]))


@native
def test_service_that_a_board_does_not_expose_is_refused_in_both_logs(rig):
    entry = rig.address()
    server = rig.listening("server", "--publish", f"web={entry}")
    board = rig.board(server.address, f"ssh={rig.echo()}")
    rig.assert_turned_away(entry)
    server.wait_log("no such service")
    board.wait_log("web")


def proxy_header(sock):
    """The source and the destination that a PROXY v2 header gives, and its TLVs."""
    signature, command, family, size = struct.unpack("!12sBBH", read_exactly(sock, 16))
    assert signature == b"\r\n\r\n\0\r\nQUIT\n" and command == (0x21 if family else 0x20)
    body, ends = read_exactly(sock, size), []
    if family:
        kind, width = {0x11: (socket.AF_INET, 4), 0x21: (socket.AF_INET6, 16)}[family]
        *hosts, source, destination = struct.unpack_from(f"!{width}s{width}sHH", body)
        ends = [
            (socket.inet_ntop(kind, h), p)
            for h, p in zip(hosts, (source, destination), strict=True)
        ]
        body = body[2 * width + 4 :]
    return ends, body


@native
@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "unix"])
def test_proxy_header_on_a_board_has_the_users_address(rig, request, host):
    host = request.getfixturevalue("ipv6") if ":" in host else host
    target, entry = rig.target(), rig.unix("entry") if host == "unix" else rig.address(host)
    rig.reverse(target.address, entry=entry, client=("--proxy-protocol", "default"))
    user = rig.connect(entry)
    user.sendall(b"request")
    served = target.accept()
    ends = [] if host == "unix" else [user.getsockname()[:2], user.getpeername()[:2]]
    assert proxy_header(served) == (ends, b"") and read_exactly(served, 7) == b"request"


@native
def test_proxy_header_on_a_server_has_the_links_address_and_the_peers_name(rig):
    key, told, plain = rig.keys("board-7+new")["board-7+new"], rig.target(), rig.target()
    options = "--target", f"db={told.address}", "--allow", "db=*", "--proxy-protocol", "db", "-v"
    server = rig.server(plain.address, *options, key=key.parent)
    link = spare_to(rig, server, key)
    link.send(OPEN, open_data("db"))
    served = told.accept()
    ends = [link.sock.getsockname(), link.sock.getpeername()]
    assert proxy_header(served) == (ends, b"\xe0\0\7board-7")
    server.wait_log(rf"(?=.*board-7)(?=.*\bdb\b).*\b{served.getpeername()[1]}\b")

    user = rig.connect(rig.client(server.address, key=key).address)
    user.sendall(b"request")
    assert read_exactly(plain.accept(), 7) == b"request"
