"""Known answers for every scheme on every backend, and the reference model as a peer."""

import hashlib
import random
import subprocess

import pytest

import model
from support import ROOT, VECTORS, program

LINES = (ROOT / "tests/library/digests.txt").read_text().splitlines()
DIGESTS = dict(line.split() for line in LINES if not line.startswith("#"))
MLKEM = [name for name in DIGESTS if name.startswith("mlkem")]
RING_SCHEMES = [name for name in DIGESTS if name not in MLKEM]
every_scheme = pytest.mark.parametrize("scheme", DIGESTS)


class Library:
    def __init__(self, process):
        self.process = process
        self.backends = process.stdout.readline().split()[1:]
        assert "portable" in self.backends

    def __call__(self, scheme, step, *arguments):
        """What the step returns on all backends alike."""
        answers = set()
        for backend in self.backends:
            words = [backend, scheme, step, *(argument.hex() for argument in arguments)]
            print(*words, file=self.process.stdin, flush=True)
            answers.add(self.process.stdout.readline())
        (answer,) = answers
        assert answer, "the driver died"
        return tuple(map(bytes.fromhex, answer.split()))


@pytest.fixture(scope="module")
def library():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(program("tests/driver"), text=True, **pipes) as process:
        yield Library(process)
    assert process.returncode == 0


@pytest.mark.plain
@every_scheme
def test_ten_thousand_rounds(library, scheme):
    assert library(scheme, "digest", (10000).to_bytes(2, "big"))[0].hex() == DIGESTS[scheme]


@every_scheme
def test_reference_cases(library, scheme):
    _, *cases = model.read_records(VECTORS / f"{scheme}.txt")
    assert cases
    for case in cases:
        offer, secret = library(scheme, "offer", case["offer_coins"])
        reply, key = library(scheme, "accept", offer, case["accept_coins"])
        assert key == case["key"]
        assert library(scheme, "finalize", secret, reply) == (key,)
        assert library(scheme, "finalize", secret, case["other_reply"]) == (case["other_key"],)


def extremes(count, q, generator):
    """Polynomials that a peer could send to push the lazy sums to their limits."""
    yield from ([value] * count for value in (0, 1, q // 2, q - 1))
    for bit in range(count.bit_length() - 1):
        yield [(q - 1) * (i >> bit & 1) for i in range(count)]
    yield [generator.choice((0, q // 2, q // 2 + 1, q - 1)) for _ in range(count)]


@pytest.mark.parametrize("scheme", RING_SCHEMES)
def test_extreme_messages_match_the_model(library, scheme):
    generator = random.Random(1)
    peer = model.SCHEMES[scheme]
    n, q = (peer.core.n, model.Q) if hasattr(peer, "core") else (peer.n, peer.q)
    width = 16 if getattr(peer, "wide", False) else q.bit_length()
    offer_coins, accept_coins = map(generator.randbytes, peer.coin_sizes)
    offer, secret = library(scheme, "offer", offer_coins)
    assert (offer, secret) == peer.offer(offer_coins)
    reply, _ = peer.accept(offer, accept_coins)
    for values in extremes(n, q, generator):
        start = model.pack(width, model.np.array(values))
        odd_offer = start + offer[len(start) :]
        odd_reply = start + generator.randbytes(len(reply) - len(start))
        expected = peer.accept(odd_offer, accept_coins)
        assert library(scheme, "accept", odd_offer, accept_coins) == expected
        assert library(scheme, "finalize", secret, odd_reply) == (peer.finish(secret, odd_reply),)


@pytest.mark.parametrize("scheme", MLKEM)
def test_extreme_keys_and_ciphertexts_match_the_model(library, scheme):
    generator = random.Random(1)
    peer = model.SCHEMES[scheme]
    count, coins = 256 * peer.rank, generator.randbytes(64)
    ek, dk = library(scheme, "offer", coins)
    assert (ek, dk) == peer.offer(coins)
    keys, ciphertexts = extremes(count, peer.q, generator), extremes(count, 2**peer.du, generator)
    for t, u in zip(keys, ciphertexts, strict=True):
        vector = model.pack(12, model.np.array(t))
        odd_ek = vector + ek[-32:]
        odd_dk = dk[:3] + vector[3:] + dk[len(vector) :]  # all zeros would be a spent secret
        c = model.pack(peer.du, model.np.array(u)) + generator.randbytes(32 * peer.dv)
        assert library(scheme, "accept", odd_ek, coins[:32]) == peer.accept(odd_ek, coins[:32])
        for secret in dk, odd_dk:
            assert library(scheme, "finalize", secret, c) == (peer.finish(secret, c),)


# Seeds for which the first output of SHAKE is not enough, and the model's answer to each.
@pytest.mark.parametrize(
    "scheme, polynomial_bytes, seed, digest",
    [
        ("newhope-tor", 1792, 76591, "0a55ca6c30c2595e"),
        ("newhope512-cpa", 896, 874363, "26b1c3516388a849"),
        ("newhope1024-cca", 1792, 874363, "dd14dc37870ffc54"),
        ("compact1024-7681", 1664, 874363, "8e331caee0ad697d"),
    ],
)
def test_parse_that_needs_more_output(library, scheme, polynomial_bytes, seed, digest):
    offer = bytes(polynomial_bytes) + seed.to_bytes(32, "little")
    reply, key = library(scheme, "accept", offer, bytes(32))
    assert hashlib.sha256(reply + key).hexdigest()[:16] == digest
