"""The examples of nhkexd(8), run as they are written."""

import re

from guide import blocks
from support import ROOT


def test_the_examples_work(site):
    site.add(server="amd64", board="amd64")
    server, board = site.server, site.board
    board.serve_a_page()
    output = ""
    for command in "".join(blocks(ROOT / "man/nhkexd.8")).replace("\\\n", "").splitlines():
        if command.startswith("nhkexd server"):
            server.start(command)
            server.wait_for(f"nc -z localhost {re.search(r':([0-9]+)', command)[1]}")
            board.run("ssh server.example 'find * -maxdepth 0 -type f | tar -cT -' | tar -x")
        elif command.startswith("nhkexd client"):
            board.start(command)
            if "--expose web" in command:
                server.wait_for("nhkexd status control | grep '1 of 1 online'")
        elif command.startswith("ssh"):
            output += board.run(f"{command} hostname")
        else:
            output += server.run(command)
    assert re.fullmatch(
        r"server\npage of board\nPEER.*\nboard-7 +online.*\n1 of 1 online\n", output
    )
    board.wait_for("[ $(ssh -p 2222 localhost hostname) = server ]")
    server.wait_for("[ $(ssh -p 2223 localhost hostname) = board ]")
    board.wait_for("ssh server.example cat agreed.key | cmp - agreed.key")
