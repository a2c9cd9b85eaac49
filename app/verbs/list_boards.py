"""The boards that designs can be built for."""

from dataclasses import asdict
from typing import Any

from neurogate.boards.board import BOARDS, find_board
from neurogate.common.files import PathLike


def list_boards(*boards: PathLike) -> list[dict[str, Any]]:
    """A row of facts for each known board, or for those named, which may be board files."""
    return [
        {
            "name": board.name,
            "device": board.device,
            "family": board.family,
            **asdict(board.capacity),
            "clock_mhz": board.clock_hz / 1e6,
            "baud": board.baud,
            "default_lanes": board.target.default_lanes,
        }
        for board in map(find_board, boards or BOARDS)
    ]
