// Layer Conv_8: matvec, PE 2, SIMD 18, 370 cycle(s) a frame.
// in0: 72 x uint8
// out0: 8 x int18
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_Conv_8 (
    input  logic clk,
    input  logic rst,
    input  logic [0:0] in_valid,
    output logic [0:0] in_ready,
    output logic [0:0] out_valid,
    input  logic [0:0] out_ready,
    input  logic [575:0] in0,
    output logic [143:0] out0
);
  logic step, en;
  logic [0:0] reads;
  logic [0:0] writes;
  nnet_loop #(
      .INPUTS(1), .OUTPUTS(1),
      .LATENCY(4)
  ) handshake (
      .in_valid, .in_ready, .reads, .out_valid, .out_ready,
      .clk, .rst, .writes, .step, .en
  );

  logic [575:0] x;
  nnet_delay #(.BITS(576), .CYCLES(1)) x_delay (.clk, .en, .x(in0), .y(x));
  for (genvar i = 0; i < 4; i++) begin : each_vector
    myproject_adders_Conv_8 adders (.clk, .en, .x(x[i*144+:144]), .y(out0[i*36+:36]));
  end
  assign reads = '1;
  assign writes = '1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
