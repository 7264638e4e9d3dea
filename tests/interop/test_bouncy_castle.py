"""An implementation that is not ours agrees on keys through --raw, in both roles."""

import subprocess

import pytest

from shell import DEADLINE, Shell
from support import ROOT

JAVA = ["java", "-cp", "/usr/share/java/bcprov.jar", ROOT / "tests/interop/BouncyCastlePeer.java"]
RAW = "--raw --scheme newhope"
ROUNDS = 20


@pytest.mark.plain
def test_bouncy_castle_in_both_roles(tmp_path):
    sh = Shell(tmp_path)
    with subprocess.Popen(
        [*JAVA, str(ROUNDS)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as peer:

        def ask(message, length):
            peer.stdin.write(message)
            peer.stdin.flush()
            return peer.stdout.read(length)

        for _ in range(ROUNDS):
            reply = sh.ok(f"accept -fk key {RAW}", peer.stdout.read(1824)).stdout
            assert ask(reply, 32) == sh.key("key")

            reply = ask(sh.ok(f"offer -s st {RAW}").stdout, 2048)
            assert sh.ok("finalize -s st --format raw", reply).stdout == peer.stdout.read(32)
        assert peer.wait(DEADLINE) == 0
