"""Secrets on disk: who may read them, odd file systems, and runs that are killed."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from shell import DEADLINE, Shell
from support import BUILD, program, wait_until

NOBODY, GROUP = 65534, 4242
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

# Every way to write a secret to the file {}, after Shell.begin and with a key in psk.
SECRET_WRITERS = [
    "keygen -fo {}",
    "keygen --identity -fo {}",
    "derive psk --label x -fo {}",
    "offer -fs {}",
    "accept offer -fk {}",
    "finalize reply -s st -fk {}",
]


@pytest.fixture
def sh(tmp_path):
    shell = Shell(tmp_path)
    shell.ok("keygen -o psk")
    shell.begin()
    return shell


def old_file(sh, name, owner, group, mode):
    sh.write(name, b"old")
    os.chown(sh / name, owner, group)
    (sh / name).chmod(mode)


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o7777


def hidden(folder):
    return sorted(path.name for path in folder.glob(".*"))


@as_root
@pytest.mark.native
@pytest.mark.parametrize("words", SECRET_WRITERS)
def test_a_replaced_secret_keeps_its_readers(sh, words):
    old_file(sh, "old", NOBODY, GROUP, 0o660)
    sh.ok(words.format("old"))
    assert access(sh / "old") == (NOBODY, GROUP, 0o640) and sh.read("old") != b"old"


@as_root
def test_a_replaced_secret_gains_no_readers(sh):
    for mode in (0o600, 0o644):
        old_file(sh, "old", NOBODY, GROUP, mode)
        sh.ok("keygen -fo old")
        assert access(sh / "old") == (NOBODY, GROUP, 0o600)

    (sh / "tmp").mkdir()
    (sh / "tmp").chmod(0o1777)
    old_file(sh, "tmp/planted", NOBODY, GROUP, 0o640)
    sh.ok("keygen -fo tmp/planted")
    assert access(sh / "tmp/planted") == (0, os.getegid(), 0o600)


@as_root
def test_a_redirected_secret_keeps_its_readers(sh):
    old_file(sh, "old", 0, GROUP, 0o640)
    sh.bash("umask 027; nhkex keygen >old; nhkex keygen >new")
    assert (access(sh / "old"), sh.mode("new")) == ((0, GROUP, 0o640), 0o600)


def test_a_replaced_secret_keeps_its_access_list(sh):
    if subprocess.run(["setfacl", "-m", f"u:{NOBODY}:r", sh / "psk"]).returncode:
        pytest.skip("the file system has no access control lists")
    before = sh.bash("getfacl psk").stdout
    assert sh.bash("nhkex keygen -fo psk; getfacl psk").stdout == before


@as_root
@pytest.mark.plain
def test_an_owner_that_cannot_be_kept_is_not_locked_out(sh):
    shutil.copy(BUILD / "nhkex", sh / "nhkex")
    os.chown(sh.folder, NOBODY, NOBODY)
    sh.folder.chmod(0o755)
    old_file(sh, "old", 0, GROUP, 0o640)
    command = ["./nhkex", "keygen", "-fo", "old"]
    result = subprocess.run(command, cwd=sh.folder, user=NOBODY, capture_output=True)
    assert b"owner and group" in result.stderr and result.returncode == 1
    assert sh.read("old") == b"old"


@contextmanager
def mounted(command, folder):
    folder.mkdir()
    result = subprocess.run([*command, folder], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"cannot mount here: {result.stderr}")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["exfat", "bindfs"])
def stick(request, sh, tmp_path_factory):
    """A FUSE mount on which every file has mode 0777, and chmod succeeds without effect."""
    backing = tmp_path_factory.mktemp("backing")
    if request.param == "exfat":
        subprocess.run(["truncate", "-s", "8M", backing / "image"], check=True)
        subprocess.run(["mkfs.exfat", backing / "image"], check=True, capture_output=True)
        command = ["mount", "-t", "exfat-fuse", "-o", "loop", backing / "image"]
    else:
        command = ["bindfs", "--chmod-ignore", "--perms=0777", backing]
    with mounted(command, sh / "stick") as folder:
        yield folder


@as_root
@pytest.mark.plain
def test_no_secret_goes_where_modes_have_no_effect(sh, stick):
    for words in SECRET_WRITERS:
        sh.refused(words.format("stick/secret"), "stick/secret: cannot keep .* private.* 0777")
        assert list(stick.iterdir()) == []
    with open(stick / "out", "wb") as out:
        sh.refused("finalize reply -s st", "cannot keep the key private", stdout=out)
    assert sh.read("stick/out") == b""
    sh.finish()


@as_root
@pytest.mark.plain
def test_messages_go_where_there_are_no_links(sh, stick):
    sh.bash("""
        nhkex offer -s st2 -o stick/offer; nhkex offer -fs st2 -o stick/offer
        nhkex accept stick/offer -k c.key -o stick/reply
        nhkex finalize stick/reply -s st2 | cmp - c.key
    """)
    sh.refused("offer -s st2 -o stick/offer", "already exists")
    assert sorted(path.name for path in stick.iterdir()) == ["offer", "reply"]


@as_root
@pytest.mark.plain
def test_secrets_go_where_there_are_modes_but_no_nameless_files(sh, tmp_path_factory):
    with mounted(["bindfs", tmp_path_factory.mktemp("backing")], sh / "fuse") as folder:
        there = Shell(folder)
        there.begin()
        there.begin("--force")
        there.finish()
        assert (there.mode("a.key"), list(folder.glob(".nhkex-*"))) == (0o600, [])


def follow_advice(sh, result):
    """Runs the command that a warning gives."""
    (command,) = re.findall(r"(?:chmod|install) .*?(?= \(or|\n)", result.stderr.decode())
    sh.bash(command)


@pytest.mark.parametrize("name", ["-my key's", "plain"])
@pytest.mark.parametrize("given", ["{}", "-", "/dev/stdin"])
def test_advice_on_an_exposed_key_can_be_followed(sh, name, given):
    sh.write(name, sh.read("psk"))
    (sh / name).chmod(0o644)
    with open(sh / name, "rb") as key:
        follow_advice(sh, sh.ok(f"offer -s new --psk={shlex.quote(given.format(name))}", stdin=key))
    assert sh.mode(name) == 0o600


@as_root
@pytest.mark.plain
def test_advice_on_a_read_only_mount_can_be_followed(sh):
    (sh / "psk").chmod(0o644)
    with mounted(["mount", "--bind", "-o", "ro", sh.folder], sh / "ro"):
        result = sh.ok("offer -s new --psk ro/psk")
        assert b"read-only mount" in result.stderr
        follow_advice(sh, result)
    assert (sh.read("COPY"), sh.mode("COPY")) == (sh.read("psk"), 0o600)


CHANGING_CALLS = ["write", "fsync", "fallocate", "linkat", "renameat2", "unlinkat", "ftruncate"]


def killed_runs(sh, words):
    """Runs the command again and again, and kills it at each call that changes a file."""
    start = sh.files()
    for call in CHANGING_CALLS:
        for count in range(1, 10):
            for path in sh.folder.iterdir():
                path.unlink()
            for name, data in start.items():
                sh.write(name, data)
            tracer = ["strace", "-o/dev/null", f"-einject={call}:signal=KILL:when={count}"]
            command = [*tracer, *program("nhkex"), *words.split()]
            result = subprocess.run(command, cwd=sh.folder, capture_output=True, timeout=DEADLINE)
            if result.returncode == 0:
                break
            assert result.returncode == -signal.SIGKILL, result.stderr
            yield


@pytest.mark.plain
@pytest.mark.parametrize(
    "words", ["offer -s new -o out", "accept offer -k new -o out", "finalize reply -s st -k new"]
)
def test_a_killed_run_leaves_a_whole_secret_or_none(sh, words):
    outcomes = set()
    for _ in killed_runs(sh, words):
        assert hidden(sh.folder) == []
        outcomes.add(sh.run("inspect new").returncode == 0 if (sh / "new").exists() else None)
    assert outcomes == {None, True}


@pytest.mark.plain
def test_the_next_run_removes_what_a_killed_one_left(sh):
    leftovers = 0
    for _ in killed_runs(sh, "accept offer -fk b.key -o reply"):
        sh.ok("inspect b.key")
        leftovers += len(hidden(sh.folder))
        sh.ok("keygen -o unrelated")
        assert hidden(sh.folder) == []
    assert leftovers > 0


def test_only_leftovers_are_removed(sh):
    os.mkfifo(sh / "fifo")
    sh.write(".nhkex-notes", b"mine")
    sh.write(".nhkex-0123456789abcdef", b"left by release 0.1.0")
    state = sh.read("st")
    with sh.start("offer -fs st -o fifo") as waiting:
        try:
            wait_until(lambda: sh.read("st") != state)
            sh.ok("keygen -o unrelated")
        finally:
            waiting.terminate()
    assert hidden(sh.folder) == [".nhkex-notes"]
    sh.finish()
