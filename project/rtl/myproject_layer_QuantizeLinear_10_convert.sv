// Layer QuantizeLinear_10_convert: convert_rows, 370 cycle(s) a frame.
// in0: 8 x uint8
// out0: 16 x uint8
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_QuantizeLinear_10_convert (
    input  logic clk,
    input  logic rst,
    input  logic [0:0] in_valid,
    output logic [0:0] in_ready,
    output logic [0:0] out_valid,
    input  logic [0:0] out_ready,
    input  logic [63:0] in0,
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

  nnet_convert_rows #(
      .UNIT(16), .PADS(0),
      .IN(4), .IN_REST(1), .READS(10),
      .OUT(8), .OUT_REST(1), .WRITES(172)
  ) convert (.clk, .rst, .step, .reads, .writes, .x(in0), .y(out0));
endmodule
/* verilator lint_on UNUSEDSIGNAL */
