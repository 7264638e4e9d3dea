"""libexec/revoke and libexec/add-key, on a server with several instances."""

import shlex

import pytest

START = """
PATH=$PATH:/usr/libexec/nhkex
cd /etc/nhkex
public() { nhkex keygen --identity | nhkex pubkey; }
put() { install -D -m 600 -o nhkex /dev/stdin "$1"; }
"""
# Each turns a key file into one that nhkexd reads as the same key.
SPELLINGS = {
    "plain": "cat",
    "windows": r"sed 's/^/\xef\xbb\xbf# Åsa=x\r\n/; s/$/\r/'",
    "old mac": r"sed 's/^/# a note\n/' | tr '\n' '\r'",
    "mailed": "sed 's/=$/=3D/' | fold -w 30 | sed 's/^/> /'",
    "quoted": r"""sed 's/.*/ "&"\xc2\xa0/; s/nhkex-public/NHKEX\xe2\x80\x93PUBLIC/'""",
    "utf-16": r"sed 's/^/# a note\r\n/' | iconv -t utf-16",
}


class Server:
    def __init__(self, machine):
        self.machine = machine
        self.run("nhkex keygen --identity | add-key own.id; mkdir boards clients")

    def run(self, script):
        return self.machine.run(START + script)

    def attempt(self, script):
        return self.machine.attempt(START + script)

    def instance(self, name, port, options="--identity /etc/nhkex/own.id --peer /etc/nhkex/boards"):
        settings = f'OPTIONS="--listen {port} --target 22 {options}"\n'
        self.machine.write(f"/etc/nhkex/{name}.conf", settings)
        self.run(f"systemctl start nhkexd-server@{name}")

    def files(self):
        return set(self.run("find . ! -type d ! -name '*.conf' -printf '%P\\n'").splitlines())

    def peers(self):
        listing = """nhkexd status --json | grep -Po '"name": "\\K[^"]*' || :"""
        return sorted(self.run(listing).splitlines())


@pytest.fixture
def server(machine):
    return Server(machine)


def test_revoke_removes_every_copy_in_every_instance(server):
    server.run("""
        for name in board-7 board-7+new board-70 board-8; do public | put boards/$name.pub; done
        for name in board-7 board-8; do nhkex keygen | put clients/$name.key; done
        put 'more keys/lab.pub' <boards/board-7+new.pub; public | put 'more keys/lab+own.pub'
        put single.key <clients/board-7.key; put web.key <clients/board-7.key
        put uplink.key <clients/board-7.key; put uplink.pub <boards/board-7.pub
        echo 'OPTIONS="--connect localhost:1 --listen 1"' >uplink.conf
        echo 'OPTIONS="--listen 7002 --target 22"' >web.conf""")
    server.instance("fleet", 7000)
    server.instance("shared", 7001, "--key /etc/nhkex/clients")
    server.machine.write(
        "/etc/nhkex/stopped.conf",
        "\ufeffKEY = /etc/nhkex/single.key \r\n#KEY=/etc/nhkex/x\r\n; it's off\r\nOPTIONS=\"\\\r\n"
        "  --listen 7003 --identity=/etc/nhkex/own.id\r\n  --peer '/etc/nhkex/more keys'\"\r\n",
    )
    for name, command in SPELLINGS.items():
        for path in "boards/board-7.pub", "clients/board-7.key":
            copy = shlex.quote(path.replace("board-7", name))
            server.run(f"""cat {path} | {command} | put {copy}
                [ "$(nhkex inspect {copy})" = "$(nhkex inspect {path})" ]""")
    server.run("ln -s board-7.pub boards/link.pub; ln -s nowhere boards/board-7+gone.pub")
    server.run("sed 's/^/# was /' boards/board-7.pub >>boards/board-8.pub")

    server.run("revoke board-7")
    assert server.peers() == ["board-70", "board-8", "board-8"]
    assert server.files() == {
        *("own.id", "uplink.key", "uplink.pub", "more keys/lab+own.pub"),
        *("boards/board-70.pub", "boards/board-8.pub", "clients/board-8.key"),
    }


NAMES = ["a.b", "a", "axb", "a.b.c", "a*", "[a]", "a b", "-a", "07", "7", "A.pub", "it's"]


def test_revoke_takes_a_name_as_it_is(server):
    for name in NAMES:
        server.run(f"public | add-key boards/{shlex.quote(name)}.pub")
    server.instance("fleet", 7000)
    for name in "b", "a.", "?", "*", "A", "own", "a.pub", "../own", "":
        result = server.attempt(f"revoke {shlex.quote(name)}")
        assert result.returncode == 1 and "name" in result.stderr
    for done, name in enumerate(NAMES):
        assert server.peers() == sorted(NAMES[done:])
        server.run(f"revoke {shlex.quote(name)}")
        again = server.attempt(f"revoke {shlex.quote(name)}")
        assert again.returncode == 1 and f"has a peer named {name};" in again.stderr
    assert server.files() == {"own.id"}


def test_a_faulty_file_holds_up_no_revocation(server):
    server.run("public | add-key boards/x.pub; nhkex keygen | add-key clients/x.key")
    server.instance("a", 7000)
    server.instance("b", 7001, "--key /etc/nhkex/clients --key-out /run/nhkexd-server/b")
    server.run(""": >boards/empty.pub; mkfifo boards/fifo.pub; mkdir boards/folder.pub
        nhkex keygen | put /run/nhkexd-server/b/x.key""")
    result = server.attempt("revoke x")
    assert result.returncode == 1
    assert "empty.pub" in result.stderr and "nhkexd-server@a failed" in result.stderr
    assert server.peers() == [] and server.run("ls -A /run/nhkexd-server/b") == "control\n"


def test_revoke_finds_what_a_running_daemon_still_has(server):
    server.run("public | add-key boards/x.pub; public | add-key boards/y.pub")
    server.instance("fleet", 7000)
    server.run("sed -i s/boards/clients/ fleet.conf; revoke x")
    assert server.peers() == ["y"]
    server.run("rm boards/y.pub; revoke y")
    assert server.peers() == []


def test_revoking_the_only_peer_of_an_instance(server):
    server.run("nhkex keygen | add-key web.key")
    server.instance("web", 7000, "--key-out /run/nhkexd-server/web/agreed")
    result = server.attempt("nhkex keygen | put /run/nhkexd-server/web/agreed; revoke web")
    assert result.returncode == 0 and "had no other peer" in result.stderr
    assert server.peers() == [] and server.run("ls -A /run/nhkexd-server/web") == "control\n"


def test_revoke_leaves_a_key_that_a_client_instance_needs(server):
    server.run("""nhkex keygen | add-key clients/x.key; ln -s clients/x.key uplink.key
        echo 'OPTIONS="--connect localhost:1 --listen 1"' >uplink.conf""")
    server.instance("shared", 7000, "--key /etc/nhkex/clients")
    result = server.attempt("revoke x")
    assert result.returncode == 1 and "x.key stays" in result.stderr
    assert "still has a key of x" in result.stderr and "clients/x.key" in server.files()


@pytest.mark.parametrize("suffix, maker", [("pub", "public"), ("key", "nhkex keygen")])
def test_add_key_refuses_a_clash(server, suffix, maker):
    server.run(f"{maker} >new")

    def assert_refused(command, words):
        before = server.files()
        result = server.attempt(command)
        assert result.returncode == 1 and words in result.stderr, command
        assert server.files() == before

    for spelling in SPELLINGS.values():
        server.run(f"cat new | {spelling} | put boards/twin+old.{suffix}")
        assert_refused(f"add-key -f boards/b.{suffix} <new", f"twin+old.{suffix} holds the same")
    assert_refused(f"cat new | {SPELLINGS['mailed']} | add-key boards/b.{suffix}", "the same key")
    for name in "Twin.pub", "TWIN+new.pub":
        assert_refused(f"public | add-key boards/{name}", "only in case")
    server.run(f"""add-key boards/twin.{suffix} <new; add-key -f boards/twin.{suffix} <new
        add-key clients/b.{suffix} <new; {maker} | add-key boards/twins.{suffix}
        add-key next.id <own.id""")


def test_of_keys_that_are_added_at_once_and_clash_one_is_stored(server):
    server.run("public >new; for n in $(seq 8); do add-key boards/$n.pub <new & done; wait")
    assert len(server.run("ls -A boards").split()) == 1


def test_ten_thousand_files_take_no_more_processes(server):
    server.run("""head -c 330000 /dev/urandom | base64 -w 44 | sed 's/..$/A=/' |
        split -l 1 -d -a 4 --additional-suffix .key - clients/
        echo 'OPTIONS="--key /etc/nhkex/clients"' >shared.conf""")
    assert "9999.key holds" in server.attempt("add-key clients/x.key <clients/9999.key").stderr
    server.run("cp clients/9999.key clients/x.key; revoke x")
    assert len(server.files()) == 10_000
    assert int(server.run("grep -Ec '^(awk|cat|grep|nhkex|sed|tr) ' /dev/shm/argv")) < 50
