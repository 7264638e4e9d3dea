"""Two servers behind the sample HAProxy configuration."""

import os
import re
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, wait_until
from tunnels import exchange, ping

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.plain

HAPROXY = shutil.which("haproxy") or "/usr/sbin/haproxy"
FOR_THE_TEST = """\
    option log-health-checks
    # Lets a check on a busy machine take as long as `timeout connect`, not only its interval.
    timeout check 60s
"""


def start_haproxy(rig, servers):
    front, config, log = rig.target(), rig.dir / "haproxy.cfg", rig.dir / "haproxy.log"
    text = (ROOT / "examples/haproxy.cfg").read_text()
    text = text.replace("bind :7000", f"bind fd@{front.sock.fileno()}").replace("2s", "100ms")
    text = text.replace("/run/haproxy", str(rig.dir))
    addresses = (server.address for server in servers)
    text, count = re.subn(r"(?m)^( *server \w+) \S+$", lambda m: f"{m[1]} {next(addresses)}", text)
    assert count == len(servers) and "192.0.2." not in text
    config.write_text(text + FOR_THE_TEST)
    with log.open("w") as stream:
        command = [HAPROXY, "-db", "-f", config]
        process = subprocess.Popen(command, pass_fds=[front.sock.fileno()], stderr=stream)
    rig.stack.callback(process.wait)
    rig.stack.callback(process.kill)
    wait_until(lambda: log.read_text().count("succeeded") >= len(servers), "health checks")
    return front.address


def test_stopping_a_server_that_was_taken_out_loses_no_stream(rig):
    target = rig.echo()
    patient = ("--drain-timeout", 600, "--handshake-timeout", 600)
    leaving, staying = servers = [rig.server(target, *patient) for _ in range(2)]
    entry = rig.client(start_haproxy(rig, servers), *patient).address
    held = [ping(rig.connect(entry)) for _ in range(6)]
    done, over = [], threading.Event()

    def load():
        while not over.is_set():
            data = os.urandom(20_000)
            assert exchange(rig.connect(entry), data) == data
            done.append(True)

    def let_pass(count):
        goal = len(done) + count
        wait_until(lambda: len(done) >= goal or any(user.done() for user in users))

    with ThreadPoolExecutor(8) as pool:
        users = [pool.submit(load) for _ in range(8)]
        try:
            let_pass(200)
            exchange(rig.connect(f"unix:{rig.dir}/admin.sock"), b"set server nhkex/a state drain\n")
            let_pass(200)
            leaving.send(signal.SIGTERM)
            leaving.wait_log("drain")
            let_pass(200)
            assert leaving.process.poll() is None
            assert [exchange(sock, b"held") for sock in held] == [b"held"] * len(held)
            assert leaving.wait() == 0
            let_pass(200)
        finally:
            over.set()
        for user in users:
            user.result()
    assert staying.complaints() == []


def test_haproxy_takes_the_proxy_header_of_a_user_on_a_unix_socket(rig):
    front, config = rig.target(), rig.dir / "haproxy.cfg"
    config.write_text(
        f"listen target\n bind fd@{front.sock.fileno()} accept-proxy\n server one {rig.echo()}\n"
    )
    process = subprocess.Popen([HAPROXY, "-db", "-q", "-f", config], pass_fds=[front.sock.fileno()])
    rig.stack.callback(process.wait)
    rig.stack.callback(process.kill)
    options = {"entry": rig.unix("entry"), "client": ("--proxy-protocol", "default")}
    ping(rig.connect(rig.reverse(front.address, **options).entry))
