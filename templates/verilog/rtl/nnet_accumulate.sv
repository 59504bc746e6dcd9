// Running sums, maxima or minima of LANES codes, for GROUPS groups that take turns.
//
// step, first and group describe an iteration as it starts. Its x, with the `start` and `carry` of a sum, comes DELAY
// enabled cycles later (at least one), and y has its result after one more. A "mac" is a sum without carries, written
// so that the DSP which makes x can take it.
module nnet_accumulate #(
    parameter     OPERATION  = "sum",  // or "mac", "max" or "min"
    parameter int LANES      = 1,
    parameter int BITS       = 8,
    parameter bit SIGNED     = 1,
    parameter int GROUPS     = 1,
    parameter bit BLOCK      = 0,
    parameter bit ULTRA      = 0,
    parameter int DELAY      = 1,
    parameter int GROUP_BITS = GROUPS > 1 ? $clog2(GROUPS) : 1
) (
    input  logic                  clk,
    input  logic                  en,
    input  logic                  step,
    input  logic                  first,
    input  logic [GROUP_BITS-1:0] group,
    /* verilator lint_off UNUSEDSIGNAL */  // by some operations
    input  logic [LANES*BITS-1:0] start,
    input  logic [     LANES-1:0] carry,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic [LANES*BITS-1:0] x,
    output logic [LANES*BITS-1:0] y
);
  // These need no reset: whatever they do to a group is forgotten in its first iteration.
  logic [GROUP_BITS+1:0] coming;
  logic [GROUP_BITS-1:0] turn;
  logic valid, starts;
  nnet_delay #(.BITS(GROUP_BITS + 2), .CYCLES(DELAY - 1)) waiting (.clk, .en, .x({step, first, group}), .y(coming));
  always_ff @(posedge clk) if (en) {valid, starts, turn} <= coming;

  logic [LANES*BITS-1:0] so_far, updated;
  if (OPERATION == "sum") begin : summing
    nnet_adders #(.LANES(LANES), .BITS(BITS)) adder (.a(x), .b(starts ? start : so_far), .carry, .y(updated));
  end else begin : other
    function automatic logic [BITS-1:0] better(input logic [BITS-1:0] a, input logic [BITS-1:0] b);
      logic above;
      above  = $signed({SIGNED && a[BITS-1], a}) > $signed({SIGNED && b[BITS-1], b});
      better = above == (OPERATION == "max") ? a : b;
    endfunction

    always_comb
      for (int i = 0; i < LANES * BITS; i += BITS)
        if (OPERATION == "mac") updated[i+:BITS] = (starts ? start[i+:BITS] : so_far[i+:BITS]) + x[i+:BITS];
        else updated[i+:BITS] = starts ? x[i+:BITS] : better(so_far[i+:BITS], x[i+:BITS]);
  end

  always_ff @(posedge clk) if (en && valid) y <= updated;

  if (GROUPS == 1) begin : one_group
    assign so_far = y;
    wire unused_turn = |turn;
  end else begin : by_turns
    nnet_ram #(.BITS(LANES * BITS), .DEPTH(GROUPS), .BLOCK(BLOCK), .ULTRA(ULTRA), .BYPASS(1)) groups (
        .clk,
        .write(en && valid), .write_address(turn), .write_data(updated),
        .read(en), .read_address(coming[GROUP_BITS-1:0]), .read_data(so_far)
    );
  end
endmodule
