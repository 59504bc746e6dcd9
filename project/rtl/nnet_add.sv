// y = a + b + carry, on a carry chain of its own.
//
// Yosys merges neighbouring sums into trees of full adders, which are larger, but not one whose lowest bit is unused.
// It may also swap the operands of a sum, though only the logic before b can share the chain's LUTs. With SUBTRACTS,
// the sum is written as a difference, which keeps them in order.
module nnet_add #(
    parameter int BITS      = 8,
    parameter bit SUBTRACTS = 1
) (
    input  logic [BITS-1:0] a,
    input  logic [BITS-1:0] b,
    input  logic            carry,
    output logic [BITS-1:0] y
);
  /* verilator lint_off UNUSEDSIGNAL */
  wire [BITS:0] doubled = SUBTRACTS ? {a, carry} - {~b, 1'b1} : {a, carry} + {b, 1'b1};
  /* verilator lint_on UNUSEDSIGNAL */
  assign y = doubled[BITS:1];
endmodule
