"""WireGuard between a site's server and its board, fed with keys as docs/deploy.md says.

An ARM machine has it in the kernel, and a container in wireguard-go unless the host has it.
"""

import re

from support import wait_until

SETTINGS = """\
[Interface]
Address = {address}/24
ListenPort = 51820
PrivateKey = {secret}
{extra}

[Peer]
PublicKey = {public}
AllowedIPs = 198.51.100.0/24
"""


class End:
    def __init__(self, machine, role, address, key_file):
        self.machine, self.unit, self.address = machine, f"nhkexd-{role}@wg0", address
        self.key_file = f"/var/lib/nhkexd-{role}/wg0/{key_file}"
        self.secret, self.public = machine.run("wg genkey | tee secret; wg pubkey <secret").split()

    @property
    def placeholder(self):
        (key,) = re.findall(r"PresharedKey = (.*)", self.machine.run("cat /etc/wireguard/wg0.conf"))
        return key

    def key(self):
        return self.machine.run("wg show wg0 preshared-keys").split()[1]

    def wait_for_key(self, key):
        """systemctl does not wait for the jobs that it passes on to other units."""
        wait_until(lambda: self.key() == key, f"the key on the {self.machine.name}")

    def systemctl(self, command):
        """A person would not come near systemd's limit of five starts in ten seconds."""
        self.machine.run(f"systemctl reset-failed; systemctl {command}")


class Pair:
    def __init__(self, site, edit=lambda text: text, extra=""):
        self.server = End(site.server, "server", "198.51.100.1", "board-7.key")
        self.board = End(site.board, "client", "198.51.100.7", "server.key")
        self.ends = self.server, self.board
        site.public_keys |= {self.server.public, self.board.public}
        endpoint = "Endpoint = server.example:51820\n"
        for end, other, last in (self.server, self.board, ""), (self.board, self.server, endpoint):
            settings = SETTINGS.format(**vars(end) | {"public": other.public, "extra": extra})
            end.machine.write("/etc/wireguard/wg0.conf", settings + last)
            end.systemctl("enable --now wg-quick@wg0")

        def fill_in(text):
            text = text.replace("SERVER-PUBLIC-KEY", self.server.public)
            return edit(text.replace("BOARD-PUBLIC-KEY", self.board.public))

        site.follow("WireGuard", fill_in)

    def agreed_key(self, other_than=()):
        """Waits until both interfaces hold one key, and returns it."""

        def common():
            keys = {end.key() for end in self.ends}
            return len(keys) == 1 and (keys - set(other_than) or [None]).pop()

        return wait_until(common, "one key at both ends")

    def agree_anew(self):
        old = self.agreed_key()
        self.board.systemctl(f"restart {self.board.unit}")
        self.agreed_key(other_than=[old])

    def rekey_every_second(self):
        options = "--rekey 1 --handshake-timeout 2"
        self.board.machine.run(f"sed -i 's|--on-key|{options} &|' /etc/nhkex/wg0.conf")
        self.board.systemctl(f"restart {self.board.unit}")

    def wait_for_traffic(self):
        self.board.machine.wait_for(f"ping -qn -c 1 -W 1 {self.server.address}")

    def assert_traffic_passes(self):
        """Each packet has to be answered."""
        self.board.machine.run(f"ping -qn -c 1 -W 20 {self.server.address}\n" * 5)

    def assert_no_traffic_passes(self):
        """The server must have answered a handshake, which the board then fails to finish."""
        board, server = self.board.machine, self.server.machine
        before = server.run("wg show wg0 transfer").split()[1:]

        def is_answered():
            assert board.attempt(f"ping -qn -c 3 -i 0.3 -W 1 {self.server.address}").returncode == 1
            now = server.run("wg show wg0 transfer").split()[1:]
            return all(new != old for new, old in zip(now, before, strict=True))

        wait_until(is_answered, "a handshake")
        assert board.run("wg show wg0 latest-handshakes").split()[1] == "0"

    def end_the_session(self):
        """WireGuard would do so within three minutes. The board keeps its key."""
        self.board.machine.run(
            "wg showconf wg0 >saved; wg setconf wg0 /dev/null; wg setconf wg0 saved"
        )

    def handshake_afresh(self):
        """A session outlives its key, so only a new one shows that WireGuard uses the key."""
        for end in self.ends:
            end.systemctl("restart wg-quick@wg0")
        self.agreed_key()
        self.wait_for_traffic()


def without_the_feed(text):
    return re.sub("systemctl enable --now .*", "", text)
