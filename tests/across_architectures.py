"""The AArch64 build under qemu against the x86 build. `make test-arm64` runs this."""

import os
import re
import shlex
import subprocess

import pytest

from support import BUILD, ROOT, program
from tunnels import exchange

pytest_plugins = ["tunnels"]
schemes = pytest.mark.parametrize("scheme", ["newhope", "newhope-simple"])
roles = pytest.mark.parametrize("first, second", [("x86", "arm"), ("arm", "x86")])


def command(architecture, name):
    host = ROOT / os.environ["NHKEX_HOST_BUILD"]
    return program(name) if architecture == "arm" else [str(host / name)]


def test_neon_is_the_default():
    found = subprocess.check_output(program("tests/driver"), text=True, input="")
    assert found.split() == ["neon", "neon", "portable"]


def test_the_cross_build_has_no_text_relocation_or_executable_stack():
    for name in "nhkex", "nhkexd", "libnhkex.so":
        elf = subprocess.check_output(["readelf", "-hldW", BUILD / name], text=True)
        assert "AArch64" in elf and re.search(r"GNU_STACK.* RW ", elf) and "TEXTREL" not in elf


@schemes
@roles
def test_message_files(tmp_path, scheme, first, second):
    """The state also moves to the other machine."""
    near, far = (shlex.join(command(side, "nhkex")) for side in (first, second))
    line = f"{near} offer -s st --scheme {scheme} | {far} accept -k b | {far} finalize -s st -k a"
    subprocess.run(["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, check=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@schemes
@roles
def test_tunnel(rig, make_tunnel, scheme, first, second):
    programs = {
        "server_program": command(first, "nhkexd"),
        "client_program": command(second, "nhkexd"),
    }
    tunnel = make_tunnel(rig.echo(), "-v", client=["--scheme", scheme], **programs)
    data = os.urandom(300_000)
    assert exchange(rig.connect(tunnel.entry), data) == data
    terms = rf"{scheme} \+ X25519, (\w+),"
    assert re.search(terms, tunnel.server.log)[1] == re.search(terms, tunnel.client.log)[1]
