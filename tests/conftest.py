import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from neurogate.cli import main
from neurogate.common.cache import cache_folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Public models and data sets, which the project does not carry."""
    folder = Path(os.environ.get("NEUROGATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data folder is absent; set NEUROGATE_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Compiled simulators are shared with the user's cache, for speed. Routed designs are not."""
    folder = tmp_path_factory.mktemp("cache")
    for name in ("simulators", "locks"):
        (folder / name).symlink_to(cache_folder(name))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEUROGATE_CACHE", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def nothing_routed(own_cache):
    shutil.rmtree(own_cache / "routed", ignore_errors=True)


@pytest.fixture(autouse=True)
def hundreds_of_probes(monkeypatch):
    """Small hardware gets thousands, which would add a second to each of very many tests."""
    monkeypatch.setattr("neurogate.sim.verify._CHEAP_CYCLES", 800)


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("info", path, "--json").json`."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return run


def pytest_sessionfinish(session):
    """CI has every tool and all the data, so a skip there is a test that silently never runs."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NEUROGATE_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFailed: NEUROGATE_NO_SKIPS is set, and tests were skipped", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
