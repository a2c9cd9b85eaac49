// A decoded iCE40 bitstream, `chip`, on the pins that the virtual board drives.
module top (input clk, rst, rx, input [3:0] fi, output tx, csn, sck, output [3:0] fo, foe);
    // The chip has no reset pin: it starts as configuration leaves it.
    chip chip (.clock(clk), .rx(rx), .tx(tx));
    assign {csn, sck, fo, foe} = 10'b10_0000_0000;
endmodule

// The simulated clock is already the PLL's, at the rate that its dividers give.
module SB_PLL40_CORE (
    input REFERENCECLK, EXTFEEDBACK, BYPASS, RESETB, LATCHINPUTVALUE, SDI, SCLK,
    input [7:0] DYNAMICDELAY,
    output PLLOUTCORE, PLLOUTGLOBAL, LOCK, SDO
);
    parameter FEEDBACK_PATH = "", PLLOUT_SELECT = "", SHIFTREG_DIV_MODE = 0;
    parameter DELAY_ADJUSTMENT_MODE_FEEDBACK = "", DELAY_ADJUSTMENT_MODE_RELATIVE = "";
    parameter FDA_FEEDBACK = 0, FDA_RELATIVE = 0, ENABLE_ICEGATE = 0, TEST_MODE = 0;
    parameter DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0;

    assign {PLLOUTCORE, PLLOUTGLOBAL} = {2{REFERENCECLK}};
    assign LOCK = RESETB && !BYPASS && FEEDBACK_PATH == "SIMPLE";
endmodule
