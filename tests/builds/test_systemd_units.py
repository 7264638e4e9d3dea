"""The systemd units, as far as they can be tried without booting; machines/ has the rest."""

import ctypes
import os
import re
import signal

import pytest

from installed import make, run
from support import BUILD, ROOT, RUNNER, wait_until
from tunnels import Daemon, Identity, daemon_program, exchange, nhkexd, write_key

pytest_plugins = ["tunnels"]

UNITS = ROOT / "systemd"


def settings(path, name):
    return re.findall(rf"^{name}=(.*)$", path.read_text(), re.M)


@pytest.mark.plain
def test_the_services_differ_only_in_their_role():
    server = (UNITS / "nhkexd-server@.service").read_text()
    assert (UNITS / "nhkexd-client@.service").read_text() == server.replace("server", "client")


@pytest.mark.plain
def test_a_reload_gets_the_command_line_of_the_start():
    unit = UNITS / "nhkexd-server@.service"
    (start,) = settings(unit, "ExecStart")
    reload = "+" + start.replace(" start ", " reload ")
    assert settings(unit, "ExecReload") == [reload]
    assert settings(UNITS / "wireguard.conf", "ExecReload")[-1] == reload.replace("server", "%j")


@pytest.mark.plain
def test_systemd_accepts_the_installed_files(tmp_path):
    make("install", f"PREFIX={tmp_path}/usr")
    units = sorted(tmp_path.glob("usr/lib/systemd/system/*"))
    assert len(units) == 3
    assert run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *units) == ""

    drop_ins = tmp_path / "usr/lib/systemd/system/nhkexd-server@.service.d"
    drop_ins.mkdir()
    (drop_ins / "wireguard.conf").symlink_to(tmp_path / "usr/share/nhkex/wireguard.conf")
    assert run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *units) == ""

    (tmp_path / "etc").mkdir()
    (user,) = settings(units[0], "User")
    assert f"user '{user}'" in run("systemd-sysusers", "--dry-run", f"--root={tmp_path}")


@pytest.mark.plain
def test_exposure():
    report = run("systemd-analyze", "security", "--offline=true", UNITS / "nhkexd-server@.service")
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 1.5


def allowed_calls(unit):
    listing = run("systemd-analyze", "syscall-filter", "--no-pager").split("\n\n")
    groups = {
        block.split()[0]: re.findall(r"^ +([@\w-]+)$", block, re.M)
        for block in listing
        if block.strip()
    }

    def expand(names):
        return {
            call for name in names for call in (expand(groups[name]) if name in groups else [name])
        }

    allow, deny = settings(unit, "SystemCallFilter")
    return expand(allow.split()) - expand(deny.removeprefix("~").split())


class Service:
    """Runs a daemon under strace, since the unit's filter would refuse a call silently."""

    def __init__(self, rig, role, changes, activator=()):
        self.unit, self.trace = UNITS / f"nhkexd-{role}@.service", rig.dir / f"{role}.trace"
        self.runtime = rig.dir / role
        self.runtime.mkdir()
        sample = (ROOT / f"examples/{role}.conf").read_text()
        for old, new in changes.items():
            assert old in sample
            sample = sample.replace(old, new)
        options = re.search(r'(?m)^OPTIONS="(.*)"', sample)[1].split()
        command = [BUILD / "nhkexd", role, "--control", self.runtime / "control", *options]
        command += ["--key", rig.key, "--stats-file", self.runtime / "nhkexd.prom"]
        self.words = command[1:]
        # With -D the daemon keeps the process id, as it would under systemd.
        tracer = ["strace", "-Dfqqy", "-o", self.trace]
        command = [*activator, *tracer, *command]
        env = {"PATH": os.environ["PATH"], "NOTIFY_SOCKET": f"{rig.dir}/notify"}
        self.daemon = Daemon(command, None, env=env)
        rig.daemons.append(self.daemon)

    def reload(self):
        for words in [], ["--", *self.words]:
            assert nhkexd("reload", self.runtime / "control", *words).returncode == 0

    def stop_and_check_the_sandbox(self):
        self.daemon.send(signal.SIGTERM)
        assert self.daemon.wait() == 0
        trace = self.trace.read_text()
        calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.M))
        assert {"accept4", "connect"} <= calls <= allowed_calls(self.unit)
        families = set(settings(self.unit, "RestrictAddressFamilies")[0].split())
        assert set(re.findall(r"socket\((\w+)", trace)) <= families
        assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect.*PROT_EXEC", trace)
        # libgcrypt and libuv look at two files that the sandbox hides, and do without them.
        assert not re.search(r'"/proc/(?!self/|sys/crypto/|version_signature)', trace)
        assert not re.search(r'"/dev/(?!null|u?random)', trace)
        written = re.findall(r"open.*O_(?:WRONLY|RDWR).* = \d+<(.*?)>", trace)
        assert written and all(path.startswith(f"{self.runtime}/") for path in written)
        assert (self.runtime / "nhkexd.prom").stat().st_mode & 0o004


@pytest.mark.plain
@pytest.mark.parametrize("activated", [False, True])
def test_the_units_run_the_samples_within_their_sandbox(rig, activated):
    write_key(rig.key, 0o640)
    link, entry = rig.address(), rig.address()
    listen = {"--listen 0.0.0.0:7000": "" if activated else f"--listen {link}"}
    activator = ["systemd-socket-activate", "--listen", link] if activated else []
    server = Service(rig, "server", {"--target 22": f"--target {rig.echo()}"} | listen, activator)
    by_name = link.replace("127.0.0.1", "localhost")
    client = Service(rig, "client", {"2222": entry, "server.example:7000": by_name})
    server.daemon.wait_log("Listening on" if activated else "ready:")
    client.daemon.wait_log("ready:")

    data = os.urandom(300_000)
    assert exchange(rig.connect(entry), data) == data
    for service in server, client:
        service.reload()
    assert exchange(rig.connect(entry), data) == data
    for service in server, client:
        service.stop_and_check_the_sandbox()


# The cross compiler, and libseccomp's name, for each emulator.
ARM = {
    "qemu-arm": ("arm-linux-gnueabihf", b"arm"),
    "qemu-aarch64": ("aarch64-linux-gnu", b"aarch64"),
}


def refused_on_arm(trace):
    """Numbers are compared, since one call has several names, and systemd knows only some."""
    triplet, architecture = ARM[RUNNER[0]]
    names = sorted(set(re.findall(r"\b\d+ (\w+)\(", trace)))
    assert {"accept4", "connect", "execve"} <= set(names)
    source = "#include <asm/unistd.h>\n" + "".join(f"int {n}_ = __NR_{n};\n" for n in names)
    assembly = run(f"{triplet}-gcc", "-S", "-xc", "-o-", "-", input=source)
    used = {n: int(v) for n, v in re.findall(r"(?m)^(\w+)_:\n\s+\.word\s+(\d+)", assembly)}
    assert sorted(used) == names
    used |= {f"number {n}": int(n) for n in re.findall(r"Unknown syscall (\d+)", trace)}

    seccomp = ctypes.CDLL("libseccomp.so.2")
    token = seccomp.seccomp_arch_resolve_name(architecture)
    allowed = {
        seccomp.seccomp_syscall_resolve_name_arch(token, name.encode())
        for name in allowed_calls(UNITS / "nhkexd-server@.service")
    }
    return {name for name, number in used.items() if number not in allowed}


# Only `make test-arm64` and `make test-armhf` have an emulator.
if RUNNER:

    def test_the_filter_allows_every_system_call_on_arm(rig):
        def traced(role):
            program = [*RUNNER, "-strace", "-D", rig.dir / f"{role}.trace", daemon_program()[-1]]
            return {"program": program, "control": True}

        def feed(name):
            return "--key-out", rig.dir / name, "--on-key", "/bin/true"

        (rig.dir / "agreed").mkdir()
        near, far = Identity(rig.dir / "near"), Identity(rig.dir / "far")
        keys = [*far.towards(near.public), "--key", rig.keys("board")["board"].parent]
        target = rig.echo(rig.unix("echo"))
        server = rig.server(target, *feed("agreed"), key=keys, **traced("server"))
        by_name = server.address.replace("127.0.0.1", "localhost")
        options = {"key": near.towards(far.public), **traced("client")}
        client = rig.client(by_name, *feed("server.key"), **options)
        data = os.urandom(300_000)
        assert exchange(rig.connect(client.address), data) == data
        wait_until((rig.dir / "server.key").exists, "an agreed key")
        for daemon in client, server:
            for command in "reload", "status":
                assert nhkexd(command, daemon.control).returncode == 0
            daemon.send(signal.SIGTERM)
            assert daemon.wait() == 0
        trace = "".join(path.read_text(errors="replace") for path in rig.dir.glob("*.trace"))
        assert refused_on_arm(trace) == set()
