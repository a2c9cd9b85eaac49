// The ECP5's block RAM and multiplier, in the modes that a design with one clock can use.
module DP16KD (
    input CLKA, CEA, OCEA, WEA, RSTA, CSA2, CSA1, CSA0, ${list_ADA_14}, ${list_DIA_18},
    input CLKB, CEB, OCEB, WEB, RSTB, CSB2, CSB1, CSB0, ${list_ADB_14}, ${list_DIB_18},
    output ${list_DOA_18}, ${list_DOB_18}
);
    parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18;
    parameter REGMODE_A = "NOREG", REGMODE_B = "NOREG";
    parameter WRITEMODE_A = "NORMAL", WRITEMODE_B = "NORMAL";
    parameter RESETMODE = "SYNC", ASYNC_RESET_RELEASE = "SYNC", GSR = "ENABLED";
    parameter CSDECODE_A = "0b000", CSDECODE_B = "0b000", CLKAMUX = "CLKA", CLKBMUX = "CLKB";
    parameter [319:0] ${zeros_INITVAL_};

    if (REGMODE_A != "NOREG" || REGMODE_B != "NOREG") $error("the output registers have no model");
    localparam MODE_A = WRITEMODE_A == "NORMAL" ? 0 : WRITEMODE_A == "WRITETHROUGH" ? 1 : 2;
    localparam MODE_B = WRITEMODE_B == "NORMAL" ? 0 : WRITEMODE_B == "WRITETHROUGH" ? 1 : 2;

    // With 36 bits, A only writes and B only reads, each on the data pins of both.
    wire [35:0] in = {${list_DIB_18}, ${list_DIA_18}}, out_a, out_b;
    assign {${list_DOB_18}, ${list_DOA_18}} = DATA_WIDTH_B == 36 ? out_b : {out_b[17:0], out_a[17:0]};

    ram18k #(
        .WIDTH_A(DATA_WIDTH_A), .WIDTH_B(DATA_WIDTH_B), .MODE_A(MODE_A), .MODE_B(MODE_B),
        .PAIR(20), .INIT({${hex_INITVAL_}})
    ) ram (
        .clk(CLKA | CLKB),
        .on_a(CEA && !{CSA2, CSA1, CSA0}), .write_a(WEA), .clear_a(RSTA),
        .on_b(CEB && !{CSB2, CSB1, CSB0}), .write_b(WEB), .clear_b(RSTB),
        .address_a({${list_ADA_14}}), .in_a(in), .out_a(out_a),
        .address_b({${list_ADB_14}}), .in_b(in >> 18), .out_b(out_b)
    );
endmodule

module MULT18X18D (
    input CLK0, CE0, RST0, SIGNEDA, SIGNEDB, SOURCEA, SOURCEB,
    input ${list_A_18}, ${list_B_18}, ${list_C_18},
    output ${list_P_36}
);
    parameter REG_INPUTA_CLK = "NONE", REG_INPUTB_CLK = "NONE";
    parameter REG_PIPELINE_CLK = "NONE", REG_OUTPUT_CLK = "NONE";

    multiplier #(
        .REG_A(REG_INPUTA_CLK == "CLK0"), .REG_B(REG_INPUTB_CLK == "CLK0"),
        .REG_MIDDLE(REG_PIPELINE_CLK == "CLK0"), .REG_OUT(REG_OUTPUT_CLK == "CLK0")
    ) core (
        .clk(CLK0), .enable(CE0), .reset(RST0), .signed_a(SIGNEDA), .signed_b(SIGNEDB),
        .a(SOURCEA ? 18'b0 : {${list_A_18}}), .b(SOURCEB ? 18'b0 : {${list_B_18}}), .p({${list_P_36}})
    );
endmodule

// One look-up, where yosys's model is a tree of choices.
module LUT4 (input A, B, C, D, output Z);
    parameter [15:0] INIT = 0;
    \$lut #(.WIDTH(4), .LUT(INIT)) lut (.A({D, C, B, A}), .Y(Z));
endmodule
