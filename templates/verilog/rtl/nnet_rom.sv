// A table from a memory file. data follows address by LATENCY enabled cycles; block RAM needs at least one.
module nnet_rom #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter int LATENCY      = 1,
    parameter int READING      = LATENCY > 0 ? 1 : 0,  // of those cycles. A second is a block's output register
    parameter bit BLOCK        = 0,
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
    (* rom_style = "block" *) logic [BITS-1:0] words[0:DEPTH-1];
    initial $readmemh(FILE, words);
    logic [BITS-1:0] word;
    always_ff @(posedge clk) if (en) word <= words[due];
    nnet_delay #(.BITS(BITS), .CYCLES(READING - 1)) reading (.clk, .en, .x(word), .y(data));
  end else begin : in_logic
    // The first attribute is for Yosys, the second for Vivado.
    (* rom_block = "logic", rom_style = "distributed" *) logic [BITS-1:0] words[0:DEPTH-1];
    initial $readmemh(FILE, words);
    nnet_delay #(.BITS(BITS), .CYCLES(READING)) reading (.clk, .en, .x(words[due]), .y(data));
  end
endmodule
