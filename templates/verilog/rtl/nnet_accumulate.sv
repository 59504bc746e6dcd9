// Running sums, maxima or minima of LANES codes, for GROUPS groups that take turns.
//
// step, first and group describe an iteration as it starts. Its x, with the `start` and `carry` of a sum, comes DELAY
// enabled cycles later, and y has its result after one more. A "mac" is a sum without carries, written so that
// the DSP which makes x can take it.
module nnet_accumulate #(
    parameter     OPERATION  = "sum",  // or "mac", "max" or "min"
    parameter int LANES      = 1,
    parameter int BITS       = 8,
    parameter bit SIGNED     = 1,
    parameter int GROUPS     = 1,
    parameter bit BLOCK      = 0,
    parameter bit ULTRA      = 0,
    parameter int READING    = GROUPS > 1 ? 1 : 0,  // cycles to read a group's result so far, at most DELAY
    parameter int ROWS       = GROUPS,  // as in nnet_ram
    parameter bit BYPASS     = 1,  // a group can come again in the next iteration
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
  logic valid, starts;
  nnet_delay #(.BITS(2), .CYCLES(DELAY), .FEEDS_LOGIC(1)) waiting (
      .clk, .en, .x({step, first}), .y({valid, starts})
  );

  logic [LANES*BITS-1:0] so_far, updated;
  for (genvar i = 0; i < LANES; i++) begin : lane
    wire [BITS-1:0] arriving = x[i*BITS+:BITS], earlier = so_far[i*BITS+:BITS];
    if (OPERATION == "sum") begin : summing
      nnet_add #(.BITS(BITS)) adder (
          .a(arriving), .b(starts ? start[i*BITS+:BITS] : earlier), .carry(carry[i]), .y(updated[i*BITS+:BITS])
      );
    end else if (OPERATION == "mac") begin : in_a_dsp
      assign updated[i*BITS+:BITS] = (starts ? start[i*BITS+:BITS] : earlier) + arriving;
    end else begin : comparing  // by the sign of a difference, as Yosys makes `>` slower than one carry chain
      wire [BITS:0] difference = {SIGNED && arriving[BITS-1], arriving} - {SIGNED && earlier[BITS-1], earlier};
      wire unused_bits = ^difference;
      assign updated[i*BITS+:BITS] = starts || difference[BITS] == (OPERATION == "min") ? arriving : earlier;
    end
  end

  always_ff @(posedge clk) if (en && valid) y <= updated;

  if (GROUPS == 1) begin : one_group
    assign so_far = y;
    wire unused_group = |group;
  end else begin : by_turns
    logic [GROUP_BITS-1:0] coming, turn;
    nnet_delay #(.BITS(GROUP_BITS), .CYCLES(DELAY - READING)) until_read (.clk, .en, .x(group), .y(coming));
    nnet_delay #(.BITS(GROUP_BITS), .CYCLES(READING)) until_written (.clk, .en, .x(coming), .y(turn));
    nnet_ram #(
        .BITS(LANES * BITS), .DEPTH(GROUPS), .BLOCK(BLOCK), .ULTRA(ULTRA), .BYPASS(BYPASS), .KEEPS_OLD(0),
        .LATENCY(READING), .ROWS(ROWS)
    ) groups (
        .clk,
        .write(en && valid), .write_address(turn), .write_data(updated),
        .read(en), .read_address(coming), .read_data(so_far)
    );
  end
endmodule
