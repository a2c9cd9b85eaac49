// The 18-kbit block RAM that ECP5 and Gowin chips have, with two ports on one clock.
//
// A port is 1, 2, 4, 9, 18 or 36 bits wide, or 8, 16 or 32 where the block has no ninth bits
// (BYTE is 8). The row is at the top of its 14 address pins; ports of several bytes have an
// enable per byte at the bottom. A read of a word that is being written is undefined on the
// chip, so here it gives wrong data.
module ram18k #(
    parameter BYTE = 9, WIDTH_A = 18, WIDTH_B = 18,
    // The contents, byte after byte; if PADDED, each 20 bits hold two bytes of 9.
    parameter PADDED = 0,
    parameter [20479:0] INIT = 0
) (
    input clk,
    input read_a, write_a, clear_a, read_b, write_b, clear_b,
    input [13:0] address_a, address_b,
    input [WIDTH_A-1:0] in_a,
    input [WIDTH_B-1:0] in_b,
    output reg [WIDTH_A-1:0] out_a,
    output reg [WIDTH_B-1:0] out_b
);
    localparam WORD = WIDTH_A > WIDTH_B ? WIDTH_A : WIDTH_B;
    localparam WORDS = 2048 * BYTE / WORD;
    localparam LOW = 14 - $clog2(WORDS);
    localparam LOW_A = LOW - $clog2(WORD / WIDTH_A), LOW_B = LOW - $clog2(WORD / WIDTH_B);
    localparam GRAIN_A = WIDTH_A < BYTE ? WIDTH_A : BYTE, GRAIN_B = WIDTH_B < BYTE ? WIDTH_B : BYTE;

    reg [WORD-1:0] words[0:WORDS-1];
    integer n;
    initial
        for (n = 0; n < WORDS; n = n + 1)
            if (!PADDED) words[n] = INIT[n*WORD+:WORD];
            else if (WORD == 36) words[n] = {INIT[n*40+20+:18], INIT[n*40+:18]};
            else words[n] = INIT[n*WORD/(2*BYTE)*20+n*WORD/BYTE%2*9+n*WORD%BYTE+:WORD];

    wire [13:0] word_a = address_a >> LOW, word_b = address_b >> LOW;
    // Where a narrower port's row starts within the word.
    wire [5:0] at_a = (address_a >> LOW_A) % (WORD / WIDTH_A) * WIDTH_A;
    wire [5:0] at_b = (address_b >> LOW_B) % (WORD / WIDTH_B) * WIDTH_B;
    wire [3:0] bytes_a = !write_a ? 0 : WIDTH_A > BYTE ? address_a[WIDTH_A/GRAIN_A-1:0] : 1;
    wire [3:0] bytes_b = !write_b ? 0 : WIDTH_B > BYTE ? address_b[WIDTH_B/GRAIN_B-1:0] : 1;
    wire clash = word_a == word_b;

    always @(posedge clk) begin
        for (n = 0; n < WIDTH_A / GRAIN_A; n = n + 1)
            if (bytes_a[n]) words[word_a][at_a+n*GRAIN_A+:GRAIN_A] <= in_a[n*GRAIN_A+:GRAIN_A];
        for (n = 0; n < WIDTH_B / GRAIN_B; n = n + 1)
            if (bytes_b[n]) words[word_b][at_b+n*GRAIN_B+:GRAIN_B] <= in_b[n*GRAIN_B+:GRAIN_B];
        if (clear_a) out_a <= 0;
        else if (read_a) out_a <= words[word_a] >> at_a ^ {WIDTH_A{clash && bytes_b}};
        if (clear_b) out_b <= 0;
        else if (read_b) out_b <= words[word_b] >> at_b ^ {WIDTH_B{clash && bytes_a}};
    end
endmodule
