"""A build with AEGIS-256 against itself and against the usual one. `make test-aegis` runs this."""

import os
from pathlib import Path

import pytest

from support import ROOT, program
from tunnels import exchange

pytest_plugins = ["tunnels"]
BUILDS = {"aegis": program("nhkexd"), "usual": [ROOT / os.environ["NHKEX_USUAL_BUILD"] / "nhkexd"]}


def ciphers_of(rig, build):
    """A build refuses to start with a cipher that it lacks, before it looks for the server."""
    pipes = {
        name: rig.pipe(rig.address(), "--cipher", name, program=BUILDS[build])
        for name in ("aegis256", "aes256gcm", "chacha20poly1305")
    }
    return [name for name, pipe in pipes.items() if pipe.wait() and "not available" not in pipe.log]


@pytest.mark.parametrize("server", BUILDS)
@pytest.mark.parametrize("client", BUILDS)
def test_builds_settle_on_their_best_common_cipher(rig, make_tunnel, server, client):
    if "aes" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has no AES instructions")
    assert "aegis256" in ciphers_of(rig, "aegis")
    best = next(name for name in ciphers_of(rig, server) if name in ciphers_of(rig, client))
    programs = {"server_program": BUILDS[server], "client_program": BUILDS[client]}
    tunnel, data = make_tunnel(rig.echo(), "-v", **programs), os.urandom(3 << 20)
    assert exchange(rig.connect(tunnel.entry), data) == data
    assert f", {best}," in tunnel.server.log and f", {best}," in tunnel.client.log
