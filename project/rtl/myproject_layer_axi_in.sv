// Layer axi_in: unpack, 172 cycle(s) a frame.
// out0: 16 x int8
// out1: 1 x uint1
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_axi_in (
    input  logic clk,
    input  logic rst,
    input  logic [0:0] in_valid,
    output logic [0:0] in_ready,
    output logic [1:0] out_valid,
    input  logic [1:0] out_ready,
    input  logic [128:0] in0,
    output logic [127:0] out0,
    output logic [0:0] out1
);
  logic step, en;
  logic [0:0] reads;
  logic [1:0] writes;
  nnet_loop #(
      .INPUTS(1), .OUTPUTS(2),
      .LATENCY(0)
  ) handshake (
      .in_valid, .in_ready, .reads, .out_valid, .out_ready,
      .clk, .rst, .writes, .step, .en
  );

  logic [7:0] beat;
  logic last_beat;
  nnet_counter #(.COUNT(172)) beat_counter (.clk, .rst, .step(step), .value(beat),
      .last(last_beat));
  logic [0:0] turn, ends;
  assign ends[0] = beat == 8'd171;
  assign turn = 1'b1;

  always_comb for (int i = 0; i < 16; i++)
    out0[i*8+:8] = in0[i*8+:8];

  logic had_tlast;
  wire tlast = had_tlast || in0[128];
  always_ff @(posedge clk) if (rst || step) had_tlast <= !rst && !last_beat && tlast;
  assign out1 = tlast;
  assign reads = '1;
  assign writes = {last_beat, turn};
endmodule
/* verilator lint_on UNUSEDSIGNAL */
