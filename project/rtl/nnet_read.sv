// What follows a memory: CYCLES registers, and the multiplexer that picks one of the SLICES words of its row.
// `slice` comes with the address, one enabled cycle before `row`.
//
// Registers that directly follow a memory become its output register, and those within a cascade of UltraRAMs. So the
// multiplexer stands only before the last.
module nnet_read #(
    parameter int BITS   = 8,
    parameter int SLICES = 1,
    parameter int CYCLES = 0
) (
    input  logic                   clk,
    input  logic                   en,
    /* verilator lint_off UNUSEDSIGNAL */  // its high bits
    input  logic [           31:0] slice,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic [SLICES*BITS-1:0] row,
    output logic [       BITS-1:0] word
);
  if (SLICES == 1) begin : plain
    nnet_delay #(.BITS(BITS), .CYCLES(CYCLES)) registers (.clk, .en, .x(row), .y(word));
  end else begin : sliced
    localparam int SLICE_BITS = $clog2(SLICES);
    localparam int AFTER = CYCLES > 0 ? 1 : 0, BEFORE = CYCLES - AFTER;
    logic [SLICES*BITS-1:0] held;
    logic [SLICE_BITS-1:0] choice;
    logic [BITS-1:0] picked;
    nnet_delay #(.BITS(SLICES * BITS), .CYCLES(BEFORE)) registers (.clk, .en, .x(row), .y(held));
    nnet_delay #(.BITS(SLICE_BITS), .CYCLES(1 + BEFORE)) waiting (.clk, .en, .x(slice[SLICE_BITS-1:0]), .y(choice));
    nnet_pick #(.BITS(BITS), .WORDS(SLICES)) slices (.x(held), .choice, .y(picked));
    nnet_delay #(.BITS(BITS), .CYCLES(AFTER)) last_register (.clk, .en, .x(picked), .y(word));
  end
endmodule
