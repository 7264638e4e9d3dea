"""The demo."""

import re
import subprocess
import sys

import pytest

from support import BUILD, ROOT


def tool(name, *args):
    command = [sys.executable, "-B", ROOT / "tools" / name, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.native
def test_demo():
    result = tool("demo.py", BUILD)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "a.key and b.key are the same" in result.stdout
    assert "Hello from the far end" in result.stdout
    assert re.search("newhope.*(aes256ocb|chacha20poly1305)", result.stdout)
