"""The installed library's exchange, from C and from ctypes, against the command and the model."""

import base64
import ctypes
import os
import re
import shutil

import pytest

import channel
from installed import make, run
from shell import STRONG, WEAK, Shell, fingerprints, flipped, rewritten
from support import BUILD, ROOT

pytestmark = pytest.mark.plain
HEADER = (ROOT / "src/core/nhkex.h").read_text()
CONSTANTS = {name: int(n) for name, n in re.findall(r"NHKEX_(\w+) (?:= )?(-?\d+)", HEADER)}
SHARED_KEY, IDENTITY, PUBLIC_KEY = range(3)
UNTOUCHED = b"\xa5"


@pytest.fixture
def sh(tmp_path):
    shell = Shell(tmp_path)
    shell.identities("a", "b")
    shell.ok("keygen -o psk")
    return shell


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def build(prefix, source, name, static=False):
    """Compiles a copy, so that no header of the checkout is in reach."""
    shutil.copy(source, prefix / f"{name}.c")
    flags = "-static $(pkg-config --static" if static else f"-Wl,-rpath,{prefix}/lib $(pkg-config"
    line = f"cc -std=c11 -Wall -Wextra -Werror {name}.c -o {name} {flags} --cflags --libs nhkex)"
    run(
        "sh", "-c", line, cwd=prefix, env=os.environ | {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    )
    return prefix / name


@pytest.fixture(scope="module", params=["shared", "static"])
def peer(prefix, request):
    return build(
        prefix, ROOT / "tests/library/library_peer.c", request.param, request.param == "static"
    )


@pytest.mark.parametrize(
    "files, options",
    [("", ""), ("psk", "--psk psk"), ("a.id b.pub", "--identity b.id --peer a.pub")],
    ids=["no key", "shared key", "identities"],
)
@pytest.mark.parametrize("role", ["offer", "accept"])
def test_a_c_program_agrees_with_the_command(sh, peer, role, files, options):
    identity = "--identity b.id" * ("identity" in options)
    line = {
        "offer": f"{peer} offer {files} <back 2>ours | nhkex accept -k theirs {options} >back",
        "accept": f"nhkex offer -s st {options} | {peer} accept {files} 2>ours |"
        f" nhkex finalize -s st -k theirs {identity}",
    }[role]
    result = sh.bash(f"mkfifo back; {line}")
    (fingerprint,) = fingerprints(result.stderr)
    assert sh.read("ours") == sh.read("theirs") + f"{fingerprint}\n".encode()
    assert (b"(authenticated" in result.stderr) == bool(files)


def test_the_example(sh, prefix):
    source = prefix / "share/doc/nhkex/examples/answer.c"
    assert len(source.read_text().splitlines()) < 60
    answer = build(prefix, source, "answer")
    result = sh.bash(f"nhkex offer -s st | tee offer | {answer} b | nhkex finalize -s st -k a")
    first, second = fingerprints(result.stderr)
    assert (sh.read("a"), first, sh.mode("b")) == (sh.read("b"), second, 0o600)

    before = sh.files()
    for words, cause in {"b <offer": b"exists", "new <psk": b"no whole message"}.items():
        refused = sh.bash(f"! {answer} {words}")
        assert cause in refused.stderr and not refused.stdout and sh.files() == before


def test_the_library_needs_only_libsodium_and_sets_nothing_up():
    needed = re.findall(r"NEEDED.*\[(?:lib)?(\w+)", run("readelf", "-d", BUILD / "libnhkex.so"))
    assert set(needed) - {"ld", "XKCP"} == {"sodium", "c"}
    imports = run("nm", "--dynamic", "--undefined-only", BUILD / "libnhkex.so")
    assert "getrandom" in imports
    assert re.findall(r"sodium_init|randombytes|alloc|abort|exit|sigaction|printf", imports) == []


def test_the_static_memory_is_as_documented():
    _, data, zeroed = map(int, run("size", BUILD / "libnhkex.so").splitlines()[1].split()[:3])
    documented = re.search(r"(\d+) MiB of static memory", (ROOT / "man/nhkex.3").read_text())
    assert data + zeroed <= int(documented[1]) << 20


def test_the_archive_keeps_to_its_own_names():
    listing = run("nm", "--extern-only", "--defined-only", "--just-symbols", BUILD / "libnhkex.a")
    assert {name.split("_")[0] for name in listing.split()} == {"nh", "nhkex"}


def test_the_programs_keep_the_faster_hash():
    for name in "nhkex", "nhkexd":
        imports = run("nm", "--dynamic", "--undefined-only", BUILD / name)
        assert "gcry_md_hash_buffers" in imports and "crypto_hash_sha256" not in imports


@pytest.mark.parametrize("call", ["exchange_offer(0, 0, 0)", "finalize(0, 0, 0, 0, 0)"])
@pytest.mark.parametrize("language", ["c", "c++"])
def test_an_unchecked_result_draws_a_warning(prefix, call, language):
    source = f"#include <nhkex.h>\nvoid f(void) {{ nhkex_{call}; }}"
    command = ["clang", "-fsyntax-only", f"-I{prefix}/include", f"-x{language}", "-"]
    assert "-Wunused-result" in run(*command, input=source)


class Options(ctypes.Structure):
    _fields_ = [(name, ctypes.c_char_p) for name in ("scheme", "psk", "identity", "peer")]


class Refused(Exception):
    """Its text is the name of the error."""


def buffer(size):
    return ctypes.create_string_buffer(UNTOUCHED * CONSTANTS[size], CONSTANTS[size])


class Library:
    def __init__(self, path):
        self.calls = ctypes.CDLL(path)
        self.calls.nhkex_version.restype = self.calls.nhkex_strerror.restype = ctypes.c_char_p

    def check(self, error, *outputs):
        if error:
            assert all(set(output.raw) == set(UNTOUCHED) for output in outputs)
            assert b"unknown error" not in self.calls.nhkex_strerror(error)
            raise Refused(next(name for name, code in CONSTANTS.items() if code == error))

    def step(self, name, options, *arguments):
        return getattr(self.calls, f"nhkex_exchange_{name}")(
            ctypes.byref(Options(**options)), *arguments
        )

    def offer(self, **options):
        offer, state = buffer("MAX_MESSAGE_BYTES"), ctypes.create_string_buffer(4096)
        self.check(self.step("offer", options, offer, state), offer)
        return offer.value, state

    def accept(self, offer, **options):
        outputs = [buffer(f"{size}_BYTES") for size in ("MAX_MESSAGE", "KEY", "FINGERPRINT")]
        length = ctypes.c_size_t(len(offer))
        self.check(self.step("accept", options, *outputs, offer, length), *outputs)
        return outputs[0].value, (outputs[1].raw, outputs[2].value.decode())

    def finalize(self, state, reply, **options):
        outputs = [buffer("KEY_BYTES"), buffer("FINGERPRINT_BYTES")]
        length = ctypes.c_size_t(len(reply))
        self.check(self.step("finalize", options, *outputs, state, reply, length), *outputs)
        return outputs[0].raw, outputs[1].value.decode()

    def key(self, kind, text):
        key = buffer("KEY_BYTES")
        self.check(self.calls.nhkex_key_from_text(key, kind, text, ctypes.c_size_t(len(text))), key)
        return key.raw

    def public_key(self, identity):
        key = buffer("KEY_BYTES")
        self.check(self.calls.nhkex_public_key(key, identity), key)
        return key.raw


@pytest.fixture(scope="module")
def lib(prefix):
    return Library(prefix / "lib/libnhkex.so.0")


def refused(error):
    return pytest.raises(Refused, match=f"^ERR_{error}$")


def test_the_version(sh, lib):
    assert sh.ok("--version").stdout.split()[1] == lib.calls.nhkex_version()


@pytest.mark.parametrize("scheme", STRONG + WEAK)
def test_ctypes_agrees_with_the_command(sh, lib, scheme):
    options = {"psk": sh.key("psk"), "scheme": scheme.encode()}
    offer, state = lib.offer(**options)
    result = sh.ok(f"accept -k b.key --psk psk --scheme {scheme}", offer)
    assert lib.finalize(state, result.stdout) == (sh.key("b.key"), *fingerprints(result.stderr))

    if scheme in WEAK:
        with refused("SCHEME"):
            lib.accept(offer, psk=options["psk"])
    reply, outcome = lib.accept(sh.ok(f"offer -s st --psk psk --scheme {scheme}").stdout, **options)
    result = sh.ok("finalize -s st --format raw", reply)
    assert outcome == (result.stdout, *fingerprints(result.stderr))


def test_ctypes_agrees_with_the_model(lib):
    ours, theirs = os.urandom(32), os.urandom(32)
    options = {"identity": ours, "peer": channel.public_of(theirs)}
    offer, state = lib.offer(**options)
    pair = channel.Pair(theirs, lib.public_key(ours), False)
    reply, key, fingerprint = channel.file_accept(offer.decode(), pair)
    assert lib.finalize(state, reply.encode(), **options) == (key, fingerprint.hex(" ", 2))


@pytest.mark.parametrize("before, after", [(b"", b"\r\n"), (b"> ", b"\n"), (b"[9:30] Al: ", b"\n")])
def test_a_message_may_be_quoted(lib, before, after):
    def quoted(text):
        lines = b"".join(before + line + after for line in text.splitlines())
        return b"Hello\0\xff\n" + text[:200] + b"\n" + lines + b"Bye"

    offer, state = lib.offer()
    reply, outcome = lib.accept(quoted(offer))
    assert lib.finalize(state, quoted(reply)) == outcome


def test_bad_options(lib):
    secret = os.urandom(32)
    peer, (offer, _) = lib.public_key(os.urandom(32)), lib.offer()
    for error, options in [
        ("ARGUMENT", {"identity": secret}),
        ("ARGUMENT", {"peer": peer}),
        ("ARGUMENT", {"psk": secret, "identity": secret, "peer": peer}),
        ("SCHEME", {"scheme": b"kyber"}),
        ("KEY", {"psk": bytes(32)}),
        ("KEY", {"identity": bytes(32), "peer": peer}),
        ("KEY", {"identity": secret, "peer": bytes(32)}),
        ("KEY", {"identity": secret, "peer": lib.public_key(secret)}),
    ]:
        with refused(error):
            lib.offer(**options)
        with refused(error):
            lib.accept(offer, **options)


def test_null_pointers(lib):
    room, length = ctypes.create_string_buffer(4096), ctypes.c_size_t(10)
    for name, needed, arguments in [
        ("exchange_offer", [0, 1, 2], [room] * 3),
        ("exchange_accept", [0, 1, 2, 4], [room] * 5 + [length]),
        ("exchange_finalize", [0, 1, 3, 4], [room] * 5 + [length]),
        ("key_from_text", [0, 2], [room, SHARED_KEY, room, length]),
        ("public_key", [0, 1], [room] * 2),
    ]:
        for index in needed:
            given = [None if i == index else value for i, value in enumerate(arguments)]
            assert getattr(lib.calls, f"nhkex_{name}")(*given) == CONSTANTS["ERR_ARGUMENT"]
    assert lib.calls.nhkex_key_to_text(room, 3, room) == 0


def test_bad_offers(lib):
    psk = os.urandom(32)
    offer, _ = lib.offer(psk=psk)
    for error, text, options in [
        ("MESSAGE", b"", {"psk": psk}),
        ("MESSAGE", offer[:-40], {"psk": psk}),
        ("MESSAGE", lib.accept(offer, psk=psk)[0], {"psk": psk}),
        ("SCHEME", offer, {"psk": psk, "scheme": b"mlkem768"}),
        ("OTHER_KEY", offer, {}),
        ("OTHER_KEY", offer, {"psk": os.urandom(32)}),
        ("OTHER_KEY", lib.offer()[0], {"psk": psk}),
        ("FORGED", rewritten(offer, lambda body: flipped(body, 500)), {"psk": psk}),
    ]:
        with refused(error):
            lib.accept(text, **options)


def test_a_state_outlives_bad_replies_and_works_once(lib):
    ours, theirs = os.urandom(32), os.urandom(32)
    offering = {"identity": ours, "peer": lib.public_key(theirs)}
    accepting = {"identity": theirs, "peer": lib.public_key(ours)}
    offer, state = lib.offer(**offering)
    reply, outcome = lib.accept(offer, **accepting)
    for error, text, options in [
        ("MESSAGE", offer, offering),
        ("OTHER_OFFER", lib.accept(lib.offer(**offering)[0], **accepting)[0], offering),
        ("FORGED", rewritten(reply, lambda body: flipped(body, 500)), offering),
        ("OTHER_KEY", reply, accepting),
        ("OTHER_KEY", reply, {}),
    ]:
        with refused(error):
            lib.finalize(state, text, **options)
    for place in (0, 12, 13, 20, 500):
        with refused("STATE"):
            lib.finalize(ctypes.create_string_buffer(flipped(state.raw, place)), reply, **offering)

    assert lib.finalize(state, reply, **offering) == outcome
    assert not any(state.raw)
    with refused("SPENT"):
        lib.finalize(state, reply, **offering)


def test_a_reply_that_confirms_no_key_spends_the_state(lib):
    offer, state = lib.offer()
    reply, _ = lib.accept(offer)
    with refused("UNCONFIRMED"):
        lib.finalize(state, rewritten(reply, lambda body: flipped(body, -1)))
    with refused("SPENT"):
        lib.finalize(state, reply)


def test_keys_as_text(sh, lib):
    for kind, name in enumerate(["psk", "a.id", "a.pub"]):
        line, text = sh.read(name), buffer("MAX_KEY_TEXT_BYTES")
        key = base64.b64decode(line[-45:])
        assert {lib.key(kind, line.strip() + end) for end in (b"", b"\n", b" \r\n\n")} == {key}
        assert (lib.calls.nhkex_key_to_text(text, kind, key), text.value) == (len(line), line)
        zeros = line[:-45] + base64.b64encode(bytes(32))
        others = [sh.read(other) for other in ("psk", "a.id", "a.pub") if other != name]
        for bad in [b"", line[:-2], line.strip() + b"A", line * 2, zeros, *others]:
            with refused("KEY"):
                lib.key(kind, bad)
    public = lib.public_key(lib.key(IDENTITY, sh.read("a.id")))
    assert lib.key(PUBLIC_KEY, sh.read("a.pub").strip() + b" Alice's laptop\n") == public


def test_a_zero_reply_fixes_the_key_of_a_bare_scheme_as_the_manual_warns(sh):
    def key():
        sh.ok("offer -s st --raw --scheme newhope")
        return sh.ok("finalize -s st", bytes(2048)).stdout

    assert key() == key()
    assert re.search(r"all zeros.*same key", (ROOT / "man/nhkex.3").read_text(), re.S)
