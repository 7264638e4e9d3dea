"""Command lines and files with which the daemon must not start, and --check."""

import pytest

from tunnels import nhkexd, ping, port_of, replace_file, unshared, with_descriptors, write_key

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("server --listen 1", "--target"),
        ("server --target 2", "--listen"),
        ("client --connect 1", "--expose"),
        ("client --connect 1 --target 2", "--expose"),
        ("server --listen 1 --expose 2", "--publish"),
        ("server --listen 1 --target 2 --target 3", "default"),
        ("server --listen 1 --target db=2 --target db=3", "db"),
        ("server --listen 1 --target DB=2", "a-z"),
        ("server --listen 1 --target =2", "service"),
        ("server --listen 1 --target _key=2", "a-z"),
        ("server --listen 1 --target " + "x" * 33 + "=2", "32"),
        ("server --listen 1 --target db=", "--target"),
        ("server --listen 1 --target db=2 --allow bd=*", "bd"),
        ("server --listen 1 --target db=2 --allow db", "SERVICE=PATTERN"),
        ("server --listen 1 --target db=2 --proxy-protocol bd", "bd"),
        ("server --listen 1 --socks 0.0.0.0:2", "loopback"),
        ("server --listen 1 --socks [::]:2", "loopback"),
        ("client --connect 1 --expose web=2 --expose web=3", "web"),
        ("client --connect 1 --expose web=2 --proxy-protocol wbe", "wbe"),
        ("client --connect 1 --listen _key=2", "a-z"),
        ("client --connect 1 --listen 2 --spare -1", "--spare"),
        ("client --connect 1 --listen 2 --on-key /bin/true", "--key-out"),
        ("client --connect 1 --key-out k --rekey 0", "--rekey"),
        ("pipe --connect 1 --service _key", "a-z"),
        ("pipe --connect 1 --workers 2", "--workers"),
        ("pipe --connect 0", "1 to 65535"),
        ("pipe --connect localhost:65536", "1 to 65535"),
        ("pipe --connect localhost", "no port"),
        ("pipe --connect [::1]", "no port"),
        ("pipe --connect :1", "host is missing"),
        ("pipe --connect ::1:1", "in brackets"),
        ("pipe --connect [localhost]:1", "not an IPv6"),
        ("pipe --connect 127.0.0.256:1", "not an IPv4"),
        ("pipe --connect a/b:1", "not a host name"),
        ("pipe --connect unix:", "path is missing"),
        ("pipe --connect unix:" + "x" * 108, "107 bytes"),
        ("pipe --connect 1 --cipher rot13", "chacha20poly1305"),
        ("pipe --connect 1 --scheme kyber", "kyber"),
        ("pipe --connect 1 --keepalive 0", "65535"),
    ],
)
def test_wrong_usage(rig, line, cause):
    assert cause in rig.refusal(*line.split(), status=2, cwd=rig.dir)


def test_second_daemon_on_a_port_fails(rig):
    for address in rig.address(), f"unix:{rig.dir}/link":
        options = "server", "--listen", address, "--target", rig.address(), "--workers", "2"
        rig.start(*options)
        assert f"{address}: Address already in use" in rig.refusal(*options)


def test_bad_files_stop_the_start(rig):
    options = "server", "--listen", rig.address(), "--target", rig.address()
    keys, before = rig.dir / "keys", rig.key.read_bytes()
    assert "No such file" in rig.refusal(*options, key=keys)
    assert "chmod" in rig.refusal(*options, key=write_key(rig.dir / "open.key", 0o644))
    assert "is the key" in rig.refusal(*options, "--stats-file", rig.key)
    assert "cannot write" in rig.refusal(*options, "--stats-file", keys / "stats")
    assert "in use" in rig.refusal("server", "--listen", f"unix:{rig.key}", *options[3:])
    assert "ulimit" in rig.refusal(*options, "--workers", "9", program=with_descriptors(32))
    assert rig.key.read_bytes() == before

    keys.mkdir()
    assert "PEER" in rig.refusal(*options[:3], "--publish", rig.address(), key=keys)
    assert "--allow" in rig.refusal(*options, "--target", "db=1", key=keys, status=2)
    assert "one key" in rig.refusal("pipe", "--connect", rig.address(), key=keys)
    write_key(keys / "cut.key").write_text("AAAA")
    assert "cut.key" in rig.refusal(*options, key=keys / "cut.key")


@pytest.mark.parametrize(
    ("listen", "dial"),
    [
        ("{port}", "{port}"),
        ("{port}", "127.0.0.1:{port}"),
        ("127.0.0.1:{port}", "localhost:{port}"),
        ("0.0.0.0:{port}", "{port}"),
        ("0.0.0.0:{port}", "[::ffff:0.0.0.0]:{port}"),
        ("{port}", "[::ffff:127.0.0.1]:{port}"),
        ("unix:s", "unix:s"),
        ("unix:s", "unix:./s"),
    ],
)
@pytest.mark.parametrize(("role", "option"), [("client", "--connect"), ("server", "--target")])
def test_daemon_that_would_dial_itself_is_refused(rig, role, option, listen, dial):
    port = port_of(rig.address("0.0.0.0"))
    listen, dial = listen.format(port=port), dial.format(port=port)
    assert option in rig.refusal(role, "--listen", listen, option, dial, cwd=rig.dir)


def test_same_port_on_another_address_is_no_loop(rig):
    port = port_of(rig.address("0.0.0.0"))
    rig.start("server", "--listen", f"127.0.0.2:{port}", "--target", rig.echo())
    rig.start("client", "--listen", f"127.0.0.1:{port}", "--connect", f"127.0.0.2:{port}")
    ping(rig.connect(f"127.0.0.1:{port}"))


@pytest.mark.parametrize(
    ("address", "hint"),
    [("{port} ", "blank|space"), ("*:{port}", r"0\.0\.0\.0"), ("unix:@{name}", "abstract")],
)
def test_address_in_another_tools_form_works_or_gets_a_hint(rig, address, hint):
    port = port_of(rig.address("0.0.0.0"))
    address = address.format(port=port, name=rig.dir.name)
    options = "server", "--listen", address, "--target", rig.echo()
    server = rig.start(*options, wait=False, cwd=rig.dir)
    server.wait_log(f"ready:|{hint}")
    assert not list(rig.dir.glob("@*"))
    if "ready:" in server.log:
        ping(rig.connect(rig.client(address if "@" in address else port).address))
    else:
        assert server.wait() == 2


@pytest.mark.parametrize("command", ["server", "client", "pipe", "status", "reload"])
def test_help_for_a_command(command):
    asked, usual = nhkexd("help", command), nhkexd(command, "--help")
    assert (asked.returncode, asked.stdout) == (0, usual.stdout) and command in usual.stdout


@pytest.mark.parametrize("role", ["server --listen 1 --target 2", "client --listen 1 --connect 2"])
def test_advice_on_a_key_that_everyone_may_read_can_be_followed(rig, role):
    key = write_key(rig.dir / "mount/open.key", 0o644)
    with key.open() as stream:
        assert "chmod 600 standard" not in rig.refusal(*role.split(), key="-", stdin=stream)
    read_only = unshared("--mount", f"mount --bind -o ro {key.parent} {key.parent}")
    advice = rig.refusal(*role.split(), key=key, program=read_only)
    assert "read-only" in advice and f"chmod 600 {key}" not in advice


def test_check_neither_listens_nor_dials_nor_writes(rig):
    taken, server = rig.target(), rig.target()
    files = "--key", rig.key, "--stats-file", "stats", "--control", "control", "--check"
    for line in (
        ["server", "--listen", taken.address, "--target", server.address, "--socks", "unix:socks"],
        ["client", "--listen", taken.address, "--connect", server.address, "--key-out", "fed"],
    ):
        result = nhkexd(*line, *files, cwd=rig.dir)
        assert result.returncode == 0, result.stderr
    assert list(rig.dir.iterdir()) == [rig.key] and not server.was_dialled()


def test_check_reports_every_fault(rig):
    keys = write_key(rig.dir / "keys/good.key").parent
    write_key(keys / "cut.key").write_text("AAAA")
    write_key(keys / "open.key", 0o644)
    command = "server", "--listen", 1, "--target", 2, "--key", keys, "--check"
    result = nhkexd(*command)
    assert result.returncode == 1 and "good.key" not in result.stderr
    assert "cut.key" in result.stderr and "open.key" in result.stderr

    result = nhkexd(*command, "--allow", "bd=*", "--proxy-protocol", "wbe")
    assert result.returncode != 0
    assert [
        word for word in ("bd", "wbe", "cut.key", "open.key") if word not in result.stderr
    ] == []


def test_check_goes_on_past_any_fault_in_the_words(rig):
    secret = rig.key.read_text().strip()
    line = "--keepalive 0 --workers many --scheme kyber --sapre 2 --target DB=2 --on-key true"
    result = nhkexd(
        "server", *line.split(), "--key", rig.dir / "absent", "--peer", secret, "--check"
    )
    faults = "--keepalive --workers kyber --sapre a-z --key-out absent --listen --peer"
    assert [word for word in faults.split() if word not in result.stderr] == []
    assert result.returncode == 2 and secret not in result.stderr


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "No such file"),
        ("#!/bin/sh\r\ntrue\r\n", r"/bin/sh\x0d is missing; save it with LF"),
        ("#!/usr/bin/env sh\r\ntrue\r\n", r"sh\x0d is missing; save it with LF"),
        ("#! /no/such/shell -e\n", "/no/such/shell is missing"),
        ("\ufeff#!/bin/sh\n", "#!"),
        ("#!/usr/bin/env sh\n", None),
    ],
)
def test_check_finds_a_hook_that_cannot_start(rig, script, cause):
    if script:
        replace_file(rig.dir / "hook", script, 0o755)
    command = "client", "--connect", 1, "--key", rig.key, "--key-out", rig.dir / "out", "--check"
    for hook in "hook", rig.dir / "hook":
        result = nhkexd(*command, "--on-key", hook, env={"PATH": f"/usr/bin:/bin:{rig.dir}"})
        assert result.returncode == bool(cause) and (cause or "in order") in result.stderr
