// A table that the weight image fills. data follows address by LATENCY enabled cycles; a block needs at least one.
//
// A row has FOLD words side by side, and is cut into columns of 72 bits. `load` is {valid, place, 72 bits}. The places
// of the first column start at FIRST, and each column spans a power of two.
/* verilator lint_off UNUSEDSIGNAL */  // a narrow table takes a part of a record
module nnet_loaded #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter int FOLD         = 1,
    parameter int LATENCY      = 1,
    parameter int READING      = LATENCY > 0 ? 1 : 0,  // of those cycles. The others delay the address
    parameter bit BLOCK        = 0,
    parameter bit ULTRA        = 0,
    parameter int FIRST        = 0,
    parameter int ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1
) (
    input  logic                    clk,
    input  logic                    en,
    input  logic [            96:0] load,
    input  logic [ADDRESS_BITS-1:0] address,
    output logic [        BITS-1:0] data
);
  localparam int ROWS = (DEPTH - 1) / FOLD + 1;
  localparam int ROW_BITS = $clog2(ROWS), FOLD_BITS = $clog2(FOLD);

  logic [ADDRESS_BITS-1:0] due;
  nnet_delay #(.BITS(ADDRESS_BITS), .CYCLES(LATENCY - READING)) waiting (.clk, .en, .x(address), .y(due));

  logic [FOLD*BITS-1:0] row;
  for (genvar low = 0; low < FOLD * BITS; low += 72) begin : each_column
    localparam int WIDTH = FOLD * BITS - low < 72 ? FOLD * BITS - low : 72;
    wire write = load[96] && load[95:72] >> ROW_BITS == 24'((FIRST >> ROW_BITS) + low / 72);
    if (ROWS == 1) begin : in_registers
      always_ff @(posedge clk) if (write) row[low+:WIDTH] <= load[WIDTH-1:0];
    end else if (ULTRA) begin : in_ultra_rams  // one port, as nothing reads while it is loaded
      (* ram_style = "ultra" *) logic [WIDTH-1:0] words[0:ROWS-1];
      wire [ROW_BITS-1:0] place = load[96] ? load[72+:ROW_BITS] : due[FOLD_BITS+:ROW_BITS];
      always_ff @(posedge clk)
        if (write) words[place] <= load[WIDTH-1:0];
        else if (en) row[low+:WIDTH] <= words[place];
    end else if (BLOCK) begin : in_blocks
      (* ram_style = "block", no_rw_check *) logic [WIDTH-1:0] words[0:ROWS-1];
      always_ff @(posedge clk) if (write) words[load[72+:ROW_BITS]] <= load[WIDTH-1:0];
      always_ff @(posedge clk) if (en) row[low+:WIDTH] <= words[due];
    end else begin : in_luts
      (* ram_style = "distributed" *) logic [WIDTH-1:0] words[0:ROWS-1];
      always_ff @(posedge clk) if (write) words[load[72+:ROW_BITS]] <= load[WIDTH-1:0];
      if (READING > 0) begin : registered
        always_ff @(posedge clk) if (en) row[low+:WIDTH] <= words[due];
      end else begin : direct
        assign row[low+:WIDTH] = words[due];
      end
    end
  end

  nnet_read #(.BITS(BITS), .SLICES(FOLD), .CYCLES(READING > 1 ? READING - 1 : 0)) reading (
      .clk, .en, .slice(32'(due)), .row, .word(data)
  );
endmodule
/* verilator lint_on UNUSEDSIGNAL */
