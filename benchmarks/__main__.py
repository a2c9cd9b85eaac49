"""Run every benchmark, and so write docs/figures.md. It takes several hours on two cores."""

import pkgutil
import subprocess
import sys
from pathlib import Path

from benchmarks.common import parser

_NO_BENCHMARKS = ("__main__", "common", "page", "alkaid_peer", "equivalence")


def main() -> None:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in found if module.name not in _NO_BENCHMARKS]
    arguments = parser(__doc__, names)
    arguments.add_argument("--alkaid", help="a Python that has alkaid, the unrolled engine's peer")
    options = arguments.parse_args()
    failed = []
    for name in options.only:
        print(f"\n== {name}", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", options.data]
        if name == "unrolled" and options.alkaid:
            command += ["--alkaid", options.alkaid]
        if subprocess.run(command, check=False).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


main()
