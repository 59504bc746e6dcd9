// Layer axi_out: pack, 172 cycle(s) a frame.
// in0: 16 x uint8
// in1: 1 x uint1
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_axi_out (
    input  logic clk,
    input  logic rst,
    input  logic [1:0] in_valid,
    output logic [1:0] in_ready,
    output logic [0:0] out_valid,
    input  logic [0:0] out_ready,
    input  logic [127:0] in0,
    input  logic [0:0] in1,
    output logic [128:0] out0
);
  logic step, en;
  logic [1:0] reads;
  logic [0:0] writes;
  nnet_loop #(
      .INPUTS(2), .OUTPUTS(1),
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

  logic [127:0] slots0;
  assign slots0 = in0;
  wire [127:0] data0 =
      ends[0] ? 128'(slots0[15:0]) : slots0;
  assign out0[127:0] = data0;
  assign out0[128] = last_beat && in1;
  assign reads = {last_beat, turn};
  assign writes = '1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
