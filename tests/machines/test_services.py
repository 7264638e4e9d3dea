"""The units under systemd: their settings, and what they do after a fault."""

import re

import pytest

from guide import ADD_KEY, SSH_TO_THE_BOARD, add_options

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
    site.server.run("systemctl reload nhkexd-server@ssh")
    site.board.run("sed -i s/2222/2223/ /etc/nhkex/ssh.conf; systemctl reload nhkexd-client@ssh")
    site.server.reboot()
    assert site.board.wait_for("ssh -p 2223 localhost hostname") == "server\n"


def test_the_board_comes_back_after_a_killed_daemon_and_a_reboot(fleet):
    for machine, role in (fleet.board, "client"), (fleet.server, "server"):
        unit = f"nhkexd-{role}@fleet"
        machine.run(f"systemctl kill --signal KILL {unit}")
        machine.wait_for(f"systemctl show {unit} | grep -x NRestarts=1")
        fleet.laptop.wait_for(SSH_TO_THE_BOARD)
        machine.reboot()
        fleet.laptop.wait_for(SSH_TO_THE_BOARD)
        assert machine.run("systemctl is-system-running") == "running\n"


def test_a_busy_port_does_not_cost_the_way_in(fleet):
    """Either could get the port first at a boot, so the order is fixed."""
    fleet.offer_port_1883()
    order = "[Unit]\nBefore=nhkexd-client@fleet.service\n"
    fleet.board.write("/etc/systemd/system/mosquitto.service.d/first.conf", order)
    fleet.board.run("systemctl enable mosquitto")
    fleet.board.reboot()
    assert "mosquitto" in fleet.board.run("ss -Hltnp src 127.0.0.1:1883")
    fleet.board.run("systemctl is-active nhkexd-client@fleet")
    fleet.laptop.wait_for(SSH_TO_THE_BOARD)

    fleet.server.start("echo broker | nc -Nl 127.0.0.1 1883")
    fleet.server.wait_for("ss -ltn | grep :1883")
    fleet.board.run("systemctl stop mosquitto")
    assert fleet.board.wait_for("nc -d 127.0.0.1 1883") == "broker\n"


def test_a_reload_keeps_the_options_of_a_drop_in(machine):
    machine.write("/etc/nhkex/own.conf", 'OPTIONS="--listen 7000 --target 22"\n')
    control, drop_in = "%t/%p/%i/control", "/etc/systemd/system/nhkexd-server@own.service.d/a.conf"
    start = f"nhkexd server --control {control} $OPTIONS --key /etc/nhkex/keys"
    machine.write(drop_in, f"[Service]\nExecStart=\nExecStart={start}\n")
    machine.run(f"""
        nhkex keygen | {ADD_KEY} /etc/nhkex/own.key
        mkdir /etc/nhkex/keys && systemctl start nhkexd-server@own
        nhkex keygen | {ADD_KEY} /etc/nhkex/keys/new.key""")
    assert machine.attempt("systemctl reload nhkexd-server@own").returncode == 1
    machine.wait_for("journalctl -t nhkexd | grep 'set ExecReload= too'")
    assert re.findall(r"(?m)^(\S+) +never seen", machine.run("nhkexd status")) == ["new"]
    machine.run(f"""
        printf '%s\\n' ExecReload= 'ExecReload=+nhkexd reload {control} -- {start[7:]}' >>{drop_in}
        systemctl daemon-reload && systemctl reload nhkexd-server@own""")


def test_a_shared_key_is_rotated_by_reloads(site):
    site.add(server="amd64", board="amd64")
    server, board = site.server, site.board
    server.serve_a_page()
    settings = 'KEY=/etc/nhkex/clients\nOPTIONS="--listen 0.0.0.0:7002 --target 80"\n'
    server.write("/etc/nhkex/web.conf", settings)
    board.write("/etc/nhkex/web.conf", 'OPTIONS="--listen 8080 --connect server.example:7002"\n')
    fetch = "curl -sf localhost:8080 | grep 'page of server'"
    for name, verb in ("board-7", "start"), ("board-7+new", "reload"):
        key = server.run("nhkex keygen")
        server.run(f"{ADD_KEY} /etc/nhkex/clients/{name}.key", key)
        server.run(f"systemctl {verb} nhkexd-server@web")
        board.run(f"{ADD_KEY} -f /etc/nhkex/web.key; systemctl {verb} nhkexd-client@web", key)
        board.wait_for(fetch)
    server.run("cd /etc/nhkex/clients; mv board-7+new.key board-7.key")
    server.run("systemctl reload nhkexd-server@web")
    board.run(fetch)


def test_only_the_chosen_group_uses_a_unix_listener(fleet):
    server, socks = fleet.server, "/run/nhkexd-server/fleet/socks"
    lines = server.run("systemctl cat nhkexd-server@ | grep -A 3 'put these in a drop-in'")
    settings = "\n".join(re.findall(r"\w+=\w+", lines)).replace("NAME", "operators")
    drop_in = "/etc/systemd/system/nhkexd-server@fleet.service.d/group.conf"
    server.write(drop_in, f"[Service]\n{settings}\n")
    server.run("""
        chown root:nhkex /etc/nhkex/fleet.id && chmod 640 /etc/nhkex/fleet.id
        groupadd operators && systemctl daemon-reload && systemctl restart nhkexd-server@fleet""")
    add_options(server, f"--socks unix:{socks}")
    add_options(fleet.board, "--expose web=80")
    member, other = (f"setpriv --reuid nobody --regid {g} --clear-groups" for g in ("operators", 7))
    fetch = f"curl -sf --proxy socks5h://localhost{socks} http://web.board-7/"
    server.wait_for(f"{member} {fetch} | grep 'page of board'")
    assert server.attempt(f"{other} {fetch}").returncode == 7  # could not connect
    for command in "cat /etc/nhkex/fleet.id", "nhkexd status":
        assert "Permission denied" in server.attempt(f"{member} {command}").stderr
