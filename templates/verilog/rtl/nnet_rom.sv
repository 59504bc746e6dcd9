// A table from a memory file. data follows address by LATENCY enabled cycles; block RAM needs at least one.
module nnet_rom #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter int LATENCY      = 1,
    parameter int READING      = LATENCY > 0 ? 1 : 0,  // of those cycles. A second is a block's output register
    parameter bit BLOCK        = 0,
    parameter int ROWS         = DEPTH,  // of a block. Deeper words lie beside them, and a third cycle picks one
    parameter     FILE         = "",
    parameter int ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1
) (
    input  logic                    clk,
    input  logic                    en,
    input  logic [ADDRESS_BITS-1:0] address,
    output logic [        BITS-1:0] data
);
  logic [ADDRESS_BITS-1:0] due;
  nnet_delay #(.BITS(ADDRESS_BITS), .CYCLES(LATENCY - READING)) waiting (.clk, .en, .x(address), .y(due));

  if (BLOCK) begin : in_blocks
    localparam int SLICES = (DEPTH - 1) / ROWS + 1;
    localparam int ROW_BITS = SLICES > 1 ? $clog2(ROWS) : ADDRESS_BITS;
    (* rom_style = "block" *) logic [SLICES*BITS-1:0] words[0:ROWS-1];
    initial $readmemh(FILE, words);
    logic [SLICES*BITS-1:0] row;
    always_ff @(posedge clk) if (en) row <= words[due[ROW_BITS-1:0]];
    nnet_read #(.BITS(BITS), .SLICES(SLICES), .CYCLES(READING - 1)) reading (
        .clk, .en, .slice(32'(due) >> ROW_BITS), .row, .word(data)
    );
  end else begin : in_logic
    // The first attribute is for Yosys, the second for Vivado.
    (* rom_block = "logic", rom_style = "distributed" *) logic [BITS-1:0] words[0:ROWS-1];
    initial $readmemh(FILE, words);
    nnet_delay #(.BITS(BITS), .CYCLES(READING)) reading (.clk, .en, .x(words[due]), .y(data));
  end
endmodule
