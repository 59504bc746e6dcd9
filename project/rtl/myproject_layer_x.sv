// Layer x: input, PE 16, 172 cycle(s) a frame.
// in0: 16 x int8
// out0: 16 x int8
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_x (
    input  logic clk,
    input  logic rst,
    input  logic [0:0] in_valid,
    output logic [0:0] in_ready,
    output logic [0:0] out_valid,
    input  logic [0:0] out_ready,
    input  logic [127:0] in0,
    output logic [127:0] out0
);
  logic step, en;
  logic [0:0] reads;
  logic [0:0] writes;
  nnet_loop #(
      .INPUTS(1), .OUTPUTS(1),
      .LATENCY(0)
  ) handshake (
      .in_valid, .in_ready, .reads, .out_valid, .out_ready,
      .clk, .rst, .writes, .step, .en
  );

  assign out0 = in0;
  assign reads = '1;
  assign writes = '1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
