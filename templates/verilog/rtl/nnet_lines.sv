// The latest LINES rows of an image, side by side in one memory. An iteration that `fetches` takes the next column:
// one enabled cycle later y has x in its low bits, and above it the rows before. With `pushes`, x replaces the oldest.
module nnet_lines #(
    parameter int BITS  = 8,
    parameter int LINES = 2,
    parameter int WORDS = 2,  // of a row
    parameter bit BLOCK = 0,
    parameter bit ULTRA = 0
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
  always_ff @(posedge clk) if (en) {pushed, fetched, arrived} <= {fetches && pushes, column, x};
  assign y = {earlier, arrived};

  nnet_ram #(.BITS(LINES * BITS), .DEPTH(WORDS), .BLOCK(BLOCK), .ULTRA(ULTRA), .BYPASS(WORDS == 1)) lines (
      .clk,
      .write(en && pushed), .write_address(fetched), .write_data(y[LINES*BITS-1:0]),
      .read(en), .read_address(column), .read_data(earlier)
  );
endmodule
