"""Options, help, and the manual's examples."""

import os
import re
import subprocess

import pytest

from shell import Shell
from support import ROOT, program

MANUAL = (ROOT / "man/nhkex.1").read_text().replace("\\-", "-").replace("\\e", "\\")
EXCHANGE = ["keygen", "pubkey", "derive", "offer", "inspect", "accept", "finalize"]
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


@pytest.mark.native
@pytest.mark.parametrize(
    "words, right_form",
    {
        "finalize -s st --psk psk": "--psk for finalize: the state remembers",
        "finalize -s st --peer a.pub": "the state remembers",
        "finalize -s st --scheme=newhope": "the state remembers",
        "finalize -s st --raw": "the state remembers",
        "finalize -s st -o key": "--key-out",
        "offer -s st -k key": "comes from 'nhkex finalize'",
        "offer -s st --format hex": "comes from 'nhkex finalize'",
        "offer -s st --key psk": "goes with --psk",
        "accept -k key -s st": "only the side that offers",
        "keygen -k key": "--out",
        "keygen key": "must follow one",
        "offer -state st": "two plain hyphens: --state",
        "offer -s st \u2013psk psk": "two plain hyphens: --psk",
        "accept \u2013k key": "long dash",
        "offer -s st --psk-file psk": "is --psk meant",
        "offer -s st --PSK psk": "like --psk",
        "offer -s st --scheme 'NewHope_Simple '": "write newhope-simple",
        "offer -s st --scheme ML-KEM-768": "write mlkem768",
        "keygen -o=key": "write -o VALUE or --out=VALUE",
        "offer -s st --psk=~/psk": "give the full path",
        "finalise": "choose from .*finalize",
        "help finalise": "choose from .*finalize",
    }.items(),
)
def test_a_slip_is_answered_with_the_right_form(sh, words, right_form):
    sh.refused(words, right_form, status=2)


@pytest.mark.plain
@pytest.mark.parametrize("name", ["nhkex", "nhkexd"])
def test_every_command_has_help_that_fits_a_terminal(name):
    def output(*words):
        return subprocess.run([*program(name), *words], capture_output=True, text=True).stdout

    overview = output("help")
    commands = re.findall(r"^  (\w+)  ", overview, re.MULTILINE)
    assert len(commands) >= 3
    for command in commands:
        text = output("help", command)
        assert text == output(command, "--help") and text.startswith(f"Usage: {name} {command} ")
        assert [line for line in (overview + text).splitlines() if len(line) > 80] == []


def test_an_option_can_be_repeated_thousands_of_times(sh):
    sh.refused("offer " + "-s st " * 5000, "5000 times", status=2)


def test_a_key_given_as_a_value_is_not_echoed(sh):
    for options in ("", "--identity", "--format age"):
        key = sh.ok(f"keygen {options}").stdout.strip()
        result = sh.refused(f"offer -s st --psk {key.decode()}", "--psk is given a key", status=2)
        assert key[-20:] not in result.stderr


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
    keys = [data for name, data in sh.files().items() if re.search(r"(?<!shared)\.key|hex", name)]
    assert len(set(keys)) == 1


@pytest.mark.plain
def test_manual_is_clean():
    result = subprocess.run(["mandoc", "-T", "lint", ROOT / "man/nhkex.1"], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"")
