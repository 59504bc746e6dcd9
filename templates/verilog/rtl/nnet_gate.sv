// Lets whole frames in while it is `open`, and tells when all of them have come out again.
module nnet_gate #(
    parameter int BEATS_IN   = 1,
    parameter int BEATS_OUT  = 1,
    parameter int FRAME_BITS = 8   // of the count of frames under way
) (
    input  logic clk,
    input  logic rst,
    input  logic open,
    input  logic enters,  // a beat
    input  logic leaves,
    output logic passes,
    output logic begins,  // a frame
    output logic idle
);
  logic within_frame, last_in, last_out;
  /* verilator lint_off PINCONNECTEMPTY */
  nnet_counter #(.COUNT(BEATS_IN)) beats_in (.clk, .rst, .step(enters), .value(), .last(last_in));
  nnet_counter #(.COUNT(BEATS_OUT)) beats_out (.clk, .rst, .step(leaves), .value(), .last(last_out));
  /* verilator lint_on PINCONNECTEMPTY */

  logic [FRAME_BITS-1:0] frames;
  wire ends = leaves && last_out;
  assign begins = enters && !within_frame;
  assign passes = within_frame || (open && !(&frames));
  assign idle   = !within_frame && frames == '0;
  always_ff @(posedge clk) begin
    if (enters) within_frame <= !last_in;
    if (begins != ends) frames <= frames + {{(FRAME_BITS - 1) {ends}}, 1'b1};
    if (rst) {within_frame, frames} <= '0;
  end
endmodule
