"""What the commands do to files: all outputs or none, and a state used once."""

import os
import pty
import resource
import shutil
import signal
import subprocess

import pytest

from shell import DEADLINE, Shell, flipped, rewritten
from support import BUILD, wait_until


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def terminal():
    master, slave = pty.openpty()
    yield master, slave
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("umask", ["0", "0277"])
def test_secrets_are_private_whatever_the_umask(sh, umask):
    sh.bash(f"umask {umask}; nhkex offer -s st -o offer; nhkex keygen -o a; nhkex keygen >b")
    assert [sh.mode(name) for name in ("st", "a", "b")] == [0o600] * 3
    assert sh.mode("offer") == 0o666 & ~int(umask, 8)


def test_existing_files_need_force(sh):
    sh.begin()
    sh.write("old", b"old")
    os.symlink("nowhere", sh / "dangling")
    for words in (
        "offer -s old",
        "offer -s new -o old",
        "accept offer -k old",
        "accept offer -k new -o old",
        "finalize reply -s st -k old",
        "keygen -o old",
        "keygen -o dangling",
    ):
        sh.refused(words, "(old|dangling): already exists.*--force")


def test_force_replaces_the_name_and_not_the_contents(sh):
    sh.write("old", b"old")
    (sh / "old").chmod(0o666)
    os.link(sh / "old", sh / "hard")
    os.symlink("old", sh / "soft")
    for name in ("hard", "soft"):
        sh.ok(f"keygen -fo {name}")
        assert (len(sh.key(name)), sh.mode(name)) == (32, 0o600)
    assert sh.read("old") == b"old"
    assert sorted(sh.files()) == ["hard", "old", "soft"]


def test_a_secret_shares_nothing_and_no_input_is_replaced(sh):
    sh.ok("keygen -o psk")
    sh.begin("--psk psk")
    os.symlink(".", sh / "here")
    os.link(sh / "psk", sh / "twin")
    accept = "accept offer --psk psk -f"
    for words in ("-k -", "-k /dev/stdout", "-k /dev/fd/1 -o -", "-k new -o here/new"):
        sh.refused(f"{accept} {words}", "is secret", status=2)
    sh.refused("offer -s -", "is secret", status=2)
    with open(sh / "out", "wb") as out:
        sh.refused(f"{accept} -k out", "is secret", status=2, stdout=out)

    for words in ("-k offer", "-k new -o ./offer", "-k psk", "-k new -o twin"):
        sh.refused(f"{accept} {words}", "replace an input", status=2)
    for words in ("finalize reply -fs st -k st", "finalize reply -fs st -k reply"):
        sh.refused(words, "replace an input", status=2)
    sh.refused("offer -fs psk --psk psk", "replace an input", status=2)
    with open(sh / "reply", "rb") as reply:
        sh.refused("finalize -fs st -k reply", "replace an input", status=2, stdin=reply)
    sh.finish()


def test_streams_as_outputs(sh):
    sh.bash("""
        nhkex offer -s /dev/null -o /dev/null
        nhkex offer -s >(cat >st) -o offer; wait $!
        mkfifo key.fifo reply.fifo
        { cat key.fifo >b.key; cat reply.fifo >reply; } &
        nhkex accept offer -f -k key.fifo -o reply.fifo; wait $!
        nhkex finalize reply -s st -k /dev/fd/3 3>a.key
        test -p key.fifo -a -c /dev/null
    """)
    assert sh.key("a.key") == sh.key("b.key")


def test_unwritable_outputs_leave_everything_as_it_was(sh, closed_pipe):
    sh.begin()
    for words in ("offer -fs st", "offer -s new", "accept offer -fk b.key", "finalize reply -s st"):
        sh.refused(words, "standard output: .*Broken pipe", stdout=closed_pipe)
        with open("/dev/full", "wb") as full:
            sh.refused(words, "standard output: .*No space", stdout=full)
    sh.refused("accept offer -k /dev/full -o new", "No space")
    sh.refused("accept offer -k new -o absent/reply", "absent/reply: .*No such file")
    sh.refused("finalize reply -s st -k absent/key", "absent/key: .*No such file")
    sh.refused("finalize reply -s st -k absent/", "No such file")
    sh.refused("finalize reply -s st -fk .", "directory")
    sh.refused("finalize reply -s st", "Bad file descriptor", preexec_fn=lambda: os.close(1))
    sh.refused("finalize -s st", "input: .*Bad file descriptor", preexec_fn=lambda: os.close(0))
    with open("/dev/full", "wb") as full:
        sh.refused("inspect offer", "No space", stdout=full)
    listing = sh.run("inspect offer", stdout=closed_pipe)
    assert (listing.returncode, listing.stderr) == (1, b"")
    sh.finish()


def test_no_room_for_a_file(sh):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    sh.begin()
    for words in ("offer -fs st", "accept offer -k new", "finalize reply -s st -k new"):
        sh.refused(words, "too large", preexec_fn=limit)
    with open(sh / "out", "wb") as out:
        sh.refused("finalize reply -s st", "too large", preexec_fn=limit, stdout=out)
    sh.finish()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_puts_the_old_file_back(sh, number):
    sh.write("st", b"old")
    os.mkfifo(sh / "fifo")
    with sh.start("offer -fs st -o fifo") as process:
        try:
            wait_until(lambda: sh.read("st") != b"old")
        finally:
            process.send_signal(number)
        assert process.wait(DEADLINE) == -number
    assert sh.files() == {"st": b"old", "fifo": None}


def test_terminal_takes_text_only(sh, terminal):
    master, slave = terminal
    sh.begin()
    for words in ("offer -s new --raw --scheme newhope", "keygen --format raw", "offer -s - -o x"):
        sh.refused(words, "terminal.*binary.*redirect", stdout=slave)
    sh.refused(f"keygen --format raw -o {os.ttyname(slave)}", "terminal")
    sh.refused("finalize reply -s st --format raw", "terminal", stdout=slave)

    os.write(master, sh.read("reply") + b"\x04")
    assert b"Ctrl-D" in sh.ok("finalize -s st", stdin=slave, stdout=slave).stderr
    shown = b""
    while sh.read("b.key").strip() not in shown:
        shown += os.read(master, 8192)


def test_failed_upstream_is_named_downstream(sh):
    sh.write("b.key", b"old")
    line = "nhkex offer -s st | nhkex accept -k b.key | nhkex finalize -s st -k a.key"
    errors = sh.bash(f"! {line}").stderr
    assert b"b.key: already exists" in errors and b"did 'nhkex accept' fail?" in errors
    assert sh.read("b.key") == b"old" and not (sh / "a.key").exists()


def test_state_is_used_once_under_any_name(sh):
    sh.begin()
    os.link(sh / "st", sh / "hard")
    os.symlink("st", sh / "soft")
    assert sh.ok("finalize reply -s soft").stdout == sh.read("b.key")
    assert not (sh / "st").exists()
    for name in ("st", "soft", "hard"):
        sh.refused(f"finalize reply -s {name}", "has been used")


def test_output_that_appears_during_the_wait_leaves_the_state(sh):
    sh.begin()
    os.mkfifo(sh / "fifo")
    with sh.start("finalize fifo -s st -k late") as process:
        with open(sh / "fifo", "wb") as fifo:
            sh.write("late", b"mine")
            fifo.write(sh.read("reply"))
        assert b"late: already exists" in process.stderr.read()
    assert (process.returncode, sh.read("late")) == (1, b"mine")
    sh.finish()


def test_failure_after_the_checks_spends_the_state(sh):
    sh.begin()
    bad = rewritten(sh.read("reply"), lambda body: flipped(body, -1))
    result = sh.run("finalize -s st -k a.key", bad)
    assert (result.returncode, sorted(sh.files())) == (1, ["b.key", "offer", "reply"])
    assert b"state is spent" in result.stderr


@pytest.mark.native
@pytest.mark.parametrize("attempt", range(3))
def test_one_of_racing_runs_gets_the_secret(sh, attempt):
    sh.begin()
    os.link(sh / "st", sh / "hard")
    names = ["st", "hard"] * 2
    runs = [
        sh.start(f"finalize -s {name} -k key{i}", stdin=subprocess.PIPE)
        for i, name in enumerate(names)
    ]
    for run in runs:
        run.stdin.write(sh.read("reply"))
        run.stdin.flush()
    for run in runs:
        run.stdin.close()
    for run in runs:
        run.stderr.read()
    assert sorted(run.wait(DEADLINE) for run in runs) == [0, 1, 1, 1]
    (winner,) = set(sh.files()) - {"st", "hard", "offer", "reply", "b.key"}
    assert sh.read(winner) == sh.read("b.key")


@pytest.mark.plain
def test_permissions_of_an_ordinary_user(sh):
    shutil.copy(BUILD / "nhkex", sh / "nhkex")
    sh.folder.chmod(0o777)
    script = """
        umask 077; mkdir locked; ./nhkex keygen -o psk
        ./nhkex offer -s locked/st --psk psk | ./nhkex accept --psk <(cat psk) -k b.key -o reply
        chmod 400 locked/st; chmod 500 locked
        ./nhkex finalize reply -s locked/st -k locked/a.key && exit 1
        ./nhkex finalize reply -s locked/st -k a.key && exit 1
        chmod 700 locked
        ./nhkex finalize reply -s locked/st -k >(cat >a.key); wait $!
    """
    user = {"user": 65534} if os.getuid() == 0 else {}
    result = subprocess.run(["bash", "-ec", script], cwd=sh.folder, capture_output=True, **user)
    assert result.returncode == 0, result.stderr
    assert b"cannot write the key: Permission denied" in result.stderr
    assert b"cannot remove the state: Permission denied" in result.stderr
    assert sh.key("a.key") == sh.key("b.key")
    assert not list(sh.folder.glob(".*")) and not list((sh / "locked").iterdir())


@pytest.mark.native
def test_core_dumps_are_off(sh):
    def allow_dumps():
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (most, most))

    os.mkfifo(sh / "fifo")
    with sh.start("offer -s st -o fifo", preexec_fn=allow_dumps) as process:
        try:
            wait_until((sh / "st").exists)
        finally:
            process.send_signal(signal.SIGABRT)
        ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert ending.si_code == os.CLD_KILLED
