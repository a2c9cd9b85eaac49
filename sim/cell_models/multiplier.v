// A DSP's multiplier, with optional registers before and behind it.
module multiplier #(
    parameter BITS = 18, REG_A = 0, REG_B = 0, REG_MIDDLE = 0, REG_OUT = 0
) (
    input clk, enable, reset, signed_a, signed_b,
    input [BITS-1:0] a, b,
    output [2*BITS-1:0] p
);
    reg [BITS-1:0] held_a, held_b;
    reg [2*BITS-1:0] held_middle, held_out;

    wire [BITS-1:0] x = REG_A ? held_a : a, y = REG_B ? held_b : b;
    wire [2*BITS-1:0] product = $signed({signed_a & x[BITS-1], x}) * $signed({signed_b & y[BITS-1], y});
    wire [2*BITS-1:0] middle = REG_MIDDLE ? held_middle : product;
    assign p = REG_OUT ? held_out : middle;

    always @(posedge clk)
        if (reset) {held_a, held_b, held_middle, held_out} <= 0;
        else if (enable) {held_a, held_b, held_middle, held_out} <= {a, b, product, middle};
endmodule
