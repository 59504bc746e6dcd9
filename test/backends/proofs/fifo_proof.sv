// For any words and any stalls: the flags tell the true occupancy, and any one word leaves unchanged in its turn.
module fifo_proof #(
    parameter int DEPTH       = 2,
    parameter bit BLOCK       = 0,
    parameter bit SHIFT       = 0,
    parameter int FREE_PLACES = 512
) (
    input logic clk
);
  (* anyseq *) logic [1:0] in_data;
  (* anyseq *) logic reset, in_valid, out_ready;
  (* anyseq *) logic picks;  // the word that enters now is the one to watch

  logic started = 0;
  always_ff @(posedge clk) started <= 1;
  wire rst = reset || !started;

  logic [1:0] out_data;
  logic in_ready, out_valid;
  nnet_fifo #(.BITS(2), .DEPTH(DEPTH), .BLOCK(BLOCK), .SHIFT(SHIFT), .FREE_PLACES(FREE_PLACES)) fifo (.*);

  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;
  logic [$clog2(DEPTH+1)-1:0] held, ahead;
  logic [1:0] watched;
  logic watching;
  always_ff @(posedge clk) begin
    held <= held + push - pop;
    if (watching && pop) {watching, ahead} <= {ahead != 0, ahead - 1'b1};
    if (!watching && push && picks) {watching, ahead, watched} <= {1'b1, held - pop, in_data};
    if (rst) {watching, held} <= '0;
  end

  always_comb
    if (started) begin
      assert (in_ready == (held < DEPTH));
      assert (out_valid == (held > 0));
      if (watching && ahead == 0) assert (out_data == watched);
    end
endmodule
