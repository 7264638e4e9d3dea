"""nhkexd(8) against the daemon."""

import re

import pytest

from support import ROOT
from tunnels import nhkexd

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.plain

MANUAL = ROOT / "man/nhkexd.8"


def section(name):
    return re.search(rf"(?s)\.SH {name}\n(.*?)\.SH", MANUAL.read_text())[1].replace("\\-", "-")


def test_it_has_every_option_and_no_other():
    helps = "".join(nhkexd(command, "--help").stdout for command in ("server", "client", "pipe"))
    offered = set(re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", helps)) - {"--help"}
    assert set(re.findall(r"\.TP\n.*?(--[\w-]+)", section("OPTIONS"))) == offered


def test_it_has_every_metric_and_result(rig):
    metrics = rig.server(rig.echo()).stats_path.read_text()
    words = re.findall(r"TYPE nhkexd_(\w+)", metrics) + re.findall(r'result="(\w+)"', metrics)
    assert len(words) > 30 and set(words) <= set(re.findall(r"\w+", section("METRICS")))
