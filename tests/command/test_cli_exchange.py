"""Exchanges that succeed: every scheme, every way to pass a key, and the reference model."""

import base64
import hashlib
import json
import os
import shutil

import pytest

import channel
import model
from shell import STRONG, WEAK, Shell, fingerprints
from support import ROOT

STORED = ROOT / "tests/stored"


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


def test_pipeline_gives_both_sides_one_private_key(sh):
    line = "nhkex offer -s st | nhkex accept -k b.key | nhkex finalize -s st -k a.key"
    result = sh.bash(f"umask 0; {line}")
    assert sorted(sh.files()) == ["a.key", "b.key"]
    assert sh.read("a.key") == sh.read("b.key") == base64.b64encode(sh.key("a.key")) + b"\n"
    assert (len(sh.key("a.key")), sh.mode("a.key"), sh.mode("b.key")) == (32, 0o600, 0o600)
    first, second = fingerprints(result.stderr)
    assert first == second
    assert result.stderr.count(b"unauthenticated") == 2

    sh.bash(line.replace(".key", ".next"))
    assert sh.key("a.next") != sh.key("a.key")


@pytest.mark.parametrize("scheme", STRONG + WEAK)
@pytest.mark.parametrize("raw", ["", pytest.param("--raw", marks=pytest.mark.native)])
def test_scheme(sh, scheme, raw):
    named = f"{raw} --scheme {scheme}"
    offer = sh.ok(f"offer -s st {named}").stdout
    if scheme in WEAK and not raw:
        sh.refused("accept -k b.key", f"weaker.*--scheme {scheme}", offer)
    reply = sh.ok(f"accept -k b.key {named if raw or scheme in WEAK else ''}", offer).stdout
    assert sh.ok("finalize -s st", reply).stdout == sh.read("b.key")
    assert offer.startswith(b"-----BEGIN NHKEX OFFER-----\n") != bool(raw)


def test_key_from_file_standard_input_or_pipe(sh):
    result = sh.bash("""
        nhkex keygen -o psk
        nhkex offer -s st --psk - <psk | nhkex accept --psk <(cat psk) -k b.key -o reply
        nhkex finalize reply -s st -k a.key
        nhkex offer -s st --psk psk -o offer
        cat psk | nhkex accept offer --psk /dev/stdin -k /dev/null | nhkex finalize -s st -k c.key
    """)
    assert sh.key("a.key") == sh.key("b.key")
    assert result.stderr.count(b"(authenticated by") == 4
    assert not any(sh.read(name).strip() in result.stderr for name in ("psk", "a.key"))


def test_exposed_key_draws_a_warning_unless_quiet(sh):
    sh.ok("keygen -o psk")
    (sh / "psk").chmod(0o640)
    assert sh.ok("offer -fs st --psk psk").stderr == b""
    (sh / "psk").chmod(0o644)
    assert b"chmod 600 psk" in sh.ok("offer -fs st --psk psk").stderr
    line = "nhkex offer -qfs st --psk psk | nhkex accept -qk b --psk psk | nhkex finalize -qs st"
    assert sh.bash(line).stderr == b""


def test_formats_hold_one_key_and_only_base64_is_read_back(sh):
    sh.ok("offer -s st -o offer")
    sh.ok("accept offer -k hex --format hex -o reply")
    sh.ok("finalize reply -s st -k raw --format=raw")
    assert sh.read("hex") == sh.read("raw").hex().encode() + b"\n"
    sh.refused("offer -s st --psk hex", "hex: this key is in hex.*base64")
    sh.refused("offer -s st --psk raw", "raw: .*raw key.*base64")
    assert len(sh.ok("keygen --format raw").stdout) == 32


@pytest.mark.parametrize("scheme", ["newhope", "newhope-simple", "newhope1024-cca", "mlkem768"])
@pytest.mark.parametrize("keyed", [False, True])
def test_reference_channel_in_both_roles(sh, scheme, keyed):
    psk, option = (os.urandom(32), "--psk psk") if keyed else (bytes(32), "")
    sh.write("psk", base64.b64encode(psk))

    offer = sh.ok(f"offer -s st --scheme {scheme} {option}").stdout
    reply, key, fingerprint = channel.file_accept(offer.decode(), psk)
    result = sh.ok("finalize -s st --format raw", reply.encode())
    assert (result.stdout, fingerprints(result.stderr)) == (key, [fingerprint.hex(" ", 2)])

    offer, state = channel.file_offer(scheme, psk)
    result = sh.ok(f"accept -k b.key {option}", offer.encode())
    key, fingerprint = channel.file_finalize(state, result.stdout.decode())
    assert (sh.key("b.key"), fingerprints(result.stderr)) == (key, [fingerprint.hex(" ", 2)])


@pytest.mark.parametrize("scheme", ["newhope", "newhope512-cca", "compact1024-3329", "mlkem1024"])
def test_reference_scheme_in_both_roles(sh, scheme):
    kem = model.SCHEMES[scheme]
    offer = sh.ok(f"offer -s st --raw --scheme {scheme}").stdout
    reply, key = kem.accept(offer, os.urandom(kem.coin_sizes[1]))
    assert sh.ok("finalize -s st --format raw", reply).stdout == key

    offer, secret = kem.offer(os.urandom(kem.coin_sizes[0]))
    reply = sh.ok(f"accept -k b.key --raw --scheme {scheme}", offer).stdout
    assert sh.key("b.key") == kem.finish(secret, reply)


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.state")))
@pytest.mark.parametrize("backend", ["", "portable"])
def test_stored_state_still_opens(sh, name, backend):
    """Each was written by the first release that had its format. Never make them again."""
    identity = STORED / f"{name}.id"
    words = "finalize -s st" + f" --identity '{identity}'" * identity.exists()
    shutil.copy(STORED / f"{name}.state", sh / "st")
    reply = (STORED / f"{name}.reply").read_bytes()
    key = sh.ok(words, reply, env={**os.environ, "NHKEX_BACKEND": backend}).stdout
    assert f"{hashlib.sha256(key).hexdigest()}  {name}\n" in (STORED / "keys.sha256").read_text()


def test_stored_identity_and_public_key_still_open(sh):
    def facts(suffix):
        return json.loads(sh.ok(f"inspect --json '{STORED}/identities.{suffix}'").stdout)

    state = facts("state")
    assert (state["public_key"], state["peer"]) == tuple(
        facts(s)["public_key"] for s in ("id", "pub")
    )


def test_inspect_ties_the_files_together_and_shows_no_secret(sh):
    sh.ok("keygen -o psk")
    sh.begin("--psk psk --scheme newhope-simple")
    kinds = {"offer": "offer", "reply": "reply", "st": "state", "psk": "key"}
    facts = {name: json.loads(sh.ok(f"inspect {name} --json").stdout) for name in kinds}
    assert {name: found["kind"] for name, found in facts.items()} == kinds
    assert len({found["key_id"] for found in facts.values()}) == 1
    for name in "offer", "reply", "psk":
        from_windows = sh.read(name).replace(b"\n", b"\r\n")
        assert json.loads(sh.ok("inspect --json", from_windows).stdout) == facts[name]
    assert facts.pop("psk")["scheme"] is None
    ((scheme, size, offer_id),) = {
        (f["scheme"], f["reply_bytes"], f["offer_id"]) for f in facts.values()
    }
    assert (scheme, size) == ("newhope-simple", 2176)

    assert offer_id.encode() in sh.ok("inspect", sh.read("st")).stdout
    text = sh.ok("inspect psk").stdout
    assert sh.read("psk")[:8] not in text and sh.key("psk").hex()[:8].encode() not in text
    sh.finish()
