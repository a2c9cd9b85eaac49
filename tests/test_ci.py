import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS = {
    "test": "def test_data(shared_data): pass",
    "module": "import pytest; pytest.importorskip('absent_module')",
}


@pytest.mark.parametrize(
    ("skipped", "no_skips", "status"), [("test", "", 0), ("test", "1", 1), ("module", "1", 1)]
)
def test_a_skip_fails_the_run_only_where_skips_are_forbidden(tmp_path, skipped, no_skips, status):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_passes.py").write_text("def test_passes(): pass")
    (tmp_path / "test_skips.py").write_text(SKIPS[skipped])
    variables = {
        "NEUROGATE_NO_SKIPS": no_skips,
        "NEUROGATE_DATA": str(tmp_path / "absent"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True)
    assert done.returncode == status and b"1 passed, 1 skipped" in done.stdout
