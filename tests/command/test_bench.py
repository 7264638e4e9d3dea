"""`nhkex bench` and `nhkex selftest`, and the width of the tables."""

import json
import os
import platform
import pty
import re
import subprocess
from datetime import UTC, datetime

import pytest

from shell import Shell
from support import BUILD, RUNNER, program


def nhkex(line, stderr=None):
    command = [*program("nhkex"), *line.split()]
    text = subprocess.check_output(command, text=True, stderr=stderr)
    assert "--json" in line or max(map(len, text.splitlines())) <= 80, text
    return text


def exchange_rows(text):
    table = text.split("each party")[0]
    return re.findall(r"^(\S+) +([a-z]\w+)? .* \d+% +[\d.]+$", table, re.M)


def party_rows(text):
    return re.findall(r"^(\S+) +(bare|shared key|identities) .* \d+% +[\d.]+$", text, re.M)


@pytest.fixture(scope="module")
def schemes():
    return [row["name"] for row in json.loads(nhkex("schemes --json"))]


@pytest.fixture(scope="module")
def backends():
    return subprocess.check_output(program("tests/driver"), text=True, input="").split()[1:]


def pairs(schemes, backends):
    return [(scheme, backend) for scheme in schemes for backend in backends]


@pytest.mark.plain
def test_selftest_covers_every_scheme_and_backend(schemes, backends):
    count = len(schemes)
    assert re.findall(rf"(\w+) +ok: {count} of {count} ", nhkex("selftest")) == backends


@pytest.mark.native
@pytest.mark.parametrize("line", ["schemes", "bench --help", "estimate --help", "schemes --help"])
def test_text_fits_80_columns(line):
    assert nhkex(line)


@pytest.mark.plain
def test_the_default_view_is_short(schemes, backends):
    master, slave = pty.openpty()
    text = nhkex("bench", stderr=slave)
    assert b"measuring" in os.read(master, 100)
    os.close(master)
    os.close(slave)

    shown = [s for s in schemes if s in ("newhope", "newhope-simple", "mlkem768", "mlkem1024")]
    assert exchange_rows(text) == [("X25519", ""), *pairs(shown, backends)]
    kinds = ["bare", "shared key", "identities"]
    assert party_rows(text) == [("X25519", "bare"), *pairs(shown, kinds)]
    assert re.search(r"^Cycles: .* GHz, by the (core cycles|measured clock)", text, re.M)
    for cipher in "aes256ocb", "aegis256", "aes256gcm", "chacha20poly1305":
        assert re.search(rf"^{cipher} +(\d+ +\d+|not offered: )", text, re.M)
    assert re.search(r"^chacha20poly1305 +[1-9]", text, re.M) and "--all" in text


@pytest.mark.plain
def test_all_adds_the_other_schemes(schemes, backends):
    text = nhkex("bench --all")
    assert exchange_rows(text)[1:] == pairs(schemes, backends)
    assert "record cipher" in text and "--all" not in text


@pytest.mark.native
def test_kernels_as_text(backends):
    text = nhkex("bench newhope --kernels")
    assert exchange_rows(text)[1:] == pairs(["newhope"], backends)
    assert re.search(r"^  inverse NTT +\d+", text, re.M) and "record cipher" not in text


@pytest.mark.plain
def test_json_has_every_scheme_and_the_ciphers(schemes, backends):
    report = json.loads(nhkex("bench --json"))
    assert [(row["scheme"], row["backend"]) for row in report["results"]] == pairs(
        schemes, backends
    )
    assert "chacha20poly1305" in [row["cipher"] for row in report["ciphers"]]
    for row in report["ciphers"]:
        assert row["seal"]["median_ns"] > 0 and row["open"]["median_ns"] > 0


def test_json_of_one_scheme():
    line = "bench --scheme newhope --scheme newhope --backend portable --kernels --json"
    report = json.loads(nhkex(line, stderr=subprocess.STDOUT))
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


@pytest.fixture(scope="module")
def report():
    return json.loads(nhkex("bench newhope --kernels --json"))


def test_json_names_the_run_and_keeps_its_old_fields(report):
    old = "cpu clock cycle_counter libsodium libgcrypt x25519 results ciphers kernels"
    assert set(old.split()) <= set(report)
    assert report["release"] == nhkex("--version").split()[1]
    assert re.search(r"gcc|Clang", report["compiler"]) and "-O" in report["flags"]
    assert abs(datetime.fromisoformat(report["date"]) - datetime.now(UTC)).days == 0
    assert (report["emulator"] is None) == (not RUNNER)


def test_json_has_whole_exchanges_and_each_party(report):
    x25519 = report["x25519_exchange"]
    assert [row["keys"] for row in report["handshakes"]] == ["shared key", "identities"]
    for row in [x25519, *report["results"], *report["handshakes"]]:
        ns = {name: value["median_ns"] for name, value in row.items() if isinstance(value, dict)}
        assert max(ns["offer"], ns["finalize"]) < ns["initiator"] < ns["exchange"]
        assert ns["responder"] == ns["accept"]
        ratio = ns["exchange"] / x25519["exchange"]["median_ns"]
        assert row["x_exchange"] == pytest.approx(ratio, abs=0.001, rel=0.001)


@pytest.mark.native
def test_cycles_are_times_at_the_rate_of_the_core(report):
    assert re.match("core cycles|measured clock", report["cycle_counter"])
    whole = report["x25519_exchange"]["exchange"]
    assert whole["cycles"] == pytest.approx(whole["median_ns"] * report["ghz"], rel=0.01)


@pytest.mark.plain
def test_an_emulator_draws_a_warning_and_gives_no_cycles():
    qemu = f"qemu-{platform.machine()}"
    command = [qemu, BUILD / "nhkex", "bench", "newhope", "--backend", "portable"]
    text = subprocess.check_output(command, text=True)
    assert f"Warning: this runs under the emulator {qemu}" in text and "- cycles -" not in text


def compared(sh, other, words):
    """The rows of a comparison, by their first three columns, and the text before them."""
    sh.write("other.json", other)
    text = sh.ok(f"bench {words} --compare other.json").stdout.decode()
    assert max(map(len, text.splitlines())) <= 80
    heading, table, _ = text.split("\n\n")
    rows = {" ".join(line[:44].split()): line[44:].split() for line in table.splitlines()[1:]}
    return heading, rows


@pytest.mark.native
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_compare_with_a_board(tmp_path, report, backends, encoding):
    def entry(backend, ns):
        return {"scheme": "newhope", "backend": backend, "exchange": {"median_ns": ns}}

    results = [entry("portable", 9e6), entry("other", 4e6), entry("slow", 8e6)]
    board = report | {"cpu": 'A53 "\x1b[2J', "emulator": "qemu-arm", "results": results}
    text = json.dumps(board, indent=2, sort_keys=True).replace("\n", "\r\n").encode(encoding)
    heading, rows = compared(Shell(tmp_path), text, "newhope mlkem768 --kernels")
    assert 'Other: A53 "?[2J' in heading and "emulator qemu-arm" in heading
    for backend in backends:
        here, *other, ratio = rows[f"newhope bare {backend}"]
        assert other == (["portable", "9000.00"] if backend == "portable" else ["other", "4000.00"])
        assert float(ratio) == pytest.approx(float(other[1]) / float(here), rel=0.01)
        assert rows[f"mlkem768 bare {backend}"][1:] == ["-"]
        assert rows[f"newhope inverse NTT {backend}"][1] == backend
    identities = report["handshakes"][1]["exchange"]["median_ns"] / 1000
    assert float(rows[f"newhope identities {backends[0]}"][2]) == pytest.approx(
        identities, abs=0.01
    )


@pytest.mark.native
def test_compare_with_the_json_of_the_last_release(tmp_path, report):
    old = {name: report[name] for name in ("cpu", "x25519", "results", "ciphers", "kernels")}
    heading, rows = compared(Shell(tmp_path), json.dumps(old).encode(), "newhope")
    assert "nhkex unknown" in heading
    assert len(rows["X25519 multiplication"]) == 3 and rows["X25519 bare"][1:] == ["-"]


def test_compare_refuses_other_files(tmp_path, report):
    sh, whole = Shell(tmp_path), json.dumps(report).encode()
    for text in (b"", b"CPU: A53", whole[:-1], whole + whole, b"[" * 100_000):
        sh.refused("bench --compare -", "standard input: this is not JSON, or it is cut", text)
    for text in (b"[]", b'{"results": 1}', b'{"results": []}'):
        sh.refused("bench --compare -", "holds no results", text)
    sh.refused("bench --compare absent", "absent: .*No such file")
    sh.refused("bench --compare - --json", "does not go with --json", status=2)
    sh.refused("bench kyber", "unknown scheme 'kyber'", status=2)
