// Gowin's block RAMs and multipliers, in the modes that a design with one clock can use.

// Semi-dual port: A writes and B reads.
`define SEMI_DUAL(NAME, BITS) \
module NAME ( \
    input CLKA, CEA, RESETA, CLKB, CEB, RESETB, OCE, \
    input [13:0] ADA, ADB, \
    input [2:0] BLKSELA, BLKSELB, \
    input [4*BITS-1:0] DI, \
    output [4*BITS-1:0] DO \
); \
    parameter READ_MODE = 0, BIT_WIDTH_0 = 4 * BITS, BIT_WIDTH_1 = 4 * BITS; \
    parameter BLK_SEL_0 = 0, BLK_SEL_1 = 0, RESET_MODE = "SYNC"; \
    parameter [32*BITS-1:0] ${zeros_INIT_RAM_}; \
    if (READ_MODE) $error("the output register has no model"); \
    ram18k #(.BYTE(BITS), .WIDTH_A(BIT_WIDTH_0), .WIDTH_B(BIT_WIDTH_1), .INIT({${hex_INIT_RAM_}})) ram ( \
        .clk(CLKB), \
        .on_a(CEA && BLKSELA == BLK_SEL_0), .write_a(1'b1), .clear_a(1'b0), \
        .on_b(CEB && BLKSELB == BLK_SEL_1), .write_b(1'b0), .clear_b(RESETB), \
        .address_a(ADA), .in_a(DI), .address_b(ADB), .in_b(36'b0), .out_b(DO) \
    ); \
endmodule

`SEMI_DUAL(SDPB, 8)
`SEMI_DUAL(SDPX9B, 9)

// Dual port, which yosys picks for some memories that it maps by itself.
`define DUAL(NAME, BITS) \
module NAME ( \
    input CLKA, CEA, OCEA, RESETA, WREA, CLKB, CEB, OCEB, RESETB, WREB, \
    input [13:0] ADA, ADB, \
    input [2:0] BLKSELA, BLKSELB, \
    input [2*BITS-1:0] DIA, DIB, \
    output [2*BITS-1:0] DOA, DOB \
); \
    parameter READ_MODE0 = 0, READ_MODE1 = 0, WRITE_MODE0 = 0, WRITE_MODE1 = 0; \
    parameter BIT_WIDTH_0 = 2 * BITS, BIT_WIDTH_1 = 2 * BITS; \
    parameter BLK_SEL_0 = 0, BLK_SEL_1 = 0, RESET_MODE = "SYNC"; \
    parameter [32*BITS-1:0] ${zeros_INIT_RAM_}; \
    if (READ_MODE0 || READ_MODE1) $error("the output registers have no model"); \
    ram18k #( \
        .BYTE(BITS), .WIDTH_A(BIT_WIDTH_0), .WIDTH_B(BIT_WIDTH_1), \
        .MODE_A(WRITE_MODE0), .MODE_B(WRITE_MODE1), .INIT({${hex_INIT_RAM_}}) \
    ) ram ( \
        .clk(CLKA | CLKB), \
        .on_a(CEA && BLKSELA == BLK_SEL_0), .write_a(WREA), .clear_a(RESETA), \
        .on_b(CEB && BLKSELB == BLK_SEL_1), .write_b(WREB), .clear_b(RESETB), \
        .address_a(ADA), .in_a(DIA), .out_a(DOA), .address_b(ADB), .in_b(DIB), .out_b(DOB) \
    ); \
endmodule

`DUAL(DPB, 8)
`DUAL(DPX9B, 9)

// Single port, likewise.
`define SINGLE(NAME, BITS) \
module NAME ( \
    input CLK, CE, OCE, RESET, WRE, \
    input [13:0] AD, \
    input [2:0] BLKSEL, \
    input [4*BITS-1:0] DI, \
    output [4*BITS-1:0] DO \
); \
    parameter READ_MODE = 0, WRITE_MODE = 0, BIT_WIDTH = 4 * BITS, BLK_SEL = 0, RESET_MODE = "SYNC"; \
    parameter [32*BITS-1:0] ${zeros_INIT_RAM_}; \
    if (READ_MODE) $error("the output register has no model"); \
    ram18k #( \
        .BYTE(BITS), .WIDTH_A(BIT_WIDTH), .WIDTH_B(BIT_WIDTH), \
        .MODE_A(WRITE_MODE), .INIT({${hex_INIT_RAM_}}) \
    ) ram ( \
        .clk(CLK), \
        .on_a(CE && BLKSEL == BLK_SEL), .write_a(WRE), .clear_a(RESET), \
        .on_b(1'b0), .write_b(1'b0), .clear_b(1'b0), \
        .address_a(AD), .in_a(DI), .out_a(DO), .address_b(14'b0), .in_b(36'b0) \
    ); \
endmodule

`SINGLE(SP, 8)
`SINGLE(SPX9, 9)

`define MULTIPLIER(NAME, SIZE) \
module NAME ( \
    input CLK, CE, RESET, ASIGN, BSIGN, ASEL, BSEL, \
    input [SIZE-1:0] A, B, SIA, SIB, \
    output [2*SIZE-1:0] DOUT \
); \
    parameter AREG = 0, BREG = 0, PIPE_REG = 0, OUT_REG = 0; \
    multiplier #(.BITS(SIZE), .REG_A(AREG), .REG_B(BREG), .REG_MIDDLE(PIPE_REG), .REG_OUT(OUT_REG)) core ( \
        .clk(CLK), .enable(CE), .reset(RESET), .signed_a(ASIGN), .signed_b(BSIGN), \
        .a(ASEL ? SIA : A), .b(BSEL ? SIB : B), .p(DOUT) \
    ); \
endmodule

`MULTIPLIER(MULT9X9, 9)
`MULTIPLIER(MULT18X18, 18)

// One look-up, where yosys's model is a tree of choices.
module LUT4 (input I0, I1, I2, I3, output F);
    parameter [15:0] INIT = 0;
    \$lut #(.WIDTH(4), .LUT(INIT)) lut (.A({I3, I2, I1, I0}), .Y(F));
endmodule
