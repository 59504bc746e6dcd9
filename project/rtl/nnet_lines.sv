// The latest LINES rows of an image, side by side in one memory. An iteration that `fetches` takes the next column:
// LATENCY enabled cycles later y has x in its low bits, and above it the rows before.
// With `pushes`, x replaces the oldest.
module nnet_lines #(
    parameter int BITS  = 8,
    parameter int LINES = 2,
    parameter int WORDS = 2,  // of a row
    parameter bit BLOCK = 0,
    parameter bit ULTRA = 0,
    parameter int LATENCY = 1,  // this and ROWS as in nnet_ram
    parameter int ROWS = WORDS
) (
    input  logic                      clk,
    input  logic                      rst,
    input  logic                      en,
    input  logic                      fetches,
    input  logic                      pushes,
    input  logic [          BITS-1:0] x,
    output logic [(LINES+1)*BITS-1:0] y
);
  localparam int ADDRESS_BITS = WORDS > 1 ? $clog2(WORDS) : 1;

  logic [ADDRESS_BITS-1:0] column, fetched;
  /* verilator lint_off PINCONNECTEMPTY */
  nnet_counter #(.COUNT(WORDS)) columns (.clk, .rst, .step(fetches), .value(column), .last());
  /* verilator lint_on PINCONNECTEMPTY */

  logic pushed;
  logic [BITS-1:0] arrived;
  logic [LINES*BITS-1:0] earlier;
  nnet_delay #(.BITS(1 + ADDRESS_BITS + BITS), .CYCLES(LATENCY)) reading (
      .clk, .en, .x({fetches && pushes, column, x}), .y({pushed, fetched, arrived})
  );
  assign y = {earlier, arrived};

  nnet_ram #(
      .BITS(LINES * BITS), .DEPTH(WORDS), .BLOCK(BLOCK), .ULTRA(ULTRA), .BYPASS(WORDS == 1), .KEEPS_OLD(0),
      .LATENCY(LATENCY), .ROWS(ROWS)
  ) lines (
      .clk,
      .write(en && pushed), .write_address(fetched), .write_data(y[LINES*BITS-1:0]),
      .read(en), .read_address(column), .read_data(earlier)
  );
endmodule
