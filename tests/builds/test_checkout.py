"""A plain clone has all that its tests need."""

import re

import pytest

import model
import tunnel
from support import ROOT, VECTORS

pytestmark = pytest.mark.plain
FOLDERS = ".ci", "docs", "man", "mk", "packaging", "src", "systemd", "tests", "tools"
ABOVE_THE_CHECKOUT = re.compile(rb"\.\./(shared|spec|vectors)\b|ROOT\.parent\b")


def test_nothing_refers_to_a_folder_beside_the_checkout():
    paths = [*ROOT.iterdir(), *(path for name in FOLDERS for path in (ROOT / name).rglob("*"))]
    sources = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    assert ROOT / "tests/rig/support.py" in sources
    assert [path for path in sources if ABOVE_THE_CHECKOUT.search(path.read_bytes())] == []


@pytest.mark.parametrize("name", model.SCHEMES)
def test_the_model_gives_the_known_answers(name):
    scheme, (_, *cases) = model.SCHEMES[name], model.read_records(VECTORS / f"{name}.txt")
    assert cases
    for case in cases:
        offer, secret = scheme.offer(case["offer_coins"])
        assert scheme.accept(offer, case["accept_coins"])[1] == case["key"]
        assert scheme.finish(secret, case["other_reply"]) == case["other_key"]


def test_the_tunnel_model_gives_the_known_answers():
    """The two cases with identities: a message file, and a tunnel past its first rekey."""
    cases = [c for c in model.read_records(VECTORS / "tunnel.txt") if "offer_identity" in c]
    assert len(cases) == 2
    for case in cases:
        assert tunnel.outputs(case).items() <= case.items()
