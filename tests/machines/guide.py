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
WEB_THROUGH_THE_CLIENT = "curl -sf localhost:8080 | grep 'page of server'"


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
            if machine.name != "laptop":
                machine.install(package or IMAGES / f"{machine.architecture}.deb")

    def follow(self, heading, edit=lambda text: text):
        """Runs what the guide says there, and returns the output.

        The text is standard input, as in a terminal, where a command could swallow the next lines.
        """
        found = recipes(heading)
        return "".join(self.machines[name].run("bash -e", edit(text)) for name, text in found)

    def enrol(self, server="amd64", board="amd64"):
        """The guide's server with board-7 online. Returns the output of the first contact."""
        self.add(server=server, board=board, laptop="amd64")
        self.board.serve_a_page()
        self.follow("The server")
        self.follow("Enrolling a board")
        self.server.wait_for("nhkexd status | grep '1 of 1 online'")
        return self.follow("Reaching a board")

    def assert_no_secret_was_in_argv(self):
        """Any key that is not known to be public counts, since a secret may be gone by now."""
        for machine in self.watched:
            log = machine.run("cat /dev/shm/argv")
            assert "cat /dev/shm/argv" in log
            keys = set(re.findall(rf"(?<!nhkex-public-1:)(?<![\w+/]){KEY_TEXT}", log))
            assert not keys - self.public_keys, keys
