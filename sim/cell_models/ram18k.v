// The 18-kbit block RAM that ECP5 and Gowin chips have: 512 words of 4 bytes, behind two ports
// on one clock. A byte has 9 bits, or 8 where the block is set up without the ninth.
module ram18k #(
    parameter BYTE = 9, WIDTH_A = 18, WIDTH_B = 18, MODE_A = 0, MODE_B = 0,
    // The contents, in which each pair of bytes takes up PAIR bits.
    parameter PAIR = 2 * BYTE,
    parameter [1024*PAIR-1:0] INIT = 0
) (
    input clk, on_a, write_a, clear_a, on_b, write_b, clear_b,
    input [13:0] address_a, address_b,
    input [35:0] in_a, in_b,
    output [35:0] out_a, out_b
);
    wire [2*PAIR-1:0] read_a, data_a, enables_a, read_b, data_b, enables_b;

    ram18k_port #(BYTE, PAIR, WIDTH_A, MODE_A) a (
        clk, on_a, write_a, clear_a, address_a, in_a, out_a, read_a, data_a, enables_a,
        address_a[13:5] == address_b[13:5] ? enables_b : 40'b0
    );
    ram18k_port #(BYTE, PAIR, WIDTH_B, MODE_B) b (
        clk, on_b, write_b, clear_b, address_b, in_b, out_b, read_b, data_b, enables_b,
        address_a[13:5] == address_b[13:5] ? enables_a : 40'b0
    );

    // yosys's own cell, since it takes seconds to unroll a loop that fills an array.
    \$mem_v2 #(
        .MEMID("\\words"), .SIZE(512), .OFFSET(0), .ABITS(9), .WIDTH(2 * PAIR), .INIT(INIT),
        .RD_PORTS(2), .RD_CLK_ENABLE(2'b0), .RD_CLK_POLARITY(2'b0), .RD_WIDE_CONTINUATION(2'b0),
        .RD_TRANSPARENCY_MASK(4'b0), .RD_COLLISION_X_MASK(4'b0), .RD_CE_OVER_SRST(2'b0),
        .RD_ARST_VALUE({4 * PAIR{1'bx}}), .RD_SRST_VALUE({4 * PAIR{1'bx}}),
        .RD_INIT_VALUE({4 * PAIR{1'bx}}),
        .WR_PORTS(2), .WR_CLK_ENABLE(2'b11), .WR_CLK_POLARITY(2'b11),
        .WR_WIDE_CONTINUATION(2'b0), .WR_PRIORITY_MASK(4'b0)
    ) words (
        .RD_CLK(2'bx), .RD_EN(2'b11), .RD_ARST(2'b0), .RD_SRST(2'b0),
        .RD_ADDR({address_b[13:5], address_a[13:5]}), .RD_DATA({read_b, read_a}),
        .WR_CLK({clk, clk}), .WR_ADDR({address_b[13:5], address_a[13:5]}),
        .WR_DATA({data_b, data_a}), .WR_EN({enables_b, enables_a})
    );
endmodule

// A port is 1, 2 or 4 bits wide, and then skips the ninth bits; or 1, 2 or 4 bytes. Its row is
// at the top of the address, and a port of several bytes has an enable for each at the bottom.
module ram18k_port #(
    parameter BYTE = 9, PAIR = 18, WIDTH = 18,
    // What the port shows as it writes: 0 what it showed before, 1 the new row, 2 the old one.
    parameter MODE = 0
) (
    input clk, on, write, clear,
    input [13:0] address,
    input [35:0] in,
    output reg [35:0] out,
    input [2*PAIR-1:0] word,
    output reg [2*PAIR-1:0] data, enables,
    // Bits that the other port is writing are undefined on the chip, so here they read wrong.
    input [39:0] spoiled
);
    localparam BITS = WIDTH < BYTE ? 8 : BYTE;
    localparam ROWS = 4 * BITS / WIDTH;

    wire [4:0] row = address[4:0] >> 5 - $clog2(ROWS);
    reg [35:0] stored;
    integer n;

    function integer place(input integer position);
        place = position / (2 * BITS) * PAIR + position / BITS % 2 * BYTE + position % BITS;
    endfunction

    always @* begin
        {stored, data, enables} = 0;
        for (n = 0; n < 4 * BITS; n = n + 1) begin
            data[place(n)] = in[n%WIDTH];
            if (row == n / WIDTH) begin
                stored[n%WIDTH] = word[place(n)] ^ spoiled[place(n)];
                enables[place(n)] = on && write && (WIDTH <= BYTE || address[n%WIDTH/BYTE]);
            end
        end
    end

    always @(posedge clk)
        if (clear) out <= 0;
        else if (on && write && MODE == 1) out <= in;
        else if (on && (!write || MODE == 2)) out <= stored;
endmodule
