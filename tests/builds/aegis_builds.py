"""A build with AEGIS-256 against itself, the usual build and the model: `make test-aegis`."""

import os
import re
from pathlib import Path

import pytest

from channel import AEGIS
from model_peer import next_record
from support import ROOT
from tunnel import DATA
from tunnels import daemon_program, exchange, read_exactly

pytest_plugins = ["tunnels", "model_peer"]
BUILDS = {
    "aegis": daemon_program(),
    "usual": daemon_program(ROOT / os.environ["NHKEX_USUAL_BUILD"]),
}


@pytest.fixture(autouse=True)
def aes():
    if "aes" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has no AES instructions")


@pytest.mark.parametrize("server", BUILDS)
@pytest.mark.parametrize("client", BUILDS)
def test_builds_settle_on_one_cipher(rig, make_tunnel, server, client):
    programs = {"server_program": BUILDS[server], "client_program": BUILDS[client]}
    tunnel, data = make_tunnel(rig.echo(), "-v", **programs), os.urandom(3 << 20)
    assert exchange(rig.connect(tunnel.entry), data) == data
    tunnel.server.wait_log("X25519, (aegis256|aes256ocb),")
    tunnel.client.wait_log(re.search(r"X25519, \w+,", tunnel.server.log)[0])


def test_aegis_with_the_model(scene):
    link, app = scene(terms={"ciphers": AEGIS}).stream()
    data = os.urandom(65535 - 1 - 32)
    link.sock.sendall(b"".join(link.seal(DATA) for _ in range(65536)) + link.seal(DATA, data))
    assert read_exactly(app, len(data)) == data
    app.sendall(b"answer")
    assert next_record(link) == (DATA, b"answer") and link.cipher == AEGIS
