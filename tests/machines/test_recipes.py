"""No command in any document can destroy a key, or show a secret in `ps`."""

import re

import pytest

from guide import blocks
from support import ROOT

KEY_FILE = r"[\w/.+-]*\w\.(?:key|id|pub)\b(?!/)"
MAKERS = {
    "key": "nhkex keygen",
    "id": "nhkex keygen --identity",
    "pub": "nhkex keygen --identity | nhkex pubkey",
}
# These would wait, or need another machine. They write no key.
HARMLESS = ["nhkexd", "systemctl", "make", "curl", "sleep"]
FAILURES = {
    "ssh fails": "exit 255",
    "ssh is cut off": "nhkex keygen | head -c 20; exit 255",
    "ssh prints a banner only": "echo 'Your password has expired.'",
}


def recipes_with_keys():
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("man/*.[18]")]):
        for block in blocks(path):
            if re.search(KEY_FILE, block) and re.search(r"\bnhkexd?\b", block):
                yield path.name, block


def files_to_keep(block):
    """Those that the block names, less what it removes and what `nhkex pubkey` can print again."""
    spared = " ".join(re.findall(r"(?m)^rm .*|(?<=keygen --identity -o )\S+ +>\S+", block))
    spared = {name for name in re.findall(KEY_FILE, spared) if not name.endswith(".id")}
    return sorted(set(re.findall(KEY_FILE, block)) - spared)


@pytest.mark.parametrize("failure", FAILURES)
def test_no_recipe_destroys_a_key(machine, failure):
    """Each is run where its files exist already, as they do the second time."""
    tried, destroyed = 0, []
    for name in "ssh", "scp", *HARMLESS:
        script = "exit 0" if name in HARMLESS else FAILURES[failure]
        machine.write(f"/usr/sbin/{name}", f"#!/bin/sh\n{script}\n")
        machine.run(f"chmod +x /usr/sbin/{name}")
    for document, block in recipes_with_keys():
        names = files_to_keep(block)
        folder = (re.findall(r"(?m)^cd (\S+)$", block) or ["~/work"])[0]
        enter = f"mkdir -p {folder} && cd {folder}\n"
        makers = (f"{MAKERS[n.rpartition('.')[2]]} | install -Dm 600 /dev/stdin {n}" for n in names)
        machine.run("rm -rf ~/work /etc/nhkex/*\n" + enter + "\n".join(makers))
        read = enter + f"grep -H '' /dev/null {' '.join(names)}"
        before = machine.attempt(read).stdout.splitlines()
        assert len(before) == len(names)
        result = machine.attempt(enter + block)
        if lost := set(before) - set(machine.attempt(read).stdout.splitlines()):
            destroyed.append(f"{document} loses {lost}:\n{block}{result.stdout}{result.stderr}")
        tried += len(names)
    assert tried > 10 and not destroyed, "\n".join(destroyed)


def test_a_secret_in_argv_is_noticed(site, machine):
    key = machine.run('key=$(nhkex keygen) && env echo "$key"').strip()
    with pytest.raises(AssertionError):
        site.assert_no_secret_was_in_argv()
    site.public_keys.add(key)


@pytest.mark.parametrize(
    "command, words",
    [
        ("true | add-key -f old.key", "it is empty"),
        ("nhkex keygen | head -c 43 | add-key -f old.key", "old.key stays as it is"),
        ("nhkex keygen --identity | add-key -f old.key", "of the kind identity"),
        ("nhkex keygen --identity | add-key new.pub", "of the kind identity"),
        ("nhkex keygen | add-key old.key", "exists"),
        ("nhkex keygen | add-key old", "usage"),
        ("nhkex keygen | (ulimit -f 0; trap '' XFSZ; add-key -f old.key)", "error"),
    ],
)
def test_add_key_refuses_and_leaves_nothing(machine, command, words):
    start, listing = "PATH=$PATH:/usr/libexec/nhkex; cd /etc/nhkex; ", "grep -r '' ."
    before = machine.run(f"{start}nhkex keygen | add-key old.key; {listing}")
    assert machine.run("stat -c '%a %U' /etc/nhkex/old.key") == "600 nhkex\n"
    result = machine.attempt(start + command)
    assert result.returncode != 0 and words in result.stderr
    assert machine.run(f"{start}{listing}; ls -A") == before + "old.key\n"
