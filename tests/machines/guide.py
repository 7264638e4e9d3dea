"""A site on which the documentation's commands run as they are written."""

import re
import textwrap

from machine_site import Site
from support import BUILD, ROOT

GUIDE = ROOT / "docs/deploy.md"
IMAGES = BUILD / "machines"
PLACES = {"the server": "server", "the board": "board", "your own machine": "laptop"}
KEY_TEXT = r"[A-Za-z0-9+/]{43}="

SSH_TO_THE_BOARD = '[ "$(ssh board-7 hostname)" = board ]'
ADD_KEY = "/usr/libexec/nhkex/add-key"
UNITS = {"server": "nhkexd-server@fleet", "board": "nhkexd-client@fleet"}


def blocks(path):
    """The code blocks of a Markdown page, or the examples of a manual."""
    text = path.read_text()
    if path.suffix == ".md":
        fenced = r"(?ms)^ *```\w*\n(.*?)^ *```"
        indented = re.findall(r"(?m)^\n((?: {4}.*\n)+)", re.sub(fenced, "", text))
        return [textwrap.dedent(block) for block in re.findall(fenced, text) + indented]
    examples = text.partition(".SH EXAMPLES")[2]
    found = re.findall(r"(?ms)^\.(?:EX|nf)\n(.*?)^\.(?:EE|fi)", examples)
    return [b.replace("\\-", "-").replace("\\(aq", "'").replace("\\e", "\\") for b in found]


def sections(guide=None):
    """For each heading of the guide, its `sh` blocks, each with the machine that it is for."""
    found = {}
    for section in re.split(r"(?m)^##+ ", guide or GUIDE.read_text())[1:]:
        for block in re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", section):
            place, text = re.fullmatch(r"(?s)# on ([a-z ]+)\n(.*)", textwrap.dedent(block)).groups()
            found.setdefault(section.partition("\n")[0], []).append((PLACES[place], text))
    return found


def recipes(heading):
    return sections()[heading]


def add_options(machine, options):
    """To the fleet's instance, while it runs."""
    machine.run(f"""sed -i 's|"$| {options}"|' /etc/nhkex/fleet.conf""")
    machine.run(f"systemctl reload {UNITS[machine.name]}")


class GuideSite(Site):
    def __init__(self, router, argv_logger):
        super().__init__(router, IMAGES)
        self.argv_logger, self.watched, self.public_keys = argv_logger, [], set()

    def add(self, package=None, **architectures):
        """Boots machines, and installs this build on them, or an earlier release."""
        for machine in self.boot(**architectures):
            setattr(self, machine.name, machine)
            if machine.architecture == "amd64":
                machine.copy(self.argv_logger, "/usr/lib/log_argv.so")
                machine.run("install -m 666 /dev/null /dev/shm/argv")
                machine.write("/etc/ld.so.preload", "/usr/lib/log_argv.so\n")
                self.watched.append(machine)
            machine.install(package or IMAGES / f"{machine.architecture}.deb")

    def follow(self, heading, edit=lambda text: text):
        """Runs what the guide says there, and returns the output.

        The text is standard input, as in a terminal, where a command could swallow the next lines.
        """
        found = recipes(heading)
        return "".join(self.machines[name].run("bash -e", edit(text)) for name, text in found)

    def enrol(self, server="amd64", board="amd64"):
        """The guide's server with board-7 online, and alice at the laptop."""
        self.add(server=server, board=board, laptop="amd64")
        self.set_up_the_fleet()

    def set_up_the_fleet(self):
        self.board.serve_a_page()
        for heading in "The server", "Enrolling a board", "Enrolling an operator":
            self.follow(heading)
        self.server.wait_for("nhkexd status /run/nhkexd-server/fleet/control --require board-7")

    def offer_port_1883(self):
        """The board's port leads to the server's."""
        add_options(self.server, "--target mqtt=1883 --allow mqtt=board-*")
        add_options(self.board, "--listen mqtt=1883")

    def assert_no_secret_was_in_argv(self):
        """Any key that is not known to be public counts, since a secret may be gone by now."""
        for machine in self.watched:
            log = machine.run("cat /dev/shm/argv")
            assert "cat /dev/shm/argv" in log
            keys = set(re.findall(rf"(?<!nhkex-public-1:)(?<![\w+/]){KEY_TEXT}", log))
            assert not keys - self.public_keys, keys
