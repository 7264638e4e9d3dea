"""An ARM build under qemu against the x86 build: `make test-arm64` and `make test-armhf`."""

import os
import re
import shlex
import subprocess

import pytest

from installed import assert_lintian_finds_nothing, make, run
from support import BUILD, ROOT, RUNNER, program
from tunnels import daemon_program, exchange

pytest_plugins = ["tunnels"]
ARCHITECTURE = {"qemu-aarch64": "arm64", "qemu-arm": "armhf"}[RUNNER[0]]
schemes = pytest.mark.parametrize("scheme", ["newhope", "mlkem768"])
roles = pytest.mark.parametrize("first, second", [("x86", "arm"), ("arm", "x86")])


def command(architecture, name):
    host = ROOT / os.environ["NHKEX_HOST_BUILD"]
    return program(name) if architecture == "arm" else [str(host / name)]


def daemon_for(architecture):
    host = ROOT / os.environ["NHKEX_HOST_BUILD"]
    return daemon_program() if architecture == "arm" else daemon_program(host, ())


def test_the_fastest_backend_is_the_default():
    found = subprocess.check_output(program("tests/driver"), text=True, input="")
    assert found.split() == ["neon", "neon", "portable"]


if ARCHITECTURE == "armhf":
    # The second has only 16 floating-point registers, like an ARMv6.
    @pytest.mark.parametrize("cpu", ["cortex-a7,neon=off", "cortex-r5f"])
    def test_a_cpu_without_neon_runs_portable(cpu):
        qemu, env = ["qemu-arm", "-cpu", cpu], os.environ | {"NHKEX_BACKEND": "neon"}
        assert run(*qemu, BUILD / "tests/driver", input="", env=env).split() == ["portable"] * 2
        report = run(*qemu, BUILD / "nhkex", "selftest")
        assert "portable  ok" in report and "neon" not in report

    def test_only_the_backend_is_compiled_for_neon():
        objects = (BUILD / "obj/src").rglob("*.o")
        with_neon = [path for path in objects if "Advanced_SIMD" in run("readelf", "-A", path)]
        assert with_neon == [BUILD / "obj/src/core/neon/backend.o"]


def test_the_cross_build_has_no_text_relocation_or_executable_stack():
    for name in "nhkex", "nhkexd", "libnhkex.so":
        elf = subprocess.check_output(["readelf", "-hldW", BUILD / name], text=True)
        assert re.search(r"Machine: +(AArch64|ARM)\n", elf)
        assert re.search(r"GNU_STACK.* RW ", elf) and "TEXTREL" not in elf


def test_the_library_calls_no_division_routine():
    """32-bit ARM divides in software, in a time that depends on the operands."""
    assert not re.search(r"__\w*(div|mod)", run("nm", "--undefined-only", BUILD / "libnhkex.a"))


def test_debian_package(tmp_path):
    make("deb", f"CROSS={ARCHITECTURE}", f"DEB_DIR={tmp_path}")
    (package,) = tmp_path.glob(f"nhkex_*_{ARCHITECTURE}.deb")
    fields = run("dpkg-deb", "--field", package)
    assert f"Architecture: {ARCHITECTURE}\n" in fields
    assert re.search(r"Depends: .*libc6 .*libsodium.*libuv1", fields) and "cross" not in fields
    assert_lintian_finds_nothing(package)

    run("dpkg-deb", "--extract", package, tmp_path)
    assert run(*RUNNER, tmp_path / "usr/bin/nhkexd", "--version").startswith("nhkexd ")
    assert "portable  ok" in run(*RUNNER, tmp_path / "usr/bin/nhkex", "selftest")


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
        "server_program": daemon_for(first),
        "client_program": daemon_for(second),
    }
    tunnel = make_tunnel(rig.echo(), "-v", client=["--scheme", scheme], **programs)
    data = os.urandom(300_000)
    assert exchange(rig.connect(tunnel.entry), data) == data
    terms = rf"{scheme} \+ X25519, (\w+),"
    assert re.search(terms, tunnel.server.log)[1] == re.search(terms, tunnel.client.log)[1]
