"""A short soak, and proof that it can fail."""

import re
import shlex
import subprocess
import sys

import pytest

from support import BUILD, ROOT, RUNNER

# Forwards in clear, and so passes on corruption, and passes off a cut link as a clean end.
PLAIN_RELAY = """
import contextlib, socket, sys, threading

options = dict(zip(sys.argv[2::2], sys.argv[3::2]))
listener = socket.create_server(("127.0.0.1", int(options["--listen"])))

def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)

print("ready:", file=sys.stderr, flush=True)
while True:
    near = listener.accept()[0]
    far = socket.create_connection(("127.0.0.1", options.get("--target") or options["--connect"]))
    near.settimeout(1), far.settimeout(1)
    for ends in (near, far), (far, near):
        threading.Thread(target=copy, args=ends).start()
    del near, far, ends
"""


def soak(*args):
    command = [sys.executable, "-B", ROOT / "tools/soak.py", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.threads
def test_soak():
    count = 200 if RUNNER else 1000
    # So short a run has no steady state of memory to compare with.
    result = soak(BUILD, "--count", count, "--runner", shlex.join(RUNNER), "--slack", 1 << 20)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"[1-9]\d* by silence", result.stdout)
    for use in "forward", "reverse":
        whole, reset = map(int, re.search(rf"{use}: (\d+) whole, (\d+)", result.stdout).groups())
        assert whole > count / 8 and reset > 0


@pytest.mark.plain
def test_the_soak_fails_a_tunnel_that_protects_nothing(tmp_path):
    (tmp_path / "nhkex").symlink_to(BUILD / "nhkex")
    (tmp_path / "nhkexd").write_text(f"#!{sys.executable}{PLAIN_RELAY}")
    (tmp_path / "nhkexd").chmod(0o755)
    result = soak(tmp_path, "--count", 600)
    assert result.returncode == 1
    assert "delivered wrong bytes" in result.stdout and "ended cleanly after" in result.stdout
