"""The table of the papers in docs/schemes.md, and what other pages say of the schemes."""

import json
import re
import subprocess

import pytest

from support import ROOT, program

pytestmark = pytest.mark.plain
SCHEMES = (ROOT / "docs/schemes.md").read_text()
PAPERS = SCHEMES.split("## The papers")[1].split("\n## ")[0]
ROWS = [line.split(" | ") for line in PAPERS.splitlines() if "| `nhkex " in line]


def nhkex(*words):
    return subprocess.check_output([*program("nhkex"), *words], text=True)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[2])
def test_each_command_prints_the_figures_in_bold(row):
    output = " ".join(nhkex(*row[2].strip("`").split()[1:]).split())
    figures = re.findall(r"\*\*(.*?)\*\*", row[3])
    assert figures and [figure for figure in figures if figure not in output] == []


def test_every_paper_has_its_title_and_rows():
    listed = re.findall(r"^- \*\*(\w+)\*\*:", PAPERS, re.M)
    assert len(listed) == 5 and {row[0].strip("| ") for row in ROWS} == set(listed)
    for title in "a new hope", "A New Hope for NEON made Simple", "NewHope failure probability":
        assert f"{title}*" in " ".join(PAPERS.split())


def test_every_peer_that_a_scheme_names_has_been_tried():
    tried = (ROOT / "docs/interop.md").read_text()
    for row in json.loads(nhkex("schemes", "--json")):
        peers = re.findall(r"Bouncy Castle|Yawning|Go|Rust|noise-c|torref", row["talks_to"])
        assert [peer for peer in peers if peer not in tried] == []


def test_the_list_passes_on_the_advice_against_jarjar():
    assert "advise against jarjar" in nhkex("schemes")


def test_only_one_page_says_when_to_take_ml_kem():
    pages = ["README.md", "SECURITY.md", "docs/schemes.md", "man/nhkex.1", "man/nhkex.3"]
    advice = re.compile(r"\b(take|choose|give)\b[^.]{0,60}mlkem768", re.I)
    assert [page for page in pages if advice.search((ROOT / page).read_text())] == [pages[2]]
