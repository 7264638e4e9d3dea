"""`nhkexd pipe` on every kind of descriptor, and real clients."""

import http.server
import os
import pwd
import shlex
import signal
import socket
import subprocess
from functools import partial
from pathlib import Path

import pytest

from support import PATIENCE, program
from tunnels import assert_reset, exchange, read_all, read_exactly, reset

pytest_plugins = ["tunnels"]
DATA = os.urandom(3 << 20)


def shell(rig, server, script):
    """Runs the script with PIPE standing for the command."""
    pipe = shlex.join([*program("nhkexd"), "pipe", "--connect", server, "--key", str(rig.key)])
    command = ["bash", "-o", "pipefail", "-c", script.replace("PIPE", pipe)]
    return subprocess.run(command, cwd=rig.dir, capture_output=True, timeout=PATIENCE)


@pytest.mark.parametrize("script", ["PIPE <in >out", "cat in | PIPE | cat >out"])
def test_files_and_pipes(rig, script):
    (rig.dir / "in").write_bytes(DATA)
    result = shell(rig, rig.server(rig.echo()).address, script)
    assert (result.returncode, result.stderr) == (0, b"")
    assert (rig.dir / "out").read_bytes() == DATA


@pytest.mark.native
@pytest.mark.parametrize(
    ("script", "status", "output", "error"),
    [
        ("PIPE </dev/null", 0, DATA, ""),
        ("PIPE </dev/null >/dev/null", 0, b"", ""),
        ("PIPE </dev/null 2>&-", 0, DATA, ""),
        ("PIPE <&-", 1, b"", "standard input is closed"),
        ("PIPE </dev/null >&-", 1, b"", "standard output is closed"),
        ("PIPE </dev/null | head -c1", 1, DATA[:1], "Broken pipe"),
        ("PIPE </dev/null >/dev/full", 1, b"", "No space left"),
        ("PIPE <. >/dev/null", 1, b"", "Is a directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odd_descriptors(rig, script, status, output, error):
    server = rig.server(rig.target().serve(lambda sock: sock.sendall(DATA)))
    result = shell(rig, server.address, script)
    assert (result.returncode, result.stdout) == (status, output)
    assert error.encode() in result.stderr and len(result.stderr.splitlines()) == status


@pytest.mark.native
def test_output_closes_on_the_peers_end_while_input_goes_on(rig):
    target = rig.target()
    pipe = rig.pipe(rig.server(target.address).address)
    served = target.accept()
    served.sendall(b"all")
    served.shutdown(socket.SHUT_WR)
    assert pipe.process.stdout.read() == b"all"
    pipe.process.stdin.write(b"more")
    pipe.process.stdin.close()
    assert read_all(served) == b"more" and pipe.wait() == 0


@pytest.mark.threads
@pytest.mark.native
def test_one_nonblocking_socket_as_input_and_output(rig):
    ours, theirs = map(rig.own, socket.socketpair())
    theirs.setblocking(False)
    pipe = rig.pipe(rig.server(rig.echo()).address, stdin=theirs, stdout=theirs)
    ours.settimeout(PATIENCE)
    assert exchange(ours, DATA) == DATA and pipe.wait() == 0


def test_reset_by_the_target_fails_with_input_still_open(rig):
    target = rig.target()
    pipe = rig.pipe(rig.server(target.address).address, "-q")
    reset(target.accept())
    assert pipe.wait() == 1 and len(pipe.log.splitlines()) == 1


@pytest.mark.native
def test_killed_pipe_resets_the_target(rig):
    target = rig.target()
    pipe = rig.pipe(rig.server(target.address).address)
    served = target.accept()
    os.write(pipe.process.stdin.fileno(), b"part")
    assert read_exactly(served, 4) == b"part"
    pipe.kill()
    assert_reset(served)


@pytest.mark.native
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGINT"])
def test_signal_never_makes_a_cut_transfer_look_whole(rig, name):
    target = rig.target()
    pipe = rig.pipe(rig.server(target.address).address)
    served = target.accept()
    os.write(pipe.process.stdin.fileno(), b"part")
    assert read_exactly(served, 4) == b"part"
    pipe.send(getattr(signal, name))
    assert_reset(served)
    assert pipe.wait() != 0


@pytest.mark.native
def test_hangup_after_both_descriptors_were_closed_loses_no_input(rig):
    """That is how ssh leaves its ProxyCommand."""
    target = rig.target()
    server = rig.server(target.address)
    pipe, served = rig.pipe(server.address), target.accept()
    pipe.freeze()
    pipe.process.stdin.write(b"goodbye")
    pipe.process.stdin.close()
    pipe.process.stdout.close()
    pipe.send(signal.SIGHUP)
    pipe.thaw()
    assert exchange(served, b"") == b"goodbye"
    server.wait_ended(1)
    assert pipe.wait() == 0 and server.complaints() == []


@pytest.mark.native
def test_curl(rig, make_tunnel):
    (rig.dir / "file").write_bytes(DATA)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=rig.dir)
    tunnel = make_tunnel(rig.target().serve(lambda sock: handler(sock, ("test", 0), None)))
    curl = ["curl", "-qsS", "--noproxy", "*", f"http://{tunnel.entry}/file"]
    assert subprocess.check_output(curl, timeout=PATIENCE) == DATA


@pytest.mark.native
def test_ssh_and_scp(rig):
    user = pwd.getpwuid(os.geteuid())
    if user.pw_shell.endswith(("nologin", "false")):
        pytest.skip("this user cannot log in")
    for name in "host", "user":
        subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", rig.dir / name], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    (rig.dir / "sshd.conf").write_text(
        f"HostKey {rig.dir}/host\nAuthorizedKeysFile {rig.dir}/user.pub\n"
        "StrictModes no\nUsePAM no\nSubsystem sftp internal-sftp\n"
    )
    sshd = ["/usr/sbin/sshd", "-ie", "-f", rig.dir / "sshd.conf"]
    server = rig.server(rig.target().serve(lambda s: subprocess.run(sshd, stdin=s, stdout=s)))
    proxy = [*program("nhkexd"), "pipe", "--connect", server.address, "--key", str(rig.key)]
    (rig.dir / "ssh.conf").write_text(
        f"ProxyCommand {shlex.join(proxy)}\nUser {user.pw_name}\nBatchMode yes\n"
        f"IdentityFile {rig.dir}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {rig.dir}/known\nStrictHostKeyChecking accept-new\n"
    )
    run = partial(subprocess.check_output, cwd=rig.dir, timeout=PATIENCE)
    for _ in range(3):
        run(["ssh", "-F", "ssh.conf", "board", "true"], stdin=subprocess.DEVNULL)
    assert run(["ssh", "-F", "ssh.conf", "board", "cat"], input=DATA).endswith(DATA)
    (rig.dir / "in").write_bytes(DATA)
    run(["scp", "-F", "ssh.conf", "in", f"board:{rig.dir}/out"])
    assert (rig.dir / "out").read_bytes() == DATA
    server.wait_ended(5)
    assert server.complaints() == []
