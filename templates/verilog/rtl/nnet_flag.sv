// Keeps the number of the first check that overflowed since the reset.
module nnet_flag #(
    parameter int BITS      = 1,
    parameter int PORT_BITS = 16
) (
    input  logic                 clk,
    input  logic                 rst,
    input  logic                 valid,
    input  logic [     BITS-1:0] check,
    output logic                 overflow,
    output logic [PORT_BITS-1:0] overflow_check
);
  logic [BITS-1:0] first;
  always_ff @(posedge clk)
    if (rst) first <= '0;
    else if (valid && !overflow) first <= check;
  assign overflow = first != '0;
  assign overflow_check = PORT_BITS'(first);
endmodule
