// The end of a pipeline that never halts: a FIFO, with a credit for each of its places.
// An iteration that will write a word takes a credit as it starts, and the credit returns when that word leaves.
module nnet_queue #(
    parameter int BITS  = 8,
    parameter int DEPTH = 2,
    parameter bit SHIFT = 0
) (
    input  logic            clk,
    input  logic            rst,
    output logic            has_credit,
    input  logic            takes_credit,
    input  logic [BITS-1:0] in_data,
    input  logic            in_valid,
    output logic [BITS-1:0] out_data,
    output logic            out_valid,
    input  logic            out_ready
);
  localparam int COUNTER = $clog2(DEPTH + 1);

  logic [COUNTER-1:0] credits;
  wire returns = out_valid && out_ready;
  always_ff @(posedge clk)
    if (rst) {credits, has_credit} <= {COUNTER'(DEPTH), 1'b1};
    else if (returns != takes_credit) begin
      credits <= returns ? credits + 1'b1 : credits - 1'b1;
      has_credit <= returns || credits != COUNTER'(1);
    end

  logic unused_ready;
  nnet_fifo #(.BITS(BITS), .DEPTH(DEPTH), .SHIFT(SHIFT)) results (
      .clk, .rst, .in_data, .in_valid, .in_ready(unused_ready), .out_data, .out_valid, .out_ready
  );
endmodule
