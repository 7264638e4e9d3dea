"""Installing the package, and moving to it from earlier releases while a board stays reachable."""

import re

import pytest

from guide import GUIDE, IMAGES, SSH_TO_THE_BOARD, UNITS, recipes, sections

NEW = IMAGES / "amd64.deb"


def release(version):
    package = IMAGES / f"{version}.deb"
    if not package.exists():
        pytest.skip(f"this checkout lacks the commit of {version}")
    return package


def enrol_with_0_2_0(site):
    """By the guide that came with it."""
    site.add(release("0.2.0"), server="amd64", board="amd64", laptop="amd64")
    site.board.serve_a_page()
    guide = sections(site.server.run("cat /usr/share/doc/nhkex/docs/deploy.md"))
    for name, text in guide["The server"] + guide["Enrolling a board"]:
        site.machines[name].run(text)
    site.server.wait_for("nhkexd status | grep '1 of 1 online'")
    site.server.run(guide["Reaching a board"][0][1])


def runs_the_installed_program(machine, unit):
    pid = machine.run(f"systemctl show --property MainPID --value {unit}").strip()
    return machine.attempt(f"cmp /proc/{pid}/exe /usr/bin/nhkexd").returncode == 0


def test_apt_installs_the_package_and_a_purge_keeps_the_keys(site):
    """The machine has no compiler, so it gets what `make deb` has made on the host."""
    (machine,) = site.boot(server="amd64")
    machine.copy(NEW, "build/nhkex_0_amd64.deb")
    machine.run(re.search("make deb && (.*)", GUIDE.read_text())[1])
    ((_, text),) = recipes("The server")
    machine.run(f"{text}\nnhkexd status; apt-get purge -y nhkex")
    assert machine.run("ls /etc/nhkex") == "boards\nfleet.conf\nfleet.id\noperators\n"
    assert machine.run("pgrep nhkexd || find /etc/systemd -name 'nhkexd*'") == ""


@pytest.mark.parametrize("first", ["server", "board"])
def test_upgrading_from_0_2_0(site, first):
    """One ssh session through the tunnel upgrades the board, and outlasts both installations."""
    enrol_with_0_2_0(site)
    site.board.copy(NEW, "new.deb")
    site.server.start(
        "ssh board-7 'dpkg --install new.deb; until [ -e go ]; do sleep 0.1; done'; echo $? >status"
    )
    site.board.wait_for("pgrep -x sleep")
    site.server.install(NEW)
    site.board.run(": >go")
    assert site.server.wait_for("grep . status") == "0\n"

    for name in sorted(UNITS, key=lambda name: name != first):
        machine = site.machines[name]
        assert not runs_the_installed_program(machine, UNITS[name])
        assert machine.attempt(f"systemctl reload {UNITS[name]}").returncode == 1
        machine.wait_for("journalctl -t nhkexd | grep 'keys were read again, but not the options'")
        site.server.run(SSH_TO_THE_BOARD)
        machine.run("systemctl try-restart 'nhkexd-*.service'")
        assert runs_the_installed_program(machine, UNITS[name])
        machine.run(f"systemctl reload {UNITS[name]}")
        site.server.wait_for(SSH_TO_THE_BOARD)


def test_a_daemon_of_0_2_0_obeys_revoke_before_its_restart(site):
    enrol_with_0_2_0(site)
    site.server.install(NEW)
    site.follow("Revoking a board")
    assert site.server.attempt(SSH_TO_THE_BOARD).returncode != 0


def test_moving_from_0_1_0(site):
    """The old tunnel is pinned to a copy of the old program until the new one works."""
    site.add(release("0.1.0"), server="amd64", board="amd64", laptop="amd64")
    server, board = site.server, site.board
    key = server.run("nhkex keygen")
    for machine, role, options in [
        (server, "server", "--listen 0.0.0.0:7001 --publish 2222"),
        (board, "client", "--connect server.example:7001 --expose 22"),
    ]:
        machine.run("install -D -m 640 -g nhkex /dev/stdin /etc/nhkex/board.key", key)
        machine.write("/etc/nhkex/board.conf", f'OPTIONS="{options}"\n')
        machine.run(f"systemctl enable --now nhkexd-{role}@board")
        machine.run(f"""
            cp /usr/bin/nhkexd /usr/local/sbin/nhkexd-0.1
            sed 's|/usr/bin/nhkexd|/usr/local/sbin/nhkexd-0.1|' \\
                /lib/systemd/system/nhkexd-{role}@.service \\
                >/etc/systemd/system/nhkexd-{role}@board.service
            systemctl daemon-reload""")
    for machine in server, board:
        machine.install(NEW)
        machine.reboot()
        assert server.wait_for("ssh -p 2222 localhost hostname") == "board\n"

    site.laptop.install(NEW)
    site.set_up_the_fleet()
    site.laptop.run("ssh board-7 systemctl disable --now nhkexd-client@board")
    board.reboot()
    site.laptop.wait_for(SSH_TO_THE_BOARD)
    assert re.fullmatch(r"\d+ /usr/bin/nhkexd .*\n", board.run("pgrep -a nhkexd"))
