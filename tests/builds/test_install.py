"""`make install` and `make deb`, used from outside the checkout."""

import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from installed import assert_lintian_finds_nothing, make, run
from support import BUILD, ROOT
from tunnels import exchange

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.plain


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_programs(rig, prefix):
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
    line = "nhkex offer -s st | nhkex accept -k b.key | nhkex finalize -s st -k a.key"
    run("sh", "-ec", f"{line}; cmp a.key b.key", cwd=rig.dir, env=env)
    options = {"program": [prefix / "bin/nhkexd"], "cwd": rig.dir, "env": env, "root": True}
    server = rig.server(rig.echo(), key="a.key", **options)
    client = rig.client(server.address, key="b.key", **options)
    assert exchange(rig.connect(client.address), b"installed") == b"installed"


def check_example(folder, manual, libdir, **pkg_config):
    page = re.sub(".\b", "", run("mandoc", "-T", "ascii", manual))
    source = re.search(r"EXAMPLES.*?\n( +#include.*?)\nERRORS", page, re.S)[1]
    (folder / "example.c").write_text(textwrap.dedent(source))
    command = re.search(r"cc example\.c.*", page)[0] + " -Wall -Wextra -Werror"
    env = os.environ | pkg_config | {"PKG_CONFIG_PATH": f"{libdir}/pkgconfig"}
    run("sh", "-c", command, cwd=folder, env=env)
    assert "[libnhkex.so.0]" in run("readelf", "-d", folder / "a.out")
    assert "same key" in run(folder / "a.out", env={"LD_LIBRARY_PATH": libdir})


def check_manual_links(prefix):
    functions = re.findall(r"(nhkex_\w+)\(", (ROOT / "src/core/nhkex.h").read_text())
    found = run("man", "--manpath", prefix / "share/man", "--where", *functions).split()
    assert len(found) == len(functions) > 3
    assert {Path(path).resolve() for path in found} == set(prefix.glob("share/man/man3/nhkex.3*"))


def test_install_use_and_uninstall(rig, tmp_path):
    prefix = tmp_path / "prefix"
    make("install", f"PREFIX={prefix}")
    check_programs(rig, prefix)
    check_example(tmp_path, prefix / "share/man/man3/nhkex.3", prefix / "lib")
    check_manual_links(prefix)
    make("uninstall", f"PREFIX={prefix}")
    assert files_in(prefix) == set()
    assert list(prefix.rglob("*nhkex*")) == []


def test_staged_install(tmp_path):
    stage = tmp_path / "a stage"
    umask = os.umask(0o077)
    try:
        make("install", f"DESTDIR={stage}", "PREFIX=/opt/nh")
    finally:
        os.umask(umask)
    prefix = stage / "opt/nh"
    assert files_in(prefix) >= {
        *("bin/nhkex", "bin/nhkexd", "include/nhkex.h", "lib/sysusers.d/nhkex.conf"),
        *("lib/libnhkex.a", "lib/libnhkex.so", "lib/libnhkex.so.0", "lib/pkgconfig/nhkex.pc"),
        *("share/man/man1/nhkex.1", "share/man/man3/nhkex.3", "share/man/man8/nhkexd.8"),
        *("share/bash-completion/completions/nhkex", "share/bash-completion/completions/nhkexd"),
        *(f"lib/systemd/system/{unit.name}" for unit in ROOT.glob("systemd/nhkexd-*")),
        *(f"share/nhkex/{drop_in.name}" for drop_in in ROOT.glob("systemd/*.conf")),
        *(f"libexec/nhkex/{script.name}" for script in ROOT.glob("libexec/*")),
    }
    assert {path.stat().st_mode & 0o777 for path in prefix.rglob("*")} == {0o644, 0o755}
    assert (
        " /opt/nh/bin/nhkexd " in (prefix / "lib/systemd/system/nhkexd-server@.service").read_text()
    )
    assert "libdir=/opt/nh/lib\n" in (prefix / "lib/pkgconfig/nhkex.pc").read_text()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/nh")
    assert files_in(stage) == set()


@pytest.mark.skipif(not shutil.which("dpkg"), reason="needs Debian")
def test_debian_package(rig, tmp_path):
    if "RUNPATH" in run("readelf", "-d", BUILD / "nhkexd"):
        pytest.skip("this build has a library that no package provides")
    make("deb", f"DEB_DIR={tmp_path}", "MAINTAINER=Packager <packager@example.org>")
    (package,) = tmp_path.glob("nhkex_*.deb")
    fields = run("dpkg-deb", "--field", package)
    assert "Maintainer: Packager <packager@example.org>\n" in fields
    assert re.search(r"Depends: .*libc6 .*libsodium.*libuv1", fields)
    assert all(" root/root " in line for line in run("dpkg-deb", "-c", package).splitlines())
    assert_lintian_finds_nothing(package)

    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    run("md5sum", "--check", "DEBIAN/md5sums", cwd=root)
    check_programs(rig, root / "usr")
    libdir = next(root.glob("usr/lib/*/libnhkex.so")).parent
    manual = root / "usr/share/man/man3/nhkex.3.gz"
    check_example(tmp_path, manual, libdir, PKG_CONFIG_SYSROOT_DIR=root)
    check_manual_links(root / "usr")
    assert "the nhkex authors" in (root / "usr/share/doc/nhkex/copyright").read_text()


def test_library_exports_what_the_header_and_manual_name():
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", BUILD / "libnhkex.so")
    header, manual = (ROOT / "src/core/nhkex.h").read_text(), (ROOT / "man/nhkex.3").read_text()
    assert set(symbols.split()) == set(re.findall(r"(nhkex_\w+)\(", header))
    assert set(symbols.split()) == set(re.findall(r"^\.F[no] (\w+)", manual, re.M))
    assert set(re.findall(r"NHKEX_\w\w+", header)) <= set(re.findall(r"\w+", manual))


@pytest.mark.parametrize("page", ["nhkex.1", "nhkex.3", "nhkexd.8"])
def test_manual_is_clean(page):
    """Whether the pages of system calls can be found depends on the machine, not on ours."""
    result = subprocess.run(
        ["mandoc", "-T", "lint", ROOT / "man" / page], capture_output=True, text=True
    )
    system_call = re.compile(r"manual not found: Xr \w+ 2|mandoc\.db lacks \w+\(2\)")
    lines = (result.stdout + result.stderr).splitlines()
    assert [line for line in lines if not system_call.search(line)] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("nhkex f", "finalize"),
        ("nhkex s", "schemes selftest"),
        ("nhkexd ", "server client pipe status reload help --help --version"),
        ("nhkex help o", "offer"),
        ("nhkex p", "pubkey"),
        ("nhkex derive --l", "--label"),
        ("nhkex derive --format a", "age age-pq"),
        ("nhkex offer --i", "--identity"),
        ("nhkex bench --a", "--all"),
        ("nhkexd client --cipher aes", "aes256ocb aes256gcm"),
        ("nhkex accept --k", "--key-out"),
        ("nhkex estimate --k", "--k --ks --ke"),
        ("nhkex keygen --format h", "hex"),
        ("nhkex offer --state ", ""),
        ("nhkex offer --scheme = j", "jarjar"),
        ("nhkexd server --p", "--publish --proxy-protocol --peer"),
        ("nhkexd server --so", "--socks"),
        ("nhkexd client --re", "--rekey"),
        ("nhkexd pipe --se", "--service"),
        ("nhkexd status --j", "--json"),
        ("nhkexd client --scheme newhope512", "newhope512-cpa newhope512-cca"),
    ],
)
def test_completion(line, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _nhkex "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
    words, env = line.split(" "), {"PATH": f"{BUILD}:/usr/bin:/bin"}
    assert run("bash", "-c", script, ROOT / "packaging/completion.bash", *words, env=env) == (
        f"{expected}\n"
    )
