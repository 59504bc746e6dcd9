// The arithmetic of one lane. Its outputs follow its inputs by 3 cycle(s) with `en`.
// A port holds its first value in the low bits. NAME_dN is NAME, N cycles ago.
/* verilator lint_off UNUSEDSIGNAL */  // rounding and narrow ranges leave bits unread
module myproject_lane_QuantizeLinear_10 (
    input  logic [17:0] x,
    input  logic [17:0] multiplier,  // in cycle 1
    input  logic [36:0] bias,  // in cycle 2
    output logic [7:0] y,
    input  logic clk,
    input  logic en
);

  // input
  wire [17:0] input_0 = x[0+:18];
  logic [17:0] input_0_d1;
  always_ff @(posedge clk)
    if (en) begin
      input_0_d1 <= input_0;
    end

  // search
  wire [17:0] search_1 = multiplier;

  // product
  logic [35:0] product_2;
  nnet_multiply #(.TERMS(1), .A_BITS(18), .B_BITS(19), .Y_BITS(36), .LATENCY(0)) make_product_2 (.clk, .en, .a(input_0_d1), .b({1'h0, search_1}), .addend('0), .y(product_2));
  logic [35:0] product_2_d1;
  wire [36:0] product_3 = bias;
  logic [35:0] product_4;
  nnet_add #(.BITS(36)) make_product_4 (.a({product_3[35], product_2_d1[34:0]}), .b({~product_2_d1[35], product_3[34:0]}), .carry(1'b0), .y(product_4));
  always_ff @(posedge clk)
    if (en) begin
      product_2_d1 <= product_2;
    end

  // round
  wire [7:0] round_5 = product_4[32:25] & {8{~product_4[35]}} | {8{product_4[33]}} & {8{~product_4[35]}} | {8{product_4[34]}} & {8{~product_4[35]}};
  logic [7:0] round_5_d1;
  always_ff @(posedge clk)
    if (en) begin
      round_5_d1 <= round_5;
    end

  assign y[0+:8] = round_5_d1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
