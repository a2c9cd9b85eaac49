// Stands in for yosys's model of the SPRAM, whose power-down logic is slow to compile.
module SB_SPRAM256KA (
    input CLOCK, CHIPSELECT, WREN, STANDBY, SLEEP, POWEROFF,
    input [13:0] ADDRESS,
    input [3:0] MASKWREN,
    input [15:0] DATAIN,
    output reg [15:0] DATAOUT
);
    // The chip powers up with no known contents. These are stored scrambled, so as not to be zero.
    reg [15:0] words[0:16383];
    wire [15:0] scramble = {ADDRESS[1:0], ADDRESS} ^ 16'hA5C3;
    integer n;

    always @(posedge CLOCK)
        if (CHIPSELECT && POWEROFF && !STANDBY && !SLEEP) begin
            for (n = 0; n < 4; n = n + 1)
                if (WREN && MASKWREN[n]) words[ADDRESS][4*n+:4] <= DATAIN[4*n+:4] ^ scramble[4*n+:4];
            // A write leaves the output undefined.
            DATAOUT <= words[ADDRESS] ^ scramble ^ {16{WREN}};
        end
endmodule

// One look-up, where yosys's model is a tree of choices.
module SB_LUT4 (input I0, I1, I2, I3, output O);
    parameter [15:0] LUT_INIT = 0;
    \$lut #(.WIDTH(4), .LUT(LUT_INIT)) lut (.A({I3, I2, I1, I0}), .Y(O));
endmodule
