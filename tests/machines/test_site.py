"""The machines are shut in, and leave nothing behind."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from guide import IMAGES
from support import ROOT, wait_until

OWNER = """
import pathlib, sys, machine_site
with machine_site.open_router() as router:
    machine_site.Site(router, pathlib.Path(sys.argv[1])).boot(server="amd64")
    print(router.run("readlink /run/cgroup"), flush=True)
    sys.stdin.read()
"""


def test_no_route_leads_out_and_the_board_is_behind_nat(site):
    site.add(server="amd64", board="amd64")
    routes = site.router.run("ip route | cut -d ' ' -f 1")
    assert routes.split() == ["192.0.2.0/24", "203.0.113.0/24"]
    assert site.board.run("ssh server.example printenv SSH_CLIENT").startswith("192.0.2.254 ")
    assert site.server.attempt("nc -z new-board 22").returncode == 1


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_a_site_ends_with_its_owner(end):
    command = [sys.executable, "-B", "-c", OWNER, IMAGES]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT / "tools", **pipes) as owner:
        group = Path(owner.stdout.readline().strip()).name

        def traces():
            processes = subprocess.getoutput("grep -sh ^0:: /proc/[0-9]*/cgroup")
            groups = subprocess.getoutput(f"find /sys/fs/cgroup -name {group} 2>&-")
            return group in processes, bool(groups)

        assert traces() == (True, True)
        owner.send_signal(end)
    wait_until(lambda: traces() == (False, False), "the site to go")
