"""Options, help, the manual's examples, selftest and bench."""

import json
import os
import pty
import re
import subprocess

import pytest

from shell import STRONG, WEAK, Shell
from support import ROOT

MANUAL = (ROOT / "man/nhkex.1").read_text().replace("\\-", "-").replace("\\e", "\\")
EXCHANGE = ["keygen", "offer", "inspect", "accept", "finalize"]
COMMANDS = [*EXCHANGE, "schemes", "estimate", "bench", "selftest"]


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


def test_wrong_usage(sh):
    sh.ok("keygen -o psk")
    for words, cause in {
        "": "command is needed",
        "off": "unknown command 'off'",
        "-s st offer": "command must come first",
        "offer": "--state is required",
        "offer -s": "--state needs FILE",
        "offer -s ''": "empty",
        "offer --state=": "empty",
        "offer -s a -s b": "2 times",
        "offer -s st -x": "unknown option -x",
        "offer -s st extra": "too many arguments",
        "offer -s st --force=no": "takes no value",
        "offer -s st --scheme kyber": "unknown scheme 'kyber'",
        "offer -s st --raw": "needs --scheme",
        "offer -s st --raw --scheme newhope --psk psk": "excludes --psk",
        "accept --key psk -f": "unknown option --key .*--key-out",
        "accept --key=psk -f": "unknown option --key ",
        "accept -k -f": "option -f follows",
        "accept -qk --psk psk": "option --psk follows",
        "accept a b -k key": "2 times",
        "accept -k key --psk -": "both come from standard input",
        "finalize -s -": "must name a file",
        "keygen --format pem": "base64, hex or raw",
        "bench --backend mmx": "no backend 'mmx'.*portable",
        "bench --scheme newhope --scheme x": "unknown scheme 'x'",
    }.items():
        sh.refused(words, f"{cause}.*--help", status=2)


def test_a_key_given_as_a_value_is_not_echoed(sh):
    key = sh.ok("keygen").stdout.strip()
    result = sh.refused(f"offer -s st --psk {key.decode()}", "--psk is given a key", status=2)
    assert key not in result.stderr


def test_names_that_start_with_a_dash(sh):
    sh.ok("keygen --out=-f")
    assert b"key" in sh.ok("inspect -- -f").stdout


def test_backend_can_be_forced(sh):
    def forcing(name):
        return {**os.environ, "NHKEX_BACKEND": name}

    version = sh.ok("--version", env=forcing("portable")).stdout
    assert re.fullmatch(rb"nhkex \d+\.\d+\.\d+ \(backend portable, .*\)\n", version)
    sh.refused("offer -s st", "NHKEX_BACKEND is 'mmx'.*portable", env=forcing("mmx"))


@pytest.mark.plain
def test_help_examples_run_and_the_manual_has_every_option(sh):
    overview = sh.ok("--help").stdout.decode()
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        text = sh.ok(f"{command} --help").stdout.decode()
        assert [name for name in re.findall(r"--[a-z-]+", text) if name not in MANUAL] == []
        sh.bash(text.split("Example:")[1])
    assert sh.key("a.key") == sh.key("b.key")
    sh.bash("rm *; " + overview.split("Example:")[1] + "cmp a.key b.key")


@pytest.mark.parametrize("example", re.findall(r"\.EX\n(.*?)\.EE", MANUAL, re.DOTALL), ids=len)
def test_manual_example(sh, example):
    sh.bash(example)
    keys = [data for name, data in sh.files().items() if "key" in name and name != "shared.key"]
    assert len(set(keys)) == 1


@pytest.mark.plain
def test_manual_is_clean():
    result = subprocess.run(["mandoc", "-T", "lint", ROOT / "man/nhkex.1"], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"")


@pytest.mark.plain
def test_selftest_and_bench_cover_every_scheme_and_backend(sh):
    backends = re.findall(r"(\w+) +ok: 23 of 23", sh.ok("selftest").stdout.decode())
    assert "portable" in backends

    master, slave = pty.openpty()
    text = sh.ok("bench", stderr=slave).stdout.decode()
    assert b"measuring" in os.read(master, 100)
    os.close(master)
    os.close(slave)
    rows = re.findall(r"^(\S+) +(\w+) .* #+$", text, re.MULTILINE)
    wanted = [(scheme, backend) for scheme in STRONG + WEAK for backend in backends]
    assert sorted(rows) == sorted([*wanted, ("X25519", "libsodium")])
    assert "CPU:" in text and "CLOCK_MONOTONIC" in text


def test_bench_json(sh):
    result = sh.ok("bench --scheme newhope --scheme newhope --backend portable --kernels --json")
    report = json.loads(result.stdout)
    (row,) = report["results"]
    assert (row["scheme"], row["backend"], row["bytes"]) == ("newhope", "portable", 1824 + 2048)
    whole = row["exchange"]["median_ns"]
    for step in (row["offer"], row["accept"], row["finalize"]):
        assert 0 < step["q1_ns"] <= step["median_ns"] <= step["q3_ns"]
        assert step["median_ns"] < whole
        assert (step["cycles"] is None) == (report["cycle_counter"] is None)
    assert row["x"] == pytest.approx(whole / report["x25519"]["median_ns"], abs=0.001, rel=0.001)
    assert row["exchanges_per_second"] == pytest.approx(1e9 / whole, abs=0.1, rel=0.001)
    assert {"Parse", "noise", "NTT"} <= {kernel["kernel"] for kernel in report["kernels"]}
    assert result.stderr == b""
