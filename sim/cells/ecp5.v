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

    if (REGMODE_A != "NOREG" || REGMODE_B != "NOREG" || WRITEMODE_A == "WRITETHROUGH"
        || WRITEMODE_B == "WRITETHROUGH") $error("this mode of DP16KD has no model");

    // Each 20 bits of the parameters hold two 9-bit bytes. Ports under 9 bits skip the ninth.
    localparam BYTE = DATA_WIDTH_A < 9 || DATA_WIDTH_B < 9 ? 8 : 9;
    localparam WIDTH_A = DATA_WIDTH_A, WIDTH_B = DATA_WIDTH_B;
    if (BYTE == 8 && (WIDTH_A >= 9 || WIDTH_B >= 9)) $error("these widths of DP16KD have no model");

    // With 36 bits, A only writes and B only reads, each on the data pins of both.
    wire [35:0] in = {${list_DIB_18}, ${list_DIA_18}}, out_a, out_b;
    assign {${list_DOB_18}, ${list_DOA_18}} = WIDTH_B == 36 ? out_b : {out_b[17:0], out_a[17:0]};
    wire on_a = CEA && !{CSA2, CSA1, CSA0}, on_b = CEB && !{CSB2, CSB1, CSB0};

    ram18k #(.BYTE(BYTE), .WIDTH_A(WIDTH_A), .WIDTH_B(WIDTH_B), .PADDED(1), .INIT({${hex_INITVAL_}})) ram (
        .clk(CLKA | CLKB),
        .read_a(on_a && (!WEA || WRITEMODE_A != "NORMAL")), .write_a(on_a && WEA), .clear_a(RSTA),
        .read_b(on_b && (!WEB || WRITEMODE_B != "NORMAL")), .write_b(on_b && WEB), .clear_b(RSTB),
        .address_a({${list_ADA_14}}), .in_a(in), .out_a(out_a),
        .address_b({${list_ADB_14}}), .in_b(in[35:18]), .out_b(out_b)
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
