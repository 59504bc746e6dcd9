// Counts along an axis of an image, over and over, in runs of positions that are treated alike.
//
// A run is an entry of a table: {the steps that it lasts, less one; its controls}. The table is read one entry ahead, so
// `controls` come straight from registers. The entries from LOOP_FIRST to LOOP_LAST are taken LOOPS times.
module nnet_walk #(
    parameter int ENTRIES = 1,
    parameter int LOOP_FIRST = 0,
    parameter int LOOP_LAST = 0,  // above LOOP_FIRST, if there is a loop
    parameter int LOOPS = 1,
    parameter int REPEAT_BITS = 1,
    parameter int CONTROL_BITS = 1,
    parameter logic [REPEAT_BITS+CONTROL_BITS-1:0] FIRST_ENTRY = '0,
    parameter int BITS = ENTRIES > 1 ? $clog2(ENTRIES) : 1
) (
    input  logic                                clk,
    input  logic                                rst,
    input  logic                                step,
    output logic [                    BITS-1:0] next_run,
    input  logic [REPEAT_BITS+CONTROL_BITS-1:0] next_entry,
    output logic [            CONTROL_BITS-1:0] controls,
    output logic                                last
);
  logic [REPEAT_BITS-1:0] remaining;  // further steps of this run
  logic run_ends, in_last_run, last_loop;
  wire moves_on = step && run_ends;
  assign last = in_last_run && run_ends;

  wire ends_loop = next_run == BITS'(LOOP_LAST);
  /* verilator lint_off PINCONNECTEMPTY */
  nnet_counter #(.COUNT(LOOPS)) loops (.clk, .rst, .step(moves_on && ends_loop), .value(), .last(last_loop));
  /* verilator lint_on PINCONNECTEMPTY */
  wire loops_back = ends_loop && !last_loop;
  wire next_is_last = ENTRIES == 1 || (next_run == BITS'(ENTRIES - 1) && !loops_back);

  always_ff @(posedge clk)
    if (rst) begin
      {remaining, controls} <= FIRST_ENTRY;
      {run_ends, in_last_run} <= {FIRST_ENTRY[CONTROL_BITS+:REPEAT_BITS] == '0, ENTRIES == 1};
      next_run <= BITS'(ENTRIES > 1);
    end else if (moves_on) begin
      {remaining, controls} <= next_entry;
      {run_ends, in_last_run} <= {next_entry[CONTROL_BITS+:REPEAT_BITS] == '0, next_is_last};
      next_run <= next_is_last ? '0 : loops_back ? BITS'(LOOP_FIRST) : next_run + 1'b1;
    end else if (step) begin
      remaining <= remaining - 1'b1;
      run_ends  <= remaining == REPEAT_BITS'(1);
    end
endmodule
