"""Marks beside a chip's own cells that say what each does, for simulators that lack its model.

A mark drives nothing: its `output` names the bits that the cell drives. The Verilog export turns
marks into plain logic, so they need no knowledge of any family.
"""

from amaranth.hdl import ClockSignal, Const, Instance, Value

MULTIPLIER, RAM = "stand_in_multiplier", "stand_in_ram"
KINDS = (MULTIPLIER, RAM)


def multiplier(a: Value, b: Value, p: Value, *, products: int) -> Instance:
    """Signed pairs that lie side by side, through two registers."""
    return Instance(
        MULTIPLIER, a_keep=1, p_products=products, i_clk=ClockSignal(), i_a=a, i_b=b, i_output=p
    )


def ram(*, r_data: Value, contents: Const | None, **inputs: Value) -> Instance:
    """Data follow `r_addr` by a cycle; each bit of `w_en` stores its share of `w_data` at `w_addr`.

    `contents` are all the rows, the first lowest; None if they are unknown at power-up.
    """
    pins = {f"i_{name}": value for name, value in inputs.items()}
    filled = {} if contents is None else {"p_contents": contents}
    return Instance(RAM, a_keep=1, i_clk=ClockSignal(), i_output=r_data, **pins, **filled)
