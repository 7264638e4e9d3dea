"""The ML-KEM of Python's `cryptography` agrees on keys through --raw, in both roles."""

import pytest
from cryptography.hazmat.primitives.asymmetric import mlkem

from shell import Shell, flipped

ROUNDS = 5
each_size = pytest.mark.parametrize("size", [768, 1024])


@each_size
def test_they_offer(tmp_path, size):
    sh = Shell(tmp_path)
    for _ in range(ROUNDS):
        theirs = getattr(mlkem, f"MLKEM{size}PrivateKey").generate()
        offer = theirs.public_key().public_bytes_raw()
        reply = sh.ok(f"accept -fk key --raw --scheme mlkem{size}", offer).stdout
        assert theirs.decapsulate(reply) == sh.key("key")


@each_size
def test_we_offer(tmp_path, size):
    sh = Shell(tmp_path)
    for round_ in range(ROUNDS + 1):
        offer = sh.ok(f"offer -s st --raw --scheme mlkem{size}").stdout
        theirs = getattr(mlkem, f"MLKEM{size}PublicKey").from_public_bytes(offer)
        key, reply = theirs.encapsulate()
        honest = round_ < ROUNDS
        ours = sh.ok("finalize -s st --format raw", reply if honest else flipped(reply, 0)).stdout
        assert len(ours) == 32 and (ours == key) == honest
