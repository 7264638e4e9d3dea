"""Two real WireGuard ends, fed with keys as docs/deploy.md says."""

import base64
import os
import re

import pytest

from machines import recipes
from support import wait_until

pytest_plugins = ["machines"]
pytestmark = pytest.mark.plain

HOOK, REVOKE = "/usr/libexec/nhkex/wireguard", "/usr/libexec/nhkex/revoke"

SETTINGS = """\
[Interface]
Address = {address}/24
ListenPort = 51820
PrivateKey = {secret}

[Peer]
PublicKey = {public}
Endpoint = {endpoint}:51820
AllowedIPs = 198.51.100.0/24
"""

# Each step of a rotation, as its receiver sees it. A packet of up to 60 bytes has no data.
STEPS = {
    "message 1": ("server", "tcp dport 7003 meta length > 300"),
    "message 2": ("board", "tcp sport 7003 meta length > 300"),
    "the client's OPEN and END": ("server", "tcp dport 7003 meta length 61-300"),
    "the server's END": ("board", "tcp sport 7003 meta length 61-300"),
}
# The sender gets a reset, and the receiver hears nothing more.
CUT = """
add table inet cut
add chain inet cut input {{ type filter hook input priority 0; }}
add rule inet cut input {step} counter reject with tcp reset
"""


def random_key():
    return base64.b64encode(os.urandom(32)).decode()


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


class Pair:
    def __init__(self, site, edit=lambda text: text):
        site.enrol()
        site.board.serve_a_page()
        site.follow("Reaching a board")
        self.server = End(site.server, "server", "198.51.100.1", "board-7.key")
        self.board = End(site.board, "client", "198.51.100.7", "server.key")
        self.ends = self.server, self.board
        site.public_keys |= {self.server.public, self.board.public}
        sides = (self.server, self.board, "new-board"), (self.board, self.server, "server.example")
        for end, other, endpoint in sides:
            fields = vars(end) | {"public": other.public, "endpoint": endpoint}
            end.machine.write("/etc/wireguard/wg0.conf", SETTINGS.format(**fields))
            end.machine.run("systemctl enable --now wg-quick@wg0")
        for name, text in recipes("WireGuard"):
            for end in self.ends:
                text = text.replace(f"{end.machine.name.upper()}-PUBLIC-KEY", end.public)
            site.machines[name].run(edit(text))

    def agreed_key(self, other_than=()):
        """Waits until both interfaces hold one key, and returns it."""

        def common():
            keys = {end.key() for end in self.ends}
            return len(keys) == 1 and (keys - set(other_than) or [None]).pop()

        return wait_until(common, "one key at both ends")

    def rekey_every_second(self):
        self.board.machine.run(
            "sed -i 's|--on-key|--rekey 1 --handshake-timeout 2 &|' /etc/nhkex/wg0.conf\n"
            f"systemctl restart {self.board.unit}"
        )

    def assert_traffic_passes(self):
        """Each packet has to be answered."""
        ping = f"ping -qn -c 5 -i 0.01 -W 20 {self.server.address}"
        assert " 5 received" in self.board.machine.run(ping)

    def assert_no_traffic_passes(self):
        """The handshake must have been tried, and answered if the server has no objection."""
        board = self.board.machine
        assert board.attempt(f"ping -qn -c 3 -i 0.3 -W 1 {self.server.address}").returncode == 1
        assert int(self.server.machine.run("wg show wg0 transfer").split()[1]) > 0
        assert board.run("wg show wg0 latest-handshakes").split()[1] == "0"

    def handshake_afresh(self):
        """A session outlives its key, so only a new one shows that WireGuard uses the key."""
        for end in self.ends:
            end.machine.run("systemctl restart wg-quick@wg0")
        self.agreed_key()
        self.board.machine.wait_for(f"ping -qn -c 1 -W 1 {self.server.address}")


@pytest.fixture
def pair(site):
    made = Pair(site)
    made.agreed_key()
    made.board.machine.wait_for(f"ping -qn -c 1 -W 1 {made.server.address}")
    return made


def test_traffic_passes_through_rotations_cuts_and_restarts(pair):
    board = pair.board.machine
    board.start(f"exec ping -n -i 0.02 -c 10000 {pair.server.address} >pings")
    pair.rekey_every_second()
    keys = [pair.agreed_key()]

    def rotate():
        keys.append(pair.agreed_key(other_than=keys))
        pair.assert_traffic_passes()

    rotate()
    for step, (side, packets) in STEPS.items():
        receiver = getattr(pair, side).machine
        receiver.run("nft -f -", CUT.format(step=packets))
        receiver.wait_for("nft list table inet cut | grep 'counter packets [1-9]'")
        pair.assert_traffic_passes()
        keys += [end.key() for end in pair.ends]
        if step == "the server's END":
            assert keys[-1] != keys[-2], "only the server has the new key"
        receiver.run("nft delete table inet cut")
        rotate()

    for end in pair.ends:
        end.machine.run(f"systemctl restart {end.unit}")
        rotate()
        end.machine.run(f"kill -KILL $(cat /run/active-units/{end.unit}.service)")
        end.machine.run(f"systemctl restart {end.unit}")
        rotate()

    answered = [int(n) for n in board.run("grep -Po 'icmp_seq=\\K\\d+(?= ttl)' pings").split()]
    assert len(answered) > 100 and sorted(answered) == list(range(1, len(answered) + 1))
    board.run("sed -i 's|--rekey 1 ||' /etc/nhkex/wg0.conf")
    pair.handshake_afresh()
    assert {end.machine.run(f"cat {end.key_file}").strip() for end in pair.ends} == {
        pair.agreed_key()
    }


@pytest.mark.parametrize("side", ["server", "board"])
def test_the_key_survives_a_reload_a_restart_and_a_reboot(pair, side):
    """The other daemon is stopped, so no new agreement can make up for a lost key."""
    end = getattr(pair, side)
    (other,) = set(pair.ends) - {end}
    other.machine.run(f"systemctl stop {other.unit}")
    key = other.key()
    end.machine.run("wg syncconf wg0 <(wg-quick strip wg0)")
    assert end.key() == end.placeholder
    for command in "reload wg-quick@wg0", "restart wg-quick@wg0", f"restart {end.unit}", "boot":
        end.machine.run(f"systemctl {command}")
        assert end.key() == key, command
    end.machine.wait_for(f"ping -qn -c 1 -W 1 {other.address}")


def test_the_hook_reads_the_peers_as_people_save_them_and_names_each_fault(pair):
    end, public = pair.server, pair.board.public
    machine, stranger = end.machine, pair.server.public
    machine.run(f"systemctl stop {end.unit}; : >empty.key")
    for text in f"\ufeffboard-7\t{public}\r\n", f"# boards\n\nlab-1 x\n  board-7  {public} # roof":
        key = machine.run("nhkex keygen | tee new.key").strip()
        machine.write("/etc/nhkex/wg0.peers", text)
        machine.run(f"{HOOK} board-7 new.key")
        assert end.key() == key
    for text, command, words in [
        (f"board-70 {public}", f"{HOOK} board-7 new.key", "has no line for board-7"),
        (f"board-7 {stranger}", f"{HOOK} board-7 new.key", "wg0 has no peer with the public key"),
        (f"board-7 {public}\nboard-7 x", f"{HOOK} board-7 new.key", "more than one line"),
        (f"board-7 {public}", f"{HOOK} board-7 empty.key", "missing or empty"),
        (f"board-7 {public}", f"{HOOK} board-7 /etc/hosts", "/etc/hosts holds no key"),
        ("", f"WG_INTERFACE=wg9 WG_PEERS=/dev/null {HOOK} board-7 new.key", "is wg9 up"),
        ("", f"WG_PEERS=nowhere {HOOK} board-7 new.key", "nowhere needs a line for each peer"),
    ]:
        machine.write("/etc/nhkex/wg0.peers", text)
        result = machine.attempt(command)
        assert result.returncode == 1 and words in result.stderr
    assert machine.run("wg show wg0 preshared-keys").split() == [public, key]


def test_no_packet_passes_before_the_first_agreement(site):
    pair = Pair(site, lambda text: re.sub("systemctl enable --now .*", "", text))
    pair.assert_no_traffic_passes()
    assert pair.server.placeholder != pair.board.placeholder


def test_no_packet_passes_for_a_board_that_is_not_listed(site):
    pair = Pair(site, lambda text: re.sub("echo 'board-7 .*'", "echo", text))
    site.server.wait_for("grep 'has no line for board-7' /var/log/nhkexd-server@wg0.service")
    pair.assert_no_traffic_passes()


def test_a_relay_cannot_swap_the_instances(site):
    """The board's key feed is led to the fleet's instance, which must not accept it."""
    Pair(site, lambda text: text.replace("server.example:7003", "server.example:7000"))
    site.server.wait_for("grep -i 'unknown key' /var/log/nhkexd-server@fleet.service")


@pytest.mark.parametrize("state", ["running", "stopped", "no placeholder", "saved key"])
def test_revoking_ends_the_access_through_wireguard(site, pair, state):
    server, board, old = pair.server, pair.board, pair.agreed_key()
    site.server.run(
        {
            "running": "",
            "stopped": "systemctl stop wg-quick@wg0",
            "no placeholder": "sed -i /PresharedKey/d /etc/wireguard/wg0.conf",
            "saved key": "wg-quick save wg0",
        }[state]
    )
    site.follow("Revoking a board")
    assert site.server.run("ls -A /var/lib/nhkexd-server/wg0") == ""
    site.server.run("systemctl start wg-quick@wg0")
    assert server.key() == server.placeholder != old
    # Within three minutes the session ends, as it does here, and the board needs a new one.
    site.board.run("systemctl restart wg-quick@wg0")
    assert board.key() == old
    pair.assert_no_traffic_passes()
    site.server.reboot()
    assert server.key() == server.placeholder
    assert "no server instance has a peer" in site.server.attempt(f"{REVOKE} board-7").stderr


def test_a_revocation_leaves_the_keys_of_other_boards_while_the_feed_is_down(site, pair):
    other, key = random_key(), random_key()
    site.public_keys.add(other)
    site.server.write("/var/lib/nhkexd-server/wg0/board-8.key", f"{key}\n")
    site.server.run(f"""
        printf '[Peer]\\nPublicKey = {other}\\n' >>/etc/wireguard/wg0.conf
        echo board-8 {other} >>/etc/nhkex/wg0.peers
        {HOOK} --placeholders
        systemctl reload wg-quick@wg0
        systemctl stop {pair.server.unit}""")
    keys = "wg show wg0 preshared-keys"
    agreed = pair.board.key()
    assert {key, agreed} <= set(site.server.run(keys).split())
    site.follow("Revoking a board")
    assert {key, agreed} & set(site.server.run(keys).split()) == {key}


def test_a_revocation_that_could_not_finish_can_be_repeated(site, pair):
    old = pair.agreed_key()
    site.server.run("mount -o remount,ro /etc/wireguard")
    result = site.server.attempt(f"{REVOKE} board-7")
    assert result.returncode == 1 and "run this again" in result.stderr
    assert pair.server.key() not in (old, "(none)")
    site.server.run(f"mount -o remount,rw /etc/wireguard; {REVOKE} board-7")
    assert site.server.run("ls -A /var/lib/nhkexd-server/wg0") == ""


# The first has read its key before the revocation, and the second writes its file just after.
LATE_INSTALLS = {
    "a slow hook": """
        mkdir slow && printf '#!/bin/sh\\n[ $1 != set ] || { : >begun; sleep 2; }\\n' >slow/wg
        echo 'exec /usr/bin/wg "$@"' >>slow/wg && chmod +x slow/wg
        PATH=$PWD/slow:$PATH $HOOK board-7 $FILE""",
    "a slow disk": """
        cp $FILE late.key && : >begun
        timeout 30 sh -c 'while [ -e $FILE ]; do sleep 0.02; done'
        sleep 0.5 && mv late.key $FILE && $HOOK board-7 $FILE""",
}


@pytest.mark.parametrize("cause", LATE_INSTALLS)
def test_a_key_that_is_being_installed_does_not_outlast_the_revocation(site, pair, cause):
    variables = f"export HOOK={HOOK} FILE={pair.server.key_file}"
    site.server.start(f"{variables}\n{LATE_INSTALLS[cause]}\n: >ended")
    site.server.wait_for("[ -e begun ]")
    site.follow("Revoking a board")
    site.server.wait_for("[ -e ended ]")
    assert pair.server.key() == pair.server.placeholder
    assert site.server.run("ls -A /var/lib/nhkexd-server/wg0") == ""


def test_placeholders_change_nothing_but_the_keys_of_listed_peers(site):
    machine, (a, b, c, old) = site.server, (random_key() for _ in range(4))
    before = (
        f"[Interface]\nListenPort = 1\n\n[Peer] # roof\nPresharedKey={old}\nPublicKey = {a}\n\n"
        f"[Peer]\nPublicKey = {c}\nPresharedKey = {old}\n[peer]\n  publickey={b} # lab\n"
    )
    machine.write("/etc/wireguard/real", before.replace("\n", "\r\n"))
    machine.write("/etc/nhkex/wg0.peers", f"a {a}\nb {b}\n")
    machine.run("cd /etc/wireguard; chmod 640 real; ln -s real wg0.conf")
    machine.run(f"{HOOK} --placeholders; {HOOK} --placeholders")
    after = machine.run("cat /etc/wireguard/real")
    first, kept, second = re.findall(r"PresharedKey = (.*)", after)
    assert kept == old and len({first, second, old}) == 3
    expected = before.replace(f"PresharedKey={old}\n", "")
    expected = expected.replace(f"{a}\n", f"{a}\nPresharedKey = {first}\n")
    assert after == f"{expected}PresharedKey = {second}\n"
    facts = machine.run("cd /etc/wireguard; stat -c '%n %a' *; grep -cv $'\\r$' real || :")
    assert facts == "real 640\nwg0.conf 777\n0\n"

    machine.write("/etc/nhkex/wg0.peers", f"d {random_key()}\n")
    result = machine.attempt(f"{HOOK} --placeholders")
    assert result.returncode == 1 and "has no [Peer] with the public key" in result.stderr


def test_the_hook_scales_and_gives_wg_no_file(site):
    """Processes are counted, since times depend on the machine."""
    machine, publics = site.server, [random_key() for _ in range(10_000)]
    site.public_keys |= set(publics)
    sections = [
        f"[Peer]\nPublicKey = {key}\nAllowedIPs = 2001:db8::{n}/128, 2001:db8:1::{n}/128\n"
        for n, key in enumerate(publics)
    ]
    machine.write("/etc/wireguard/wg0.conf", "".join(sections))
    lines = [f"{n:04} {key}\n" for n, key in enumerate(publics)]
    machine.write("/etc/nhkex/wg0.peers", "".join(lines[1:]))
    keys = [random_key() for _ in publics]
    machine.run(
        "mkdir keys runtime; split -l 1 -d -a 4 --additional-suffix .key - keys/",
        "\n".join(keys) + "\n",
    )
    machine.run("""
        echo damaged >keys/0001.key; rm keys/0002.key
        wireguard-go wg0 >/dev/null 2>&1; wg setconf wg0 /etc/wireguard/wg0.conf""")

    def state(what):
        return dict(line.split("\t") for line in machine.run(f"wg show wg0 {what}").splitlines())

    def programs_run_by(words, status=0):
        start = len(machine.run("cat /var/log/argv"))
        result = machine.attempt(f"RUNTIME_DIRECTORY=runtime timeout 30 {HOOK} {words}")
        assert result.returncode == status, result.stderr
        log = machine.run("cat /var/log/argv")[start:]
        return re.findall(r"(?m)^(?:wg|awk|grep|sed|flock|head)\b.*", log)

    addresses = state("allowed-ips")
    programs = programs_run_by("--restore keys", status=1)
    assert len(programs) < 10 and "wg addconf wg0 /dev/stdin" in programs
    assert state("preshared-keys") == dict(zip(publics, ["(none)"] * 3 + keys[3:], strict=True))
    assert state("allowed-ips") == addresses

    programs_run_by("9998 keys/0004.key")
    programs = programs_run_by("9999 keys/0005.key")
    assert len(programs) < 10 and [line for line in programs if line.startswith("wg")] == [
        f"wg set wg0 peer {publics[9999]} preshared-key /dev/stdin"
    ]
    assert state("preshared-keys")[publics[9999]] == keys[5]

    machine.run(f"wg set wg0 peer {publics[9999]} remove")
    programs_run_by("--restore keys", status=1)
    programs_run_by("9999 keys/0005.key", status=1)
    assert publics[9999] not in state("preshared-keys")

    machine.run(f"{HOOK} --placeholders; wg setconf wg0 /etc/wireguard/wg0.conf")
    assert len(set(state("preshared-keys").values())) == len(publics)
