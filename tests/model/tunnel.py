"""Version 2 of the tunnel, and identities, as a peer for the tests.

As in channel.py, the order of records and the timers are left to the caller.
"""

from __future__ import annotations

import base64
import os
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from socket import socket, socketpair

import channel
from channel import (
    AEGIS,
    AES_GCM,
    AES_OCB,
    CHACHA,
    FILES,
    FORWARD,
    NAMES,
    REKEY_AFTER,
    REVERSE,
    Handshake,
    Key,
    Link,
    Pair,
    Refused,
    check_header,
    mac,
    make_header,
    public_of,
    read_exactly,
    require,
    sha256,
)

VERSION = 2
DATA, END, ABORT, OPEN, PING, RETIRE, CONNECTED = range(7)
SENDS_CONNECTED = 1  # a feature bit
UNREACHABLE, RESET, STOPPING, REVOKED, NO_SERVICE, BUSY, KEY_IN_USE = range(1, 8)
CIPHERS = (AES_OCB, AEGIS, AES_GCM, CHACHA)  # this server's preference
INSTANCE = os.urandom(8)

Address = tuple[str, int]


def open_data(service: str = "default", origin: tuple[Address, Address] | None = None) -> bytes:
    """The data of an OPEN. The origin is the user's address, then the one that the user dialled."""
    hosts = b"".join(ip_address(host).packed for host, _ in origin or [])
    ports = b"".join(port.to_bytes(2, "big") for _, port in origin or [])
    return bytes([len(service)]) + service.encode() + hosts + ports


def exported_key(link: Link) -> bytes:
    """For the service `_key`, opened before the first rekey."""
    return mac(link.handshake.split()[0], b"nhkex export")


def identity_file(secret: bytes) -> str:
    return f"NHKEX-SECRET-1:{base64.b64encode(secret).decode()}\n"


def public_file(secret: bytes) -> str:
    return f"nhkex-public-1:{base64.b64encode(public_of(secret)).decode()}\n"


def dial(
    sock: socket,
    key: Key,
    scheme: str = "newhope",
    use: int = FORWARD,
    ciphers: int = CHACHA,
    keepalive: int = 25,
    *,
    features: int = 0,
    instance: bytes = INSTANCE,
    x25519: bytes | None = None,
    coins: bytes | None = None,
) -> Link:
    """The link is not confirmed until the caller sends a record."""
    state = Handshake(make_header(use, scheme, key, VERSION), key, x25519, coins)
    payload1 = bytes([ciphers]) + keepalive.to_bytes(2, "big") + bytes([features]) + instance
    sock.sendall(state.header + state.write1(payload1))
    if reason := read_exactly(sock, 1)[0]:
        raise Refused(reason)
    payload2 = state.read2(read_exactly(sock, state.sizes[1]))
    link = Link(sock, state, payload2, client=True)
    require(link.cipher in CIPHERS and link.cipher & ciphers, "cipher not offered")
    require(1 <= link.keepalive <= keepalive, "keepalive out of range")
    require(not payload2[3] & ~features, "feature not offered")
    return link


def answer(
    sock: socket,
    key: Key,
    ciphers: int = CHACHA,
    keepalive: int = 25,
    *,
    features: int = 0,
    x25519: bytes | None = None,
    coins: bytes | None = None,
) -> Link:
    """Takes any scheme and either use. The first receive() is the client's confirmation."""
    header = read_exactly(sock, 15)
    try:
        check_header(header, {FORWARD, REVERSE}, key, VERSION)
        state = Handshake(header, key, x25519, coins)
        try:
            payload1 = state.read1(read_exactly(sock, state.sizes[0]))
        except ValueError:
            raise Refused(4) from None
    except Refused as refusal:
        sock.sendall(bytes([refusal.reason]))
        raise
    cipher = next((bit for bit in CIPHERS if bit & ciphers & payload1[0]), 0)
    period = min(keepalive, int.from_bytes(payload1[1:3], "big"))
    require(cipher and period, "no common cipher, or a keepalive of 0")
    payload2 = bytes([cipher]) + period.to_bytes(2, "big") + bytes([features & payload1[3]])
    sock.sendall(b"\0" + state.write2(payload2))
    return Link(sock, state, payload2, client=False)


def await_open(link: Link) -> bytes:
    """Plays the side that does not open: answers each PING, and returns the data of the OPEN."""
    while True:
        type, data = link.receive()
        if type == OPEN:
            return data
        require(type == PING or (type, data) == (DATA, b""), f"record {type} on a spare link")
        if type == PING:
            link.send(DATA)


# The cases of tests/vectors/tunnel.txt


def keys(case: dict[str, bytes]) -> tuple[Key, Key]:
    if "key" in case:
        return case["key"], case["key"]
    first, second = case["offer_identity"], case["accept_identity"]
    return Pair(first, public_of(second), True), Pair(second, public_of(first), False)


def outputs(case: dict[str, bytes]) -> dict[str, bytes]:
    (my_key, their_key), use, scheme = keys(case), case["use"][0], NAMES[case["scheme"][0]]
    mine, theirs = (
        {s: case[f"{side}_{s}"] for s in ("x25519", "coins")} for side in ("offer", "accept")
    )
    if use == FILES:
        offer, state = channel.file_offer(scheme, my_key, **mine)
        reply, *agreed = channel.file_accept(offer, their_key, **theirs)
        require(channel.file_finalize(state, reply) == tuple(agreed), "the two sides differ")
        found = {
            "offer_file_sha256": sha256(offer.encode()),
            "reply_file_sha256": sha256(reply.encode()),
        }
    else:
        near, far = socketpair()
        ciphers, keepalive = (
            case["client_ciphers"][0],
            int.from_bytes(case["client_keepalive"], "big"),
        )
        allowed, period = case["server_ciphers"][0], int.from_bytes(case["server_keepalive"], "big")
        with ThreadPoolExecutor() as pool, near, far:
            pending = pool.submit(answer, far, their_key, allowed, period, **theirs)
            client = dial(
                near, my_key, scheme, use, ciphers, keepalive, instance=case["instance"], **mine
            )
            server, state = pending.result(), client.handshake
        found = {"exported": exported_key(client)}
        for side, link, peer in ("client", client, server), ("server", server, client):
            for count in range(REKEY_AFTER + 1):
                record = link.seal(DATA, b"nhkex" if count else b"")
                peer.opener(record[2:])
                if count in (0, 1, REKEY_AFTER - 1, REKEY_AFTER):
                    found[f"{side}_record_{count}"] = record
    k1, k2 = state.split()
    digests = {"message1_sha256": sha256(state.message1), "message2_sha256": sha256(state.message2)}
    return {"header": state.header, **digests, "h": state.h, "k1": k1, "k2": k2, **found}
