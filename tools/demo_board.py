"""Boots an emulated ARM board behind NAT, enrols it at an x86 server, and fetches a page from it.

The server is this machine's build, run in a network namespace of its own.
"""

import argparse
import shlex
import sys
from pathlib import Path

from machine_site import ADDRESSES, Machine, MachineError, Shell, Site, open_router

ADD_KEY = "/usr/libexec/nhkex/add-key"
SERVER_NETWORK = f"""
mkdir -p /run/server/boards && ip netns add server
ip link add server up master 192.0.2 type veth peer eth0 netns server
ip -n server link set lo up && ip -n server link set eth0 up
ip -n server address add {ADDRESSES["server"]}/24 dev eth0
"""
SERVER = (
    "nhkexd server -v --listen 0.0.0.0:7000 --identity server.id --peer boards --socks 1080 "
    "--control control"
)
BOARD_OPTIONS = (
    "-v --connect server.example:7000 --identity /etc/nhkex/fleet.id "
    "--peer /etc/nhkex/server.pub --expose web=80"
)


def show(place: Shell, command: str, input: str = "") -> str:
    print(f"{place.name}$ {command}")
    output = place.run(command, input)
    print(output, end="")
    return output


def open_server(router: Shell, build: Path) -> Shell:
    router.run(SERVER_NETWORK)
    enter = f"cd /run/server && PATH={shlex.quote(str(build))}:$PATH && exec ip netns exec server"
    return Shell("server", [*router.prefix, f'{enter} bash --norc -c "$0"'])


def enrol(server: Shell, board: Machine) -> None:
    print("\n# Each makes an identity, and only the public keys are copied")
    server_key = show(server, "nhkex keygen --identity -o server.id")
    show(board, f"nhkex keygen --identity | {ADD_KEY} /etc/nhkex/fleet.id")
    board_key = show(board, "nhkex pubkey /etc/nhkex/fleet.id")
    show(server, "cat >boards/board-7.pub", board_key)
    show(board, f"{ADD_KEY} /etc/nhkex/server.pub", server_key)

    print("\n# The board dials out through NAT")
    print(f"server$ {SERVER} 2>log &")
    server.start(SERVER, "log")
    server.wait_for("nhkexd status control")
    show(board, f"echo 'OPTIONS=\"{BOARD_OPTIONS}\"' >/etc/nhkex/fleet.conf")
    show(board, "systemctl enable --quiet --now nhkexd-client@fleet")
    server.wait_for("nhkexd status control | grep '1 of 1 online'")


def demonstrate(router: Shell, build: Path) -> None:
    print("# Booting Debian on an emulated Cortex-A53, which can take a minute")
    (board,) = Site(router, build / "machines").boot(board="arm64")
    board.install(build / "machines/arm64.deb")
    board.serve_a_page()
    server = open_server(router, build)
    show(board, "uname -mr")
    show(server, "uname -m")
    enrol(server, board)

    print("\n# The server reaches the board by name")
    show(server, "curl -fsS --proxy socks5h://localhost:1080 http://web.board-7/")
    show(server, "nhkexd status control")
    print("\n# Both logs")
    show(server, "cat log")
    show(board, "journalctl --sync && journalctl --output cat --unit nhkexd-client@fleet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with nhkexd and machines/")
    build = parser.parse_args().build.resolve()
    try:
        with open_router() as router:
            demonstrate(router, build)
    except MachineError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
