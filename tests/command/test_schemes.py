"""`nhkex schemes`, and the table in docs/schemes.md."""

import json
import subprocess

import pytest

from support import ROOT, program

USES = {
    "recommended": "**choose**",
    "standard": "the standard",
    "interop": "for other code",
    "legacy": "only for old code",
    "own-format": "our own format",
}


def schemes(*options):
    return subprocess.check_output([*program("nhkex"), "schemes", *options], text=True)


@pytest.fixture(scope="module")
def rows():
    return json.loads(schemes("--json"))


def documented(row):
    dimension = "{rank} x {n}".format(**row) if row["rank"] > 1 else row["n"]
    return (
        "| `{name}` | {use} | {dimension} | {q} | {ks}/{ke} | {levels} | {offer_bytes} "
        "| {reply_bytes} | {classical_bits}/{quantum_bits} | {failure_log2:.1f} | {talks_to} |"
    ).format(**row, use=USES[row["advice"]], levels=row["t"] or "-", dimension=dimension)


def test_the_documented_table_is_current(rows):
    table = (ROOT / "docs/schemes.md").read_text().split("\n\n")[2].splitlines()
    assert len(rows) == 26
    assert table[2:] == [documented(row) for row in rows]


def test_the_text_says_which_to_choose(rows):
    headings = {
        "recommended": "Choose",
        "standard": "ML-KEM",
        "interop": "other implementations",
        "legacy": "old code",
        "own-format": "of our own",
    }
    groups = [group.splitlines() for group in schemes().split("\n\n")[1:-2]]
    listed = {line.split()[0]: (group[0], line) for group in groups for line in group[1:]}
    assert len(listed) == len(rows)
    for row in rows:
        heading, line = listed[row["name"]]
        assert headings[row["advice"]] in heading
        assert line.split()[1:5] == [
            str(row["offer_bytes"]),
            str(row["reply_bytes"]),
            f"{row['classical_bits']}/{row['quantum_bits']}",
            f"2^{row['failure_log2']:.1f}",
        ]
