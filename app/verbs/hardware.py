"""The options of every verb that makes hardware."""

from typing import Literal, TypedDict, Unpack

from neurogate.boards.board import Board, find_board
from neurogate.golden.design import Model
from neurogate.golden.files import PathLike
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Plan, Wishes
from neurogate.plan.target import PORTABLE


class Hardware(TypedDict, total=False):
    board: PathLike | None
    """A board's name or file. With none, the hardware is portable and no chip's limits apply."""
    engine: str | None
    lanes: int | Literal["max"] | None
    mhz: float | None


def read_options(**hardware: Unpack[Hardware]) -> tuple[Board | None, Wishes]:
    options = dict(hardware)
    name = hardware.get("board")
    options.pop("board", None)
    return None if name is None else find_board(name), Wishes(**options)  # pyright: ignore


def plan_hardware(model: Model, **hardware: Unpack[Hardware]) -> tuple[Plan, Board | None]:
    board, wishes = read_options(**hardware)
    return make_plan(model, board.target if board else PORTABLE, wishes), board
