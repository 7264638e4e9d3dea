"""The units under systemd: their settings, and what they do after a fault."""

import re

import pytest

from guide import SSH_TO_THE_BOARD

EXAMPLES = "/usr/share/doc/nhkex/examples"


@pytest.mark.parametrize(
    "key, options, peers",
    [
        ("", "", "old"),
        ("", "--publish 2222 --key-out /run/nhkexd-server/old/out", "old"),
        ("KEY=/etc/nhkex/all keys", "", "laptop"),
        ("", "--key /etc/nhkex/other.key", "other"),
        ("", "--identity=/etc/nhkex/a.id --peer /etc/nhkex/b.pub", "b"),
        (
            "KEY=/etc/nhkex/other.key",
            "--identity /etc/nhkex/a.id --peer /etc/nhkex/b.pub",
            "b other",
        ),
    ],
)
def test_a_unit_finds_its_keys(machine, key, options, peers):
    """The files have the owner and mode that the guide of 0.1.0 gave them."""
    settings = f'{key}\nOPTIONS="--listen 7000 --target 22 {options}"\n'
    machine.write("/etc/nhkex/old.conf", settings)
    table = machine.run("""
        cd /etc/nhkex
        put() { install -D -m 640 -g nhkex /dev/stdin "$1"; }
        for name in old other 'all keys/laptop'; do nhkex keygen | put "$name.key"; done
        nhkex keygen --identity | put a.id
        nhkex keygen --identity | nhkex pubkey | put b.pub
        systemctl start nhkexd-server@old
        systemctl reload nhkexd-server@old
        nhkexd status""")
    assert re.findall(r"(?m)^(\S+) +never seen", table) == peers.split()


@pytest.mark.parametrize("unit", ["service", "socket"])
def test_the_samples_make_a_tunnel(site, unit):
    site.add(server="amd64", board="amd64")
    store = "/usr/libexec/nhkex/add-key /etc/nhkex/ssh.key"
    key = site.server.run("nhkex keygen")
    for machine, role in (site.server, "server"), (site.board, "client"):
        machine.run(f"{store}; cp {EXAMPLES}/{role}.conf /etc/nhkex/ssh.conf", key)
    if unit == "socket":
        site.server.run("sed -i 's/--listen [^ ]*//' /etc/nhkex/ssh.conf")
    site.server.run(f"systemctl enable --now nhkexd-server@ssh.{unit}")
    site.board.run("systemctl enable --now nhkexd-client@ssh")
    assert site.board.run("ssh -p 2222 localhost hostname") == "server\n"
    site.server.reboot()
    assert site.board.wait_for("ssh -p 2222 localhost hostname") == "server\n"


def test_the_board_comes_back_after_a_killed_daemon_and_a_reboot(fleet):
    for machine, role in (fleet.board, "client"), (fleet.server, "server"):
        unit = f"nhkexd-{role}@fleet"
        machine.run(f"systemctl kill --signal KILL {unit}")
        machine.wait_for(f"systemctl show {unit} | grep -x NRestarts=1")
        fleet.server.wait_for(SSH_TO_THE_BOARD)
        machine.reboot()
        fleet.server.wait_for(SSH_TO_THE_BOARD)
        assert machine.run("systemctl is-system-running") == "running\n"


def test_a_busy_port_does_not_cost_the_way_in(fleet):
    """Either could get the port first at a boot, so the order is fixed."""
    order = "[Unit]\nBefore=nhkexd-client@fleet.service\n"
    fleet.board.write("/etc/systemd/system/mosquitto.service.d/first.conf", order)
    fleet.board.run("systemctl enable mosquitto")
    fleet.board.reboot()
    assert "mosquitto" in fleet.board.run("ss -Hltnp src 127.0.0.1:1883")
    fleet.board.run("systemctl is-active nhkexd-client@fleet")
    fleet.server.wait_for(SSH_TO_THE_BOARD)

    fleet.server.start("echo broker | nc -Nl 127.0.0.1 1883")
    fleet.server.wait_for("ss -ltn | grep :1883")
    fleet.board.run("systemctl stop mosquitto")
    assert fleet.board.wait_for("nc -d 127.0.0.1 1883") == "broker\n"
