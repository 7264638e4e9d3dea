"""An address for users that is busy or absent is waited for, and costs nothing else."""

import json

import pytest

from support import wait_until
from tunnels import give, nhkexd, ping, port_of, replace_file

pytest_plugins = ["tunnels"]
pytestmark = pytest.mark.native


@pytest.mark.threads
@pytest.mark.parametrize("side", ["server", "client"])
def test_busy_port_is_reported_and_taken_once_it_is_free(rig, side):
    squatter, other = rig.target(), rig.address()
    inward, outward = (squatter.address, other) if side == "server" else (other, squatter.address)
    server = rig.server(rig.echo(), "--publish", inward, control=True)
    client = rig.board(server.address, rig.echo(), "--listen", outward, control=True)
    daemon = server if side == "server" else client
    ping(rig.connect(other))

    fault = f"cannot listen on {squatter.address}: Address already in use"
    reload = nhkexd("reload", daemon.control)
    assert reload.returncode == 0 and fault in reload.stderr and fault in daemon.log
    assert fault in nhkexd("status", daemon.control).stdout
    assert json.loads(nhkexd("status", daemon.control, "--json").stdout)["waiting"] == [fault]

    squatter.close()
    daemon.wait_log(f"now listening on {squatter.address}")
    ping(rig.connect(squatter.address))
    assert "cannot" not in nhkexd("status", daemon.control).stdout
    assert daemon.log.count(fault) == 1


@pytest.mark.parametrize("absent", ["folder", "name"])
def test_absent_address_is_taken_once_it_is_there(rig, absent):
    answer, port = rig.dir / "answer", port_of(rig.address())
    env = rig.preloading("mock_lookup", MOCK_LOOKUP=answer)
    late = rig.unix("later/entry") if absent == "folder" else f"here.test:{port}"
    tunnel = rig.forward(f"late={rig.echo()}", client=("--listen", f"late={late}"), client_env=env)
    assert f"cannot listen on {late}" in tunnel.client.log
    (rig.dir / "later").mkdir()
    give(rig.dir / "later")
    replace_file(answer, "127.0.0.1")
    wait_until(lambda: rig.can_ping(late if absent == "folder" else f"127.0.0.1:{port}"))


def test_name_for_socks_that_turns_out_not_to_be_loopback_is_never_opened(rig):
    answer, port = rig.dir / "answer", port_of(rig.address())
    env = rig.preloading("mock_lookup", MOCK_LOOKUP=answer)
    server = rig.server(rig.echo(), "--socks", f"here.test:{port}", env=env, control=True)
    replace_file(answer, "0.0.0.0")
    wait_until(lambda: "must be a loopback" in nhkexd("status", server.control).stdout)
    with pytest.raises(ConnectionRefusedError):
        rig.connect(f"127.0.0.1:{port}")


@pytest.mark.parametrize(
    "line",
    ["client --connect 1 --listen", "server --listen {} --publish", "server --listen {} --socks"],
)
def test_busy_port_stops_a_daemon_that_has_nothing_else_to_do(rig, line):
    words = line.format(rig.address()).split()
    assert "in use" in rig.refusal(*words, rig.target().address, status=1)
