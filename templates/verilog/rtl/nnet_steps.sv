// A step function that is loaded at run time: y is the value of the last entry whose start x reaches. Entry 0 has no
// start. Each level of the binary search has a memory of its own, and so have the values. Each takes a read and one
// more cycle. Without `searches`, y is x.
/* verilator lint_off UNUSEDSIGNAL */  // only the low bits of x are passed on
module nnet_steps #(
    parameter int LEVELS     = 1,
    parameter int X_BITS     = 8,
    parameter int STEP_BITS  = 8,    // the low bits of x that are searched for, with a sign
    parameter int Y_BITS     = 8,
    parameter int LUT_DEPTH  = 256,  // deeper memories are block RAMs
    parameter int BLOCK_READ = 1     // the cycles that those take
) (
    input  logic                 clk,
    input  logic                 write,
    input  logic [   LEVELS-1:0] entry,
    input  logic [STEP_BITS-1:0] start,
    input  logic [   Y_BITS-1:0] value,
    input  logic                 searches,
    input  logic [   X_BITS-1:0] x,
    output logic [   Y_BITS-1:0] y
);
  localparam int LUT_LEVELS = $clog2(LUT_DEPTH + 1), BLOCK_LEVELS = LEVELS > LUT_LEVELS ? LEVELS - LUT_LEVELS : 0;
  localparam int VALUE_READ = LEVELS >= LUT_LEVELS ? BLOCK_READ : 1;

  // Entry N of each is what level N gets. A path is the entry's high bits that are known so far.
  logic [(LEVELS+1)*X_BITS-1:0] sought;
  logic [(LEVELS+1)*LEVELS-1:0] paths;
  assign sought[0+:X_BITS] = x;
  assign paths[0+:LEVELS]  = '0;

  for (genvar level = 0; level < LEVELS; level++) begin : each_level
    localparam int BELOW = LEVELS - level, BITS = level > 0 ? level : 1, READ = level >= LUT_LEVELS ? BLOCK_READ : 1;
    logic [STEP_BITS-1:0] threshold;
    logic [X_BITS-1:0] waiting, passed;
    logic [LEVELS-1:0] path, longer;
    nnet_ram #(.BITS(STEP_BITS), .DEPTH(2 ** level), .BLOCK(level >= LUT_LEVELS), .LATENCY(READ)) starts (
        .clk,
        .write(write && entry[BELOW-1:0] == BELOW'(1 << (BELOW - 1))), .write_address(BITS'(entry >> BELOW)),
        .write_data(start), .read(1'b1), .read_address(paths[level*LEVELS+:BITS]), .read_data(threshold)
    );
    nnet_delay #(X_BITS + LEVELS, READ) reading (
        .clk, .en(1'b1), .x({sought[level*X_BITS+:X_BITS], paths[level*LEVELS+:LEVELS]}), .y({waiting, path})
    );
    wire reached = $signed(waiting[STEP_BITS-1:0]) >= $signed(threshold);
    always_ff @(posedge clk) {passed, longer} <= {waiting, LEVELS'({path, reached})};
    assign sought[(level+1)*X_BITS+:X_BITS] = passed;
    assign paths[(level+1)*LEVELS+:LEVELS]  = longer;
  end

  logic [Y_BITS-1:0] found, plain;
  logic searched;
  nnet_ram #(.BITS(Y_BITS), .DEPTH(2 ** LEVELS), .BLOCK(LEVELS >= LUT_LEVELS), .LATENCY(VALUE_READ)) values (
      .clk, .write, .write_address(entry), .write_data(value),
      .read(1'b1), .read_address(paths[LEVELS*LEVELS+:LEVELS]), .read_data(found)
  );
  localparam int SEARCH = 2 * LEVELS + BLOCK_LEVELS * (BLOCK_READ - 1);
  nnet_delay #(1, SEARCH + VALUE_READ) choice (.clk, .en(1'b1), .x(searches), .y(searched));
  nnet_delay #(Y_BITS, VALUE_READ) unchanged (.clk, .en(1'b1), .x(sought[LEVELS*X_BITS+:Y_BITS]), .y(plain));
  always_ff @(posedge clk) y <= searched ? found : plain;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
