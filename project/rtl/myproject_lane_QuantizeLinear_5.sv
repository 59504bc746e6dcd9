// The arithmetic of one lane. Its outputs follow its inputs by 3 cycle(s) with `en`.
// A port holds its first value in the low bits. NAME_dN is NAME, N cycles ago.
/* verilator lint_off UNUSEDSIGNAL */  // rounding and narrow ranges leave bits unread
module myproject_lane_QuantizeLinear_5 (
    input  logic [17:0] x,
    input  logic [20:0] multiplier,  // in cycle 1
    input  logic [39:0] bias,  // in cycle 2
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
  wire [20:0] search_1 = multiplier;

  // product
  logic [38:0] product_2;
  nnet_multiply #(.TERMS(1), .A_BITS(18), .B_BITS(22), .Y_BITS(39), .LATENCY(0)) make_product_2 (.clk, .en, .a(input_0_d1), .b({1'h0, search_1}), .addend('0), .y(product_2));
  logic [38:0] product_2_d1;
  wire [39:0] product_3 = bias;
  logic [38:0] product_4;
  nnet_add #(.BITS(39)) make_product_4 (.a({product_3[38], product_2_d1[37:0]}), .b({~product_2_d1[38], product_3[37:0]}), .carry(1'b0), .y(product_4));
  always_ff @(posedge clk)
    if (en) begin
      product_2_d1 <= product_2;
    end

  // round
  wire [7:0] round_5 = product_4[34:27] & {8{~product_4[38]}} | {8{product_4[35]}} & {8{~product_4[38]}} | {8{product_4[36]}} & {8{~product_4[38]}} | {8{product_4[37]}} & {8{~product_4[38]}};
  logic [7:0] round_5_d1;
  always_ff @(posedge clk)
    if (en) begin
      round_5_d1 <= round_5;
    end

  assign y[0+:8] = round_5_d1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
