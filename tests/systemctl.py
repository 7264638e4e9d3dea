#!/usr/bin/python3
"""Stands in for systemctl on the machines of machines.py, where systemd cannot be PID 1.

It runs the real unit files: their command lines, environment, user, groups, umask, capabilities
and folders, and the restarts and reloads that they ask to be passed on. It applies no sandbox;
test_units.py checks that. `boot` is its own word for killing every unit and starting those enabled.
"""

import contextlib
import fnmatch
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

OWN, SHIPPED = Path("/etc/systemd/system"), Path("/usr/lib/systemd/system")
ENABLED, ACTIVE = OWN / "enabled", Path("/run/active-units")


def words(text):
    """Splits at blanks outside quotation marks."""
    return ["".join(parts) for parts in re.findall(r"""'([^']*)'|"([^"]*)"|(\S+)""", text)]


def assignments(text):
    return re.findall(r"(?m)^(\w+)=(.*)$", text.replace("\\\n", " "))


def command_line(line, variables):
    """$NAME gives any number of words, ${NAME} a part of one, and $$ a dollar sign."""

    def expand(word):
        if re.fullmatch(r"\$\w+", word):
            return words(variables.get(word[1:], ""))
        return [
            re.sub(r"\$\$|\$\{(\w+)\}", lambda m: variables.get(m[1], "") if m[1] else "$", word)
        ]

    return [part for word in words(line) for part in expand(word)]


class Unit:
    def __init__(self, name, files=None):
        self.name = name.removesuffix(".service") + ".service"
        prefix, instance = self.name.removesuffix(".service").split("@")
        own = OWN / self.name
        main = own if own.exists() else SHIPPED / f"{prefix}@.service"
        self.settings, self.state = {}, ACTIVE / self.name
        specifiers = {"%i": instance, "%I": instance, "%p": prefix, "%t": "/run", "%S": "/var/lib"}
        for file in files or [main, *sorted(OWN.glob(f"{self.name}.d/*.conf"))]:
            for key, value in assignments(file.read_text()):
                value = re.sub("%.", lambda m: specifiers[m[0]], value)
                self.settings[key] = [*self[key], value] if value else []

    def __getitem__(self, key):
        return self.settings.get(key, [])

    def last(self, key, default=None):
        return (self[key] or [default])[-1]

    def variables(self, read=Path.read_text):
        found = dict(word.split("=", 1) for line in self["Environment"] for word in words(line))
        for path in self["EnvironmentFile"]:
            found |= {key: value.strip('"') for key, value in assignments(read(Path(path)))}
        return found

    def spawn(self, line, **more):
        command = command_line(line.lstrip("+-"), self.variables())
        if (user := self.last("User")) and not line.startswith("+"):
            rights = ",".join(f"+{name[4:].lower()}" for name in self["AmbientCapabilities"])
            groups = ",".join([self.last("Group", user), *self["SupplementaryGroups"]])
            identity = ["--reuid", user, "--regid", self.last("Group", user), "--groups", groups]
            command = [
                "setpriv",
                *identity,
                "--inh-caps",
                rights,
                "--ambient-caps",
                rights,
                *command,
            ]
        runtime = {"RUNTIME_DIRECTORY": ":".join(f"/run/{n}" for n in self["RuntimeDirectory"])}
        with open(f"/var/log/{self.name}", "ab") as log:
            return subprocess.Popen(
                command,
                env={"PATH": "/usr/sbin:/usr/bin"} | runtime | self.variables() | more,
                umask=int(self.last("UMask", "022"), 8),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, key):
        for line in self[key]:
            if self.spawn(line).wait() and not line.startswith("-"):
                sys.exit(f"{self.name}: {key} failed")

    def folder(self, kind, parent):
        for name in self[kind]:
            path = Path(parent, name)
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(int(self.last(f"{kind}Mode", "755"), 8))
            shutil.chown(path, self.last("User"), self.last("Group", self.last("User")))

    def start_daemon(self):
        address = f"notify-{os.getpid()}"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.bind(f"\0{address}")
            daemon = self.spawn(self.last("ExecStart"), NOTIFY_SOCKET=f"@{address}")
            while daemon.poll() is None:
                if select.select([notices], [], [], 0.05)[0] and b"READY=1" in notices.recv(999):
                    return str(daemon.pid)
        sys.exit(f"{self.name} did not start")

    def start(self):
        if not self.state.exists():
            self.folder("RuntimeDirectory", "/run")
            self.folder("StateDirectory", "/var/lib")
            self.run("ExecStartPre")
            oneshot = self.last("Type") == "oneshot"
            self.state.write_text((self.run("ExecStart") if oneshot else self.start_daemon()) or "")
        for unit in self.dependents(ENABLED, "WantedBy"):
            unit.start()

    def stop(self, number=signal.SIGTERM):
        for unit in self.dependents(ACTIVE, "PartOf"):
            unit.stop(number)
        if not self.state.exists():
            return
        self.run("ExecStop")
        with contextlib.suppress(ProcessLookupError):
            if pid := self.state.read_text():
                process = os.pidfd_open(int(pid))
                signal.pidfd_send_signal(process, number)
                select.select([process], [], [])
        for name in self["RuntimeDirectory"]:
            shutil.rmtree(Path("/run", name))
        self.state.unlink()

    def restart(self):
        parts = self.dependents(ACTIVE, "PartOf")
        self.stop()
        for unit in self, *parts:
            unit.start()

    def reload(self):
        if not self.state.exists():
            sys.exit(f"{self.name} is not active")
        self.run("ExecReload")
        for unit in self.dependents(ACTIVE, "ReloadPropagatedFrom"):
            # systemd makes this a job of its own, whose failure is not that of the first.
            with contextlib.suppress(SystemExit):
                unit.reload()

    def show(self):
        """Only as `show --property=MainPID --value`."""
        print(self.state.exists() and self.state.read_text() or 0)

    def enable(self):
        (ENABLED / self.name).touch()
        self.start()

    def disable(self):
        (ENABLED / self.name).unlink()
        self.stop()

    def dependents(self, folder, relation):
        return [unit for unit in units_in(folder) if self.name in unit[relation]]


def units_in(folder, pattern="*"):
    return [Unit(name) for name in fnmatch.filter(sorted(os.listdir(folder)), pattern)]


def main(verb, *names):
    for folder in ENABLED, ACTIVE:
        folder.mkdir(exist_ok=True)
    if verb == "boot":
        for unit in units_in(ACTIVE):
            unit.stop(signal.SIGKILL)
        for unit in sorted(units_in(ENABLED), key=lambda unit: "@" in str(unit["After"])):
            unit.start()
    for name in (name for name in names if not name.startswith("--")):
        for unit in units_in(ACTIVE, name) if "*" in name else [Unit(name)]:
            getattr(unit, verb)()


if __name__ == "__main__":
    main(*sys.argv[1:])
