"""Runs `nhkex` in a scratch folder, directly or from bash."""

import base64
import hashlib
import os
import re
import shlex
import subprocess
import textwrap

from support import program

DEADLINE = 60
WEAK = ["jarjar", "newhope512-cpa", "newhope512-cca", "mlkem512"]
STRONG = ["newhope", "newhope-simple", "newhope-tor", "newhope1024-cpa", "newhope1024-cca"]
STRONG += [f"newhope-{date}" for date in (201603, 201512, 201511)] + ["mlkem768", "mlkem1024"]
for q in (7681, 3329, 2017, 1601, 1409, 769):
    WEAK.append(f"compact512-{q}")
    STRONG.append(f"compact1024-{q}")


class Shell:
    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, name):
        return self.folder / name

    def _run(self, command, data=b"", **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        if "stdin" not in options:
            options["input"] = data
        return subprocess.run(command, cwd=self.folder, timeout=DEADLINE, **options)

    def run(self, words, data=b"", **options):
        return self._run([*program("nhkex"), *shlex.split(words)], data, **options)

    def start(self, words, **options):
        command = [*program("nhkex"), *shlex.split(words)]
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, **options)

    def ok(self, words, data=b"", **options):
        result = self.run(words, data, **options)
        assert result.returncode == 0, result.stderr
        return result

    def bash(self, script):
        """Runs a script that must succeed. `ssh HOST COMMAND` runs the command here."""
        start = f'nhkex() {{ {shlex.join(program("nhkex"))} "$@"; }}; ssh() {{ "${{@:2}}"; }}\n'
        result = self._run(["bash", "-e", "-o", "pipefail", "-c", start + script])
        assert result.returncode == 0, result.stderr
        return result

    def files(self):
        """What the folder holds: the bytes of each regular file, and None for anything else."""
        return {p.name: p.read_bytes() if p.is_file() else None for p in self.folder.iterdir()}

    def refused(self, words, cause, data=b"", status=1, **options):
        """The command fails with one line that matches `cause`, and changes nothing."""
        before = self.files()
        result = self.run(words, data, **options)
        assert re.fullmatch(rb"nhkex: [^\x00-\x1f\x7f]+\n", result.stderr), result.stderr
        assert re.search(cause, result.stderr.decode()), result.stderr
        assert result.returncode == status
        assert not result.stdout
        assert self.files() == before
        return result

    def write(self, name, data):
        (self / name).touch(0o600)
        (self / name).write_bytes(data)

    def read(self, name):
        return (self / name).read_bytes()

    def key(self, name):
        return base64.b64decode(self.read(name).removesuffix(b"\n"), validate=True)

    def mode(self, name):
        return os.stat(self / name).st_mode & 0o7777

    def begin(self, options=""):
        """Leaves the files st, offer, reply and b.key."""
        self.ok(f"offer -s st -o offer {options}")
        self.ok(f"accept offer -k b.key -o reply {options}")

    def identities(self, *names):
        """Leaves the files NAME.id and NAME.pub."""
        for name in names:
            self.write(f"{name}.pub", self.ok(f"keygen --identity -o {name}.id").stdout)

    def begin_with_identities(self):
        """As `begin`, from a to b."""
        self.ok("offer -s st -o offer --identity a.id --peer b.pub")
        self.ok("accept offer -k b.key -o reply --identity b.id --peer a.pub")

    def finish(self, options=""):
        """The exchange of `begin` can still be completed."""
        result = self.ok(f"finalize reply -s st -k a.key {options}")
        assert self.read("a.key") == self.read("b.key")
        assert not (self / "st").exists()
        return result


def sealed(data):
    return data + hashlib.sha256(data).digest()[:8]


def rewritten(message, change):
    """The message with its body changed, under a correct checksum."""
    begin, *lines, end = message.decode().splitlines()
    body = change(base64.b64decode("".join(lines))[:-8])
    lines = textwrap.wrap(base64.b64encode(sealed(body)).decode(), 64)
    return "\n".join([begin, *lines, end, ""]).encode()


def flipped(data, index, bits=1):
    changed = bytearray(data)
    changed[index] ^= bits
    return bytes(changed)


def fingerprints(stderr):
    return re.findall(r"(?:[0-9a-f]{4} ){15}[0-9a-f]{4}", stderr.decode())
