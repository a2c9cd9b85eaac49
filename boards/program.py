"""Put a bitstream on a board with openFPGALoader."""

import shutil
import subprocess
from pathlib import Path

from neurogate.boards.board import Board
from neurogate.golden import progress
from neurogate.golden.errors import CheckFailed, InputError


def loader_command(board: Board) -> list[str]:
    """The command but for its file. It writes the flash, so the design outlasts a power cycle."""
    if board.programmer is None:
        raise InputError(
            f'to program {board.name}, add `programmer = "NAME"` to its board file, with a name '
            "from `openFPGALoader --list-boards`"
        )
    if (loader := shutil.which("openFPGALoader")) is None:
        raise InputError(
            "programming needs openFPGALoader (Debian: apt install openfpgaloader; macOS: brew "
            "install openfpgaloader); or build without --program"
        )
    return [loader, "--board", board.programmer, "--write-flash"]


def program_board(board: Board, bitstream: Path) -> None:
    with progress.task(f"Programming {board.name}"):
        done = subprocess.run(
            [*loader_command(board), str(bitstream.resolve())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    if done.returncode:
        said = " ".join(done.stdout.strip().splitlines()[-3:])
        raise CheckFailed(
            f"{bitstream} is built, but openFPGALoader could not program it; check that "
            f"{board.name} is plugged in and that you may use its USB device. It said: {said}"
        )
