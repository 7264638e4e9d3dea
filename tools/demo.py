"""Exchanges a key in the shell, then fetches a page through a tunnel, all on loopback."""

import argparse
import shlex
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from daemons import LOOPBACK, PATIENCE, reserved_port, running

PAGE = b"Hello from the far end of the tunnel.\n"


class Service(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Side:
    """One machine's programs: a build folder, and the emulator that it needs, if any."""

    def __init__(self, build: Path, runner: str = "") -> None:
        self.build, self.runner = build, shlex.split(runner)

    def command(self, name: str, *args: object) -> list[str]:
        return [*self.runner, str(self.build / name), *map(str, args)]


def show(*commands: list[str], folder: Path) -> str:
    line = " | ".join(map(shlex.join, commands))
    print("$", line.replace(f"{folder}/", ""))
    return line


def shell(*commands: list[str], folder: Path) -> None:
    if subprocess.run(show(*commands, folder=folder), shell=True).returncode != 0:
        sys.exit("That command failed.")


def exchange_keys(server: Side, client: Side, folder: Path) -> None:
    print("\n# A key exchange in one line")
    state, ours, theirs = folder / "st", folder / "a.key", folder / "b.key"
    shell(
        server.command("nhkex", "offer", "-s", state),
        client.command("nhkex", "accept", "-k", theirs),
        server.command("nhkex", "finalize", "-s", state, "-k", ours),
        folder=folder,
    )
    if ours.read_bytes() != theirs.read_bytes():
        sys.exit("The keys differ.")
    print("a.key and b.key are the same.")


def fetch(port: int) -> None:
    print(f"GET http://{LOOPBACK}:{port}/")
    connection = HTTPConnection(LOOPBACK, port, timeout=PATIENCE)
    connection.request("GET", "/")
    with connection.getresponse() as response:
        page = response.read()
    if page != PAGE:
        sys.exit(f"The page came out as {page!r}.")
    print(page.decode(), end="")


def tunnel(server: Side, client: Side, folder: Path, stack: ExitStack) -> None:
    service = stack.enter_context(HTTPServer((LOOPBACK, 0), Service))
    threading.Thread(target=service.handle_request, daemon=True).start()
    far, near = (stack.enter_context(reserved_port()) for _ in range(2))
    key = folder / "tunnel.key"

    print(f"\n# A tunnel to a web server on port {service.server_port}")
    shell(server.command("nhkex", "keygen", "-o", key), folder=folder)
    daemons = {}
    for side, role, *options in (
        (server, "server", "--listen", far, "--target", service.server_port),
        (client, "client", "--listen", near, "--connect", far),
    ):
        command = side.command("nhkexd", role, *options, "--key", key, "-v")
        show(command, folder=folder)
        daemons[role] = stack.enter_context(running(command, folder / role))
    fetch(near)

    for role, daemon in daemons.items():
        daemon.terminate()
        status = daemon.wait(PATIENCE)
        print(f"\n# The {role}'s log\n{(folder / role).read_text()}", end="")
        if status != 0:
            sys.exit(f"The {role} ended with status {status}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with nhkex and nhkexd")
    parser.add_argument("--client-build", type=Path, help="another one for the client's side")
    parser.add_argument("--client-runner", default="", help="an emulator for the client's side")
    args = parser.parse_args()
    server, client = Side(args.build), Side(args.client_build or args.build, args.client_runner)

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        print("# The server's side and the client's")
        for side in (server, client):
            shell(side.command("nhkex", "--version"), folder=Path(name))
        exchange_keys(server, client, Path(name))
        tunnel(server, client, Path(name), stack)


if __name__ == "__main__":
    main()
