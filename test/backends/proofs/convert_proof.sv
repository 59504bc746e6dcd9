// For any words and any stalls: the unit at any one place of each frame leaves at that place of the same frame, and
// the converter moves a word whenever both sides let it.
module convert_proof #(
    parameter int IN      = 2,
    parameter int OUT     = 3,
    parameter int SIZE    = 6,     // units in a frame
    parameter int ROW_IN  = SIZE,  // units after which a new word starts
    parameter int ROW_OUT = SIZE
) (
    input logic clk
);
  (* anyseq *) logic [IN-1:0] x;
  (* anyseq *) logic reset, in_valid, out_ready;

  localparam int ROW_READS = (ROW_IN + IN - 1) / IN, READS = SIZE / ROW_IN * ROW_READS;
  localparam int ROW_WRITES = (ROW_OUT + OUT - 1) / OUT, WRITES = SIZE / ROW_OUT * ROW_WRITES;

  logic started = 0;
  always_ff @(posedge clk) started <= 1;
  wire rst = reset || !started;

  logic [OUT-1:0] y;
  logic in_ready, out_valid, reads, writes, step, en;
  nnet_loop #(.LATENCY(0)) handshake (.*);
  if (ROW_IN == SIZE && ROW_OUT == SIZE)
    nnet_convert #(.UNIT(1), .IN(IN), .OUT(OUT), .READS(READS), .WRITES(WRITES)) convert (.*);
  else
    nnet_convert_rows #(
        .UNIT(1), .IN(IN), .IN_REST(ROW_IN - (ROW_READS - 1) * IN), .READS(ROW_READS),
        .OUT(OUT), .OUT_REST(ROW_OUT - (ROW_WRITES - 1) * OUT), .WRITES(ROW_WRITES)
    ) convert (.*);

  (* anyconst *) logic [$clog2(SIZE+1)-1:0] place;
  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;
  logic [$clog2(READS+1)-1:0] word_in;
  logic [$clog2(WRITES+1)-1:0] word_out;
  logic watched, waiting;
  logic enters, leaves, entering, leaving;
  always_comb begin
    {enters, leaves, entering, leaving} = '0;
    for (int i = 0; i < SIZE; i++)
      if (place == i) begin
        {enters, entering} = {push && word_in == i / ROW_IN * ROW_READS + i % ROW_IN / IN, x[i%ROW_IN%IN]};
        {leaves, leaving}  = {pop && word_out == i / ROW_OUT * ROW_WRITES + i % ROW_OUT / OUT, y[i%ROW_OUT%OUT]};
      end
  end
  always_ff @(posedge clk) begin
    if (push) word_in <= word_in == READS - 1 ? '0 : word_in + 1'b1;
    if (pop) word_out <= word_out == WRITES - 1 ? '0 : word_out + 1'b1;
    if (enters) watched <= entering;
    waiting <= waiting ^ enters ^ leaves;
    if (rst) {word_in, word_out, waiting} <= '0;
  end

  always_comb
    if (started) begin
      if (enters && !leaves) assert (!waiting);
      if (leaves) assert (waiting || enters);
      if (leaves) assert (leaving == (waiting ? watched : entering));
      if (in_valid && out_ready) assert (push || pop);
    end
endmodule
