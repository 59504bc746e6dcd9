// Cuts a range of beats into bursts that end at multiples of 16, so that none crosses 4 KB.
module nnet_splitter #(
    parameter int BITS = 20
) (
    input  logic            clk,
    input  logic            rst,
    input  logic            start,
    input  logic [BITS-1:0] first,
    input  logic [BITS-1:0] count,
    output logic            busy,
    output logic            offers,
    input  logic            taken,
    output logic [BITS-1:0] beat,
    output logic [     4:0] length
);
  logic [BITS-1:0] left;
  logic is_last;
  wire [4:0] room = 5'd16 - 5'(beat[3:0]);
  wire ends = left[BITS-1:5] == '0 && left[4:0] <= room;
  always_ff @(posedge clk) begin
    if (!offers) {offers, is_last, length} <= {busy, ends, ends ? left[4:0] : room};
    if (taken) {offers, busy, beat, left} <= {1'b0, !is_last, beat + BITS'(length), left - BITS'(length)};
    if (start) {busy, beat, left} <= {1'b1, first, count};
    if (rst) {busy, offers} <= '0;
  end
endmodule
