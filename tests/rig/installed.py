"""Installs the build under test into a temporary folder."""

import os
import subprocess

from support import BUILD, ROOT


def run(*command, **options):
    """What a command prints on either stream. It must succeed."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def make(*args):
    """Rebuilds nothing, since other tests are running the same programs."""
    env = {"PATH": os.environ["PATH"]}
    return run("make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", "LDCONFIG=true", *args, env=env)


def assert_lintian_finds_nothing(package):
    run("lintian", "--no-cfg", "--allow-root", "--fail-on", "error,warning", package)
