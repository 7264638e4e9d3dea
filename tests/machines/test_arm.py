"""The cross-built packages on emulated ARM machines, with Debian's kernel and its WireGuard."""

import subprocess
import sys

import pytest

from guide import SSH_TO_THE_BOARD
from support import BUILD, ROOT
from wireguard_pair import Pair, without_the_feed


def assert_a_stream_passes(source, sink, entry, port):
    """`entry` is a command at the source that leads to `port` at the sink."""
    digest = source.run("head -c 1000000 /dev/urandom | tee sent | sha256sum")
    sink.start(f"nc -dl 127.0.0.1 {port} | sha256sum >digest")
    sink.wait_for(f"ss -Hltn src 127.0.0.1:{port} | grep .")
    source.run(f"{entry} <sent")
    assert sink.wait_for("grep . digest") == digest


@pytest.mark.parametrize("place, architecture", [("board", "armhf"), ("server", "arm64")])
def test_a_fleet_with_wireguard_in_the_kernel(site, place, architecture):
    """A boot is slow, so one test does it all. Between them, the two cases have both roles."""
    site.enrol(**{place: architecture})
    site.offer_port_1883()
    server, board, arm = site.server, site.board, site.machines[place]
    assert arm.run("uname -m") == {"armhf": "armv7l\n", "arm64": "aarch64\n"}[architecture]
    arm.run("nhkex selftest")
    assert "Seccomp:\t2" in arm.run("cat /proc/$(pidof nhkexd)/status")
    assert_a_stream_passes(board, server, "nc -N localhost 1883", 1883)
    assert_a_stream_passes(site.laptop, board, "ssh board-7 nc -N localhost 9000", 9000)

    pair = Pair(site, without_the_feed)
    assert "wg0" in arm.run("ip link show type wireguard")
    pair.assert_no_traffic_passes()
    for end in pair.ends:
        end.systemctl(f"enable --now {end.unit}")
    pair.agreed_key()
    pair.wait_for_traffic()
    pair.agree_anew()
    pair.assert_traffic_passes()

    # With the other daemon stopped, only the rotated key on the disk can bring the link back.
    (other,) = (end for end in pair.ends if end.machine is not arm)
    other.systemctl(f"stop {other.unit}")
    key = pair.agreed_key()
    arm.reboot()
    assert arm.run("systemctl is-system-running") == "running\n"
    assert pair.agreed_key() == key
    pair.end_the_session()
    pair.wait_for_traffic()
    other.systemctl(f"start {other.unit}")
    site.laptop.wait_for(SSH_TO_THE_BOARD)

    site.follow("Revoking a board")
    assert site.laptop.attempt(SSH_TO_THE_BOARD).returncode != 0
    assert pair.server.key() == pair.server.placeholder
    pair.end_the_session()
    pair.assert_no_traffic_passes()


def test_the_demo():
    command = [sys.executable, "-B", ROOT / "tools/demo_board.py", BUILD]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for words in "aarch64\n", "\npage of board\n", " 192.0.2.254:", "Started nhkexd-client@fleet":
        assert words in result.stdout
