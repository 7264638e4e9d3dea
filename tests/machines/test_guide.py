"""The commands of docs/deploy.md, run as they are written."""

import re

import pytest

from guide import SSH_TO_THE_BOARD, WEB_THROUGH_THE_CLIENT, recipes, sections
from support import wait_until
from wireguard_pair import Pair


def test_enrolling_reaching_and_revoking(fleet):
    assert re.fullmatch(
        r"board\npage of board\n.*control:\nPEER.*\nboard-7 +online .*\n1 of 1 online\nboard\n",
        fleet.first_contact,
    )
    fleet.server.start("echo broker | nc -Nl 127.0.0.1 1883")
    fleet.server.wait_for("ss -ltn | grep :1883")
    assert fleet.board.run("nc -d localhost 1883") == "broker\n"
    fleet.board.attempt("nc -d localhost 5432")
    fleet.server.wait_for("grep 'result=.denied.} [1-9]' /run/nhkexd-server/fleet/nhkexd.prom")

    fleet.server.run("echo nonsense >/etc/nhkex/boards/lab-1.pub")
    assert fleet.server.attempt("systemctl reload nhkexd-server@fleet").returncode != 0
    fleet.server.run(f"{SSH_TO_THE_BOARD}; rm /etc/nhkex/boards/lab-1.pub")

    fleet.follow("Revoking a board")
    assert fleet.server.attempt(SSH_TO_THE_BOARD).returncode != 0
    assert "0 of 0 online" in fleet.server.run("nhkexd status")


def rotate(site, heading, secret, is_reachable):
    """Takes each step once too early, then twice, and reboots both machines after it."""
    ((_, text),) = recipes(heading)
    start, *steps = re.split(r"(?m)^(?=# \d\. )", text)
    assert len(steps) == 3
    old = secret()
    for done, step in enumerate(steps):
        for attempt in *steps[done + 1 : done + 2], step, step:
            # A person would not come near systemd's limit of five starts in ten seconds.
            site.server.run("systemctl reset-failed")
            site.server.attempt(start + attempt)
            is_reachable()
        for machine in site.board, site.server:
            machine.reboot()
        is_reachable()
    assert secret() != old


def reader(machine, path):
    return lambda: machine.run(f"cat {path}")


def test_rotating_the_identity_of_a_board(fleet):
    identity = reader(fleet.board, "/etc/nhkex/fleet.id")
    rotate(fleet, "A board's identity", identity, lambda: fleet.server.wait_for(SSH_TO_THE_BOARD))
    assert fleet.server.run("ls -A /etc/nhkex/boards") == "board-7.pub\n"


def test_rotating_the_identity_of_the_server(fleet):
    identity, settings = (reader(fleet.server, f"/etc/nhkex/fleet.{x}") for x in ("id", "conf"))
    before = settings()
    rotate(
        fleet, "The server's identity", identity, lambda: fleet.server.wait_for(SSH_TO_THE_BOARD)
    )
    assert settings() == before
    assert fleet.server.run("ls -A /etc/nhkex") == "boards\nfleet.conf\nfleet.id\n"


def test_the_old_identity_of_the_server_stays_while_a_board_is_away(fleet):
    ((_, text),) = recipes("The server's identity")
    fleet.board.run("systemctl stop nhkexd-client@fleet")
    fleet.server.wait_for("nhkexd status | grep '0 of 1 online'")
    assert "not switched: board-7" in fleet.server.attempt(text).stdout
    fleet.server.reboot()
    fleet.board.reboot()
    fleet.server.wait_for(SSH_TO_THE_BOARD)


def test_a_tunnel_with_a_shared_key_and_its_rotation(fleet):
    fleet.server.serve_a_page()
    fleet.follow("Shared keys")

    def is_reachable():
        fleet.board.wait_for(WEB_THROUGH_THE_CLIENT)
        fleet.server.wait_for("nhkexd status | grep -c '1 of 1 online' | grep 2")

    is_reachable()
    rotate(fleet, "Rotating a shared key", reader(fleet.board, "/etc/nhkex/web.key"), is_reachable)
    assert fleet.server.run("ls -A /etc/nhkex/clients") == "board-7.key\n"


def test_only_the_chosen_group_uses_a_unix_listener(fleet):
    fleet.server.run("chown root:nhkex /etc/nhkex/fleet.id && chmod 640 /etc/nhkex/fleet.id")
    fleet.follow("A Unix socket for one group")
    member, other = (f"setpriv --reuid nobody --regid {g} --clear-groups" for g in ("operators", 7))
    fetch = "curl -sf --proxy socks5h://localhost/run/nhkexd-server/fleet/socks http://web.board-7/"
    fleet.server.wait_for(f"{member} {fetch} | grep 'page of board'")
    assert fleet.server.attempt(f"{other} {fetch}").returncode == 7  # could not connect
    for command in "cat /etc/nhkex/fleet.id", "nhkexd status":
        assert "Permission denied" in fleet.server.attempt(f"{member} {command}").stderr


def test_one_exporter_reads_several_daemons(fleet):
    server = fleet.server
    server.run("nhkex keygen | /usr/libexec/nhkex/add-key /etc/nhkex/web.key")
    options = "--listen 7002 --target 80 --stats-file /run/nhkexd-server/web/nhkexd.prom"
    server.write("/etc/nhkex/web.conf", f'OPTIONS="{options}"\n')
    server.run("systemctl start nhkexd-server@web")
    ((_, command),) = recipes("Metrics")
    server.start(f"setpriv --reuid nobody --regid nogroup --clear-groups {command}")
    scrape = "curl -sf 'localhost:9100/metrics?collect%5B%5D=textfile'"
    # A file can be a second old, and so still count no key for the board.
    one_key = re.compile(r'(?m)^nhkexd_keys\{daemon=".*"\} 1$')
    wait_until(lambda: len(one_key.findall(server.attempt(scrape).stdout)) == 2, "two daemons")
    assert "\nnode_textfile_scrape_error 0\n" in server.run(scrape)


def rotation(heading, machine, path):
    def paste(site):
        secret = reader(getattr(site, machine), path)
        old = secret()
        ((_, text),) = recipes(heading)
        # The guide warns that an ssh on the way may end with an error.
        result = site.server.attempt("bash", text)
        assert result.returncode == 0 and secret() != old, result.stdout + result.stderr
        assert site.server.run("find /etc/nhkex -name next.id -o -name '*+new.*'") == ""

    return {heading: paste}


def share_keys(site):
    site.server.serve_a_page()
    site.follow("Shared keys")
    site.checks.append(lambda: site.board.wait_for(WEB_THROUGH_THE_CLIENT))


def feed_wireguard(site):
    pair = Pair(site)
    site.checks.append(pair.agree_anew)


# A distant board is not back at once. Here each link loses its first SYN, and so takes a second.
SLOW_LINKS = """
add table slow
add set slow seen { type inet_service; flags dynamic; }
add chain slow links { type filter hook forward priority 0; }
add rule slow links tcp dport 7000 ct state new tcp sport != @seen add @seen { tcp sport } drop
"""
LATER_RECIPES = {
    **rotation("A board's identity", "board", "/etc/nhkex/fleet.id"),
    **rotation("The server's identity", "server", "/etc/nhkex/fleet.id"),
    "Shared keys": share_keys,
    **rotation("Rotating a shared key", "board", "/etc/nhkex/web.key"),
    "A Unix socket for one group": lambda site: site.follow("A Unix socket for one group"),
    "WireGuard": feed_wireguard,
}


@pytest.mark.parametrize("order", ["forwards", "backwards"])
def test_each_recipe_works_when_pasted_whole_after_any_other(fleet, order):
    headings = list(LATER_RECIPES)
    if order == "backwards":
        headings.remove("Shared keys")
        headings = ["Shared keys", *reversed(headings)]
    fleet.checks = []
    fleet.router.run("nft -f -", SLOW_LINKS)
    for heading in headings:
        fleet.server.run("systemctl reset-failed")
        LATER_RECIPES[heading](fleet)
        fleet.server.wait_for(SSH_TO_THE_BOARD)
        fleet.laptop.wait_for(SSH_TO_THE_BOARD)
        for check in fleet.checks:
            check()
    fleet.follow("Revoking a board")
    fleet.server.reboot()
    assert fleet.server.run("nhkexd status").count("0 of 0 online") == 3


def test_no_recipe_is_left_out():
    others = {"The server", "Enrolling a board", "Reaching a board", "Revoking a board"}
    assert set(sections()) == {*LATER_RECIPES, *others, "Metrics", "Moving from 0.1.0"}
