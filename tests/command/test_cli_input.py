"""Messages, keys and states as people save, paste and damage them."""

import base64
import gzip
import html
import json
import os
import quopri
import re
import subprocess
import textwrap
import urllib.parse

import pytest

from shell import Shell, flipped, rewritten, sealed

MIB = 1 << 20


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


def each_line(before, after):
    return lambda text: b"".join(before + line + after for line in text.splitlines())


def without_line(text, index):
    lines = text.splitlines(keepends=True)
    return b"".join(lines[:index] + lines[index + 1 :])


HARMLESS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "old mac": each_line(b"", b"\r"),
    "quoted": each_line(b"> >\t", b"  \n\n"),
    "one line": each_line(b"", b" "),
    "chat": each_line("\u00a0".encode(), "\u200b\n".encode()),
    "powershell": lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.decode().encode("utf-16-be"),
    "quoted-printable": quopri.encodestring,
    "in quotes": lambda text: "\u201c".encode() + text.strip() + "\u201d".encode(),
    "code block": lambda text: b"```\n" + text + b"```\n",
    "comment": lambda text: b"# made on Monday\n" + text,
    "typeset hyphens": lambda text: text.replace(b"-", "\u2011".encode()),
    "narrow": lambda text: b"\n".join(re.findall(rb".{1,9}", text)),
    "at the limit": lambda text: text.rjust(MIB),
}


def through(*command):
    return lambda text: subprocess.run(command, input=text, capture_output=True, check=True).stdout


def swap(old, new, encoding="utf-8"):
    return lambda text: text.replace(old.encode(), new.encode(encoding))


def both(first, second):
    return lambda text: second(first(text))


def with_chatter(text):
    lines = text.splitlines()
    lines[9:9] = lines[-2:-2] = [b"bob Today at 10:16", b"is that all of it?"]
    return b"\n".join(lines)


def as_html(text):
    page = html.escape(text.decode()).replace("+", "&#43;").replace(" ", "&nbsp;")
    page = re.sub(r"([\w/]{30})", r"\1<wbr>", page).replace("\n", "<br>")
    return f'<div dir="ltr">{page}</div>'.encode()


def rewrapped(text):
    return textwrap.fill("".join(text.decode().splitlines()), 50, break_on_hyphens=False).encode()


CHAT = each_line(b"[10:15] <alice> ", b"\n")

# Changes that only a message survives, since only it has a checksum.
PASSED_ON = {
    "fmt": through("fmt"),
    "fmt, narrow": through("fmt", "-w", "12"),
    "fmt, quoted": both(through("fmt"), each_line(b"> ", b"\n")),
    "fmt, chat": both(through("fmt"), CHAT),
    "two blanks": swap(" ", "  "),
    "no-break spaces": swap(" ", "\u00a0"),
    "em dashes": swap("--", "\u2014"),
    "dashes of Windows-1252": swap("--", "\u2013", "cp1252"),
    "no dashes": swap("-", ""),
    "no padding": swap("=", ""),
    "quoted-printable, flowed": both(each_line(b"", b" \r\n"), quopri.encodestring),
    "quoted-printable, one line": both(each_line(b"", "\u00a0".encode()), quopri.encodestring),
    "html": as_html,
    "html mail": both(as_html, quopri.encodestring),
    "json": lambda text: json.dumps({"text": text.decode()}).replace("+", "\\u002b").encode(),
    "url": lambda text: urllib.parse.quote(text).encode(),
    "rich text": lambda text: b"{\\rtf1 " + text.replace(b"\n", b"\\par\n") + b"}",
    "chat": CHAT,
    "chat, rewrapped": both(rewrapped, CHAT),
    "chatter": with_chatter,
    "initials": each_line(b"JD>", b"\n"),
    "numbered": through("cat", "-n"),
    "log": each_line(b"2027-01-04T10:15:00Z host nhkex[12]: ", b" (edited)\n"),
    "patch": each_line(b"+", b"\n"),
    "after a cut copy": lambda text: text[:300] + b"...\n" + text,
    "after many markers": lambda text: text.splitlines(keepends=True)[0] * 30000 + text,
}

UNREADABLE = {
    "empty": lambda text: b"",
    "is empty": lambda text: b" \r\n",
    "1 MiB": lambda text: text.rjust(MIB + 1),
}

DAMAGED = {
    "END line is missing": lambda text: text[:1000],
    "BEGIN line is cut": lambda text: text[8:],
    "characters were cut": lambda text: text[:200] + text[201:],
    "checksum": lambda text: without_line(text, 5),
    "not valid base64": lambda text: text[:200] + b"\xe9" + text[201:],
    "longer than any": lambda text: text[:200] + b"AAAA" * 2000 + text[200:],
    "no (offer|reply) found": lambda text: b"Permission denied (publickey).\n",
    "found: one starts with -----BEGIN": gzip.compress,
    "this is a key": lambda text: base64.b64encode(b"k" * 32),
    "base64 once more": base64.encodebytes,
    "not start with a header": lambda text: rewritten(text, lambda body: body[:9]),
    "version": lambda text: rewritten(text, lambda body: flipped(body, 4, 3)),
    "another use": lambda text: rewritten(text, lambda body: flipped(body, 5, 3)),
    "scheme that this release": lambda text: rewritten(text, lambda body: flipped(body, 6, 64)),
    "wrong length": lambda text: rewritten(text, lambda body: body + b"x"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_changes(sh, name):
    change = HARMLESS[name]
    sh.ok("keygen -o psk")
    sh.write("changed", change(sh.read("psk")))
    offer = sh.ok("offer -s st --psk psk").stdout
    reply = sh.ok("accept -k b.key --psk changed", change(offer)).stdout
    assert sh.ok("finalize -s st", change(reply)).stdout == sh.read("b.key")


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_changes_to_identities(sh, name):
    sh.identities("a", "b")
    for file in ("a.id", "b.pub"):
        sh.write(file, HARMLESS[name](sh.read(file)))
    sh.begin_with_identities()
    sh.finish("--identity a.id")


@pytest.mark.native
@pytest.mark.parametrize("name", PASSED_ON)
@pytest.mark.parametrize("scheme", ["newhope", "newhope-simple"])
def test_messages_as_mail_and_chat_pass_them_on(sh, name, scheme):
    offer = PASSED_ON[name](sh.ok(f"offer -s st --scheme {scheme}").stdout)
    reply = PASSED_ON[name](sh.ok("accept -k b.key", offer).stdout)
    assert b"reply" in sh.ok("inspect", reply).stdout
    assert sh.ok("finalize -s st", reply).stdout == sh.read("b.key")


@pytest.mark.parametrize("change", [bytes, quopri.encodestring], ids=["plain", "quoted-printable"])
def test_a_thread_gives_the_reply_to_this_offer(sh, change):
    old = sh.ok("accept -k /dev/null", sh.ok("offer -s /dev/null").stdout).stdout
    sh.begin()
    cut = old + without_line(sh.read("reply"), 5)
    sh.refused("finalize -s st", "damaged", change(cut))
    sh.refused("finalize -s st", "another offer", change(old + old))
    sh.write("reply", change(old + b"Sorry, this one:\n" + sh.read("reply") + old))
    assert b"warning" not in sh.finish().stderr


def test_a_thread_gives_the_offer_that_fits_the_key(sh):
    sh.ok("keygen -o psk")
    keyless = sh.ok("offer -s /dev/null").stdout
    offer, later = (sh.ok(f"offer -s {state} --psk psk").stdout for state in ("st", "/dev/null"))
    accept = "accept -fk b.key --psk psk -o reply"
    assert b"warning" not in sh.ok(accept, keyless + offer + offer).stderr
    assert b"more than one offer" in sh.ok(accept, offer[:500] + later).stderr
    assert b"more than one offer" in sh.ok(accept, keyless + offer + later).stderr
    sh.finish()


def test_first_message_of_the_needed_kind_is_taken(sh):
    sh.begin()
    other = sh.ok("accept offer -k /dev/null").stdout
    mail = b"Subject: \xe9\0\n" + sh.read("offer") + b"Here: " + sh.read("reply") + other + b"Bye"
    sh.write("reply", mail)
    assert b"more than one reply" in sh.finish().stderr


@pytest.mark.native
def test_bad_offers(sh):
    sh.begin()
    offer = sh.read("offer")
    for cause, change in (UNREADABLE | DAMAGED).items():
        sh.refused("accept -k key -o out", f"standard input: .*{cause}", change(offer))
    for index in (15, 500, -1):
        forged = rewritten(offer, lambda body, index=index: flipped(body, index))
        sh.refused("accept -k key", "does not open", forged)
    sh.refused("accept reply -k key", "reply: this is a reply, but an offer")
    sh.refused("accept st -k key", "st: this is a state")
    sh.refused("accept absent -k key", "absent: .*No such file")
    sh.refused("accept . -k key", "directory")
    sh.refused("accept /dev/zero -k key", "1 MiB")
    sh.refused("accept offer -k key --scheme newhope-simple", "uses newhope, .*newhope-simple")
    sh.refused("accept offer -k key --scheme newhope --raw", "text message")


def test_bad_replies_leave_the_state(sh):
    sh.begin()
    reply = sh.read("reply")
    for cause, change in (UNREADABLE | DAMAGED).items():
        sh.refused("finalize -s st -k key", f"standard input: .*{cause}", change(reply))
    for index, cause in {8: "another scheme or key", 16: "another offer", 30: "forged"}.items():
        forged = rewritten(reply, lambda body, index=index: flipped(body, index))
        sh.refused("finalize -s st", cause, forged)
    sh.refused("finalize -s st", "forged", rewritten(reply, lambda body: flipped(body, -17)))
    sh.refused("finalize offer -s st", "offer: this is an offer, but a reply")
    sh.ok("offer -s other")
    sh.refused("finalize reply -s other", "another offer")
    sh.finish()


def test_bad_raw_messages(sh):
    raw = "--raw --scheme newhope"
    sh.begin(raw)
    sh.refused(f"accept -k key {raw}", "1823 bytes.* 1824", sh.read("offer")[:-1])
    sh.refused(f"accept -k key {raw}", "not an offer of newhope", b"\xff" * 1824)
    sh.refused(f"accept -k key {raw}", "empty")
    sh.refused("accept offer -k key", "--raw")
    sh.refused("finalize offer -s st", "1824 bytes.* 2048")
    sh.refused("finalize -s st", "not a reply of newhope", b"\xff" * 2048)
    sh.refused("inspect offer", "not an offer, a reply, a state or a key")
    sh.finish()


def test_bad_keys(sh):
    key = sh.ok("keygen").stdout
    causes = UNREADABLE | {
        "too short": lambda text: text[:40],
        "too long": lambda text: text * 2,
        "a key is one line": gzip.compress,
        "was the line cut": lambda text: text[:30].decode().encode("utf-16"),
        "not the base64": lambda text: text[:9] + b"\xe9" + text[10:],
        "base64 of 32 bytes": lambda text: base64.b64encode(b"k" * 31),
        "escapes of .* a URL": lambda text: text.replace(b"=", b"%3D"),
        "only comments": lambda text: b"#" + text,
        "another program": lambda text: b"ssh-ed25519 " + text,
        "all zeros": lambda text: base64.b64encode(bytes(32)),
    }
    for cause, change in causes.items():
        sh.write("psk", change(key))
        assert key[:8] not in sh.refused("offer -s st --psk psk", f"psk: .*{cause}").stderr
    sh.refused("offer -s st --psk 'psk '", "ends with a blank.*No such file")
    sh.refused("offer -s st --psk absent", "absent: .*No such file")


def test_wrong_or_missing_key(sh):
    sh.ok("keygen -o one")
    sh.ok("keygen -o two")
    keyed, open_offer = (sh.ok(f"offer -s /dev/null {psk}").stdout for psk in ("--psk one", ""))
    sh.refused("accept -k key", "made with a pre-shared key.*--psk", keyed)
    sh.refused("accept -k key --psk two", "another pre-shared key", keyed)
    sh.refused("accept -k key --psk one", "without a pre-shared key", open_offer)


def test_bad_states(sh):
    sh.begin()
    state = sh.read("st")
    for cause, data in {
        "empty": b"",
        "checksum": flipped(state, 300),
        "cut": state[:-1],
        "damaged": state.replace(b"\n", b"\r\n"),
        "version": sealed(flipped(state[:-8], 12, 2)),
        "do not fit": sealed(flipped(state[:-8], 13)),
        "not a state": sh.read("b.key"),
    }.items():
        sh.write("bad", data)
        sh.refused("finalize reply -s bad", f"bad: .*{cause}")
    os.mkfifo(sh / "fifo")
    sh.refused("finalize reply -s fifo", "not a regular file")
    sh.refused("inspect", "checksum", flipped(state, 300))
    sh.refused("inspect", "checksum", without_line(sh.read("reply"), 5))


def test_file_names_cannot_forge_lines_or_hide_the_cause(sh):
    sh.refused("inspect 'a\n\x1b[2J\udcff\u00e9'", re.escape("a\\x0a\\x1b[2J\\xff\u00e9: "))
    sh.refused(f"inspect {'n' * 5000}", "too long")
