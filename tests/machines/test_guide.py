"""The commands of docs/deploy.md, run as they are written."""

import re

import pytest

from guide import ADD_KEY, GUIDE, SSH_TO_THE_BOARD, add_options, blocks, recipes, sections
from support import wait_until
from wireguard_pair import Pair

CHANGING = "Changing services and rules"


def test_enrolling_reaching_and_revoking(fleet):
    server, laptop = fleet.server, fleet.laptop
    laptop.run(SSH_TO_THE_BOARD)
    listening = re.findall(r"\S+:\d+", server.run("ss -Hltnp | grep nhkexd"))
    assert listening == ["0.0.0.0:7000"]

    server.run("echo nonsense >/etc/nhkex/boards/lab-1.pub")
    assert server.attempt("systemctl reload nhkexd-server@fleet").returncode != 0
    laptop.run(SSH_TO_THE_BOARD)
    server.run("rm /etc/nhkex/boards/lab-1.pub")

    fleet.follow("Revoking a board")
    assert laptop.attempt(SSH_TO_THE_BOARD).returncode != 0
    assert "not a known peer" in server.attempt("nhkexd status --require board-7").stderr


def add_a_board(site, name):
    """One more instance on the same machine. Its shared key is part of no rotation."""
    key = site.server.run("nhkex keygen")
    site.server.run(f"{ADD_KEY} /etc/nhkex/shared/{name}.key", key)
    site.board.run(f"{ADD_KEY} /etc/nhkex/{name}.key", key)
    options = "--connect server.example:7000 --expose ssh=22"
    site.board.write(f"/etc/nhkex/{name}.conf", f'OPTIONS="{options}"\n')


def start_board(site, name):
    site.board.run(f"systemctl start nhkexd-client@{name}")
    site.server.wait_for(f"nhkexd status --require {name}")


def test_an_operator_without_an_account_reaches_the_allowed_boards_and_is_logged(fleet):
    server, laptop = fleet.server, fleet.laptop
    for name in "board-8", "lab-1":
        add_a_board(fleet, name)
    add_options(server, "--key /etc/nhkex/shared")
    for name in "board-8", "lab-1":
        start_board(fleet, name)
    add_options(fleet.board, "--expose web=80")
    # The test's own connection outlasts this.
    server.run("rm ~/.ssh/authorized_keys")
    assert "Permission denied" in laptop.attempt("ssh server.example true").stderr

    for name in "board-7", "board-8":
        assert laptop.run(f"ssh {name} hostname") == "board\n"
        server.wait_for(f"journalctl -u nhkexd-server@fleet | grep alice | grep -F ssh.{name}")
    pipe = "nhkexd pipe --connect server.example:7000 --service"
    alice = "--identity ~/.nhkex/me.id --peer ~/.nhkex/server.pub"
    board = "--identity /etc/nhkex/fleet.id --peer /etc/nhkex/server.pub"
    refusals = [
        laptop.attempt(f"{pipe} ssh.lab-1 {alice}"),
        laptop.attempt(f"{pipe} web.board-7 {alice}"),
        fleet.board.attempt(f"{pipe} ssh.board-8 {board}"),
    ]
    assert all(result.returncode != 0 and result.stdout == "" for result in refusals)
    server.wait_for("grep 'result=.denied.} [1-9]' /run/nhkexd-server/fleet/nhkexd.prom")
    server.wait_for("journalctl -u nhkexd-server@fleet | grep alice | grep -F ssh.lab-1")

    server.run("/usr/libexec/nhkex/revoke alice")
    assert laptop.attempt(SSH_TO_THE_BOARD).returncode != 0


class Session:
    """An ssh from the laptop that stays open."""

    def __init__(self, laptop, name, arguments):
        self.laptop, self.name, self.lines = laptop, name, 0
        laptop.run(f"mkfifo {name}.in")
        laptop.start(f"ssh {arguments} cat <>{name}.in >{name}.out; : >{name}.ended")
        self.assert_open()

    def assert_open(self):
        self.lines += 1
        self.laptop.run(f"echo {self.lines} 1<>{self.name}.in")
        self.laptop.wait_for(f"grep -x {self.lines} {self.name}.out || [ -e {self.name}.ended ]")
        self.laptop.run(f"[ ! -e {self.name}.ended ]")

    def wait_for_the_end(self):
        self.laptop.wait_for(f"[ -e {self.name}.ended ]")


def test_a_running_fleet_is_changed_under_an_open_session(fleet):
    server, board, laptop = fleet.server, fleet.board, fleet.laptop

    def daemons():
        return [
            m.run("systemctl show -P MainPID 'nhkexd-*@fleet.service'") for m in (server, board)
        ]

    before = daemons()
    add_a_board(fleet, "board-8")
    key = laptop.run("nhkex keygen -o bob.key >&2; cat bob.key")
    server.run(f"{ADD_KEY} /etc/nhkex/shared/bob.key", key)
    add_options(server, "--key /etc/nhkex/shared --allow ssh.board-*=bob")
    start_board(fleet, "board-8")
    as_bob = "-o 'ProxyCommand nhkexd pipe --connect server.example:7000 --key bob.key"
    as_bob += " --service ssh.%h'"
    lasting = Session(laptop, "lasting", f"{as_bob} board-8")
    too_wide = Session(laptop, "too-wide", f"{as_bob} board-7")
    alice = Session(laptop, "alice", "board-7")

    # A service is added through the board's own tunnel, and a second paste adds nothing.
    fleet.follow(CHANGING)
    settings = board.run("cat /etc/nhkex/fleet.conf")
    fleet.follow(CHANGING)
    assert board.run("cat /etc/nhkex/fleet.conf") == settings
    (client,) = (block for block in blocks(GUIDE) if block.startswith("nhkexd client"))
    laptop.start(client)
    assert laptop.wait_for("curl -sf localhost:8007") == "page of board\n"
    too_wide.assert_open()

    # A rule is narrowed.
    server.run("sed -i 's/board-.=bob/board-8=bob/' /etc/nhkex/fleet.conf")
    server.run("systemctl reload nhkexd-server@fleet")
    too_wide.wait_for_the_end()
    assert laptop.attempt(f"ssh {as_bob} board-7 true").returncode != 0

    # A typo is refused, and the file is put back.
    ((_, text),) = recipes(CHANGING)
    assert laptop.attempt("bash -e", text.replace("--expose web", "--expoze db")).returncode != 0
    board.wait_for("journalctl -u nhkexd-client@fleet | grep -e --expoze")
    assert board.run("cat /etc/nhkex/fleet.conf") == settings
    laptop.run(f"{SSH_TO_THE_BOARD}; curl -sf localhost:8007")
    alice.assert_open()
    lasting.assert_open()

    for heading in "A board's identity", "The server's identity":
        LATER_RECIPES[heading](fleet)
        laptop.run(SSH_TO_THE_BOARD)
        lasting.assert_open()
    alice.wait_for_the_end()
    assert daemons() == before


def rotate(site, heading, secret, is_reachable):
    """Takes each step once too early, then twice, and reboots both machines after it."""
    ((_, text),) = recipes(heading)
    start, *steps = re.split(r"(?m)^(?=# \d\. )", text)
    assert len(steps) == 3
    old = secret()
    for done, step in enumerate(steps):
        for attempt in *steps[done + 1 : done + 2], step, step:
            site.laptop.attempt(start + attempt)
            is_reachable()
        for machine in site.board, site.server:
            machine.reboot()
        is_reachable()
    assert secret() != old


def reader(machine, path):
    return lambda: machine.run(f"cat {path}")


def test_rotating_the_identity_of_a_board(fleet):
    identity = reader(fleet.board, "/etc/nhkex/fleet.id")
    rotate(fleet, "A board's identity", identity, lambda: fleet.laptop.wait_for(SSH_TO_THE_BOARD))
    assert fleet.server.run("ls -A /etc/nhkex/boards") == "board-7.pub\n"


def test_rotating_the_identity_of_the_server(fleet):
    identity, settings = (reader(fleet.server, f"/etc/nhkex/fleet.{x}") for x in ("id", "conf"))
    before = settings()
    rotate(
        fleet, "The server's identity", identity, lambda: fleet.laptop.wait_for(SSH_TO_THE_BOARD)
    )
    assert settings() == before
    assert fleet.server.run("ls -A /etc/nhkex") == "boards\nfleet.conf\nfleet.id\noperators\n"


def test_the_old_identity_of_the_server_stays_while_a_board_is_away(fleet):
    ((_, text),) = recipes("The server's identity")
    fleet.board.run("systemctl stop nhkexd-client@fleet")
    fleet.server.wait_for("nhkexd status | grep '0 of 2 online'")
    assert "not switched: board-7" in fleet.laptop.attempt(text).stdout
    fleet.server.reboot()
    fleet.board.reboot()
    fleet.laptop.wait_for(SSH_TO_THE_BOARD)


def test_one_exporter_reads_several_daemons(fleet):
    server = fleet.server
    server.run("nhkex keygen | /usr/libexec/nhkex/add-key /etc/nhkex/web.key")
    options = "--listen 7002 --target 80 --stats-file /run/nhkexd-server/web/nhkexd.prom"
    server.write("/etc/nhkex/web.conf", f'OPTIONS="{options}"\n')
    server.run("systemctl start nhkexd-server@web")
    command = re.search("`(prometheus-node-exporter .*)`", GUIDE.read_text())[1]
    server.start(f"setpriv --reuid nobody --regid nogroup --clear-groups {command}")
    scrape = "curl -sf 'localhost:9100/metrics?collect%5B%5D=textfile'"
    keys = re.compile(r'(?m)^nhkexd_keys\{daemon=".*"\} [12]$')
    wait_until(lambda: len(keys.findall(server.attempt(scrape).stdout)) == 2, "two daemons")
    assert "\nnode_textfile_scrape_error 0\n" in server.run(scrape)


def rotation(heading, machine, path):
    def paste(site):
        secret = reader(getattr(site, machine), path)
        old = secret()
        ((_, text),) = recipes(heading)
        # The guide warns that an ssh on the way may end with an error.
        result = site.laptop.attempt("bash", text)
        assert result.returncode == 0 and secret() != old, result.stdout + result.stderr
        assert site.server.run("find /etc/nhkex -name next.id -o -name '*+new.*'") == ""

    return {heading: paste}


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
    CHANGING: lambda site: site.follow(CHANGING),
    "WireGuard": feed_wireguard,
}


@pytest.mark.parametrize("order", ["forwards", "backwards"])
def test_each_recipe_works_when_pasted_whole_after_any_other(fleet, order):
    headings = list(LATER_RECIPES)
    if order == "backwards":
        headings.reverse()
    fleet.checks = []
    fleet.router.run("nft -f -", SLOW_LINKS)
    for heading in headings:
        LATER_RECIPES[heading](fleet)
        fleet.laptop.wait_for(SSH_TO_THE_BOARD)
        for check in fleet.checks:
            check()
    fleet.follow("Revoking a board")
    fleet.server.reboot()
    assert re.findall(r"\d+ of \d+", fleet.server.run("nhkexd status")) == ["0 of 1", "0 of 0"]


def test_no_recipe_is_left_out():
    others = {"The server", "Enrolling a board", "Enrolling an operator", "Revoking a board"}
    assert set(sections()) == {*LATER_RECIPES, *others}
