// The handshake of a layer: a loop that starts at most one iteration a cycle.
//
// The layer says which streams the next iteration `reads` and `writes`. It starts in a cycle with `step`, and its
// words leave after LATENCY cycles with `en`. The pipeline halts only while a finished word has nowhere to go.
// out_ready must not depend on out_valid, which every nnet_fifo grants.
module nnet_loop #(
    parameter int INPUTS  = 1,
    parameter int OUTPUTS = 1,
    parameter int LATENCY = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // with no latency
    input  logic               clk,
    input  logic               rst,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic [ INPUTS-1:0] in_valid,
    output logic [ INPUTS-1:0] in_ready,
    output logic [OUTPUTS-1:0] out_valid,
    input  logic [OUTPUTS-1:0] out_ready,
    input  logic [ INPUTS-1:0] reads,
    input  logic [OUTPUTS-1:0] writes,
    output logic               step,
    output logic               en
);
  wire supplied = &(in_valid | ~reads);
  assign step = en && supplied;
  assign in_ready = reads & {INPUTS{INPUTS == 1 ? en : step}};

  if (LATENCY == 0) begin : direct
    assign en = &(out_ready | ~writes);
    assign out_valid = writes & {OUTPUTS{step}};
  end else begin : pipelined
    logic [LATENCY*OUTPUTS-1:0] under_way;
    wire [OUTPUTS-1:0] leaving = under_way[(LATENCY-1)*OUTPUTS+:OUTPUTS];
    always_ff @(posedge clk)
      if (rst) under_way <= '0;
      else if (en) under_way <= (LATENCY * OUTPUTS)'({under_way, writes & {OUTPUTS{supplied}}});
    assign en = &(out_ready | ~leaving);
    assign out_valid = leaving & {OUTPUTS{en}};
  end
endmodule
