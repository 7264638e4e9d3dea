"""Two real WireGuard ends, fed with keys as docs/deploy.md says."""

import base64
import os
import re

import pytest

from support import wait_until
from wireguard_pair import Pair, without_the_feed

HOOK, REVOKE = "/usr/libexec/nhkex/wireguard", "/usr/libexec/nhkex/revoke"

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


@pytest.fixture
def pair(fleet):
    made = Pair(fleet)
    made.agreed_key()
    made.wait_for_traffic()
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
        end.systemctl(f"restart {end.unit}")
        rotate()
        end.systemctl(f"kill --signal KILL {end.unit}")
        end.systemctl(f"restart {end.unit}")
        rotate()

    answered = [int(n) for n in board.run("grep -Po 'icmp_seq=\\K\\d+(?= ttl)' pings").split()]
    assert len(answered) > 100 and sorted(answered) == list(range(1, len(answered) + 1))
    board.run("sed -i 's|--rekey 1 ||' /etc/nhkex/wg0.conf")
    pair.handshake_afresh()

    def stored():
        return {end.machine.run(f"cat {end.key_file}").strip() for end in pair.ends}

    wait_until(lambda: stored() == {pair.agreed_key()}, "the key in both files")
    for end in pair.ends:
        assert "\nwg set wg0 peer" in end.machine.run("cat /dev/shm/argv"), "hooks are watched"


@pytest.mark.parametrize("side", ["server", "board"])
def test_the_key_survives_a_reload_a_restart_and_a_reboot(pair, side):
    """The other daemon is stopped, so no new agreement can make up for a lost key."""
    end = getattr(pair, side)
    (other,) = set(pair.ends) - {end}
    other.machine.run(f"systemctl stop {other.unit}")
    key = other.key()
    end.machine.run("wg syncconf wg0 <(wg-quick strip wg0)")
    assert end.key() == end.placeholder
    for command in "reload wg-quick@wg0", "restart wg-quick@wg0", f"restart {end.unit}":
        end.systemctl(command)
        end.wait_for_key(key)
    end.machine.reboot()
    assert end.key() == key
    pair.end_the_session()
    pair.wait_for_traffic()


def test_a_read_only_disk_leaves_both_ends_with_the_old_key(fleet):
    disk = "/var/lib/nhkexd-client"
    fleet.board.run(f"mkdir {disk}; mount -t tmpfs disk {disk}")
    pair = Pair(fleet)
    old = pair.agreed_key()
    # With the server stopped, no rotation is under way as the disk changes.
    pair.server.systemctl(f"stop {pair.server.unit}")
    pair.rekey_every_second()
    fleet.board.wait_for(f"mount -o remount,ro {disk}")
    pair.server.systemctl(f"start {pair.server.unit}")
    fleet.board.wait_for(f"journalctl -u {pair.board.unit} | grep 'Read-only file system'")
    assert [end.key() for end in pair.ends] == [old, old]
    pair.handshake_afresh()
    assert pair.agreed_key() == old
    fleet.board.run(f"mount -o remount,rw {disk}")
    pair.board.systemctl(f"restart {pair.board.unit}")
    pair.agreed_key(other_than=[old])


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


@pytest.mark.parametrize("setting", ["", "SaveConfig = true"])
def test_no_packet_passes_before_the_first_agreement(fleet, setting):
    pair = Pair(fleet, without_the_feed, setting)
    pair.assert_no_traffic_passes()
    assert pair.server.placeholder != pair.board.placeholder


def test_no_packet_passes_for_a_board_that_is_not_listed(fleet):
    pair = Pair(fleet, lambda text: re.sub("echo 'board-7 .*'", "echo", text))
    fleet.server.wait_for("journalctl -u nhkexd-server@wg0 | grep 'has no line for board-7'")
    pair.assert_no_traffic_passes()


def test_a_relay_cannot_swap_the_instances(fleet):
    """The board's key feed is led to the fleet's instance, which must not accept it."""
    Pair(fleet, lambda text: text.replace("server.example:7003", "server.example:7000"))
    fleet.server.wait_for("grep 'result=.key.} [1-9]' /run/nhkexd-server/fleet/nhkexd.prom")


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
    pair.end_the_session()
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
        systemctl reload wg-quick@wg0""")
    keys = "wg show wg0 preshared-keys"
    agreed = pair.board.key()
    wait_until(lambda: {key, agreed} <= set(site.server.run(keys).split()), "both keys")
    pair.server.systemctl(f"stop {pair.server.unit}")
    site.follow("Revoking a board")
    assert {key, agreed} & set(site.server.run(keys).split()) == {key}


def test_a_revocation_that_could_not_finish_can_be_repeated(site, pair):
    old = pair.agreed_key()
    site.server.run("mount --bind -o ro /etc/wireguard /etc/wireguard")
    result = site.server.attempt(f"{REVOKE} board-7")
    assert result.returncode == 1 and "run this again" in result.stderr
    assert pair.server.key() not in (old, "(none)")
    site.server.run(f"umount /etc/wireguard; {REVOKE} board-7")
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


def test_placeholders_change_nothing_but_the_keys_of_listed_peers(machine):
    a, b, c, old = (random_key() for _ in range(4))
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


def test_the_hook_scales_and_gives_wg_no_file(site, machine):
    """Processes are counted, since times depend on the machine."""
    publics = [random_key() for _ in range(10_000)]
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
        start = len(machine.run("cat /dev/shm/argv"))
        result = machine.attempt(f"RUNTIME_DIRECTORY=runtime timeout 30 {HOOK} {words}")
        assert result.returncode == status, result.stderr
        log = machine.run("cat /dev/shm/argv")[start:]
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
