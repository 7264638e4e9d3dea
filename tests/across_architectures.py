"""An ARM build under qemu against the x86 build: `make test-arm64` and `make test-armhf`."""

import hashlib
import os
import random
import re
import shlex
import subprocess

import pytest

import model
from installed import assert_lintian_finds_nothing, make, run
from support import BUILD, ROOT, RUNNER, program
from tunnels import daemon_program, exchange

pytest_plugins = ["tunnels"]
ARCHITECTURE = {"qemu-aarch64": "arm64", "qemu-arm": "armhf"}[RUNNER[0]]
ONE_OF_EACH_CONSTRUCTION = [
    "newhope",
    "newhope-simple",
    "newhope512-cpa",
    "newhope512-cca",
    "compact512-769",
    "mlkem768",
]
schemes = pytest.mark.parametrize("scheme", ["newhope", "mlkem768"])
roles = pytest.mark.parametrize("first, second", [("x86", "arm"), ("arm", "x86")])


def command(architecture, name):
    host = ROOT / os.environ["NHKEX_HOST_BUILD"]
    return program(name) if architecture == "arm" else [str(host / name)]


def daemon_for(architecture):
    host = ROOT / os.environ["NHKEX_HOST_BUILD"]
    return daemon_program() if architecture == "arm" else daemon_program(host, ())


def test_the_fastest_backend_is_the_default():
    backends = {"arm64": ["neon", "portable"], "armhf": ["portable"]}[ARCHITECTURE]
    found = subprocess.check_output(program("tests/driver"), text=True, input="")
    assert found.split() == [backends[0], *backends]


def test_the_cross_build_has_no_text_relocation_or_executable_stack():
    for name in "nhkex", "nhkexd", "libnhkex.so":
        elf = subprocess.check_output(["readelf", "-hldW", BUILD / name], text=True)
        assert re.search(r"Machine: +(AArch64|ARM)\n", elf)
        assert re.search(r"GNU_STACK.* RW ", elf) and "TEXTREL" not in elf


def branches(folder, *requests):
    """A digest of the addresses of the blocks that the driver runs for these requests."""
    backend = {"arm64": "neon", "armhf": "portable"}[ARCHITECTURE]
    lines = "".join(f"{backend} {request}\n" for request in requests)
    qemu = [*RUNNER, "-d", "exec,nochain", "-D", folder / "trace", BUILD / "tests/driver"]
    _, *answers = run(*qemu, input=lines).splitlines()
    assert len(answers) == len(requests) and all(answers)
    with (folder / "trace").open("rb") as trace:
        return hashlib.sha256(b"".join(line.split(b"/")[1] for line in trace)).hexdigest()


@pytest.mark.parametrize("name", ONE_OF_EACH_CONSTRUCTION)
def test_other_secrets_take_the_same_branches(tmp_path, name):
    """Valgrind cannot follow secrets under qemu, so this compares whole runs."""
    scheme, generator = model.SCHEMES[name], random.Random(1)
    offer, secret = scheme.offer(generator.randbytes(scheme.coin_sizes[0]))

    def exchange_with(coins):
        reply, _ = scheme.accept(offer, coins)
        accept = f"{name} accept {offer.hex()} {coins.hex()}"
        return branches(tmp_path, accept, f"{name} finalize {secret.hex()} {reply.hex()}")

    assert len({exchange_with(generator.randbytes(scheme.coin_sizes[1])) for _ in range(3)}) == 1


def test_other_public_seeds_take_other_branches(tmp_path):
    """Parse needs more output for the second seed, so the comparison above can fail."""
    offers = [bytes(896) + seed.to_bytes(32, "little") for seed in (0, 874363)]
    requests = [f"newhope512-cpa accept {offer.hex()} {bytes(32).hex()}" for offer in offers]
    assert len({branches(tmp_path, request) for request in requests}) == 2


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
