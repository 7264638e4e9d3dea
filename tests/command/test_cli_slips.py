"""Slips that must cost no secret, and habits that must work."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from shell import DEADLINE, Shell
from support import program, wait_until

BECH32 = "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"

# The commands that write to the file {}, by the kind of secret that they put there.
WRITERS = {
    "a key": [
        "keygen -o {}",
        "keygen --format hex -o {}",
        "keygen --format raw -o {}",
        "keygen --format age -o {}",
        "derive b.key --label x -o {}",
        "accept offer -k {}",
        "finalize reply -s st -k {}",
    ],
    "an identity": ["keygen --identity -o {}"],
    "the state of an offer": ["offer -s {}"],
    None: ["offer -s new -o {}", "accept offer -k new -o {}"],
}
EVERY_WRITER = [words for writers in WRITERS.values() for words in writers]


@pytest.fixture
def sh(tmp_path):
    shell = Shell(tmp_path)
    shell.begin()
    return shell


def test_a_second_accept_is_told_to_send_the_old_reply(sh):
    advice = "already exists.*send the old reply again"
    for words in ("accept offer -k b.key -o reply", "accept offer -k b.key"):
        assert b"--force" not in sh.refused(words, f"b.key: {advice}").stderr
    sh.refused("accept offer -k new -o reply", f"reply: {advice}")
    sh.finish()


@pytest.mark.native
@pytest.mark.parametrize(
    "held, first", [(kind, words) for kind in WRITERS if kind for words in WRITERS[kind][:4]]
)
def test_a_secret_gives_way_only_to_its_kind_and_force_is_never_advised(sh, held, first):
    sh.ok(first.format("secret"))
    for kind, writers in WRITERS.items():
        for words in (words.format("secret") for words in writers):
            cause = f"secret: already exists, and holds {held}"
            assert b"force" not in sh.refused(words, cause).stderr
            if kind != held:
                sh.refused(f"{words} --force", f"{cause}.* another kind")
    for words in WRITERS[held]:
        before = sh.read("secret")
        sh.ok(f"{words.format('secret')} --force")
        assert sh.read("secret") != before


def test_a_second_keygen_says_how_to_get_the_public_key_back(sh):
    line = "nhkex keygen --identity -o me.id >me.pub"
    first = sh.bash(f"{line}; cat me.pub").stdout
    assert b"nhkex pubkey" in sh.bash(f"! {line}").stderr
    assert sh.ok("pubkey me.id").stdout == first


@pytest.mark.native
@pytest.mark.parametrize("words", EVERY_WRITER)
def test_a_file_from_mktemp_needs_no_force(sh, words):
    name = sh.bash("mktemp -p .").stdout.decode().strip()
    sh.ok(words.format(name))
    assert sh.read(name)
    sh.refused(words.format(name), "already exists")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_an_empty_file_of_another_user_needs_force(sh):
    sh.write("theirs", b"")
    os.chown(sh / "theirs", 65534, 65534)
    sh.refused("keygen -o theirs", "already exists")


@pytest.mark.parametrize(
    "text",
    [
        "[12:01] Bob: {}",
        "<bob> here: {} (my laptop)",
        "My key is {}.",
        "- **{}**",
        '{{"public_key": "{}"}}',
        "[12:00] Bob: I revoked the old one\n[12:01] Bob: {}\n[12:02] Alice: thanks",
    ],
)
def test_a_public_key_is_read_among_other_words(sh, text):
    sh.identities("a", "b")
    sh.write("b.pub", text.format(sh.read("b.pub").decode().strip()).encode())
    sh.ok("offer -fs st -o offer --identity a.id --peer b.pub")
    sh.ok("accept offer -fk b.key -o reply --identity b.id --peer a.pub")
    sh.finish("--identity a.id")


@pytest.mark.parametrize("mark", ["# ", "// ", "; ", "REVOKED ", "disabled on Monday: "])
def test_a_public_key_that_is_struck_out_is_not_read(sh, mark):
    sh.identities("b")
    sh.refused("inspect", "only comments|out of use", mark.encode() + sh.read("b.pub"))


def test_our_own_report_of_a_public_key_is_read(sh):
    made = sh.ok("keygen --identity")
    facts = [
        json.loads(sh.ok("inspect --json", text).stdout) for text in (made.stdout, made.stderr)
    ]
    assert [found["kind"] for found in facts] == ["identity", "public"]
    assert facts[0]["public_key"] == facts[1]["public_key"]


@pytest.mark.parametrize("form", ["hex", "age", "age-pq"])
def test_inspect_and_derive_read_a_key_in_any_text_format(sh, form):
    plain, other = (sh.ok(f"derive b.key --label x --format {f}").stdout for f in ("base64", form))
    facts = json.loads(sh.ok("inspect --json", plain).stdout)
    for text in (other, b"# " + b"a long comment " * 200 + b"\r\n" + other):
        assert json.loads(sh.ok("inspect --json", text).stdout) == facts | {"kind": f"{form}-key"}
        assert sh.ok("derive --label y", text).stdout == sh.ok("derive --label y", plain).stdout
    sh.refused("accept -k new", "this is a key, but an offer", other)


def test_what_only_looks_like_a_key_is_not_derived_from(sh):
    age = sh.ok("keygen --format age").stdout.decode()
    for place in (20, 67, 70):
        changed = age[:place] + BECH32[BECH32.index(age[place]) ^ 1] + age[place + 1 :]
        sh.refused("derive --label x", "age, but is cut or damaged", changed.encode())
    sh.refused("derive --label x", "all zeros", b"0" * 64)
    fingerprint = os.urandom(32).hex(" ", 2)
    sh.refused("derive --label x", "too long", fingerprint.encode())


def test_the_post_quantum_identity_is_bech32_of_the_same_bytes(sh):
    raw, age = (sh.ok(f"derive b.key --label x --format {f}").stdout for f in ("raw", "age-pq"))
    prefix, _, letters = age.decode().strip().rpartition("1")
    digits = [BECH32.index(letter) for letter in letters]
    assert prefix == "AGE-SECRET-KEY-PQ-"
    assert int("".join(f"{d:05b}" for d in digits[:-6]), 2) == int.from_bytes(raw, "big") << 4

    lower, check = prefix.lower().encode(), 1
    generator = [0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3]
    for value in [c >> 5 for c in lower] + [0] + [c & 31 for c in lower] + digits:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ value
        for bit, word in enumerate(generator):
            check ^= word * (top >> bit & 1)
    assert check == 1


def test_keygen_can_be_quiet(sh):
    for words in ("keygen -q", "keygen --identity -q"):
        made = sh.ok(words)
        assert (made.stderr, sh.ok("inspect -q", made.stdout).stderr) == (b"", b"")


@pytest.mark.plain
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("words", ["accept fifo -k new", "offer -fs st -o fifo"])
def test_a_signal_ends_a_waiting_process_1(sh, words, number):
    """Both wait for the other end of the FIFO, the second with its state already in place."""

    def waiting_child():
        children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        return [int(p) for p in children if "(nhkex) S" in Path(f"/proc/{p}/stat").read_text()]

    os.mkfifo(sh / "fifo")
    before = sh.files()
    command = ["unshare", "--user", "--map-root-user", "--pid", "--kill-child"]
    with subprocess.Popen(
        [*command, *program("nhkex"), *words.split()],
        cwd=sh.folder,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as parent:
        try:
            os.kill(wait_until(waiting_child)[0], number)
            assert parent.wait(DEADLINE) == 128 + number
        finally:
            parent.kill()
    assert sh.files() == before
