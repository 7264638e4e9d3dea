import pytest

from guide import GuideSite
from installed import run
from machine_site import open_router
from support import ROOT

pytest.register_assert_rewrite("wireguard_pair")


@pytest.fixture(scope="session")
def argv_logger(tmp_path_factory):
    library = tmp_path_factory.mktemp("argv") / "log_argv.so"
    run("cc", "-shared", "-fPIC", ROOT / "tests/machines/log_argv.c", "-o", library)
    return library


@pytest.fixture
def site(argv_logger):
    """A network with no machine yet."""
    with open_router() as router:
        made = GuideSite(router, argv_logger)
        yield made
        for name, machine in made.machines.items():
            print(f"== {name}\n", machine.attempt("journalctl -n 50 -u 'nhkexd*' -u 'wg*'").stdout)
        made.assert_no_secret_was_in_argv()


@pytest.fixture
def machine(site):
    """A server on its own."""
    site.add(server="amd64")
    return site.server


@pytest.fixture
def fleet(site):
    site.enrol()
    return site
