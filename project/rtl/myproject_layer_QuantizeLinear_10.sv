// Layer QuantizeLinear_10: rescale, PE 2, 370 cycle(s) a frame.
// in0: 8 x int18
// out0: 8 x uint8
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_QuantizeLinear_10 (
    input  logic clk,
    input  logic rst,
    input  logic [0:0] in_valid,
    output logic [0:0] in_ready,
    output logic [0:0] out_valid,
    input  logic [0:0] out_ready,
    input  logic [143:0] in0,
    output logic [63:0] out0
);
  logic step, en;
  logic [0:0] reads;
  logic [0:0] writes;
  nnet_loop #(
      .INPUTS(1), .OUTPUTS(1),
      .LATENCY(3)
  ) handshake (
      .in_valid, .in_ready, .reads, .out_valid, .out_ready,
      .clk, .rst, .writes, .step, .en
  );

  wire [143:0] multiplier = 144'hf4e6fbd9bf4e6fbd9bf4e6fbd9bf4e6fbd9b;
  wire [295:0] bias = {
      74'h301dffb31d7fdfc8c9c,
      222'h301dffb31d7fdfc8c9cc077fecc75ff7f2327301dffb31d7fdfc8c9c
  };
  for (genvar lane = 0; lane < 8; lane++) begin : each_lane
    myproject_lane_QuantizeLinear_10 arithmetic (
        .multiplier(multiplier[lane*18+:18]),
        .bias(bias[lane*37+:37]),
        .clk, .en, .x(in0[lane*18+:18]),
        .y(out0[lane*8+:8])
    );
  end
  assign reads = '1;
  assign writes = '1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
