// The low Y_BITS of addend plus each a[i] * b[i], after LATENCY enabled cycles. Each pair is signed, and fits one DSP.
// With two cycles or more, a register stands between the products and their sum, as it does in a DSP.
(* use_dsp = "yes" *)
module nnet_multiply #(
    parameter int TERMS   = 1,
    parameter int A_BITS  = 8,
    parameter int B_BITS  = 8,
    parameter int Y_BITS  = 16,
    parameter int LATENCY = 1
) (
    input  logic                    clk,
    input  logic                    en,
    input  logic [TERMS*A_BITS-1:0] a,
    input  logic [TERMS*B_BITS-1:0] b,
    input  logic [      Y_BITS-1:0] addend,
    output logic [      Y_BITS-1:0] y
);
  localparam int BEFORE_SUM = LATENCY > 1 ? 1 : 0;

  logic [Y_BITS-1:0] start;
  nnet_delay #(.BITS(Y_BITS), .CYCLES(BEFORE_SUM)) waiting (.clk, .en, .x(addend), .y(start));

  for (genvar i = 0; i < TERMS; i++) begin : term
    wire signed [A_BITS+B_BITS-1:0] whole = $signed(a[i*A_BITS+:A_BITS]) * $signed(b[i*B_BITS+:B_BITS]);
    wire unused_high_bits = ^whole;
    logic signed [Y_BITS-1:0] product, sum;
    nnet_delay #(.BITS(Y_BITS), .CYCLES(BEFORE_SUM)) multiplying (.clk, .en, .x(Y_BITS'(whole)), .y(product));
    if (i == 0) begin : first
      assign sum = product + $signed(start);
    end else begin : further
      assign sum = product + term[i-1].sum;
    end
  end
  nnet_delay #(.BITS(Y_BITS), .CYCLES(LATENCY - BEFORE_SUM)) adding (.clk, .en, .x(term[TERMS-1].sum), .y);
endmodule
