// The low Y_BITS of the signed product a * b, from the output register of an ECP5's multiplier.
// Yosys infers only the bare multiplier. A register outside it would put the routes to it and back in one cycle.
module nnet_ecp5_multiply #(
    parameter int A_BITS = 8,
    parameter int B_BITS = 8,
    parameter int Y_BITS = 16
) (
    input  logic              clk,
    input  logic              en,
    input  logic [A_BITS-1:0] a,
    input  logic [B_BITS-1:0] b,
    output logic [Y_BITS-1:0] y
);
  wire signed [17:0] left = 18'($signed(a)), right = 18'($signed(b));
  logic signed [35:0] p;
  wire unused_high_bits = ^p;
  assign y = Y_BITS'(p);

`ifdef YOSYS
  MULT18X18D #(
      .REG_OUTPUT_CLK("CLK0"), .REG_OUTPUT_CE("CE0"), .REG_OUTPUT_RST("RST0")
  ) multiplier (
      .CLK0(clk), .CE0(en), .RST0(1'b0), .SIGNEDA(1'b1), .SIGNEDB(1'b1), .SOURCEA(1'b0), .SOURCEB(1'b0),
      .A0(left[0]), .A1(left[1]), .A2(left[2]), .A3(left[3]), .A4(left[4]), .A5(left[5]),
      .A6(left[6]), .A7(left[7]), .A8(left[8]), .A9(left[9]), .A10(left[10]), .A11(left[11]),
      .A12(left[12]), .A13(left[13]), .A14(left[14]), .A15(left[15]), .A16(left[16]), .A17(left[17]),
      .B0(right[0]), .B1(right[1]), .B2(right[2]), .B3(right[3]), .B4(right[4]), .B5(right[5]),
      .B6(right[6]), .B7(right[7]), .B8(right[8]), .B9(right[9]), .B10(right[10]), .B11(right[11]),
      .B12(right[12]), .B13(right[13]), .B14(right[14]), .B15(right[15]), .B16(right[16]), .B17(right[17]),
      .C0(1'b0), .C1(1'b0), .C2(1'b0), .C3(1'b0), .C4(1'b0), .C5(1'b0), .C6(1'b0), .C7(1'b0), .C8(1'b0),
      .C9(1'b0), .C10(1'b0), .C11(1'b0), .C12(1'b0), .C13(1'b0), .C14(1'b0), .C15(1'b0), .C16(1'b0), .C17(1'b0),
      .P0(p[0]), .P1(p[1]), .P2(p[2]), .P3(p[3]), .P4(p[4]), .P5(p[5]), .P6(p[6]), .P7(p[7]), .P8(p[8]),
      .P9(p[9]), .P10(p[10]), .P11(p[11]), .P12(p[12]), .P13(p[13]), .P14(p[14]), .P15(p[15]), .P16(p[16]), .P17(p[17]),
      .P18(p[18]), .P19(p[19]), .P20(p[20]), .P21(p[21]), .P22(p[22]), .P23(p[23]), .P24(p[24]), .P25(p[25]), .P26(p[26]),
      .P27(p[27]), .P28(p[28]), .P29(p[29]), .P30(p[30]), .P31(p[31]), .P32(p[32]), .P33(p[33]), .P34(p[34]), .P35(p[35])
  );
`else
  always_ff @(posedge clk) if (en) p <= left * right;
`endif
endmodule
