"""`--format age-pq` and the README's recipe, with the age that `make test-age` puts on the path."""

import os
import re

import pytest

from shell import Shell
from support import ROOT


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


def test_age_seals_with_its_post_quantum_hybrid(sh):
    sh.write("plain", os.urandom(100_000))
    result = sh.bash("""
        nhkex keygen -o psk
        nhkex derive psk --label files --format age-pq -o secret
        age -e -i secret -o sealed plain
        age -d -i <(nhkex derive psk --label files --format age-pq) sealed | cmp - plain
        age-keygen -y secret
    """)
    assert result.stdout.startswith(b"age1pq1") and result.stderr == b""
    assert b"\n-> mlkem768x25519 " in sh.read("sealed")
    sh.bash("! age -d -i <(nhkex derive psk --label other --format age-pq) sealed")


def test_an_identity_that_age_made_is_read(sh):
    assert b"age-pq-key" in sh.bash("age-keygen -pq | nhkex inspect").stdout


def test_the_recipe_in_the_readme(sh):
    """Runs each line in the folder of the person that its comment names."""
    readme = (ROOT / "README.md").read_text().replace("\\\n", "")
    recipe = readme.split("Send a file to a colleague")[1].split("\n\n")[1]
    alice, bob = Shell(sh / "alice"), Shell(sh / "bob")
    people = {"you": [alice], "Bob": [bob], "both of you": [alice, bob]}
    for person in alice, bob:
        person.folder.mkdir()
    alice.write("plans.pdf", plans := os.urandom(1000))

    for command, who in re.findall(r"(.*)# (.*)", recipe):
        for person in people[who]:
            assert b"warning" not in person.bash(command).stderr
        for sender, receiver in (alice, bob), (bob, alice):
            for name, data in sender.files().items():
                if name == "me.pub":
                    receiver.write(f"{sender.folder.name}.pub", data)
                elif name.endswith((".txt", ".age")):
                    assert b"SECRET" not in data
                    receiver.write(name, data)
    assert bob.read("plans.pdf") == plans
    assert b"mlkem768x25519" in bob.read("plans.pdf.age")
