"""Identities and public keys in file exchanges, and keys that are derived for other programs."""

import base64
import json
import os
import re
import subprocess

import pytest

import channel
from shell import Shell, fingerprints, flipped, rewritten

SECRET, PUBLIC = b"NHKEX-SECRET-1:", b"nhkex-public-1:"
PRIME = 2**255 - 19
ORDER_EIGHT = bytes.fromhex("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800")


@pytest.fixture
def sh(tmp_path):
    shell = Shell(tmp_path)
    shell.identities("a", "b")
    return shell


def key_in(line):
    return base64.b64decode(line.split(b":")[1])


def public_line(key):
    return PUBLIC + base64.b64encode(key) + b"\n"


def test_keygen_and_pubkey(sh):
    assert re.fullmatch(SECRET + rb"[\w+/]{43}=\n", sh.read("a.id")) and sh.mode("a.id") == 0o600
    assert sh.read("a.pub") == public_line(channel.public_of(key_in(sh.read("a.id"))))
    assert sh.ok("pubkey a.id").stdout == sh.read("a.pub") != sh.read("b.pub")
    made = sh.ok("keygen --identity")
    assert sh.ok("pubkey", made.stdout).stdout in made.stderr
    with open("/dev/full", "wb") as full:
        sh.refused("keygen --identity -fo a.id", "No space", stdout=full)


def test_exchange(sh):
    result = sh.bash("""
        nhkex offer -s st --identity a.id --peer <(sed 's/$/ Bob, on the board/' b.pub) |
            nhkex accept -k b.key --identity b.id --peer a.pub -o reply
        cp st kept
        nhkex finalize reply -s st --identity - -k a.key <a.id
    """)
    assert sh.key("a.key") == sh.key("b.key")
    assert result.stderr.count(b"(authenticated by the identities)") == 2
    assert key_in(sh.read("a.id")) not in sh.read("kept")


@pytest.mark.parametrize("scheme", ["newhope", "newhope-simple", "mlkem768"])
def test_reference_channel_in_both_roles(sh, scheme):
    secret, peer = key_in(sh.read("b.id")), key_in(sh.read("a.pub"))
    keys = "--identity a.id --peer b.pub"

    offer = sh.ok(f"offer -s st --scheme {scheme} {keys}").stdout
    reply, key, fingerprint = channel.file_accept(offer.decode(), channel.Pair(secret, peer, False))
    result = sh.ok("finalize -s st --format raw --identity a.id", reply.encode())
    assert (result.stdout, fingerprints(result.stderr)) == (key, [fingerprint.hex(" ", 2)])

    offer, state = channel.file_offer(scheme, channel.Pair(secret, peer, True))
    result = sh.ok(f"accept -k a.key {keys}", offer.encode())
    key, fingerprint = channel.file_finalize(state, result.stdout.decode())
    assert (sh.key("a.key"), fingerprints(result.stderr)) == (key, [fingerprint.hex(" ", 2)])


@pytest.mark.native
def test_a_key_of_another_kind_is_named(sh):
    sh.ok("keygen -o psk")
    sh.begin_with_identities()
    kinds = {"psk": "a pre-shared key", "a.id": "an identity", "b.pub": "a public key"}
    places = {
        "offer -s new --psk {}": "psk",
        "derive {} --label x": "psk",
        "offer -s new --identity {} --peer b.pub": "a.id",
        "finalize reply -s st --identity {}": "a.id",
        "pubkey {}": "a.id",
        "accept offer -k new --identity b.id --peer {}": "b.pub",
    }
    for words, wanted in places.items():
        for given in kinds.keys() - {wanted}:
            cause = f"{given}: this is {kinds[given]}.* but {kinds[wanted]} is needed"
            assert sh.read(given)[-20:-2] not in sh.refused(words.format(given), cause).stderr
    sh.refused("accept a.id -k new", "this is an identity")
    sh.refused("finalize a.pub -s st --identity a.id", "this is a public key")
    sh.refused("offer -s new --psk -", "format of age", sh.ok("keygen --format age").stdout)
    sh.finish("--identity a.id")


@pytest.mark.native
def test_wrong_or_missing_keys_spend_no_state(sh):
    sh.identities("c")
    sh.ok("keygen -o psk")
    sh.begin_with_identities()
    for keys in ("b.id --peer c.pub", "c.id --peer a.pub", "a.id --peer b.pub"):
        sh.refused(f"accept offer -k new --identity {keys}", "not from the peer in .* identity in")
    sh.refused("accept offer -k new", "--identity and --peer")
    sh.refused("accept offer -k new --psk psk", "or with an identity")
    sh.ok("offer -s plain -o keyless")
    sh.refused("accept keyless -k new --identity b.id --peer a.pub", "without an identity")

    mine = re.escape(sh.read("a.pub").decode().strip())
    sh.refused("finalize reply -s st", f"give --identity .*{mine}")
    sh.refused("finalize reply -s st --identity b.id", f"b.id: .*another identity.*{mine}")
    sh.refused("finalize reply -s st --identity absent", "absent: .*No such file")
    sh.refused("finalize reply -s plain --identity a.id", "made without an identity")
    forged = rewritten(sh.read("reply"), lambda body: flipped(body, 100))
    sh.refused("finalize -s st --identity a.id", "forged", forged)
    sh.finish("--identity a.id")


@pytest.mark.native
def test_bad_public_keys(sh):
    line = sh.read("b.pub")
    invalid = [bytes(32), ORDER_EIGHT, flipped(key_in(line), 31, 0x80)]
    invalid += [number.to_bytes(32, "little") for number in (1, PRIME - 1, PRIME + 9)]
    cases = [("not a valid public key", public_line(key)) for key in invalid] + [
        ("too short", line[:-5]),
        ("too long", line.strip() + b"x"),
        ("more than one key", line + sh.read("a.pub")),
        ("only comments", b"# " + line),
        ("other text stands before", b"revoked: " + line),
        ("version", line.replace(b"-1:", b"-2:")),
        ("prefix is missing", line[3:]),
    ]
    for cause, text in cases:
        sh.write("bad", text)
        sh.refused("offer -s st --identity a.id --peer bad", f"bad: .*{cause}")
        assert sh.run("inspect bad").returncode == 1
    sh.refused("offer -s st --identity a.id --peer a.pub", "a.pub: .*your own public key")
    sh.refused("offer -s st --identity a.id --peer -", "is secret", line + sh.read("b.id"))


def test_a_public_key_in_a_mail(sh):
    line = sh.read("b.pub").capitalize()[:15] + sh.read("b.pub")[15:]
    sh.write("b.pub", b"Hi Alice,\n\nhere it is:\n\n    " + line + b"\nBob\n")
    sh.begin_with_identities()
    sh.finish("--identity a.id")


@pytest.mark.native
def test_wrong_usage(sh):
    line = sh.read("b.pub").decode().strip()
    keys = "--identity a.id --peer b.pub"
    for words, cause in {
        "offer -s st --identity a.id": "--identity needs --peer",
        "accept -k key --peer a.pub": "--peer needs --identity",
        f"offer -s st {keys} --psk a.id": "one kind of key",
        f"offer -s st {keys} --raw --scheme newhope": "--raw excludes --identity",
        f"offer -s st --identity a.id --peer {line}": "save the line in a file",
        f"offer -fs a.id {keys}": "replace an input",
        f"accept b.id -fk b.pub {keys}": "replace an input",
        "finalize -s st --identity a.id -fk a.id": "replace an input",
        "offer -s st --identity - --peer /dev/stdin": "both come from standard input",
        "finalize -s st --identity -": "both come from standard input",
        "keygen --identity --format hex": "excludes --format",
        "derive a.id": "--label is required",
    }.items():
        sh.refused(words, cause, status=2)


def test_unsafe_modes_draw_a_warning(sh):
    offer = "offer -fs st --identity a.id --peer b.pub"
    (sh / "b.pub").chmod(0o644)
    assert sh.ok(offer).stderr == b""
    (sh / "a.id").chmod(0o644)
    (sh / "b.pub").chmod(0o666)
    assert re.search(rb"chmod 600 a.id.*\n.*chmod 644 b.pub", sh.ok(offer).stderr)


def test_inspect(sh):
    sh.begin_with_identities()
    a, b = (sh.read(name).decode().strip() for name in ("a.pub", "b.pub"))
    identity, public, state = (
        json.loads(sh.ok(f"inspect {name} --json").stdout) for name in ("a.id", "b.pub", "st")
    )
    assert identity == {"kind": "identity", "scheme": None, "public_key": a}
    assert public == {"kind": "public", "scheme": None, "public_key": b}
    assert (state["version"], state["public_key"], state["peer"]) == (2, a, b)


@pytest.mark.parametrize("label", ["backup", "\u00e9 \u4e2d", "x" * 500, "A" * 42 + "E="], ids=len)
def test_derive_equals_openssl(sh, label):
    sh.ok("keygen -o psk")
    command = ["openssl", "kdf", "-binary", "-keylen", "32", "-kdfopt", "digest:SHA256"]
    command += ["-kdfopt", f"hexkey:{sh.key('psk').hex()}", "-kdfopt", f"info:{label}", "HKDF"]
    wanted = subprocess.check_output(command)
    sh.ok(f"derive psk --label '{label}' -o derived")
    assert (sh.key("derived"), sh.mode("derived")) == (wanted, 0o600)
    assert sh.ok(f"derive --label '{label}' --format raw", sh.read("psk")).stdout == wanted
    sh.refused("derive psk --label x -fo psk", "replace an input", status=2)


def test_a_file_goes_through_age(sh):
    sh.write("plain", os.urandom(100_000))
    sh.bash("""
        nhkex offer -s st | nhkex accept -k b.key | nhkex finalize -s st -k a.key
        nhkex derive a.key --label files --format age -o a.age
        age -e -i a.age -o sealed plain
        age -d -i <(nhkex derive b.key --label files --format age) -o opened sealed
        if age -d -i <(nhkex derive b.key --label other --format age) sealed; then exit 1; fi

        nhkex offer -s st | nhkex accept -k c.age --format age |
            nhkex finalize -s st -k d.age --format age
        age -e -i c.age plain | age -d -i d.age | cmp - plain
        age-keygen -y <(nhkex keygen --format age)
    """)
    assert sh.read("opened") == sh.read("plain")


def test_the_age_identity_holds_the_same_bytes(sh):
    sh.ok("keygen -o psk")
    raw, age = (sh.ok(f"derive psk --label x --format {form}").stdout for form in ("raw", "age"))
    digits = age.removeprefix(b"AGE-SECRET-KEY-1")[:52]
    alphabets = b"QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
    assert base64.b32decode(digits.translate(bytes.maketrans(*alphabets)) + b"====") == raw
