// y = a + b + CARRY, on a carry chain of its own.
//
// Yosys merges neighbouring sums into trees of full adders, which are larger, and may swap the operands of a sum, though
// only the logic before b fits the chain's own LUTs. It does neither to this difference.
module nnet_add #(
    parameter int BITS  = 8,
    parameter bit CARRY = 0
) (
    input  logic [BITS-1:0] a,
    input  logic [BITS-1:0] b,
    output logic [BITS-1:0] y
);
  /* verilator lint_off UNUSEDSIGNAL */
  wire [BITS:0] doubled = {a, 1'b0} - {~b, !CARRY};
  /* verilator lint_on UNUSEDSIGNAL */
  assign y = doubled[BITS:1];
endmodule
