"""A directory of peers' files: each key has its own file's name, and a bad file costs no other."""

import os

import pytest

from tunnels import Identity, assert_reset, copy_key, nhkexd, ping, write_key

pytest_plugins = ["tunnels"]
native = pytest.mark.native


class Folder:
    """A server's directory of shared keys, or of public ones."""

    def __init__(self, rig, suffix):
        self.rig, self.suffix, self.dir = rig, suffix, rig.dir / "peers"
        self.hub, self.target = Identity(rig.dir / "hub"), rig.echo()
        self.option = ["--key", self.dir] if suffix == "key" else self.hub.towards(self.dir)
        self.keys = {}  # what each peer's client takes

    def path(self, name):
        return self.dir / f"{name}.{self.suffix}"

    def enrol(self, name):
        own = self.rig.dir / f"own{len(self.keys)}"
        if self.suffix == "key":
            self.keys[name] = write_key(own)
            return copy_key(own, self.path(name))
        identity = Identity(own)
        self.keys[name] = identity.towards(self.hub.public)
        return identity.publish(self.path(name))

    def start(self, *options):
        self.server = self.rig.server(self.target, "-v", *options, key=self.option, control=True)

    def reload(self):
        return nhkexd("reload", self.server.control)

    def admits(self, name):
        return self.rig.gets_in(self.server, self.keys[name])

    def stream(self, name):
        client = self.rig.client(self.server.address, key=self.keys[name])
        return ping(self.rig.connect(client.address))


@pytest.fixture(params=["key", "pub"])
def folder(request, rig):
    return Folder(rig, request.param)


@native
@pytest.mark.parametrize("name", ["laptop", "stolen"])
def test_unreadable_file_with_the_inode_of_a_deleted_one_does_not_get_its_key(folder, name):
    stolen = folder.enrol("stolen")
    folder.start()
    user = folder.stream("stolen")
    new = stolen.rename(folder.path(name))
    new.write_text(folder.enrol(".other").read_text())
    new.chmod(0)
    result = folder.reload()
    assert result.returncode == 1 and f"skipped {new}: Permission denied" in result.stderr
    assert folder.server.peers() == {} and not folder.admits("stolen")
    assert_reset(user)


@native
@pytest.mark.parametrize("closed", ["file", "search", "listing"])
def test_file_that_is_unchanged_but_cannot_be_read_keeps_its_key(folder, closed):
    path = folder.enrol("board")
    folder.start()
    user = folder.stream("board")
    folder.rig.stack.callback(folder.dir.chmod, 0o700)
    path.chmod(0) if closed == "file" else folder.dir.chmod(0o400 if closed == "search" else 0)
    for _ in range(2):
        result = folder.reload()
        assert result.returncode == 1 and "the old key" in result.stderr
    ping(user)


@native
def test_servers_only_key_is_revoked_when_an_unreadable_one_replaces_it(rig):
    key = copy_key(rig.key, rig.dir / "own/board.key")
    server = rig.server(rig.echo(), key=key)
    write_key(key, mode=0)
    server.reload()
    assert not rig.gets_in(server, rig.key)


@native
@pytest.mark.parametrize("clash", ["board-10", "a", "Board-2", "board-2."])
def test_file_that_clashes_changes_nothing_at_a_reload_or_a_restart(folder, clash):
    first = folder.enrol("board-2")
    os.utime(first, (1, 1))
    folder.start()
    user = folder.stream("board-2")
    is_namesake = "2" in clash
    second = folder.enrol(clash) if is_namesake else copy_key(first, folder.path(clash))
    result = folder.reload()
    assert result.returncode == 1 and f"skipped {second}" in result.stderr
    assert str(first) in result.stderr
    ping(user)
    for _ in range(2):
        assert list(folder.server.peers()) == ["board-2"] and folder.admits("board-2")
        assert not (is_namesake and folder.admits(clash))
        folder.start()


@native
def test_of_files_of_one_age_the_shortest_name_counts_and_then_the_first(folder):
    first = folder.enrol("board-10")
    for name in "board-3", "board-2":
        folder.path(name).hardlink_to(first)
    folder.start()
    assert list(folder.server.peers()) == ["board-2"]


@native
def test_one_key_twice_under_one_name_is_no_fault(folder):
    copy_key(folder.enrol("board"), folder.path("board+new"))
    folder.start()
    assert folder.reload().returncode == 0 and folder.server.complaints() == []


FAULTS = {
    "empty": lambda path: path.write_text(""),
    "garbled": lambda path: path.write_text("oops"),
    "unreadable": lambda path: path.chmod(0),
    "open to all": lambda path: path.chmod(0o666),
    "a dangling link": lambda path: (path.unlink(), path.symlink_to("nowhere")),
    "a directory": lambda path: (path.unlink(), path.mkdir()),
    "a FIFO": lambda path: (path.unlink(), os.mkfifo(path)),
}


@native
def test_faulty_files_are_skipped_at_the_start_but_fail_a_check_and_a_reload(folder):
    folder.enrol("good")
    for name, damage in FAULTS.items():
        damage(folder.enrol(name))
    folder.start()
    assert list(folder.server.peers()) == ["good"] and folder.admits("good")
    check = folder.rig.start(
        "server", "--listen", 1, "--target", 2, "--check", key=folder.option, wait=False
    )
    result = folder.reload()
    assert check.wait() == result.returncode == 1
    for text in folder.server.log, check.log, result.stderr:
        assert [name for name in FAULTS if f"skipped {folder.path(name)}" not in text] == []


@native
def test_broken_second_identity_does_not_cost_the_first(rig):
    folder = Folder(rig, "pub")
    folder.enrol("board")
    spare = Identity(rig.dir / "next").path
    spare.write_text("")
    folder.start("--identity", spare)
    assert str(spare) in folder.server.log and folder.admits("board")


@native
def test_reload_names_the_peers_that_it_added_and_dropped(folder):
    gone, _ = folder.enrol("gone"), folder.enrol("kept")
    folder.start()
    gone.unlink()
    folder.enrol("new")
    folder.enrol("kept+new")
    said = folder.reload().stderr
    folder.server.wait_log("reloaded")
    for text in said, folder.server.log:
        assert "added the peer new" in text and "dropped the peer gone" in text
        assert "kept" not in text


def test_key_file_dated_after_2038_is_read(folder):
    os.utime(folder.enrol("board"), (1 << 32, 1 << 32))
    folder.start()
    assert folder.admits("board")
